//! `task-layout-mismatch`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "The launcher's process count does not fit the job's tasks or GPUs",
    scope: Scope::Job,
    cause: "Slurm gives a job tasks, CPUs and GPUs, and a launcher or framework inside it \
        is told a layout of its own. The two disagree: -c was taken for -n, more processes are \
        started on a node than it has slots or GPUs, or a framework that starts its own workers \
        is started once for each GPU.",
    check: None,
    user: "make --nodes and --ntasks-per-node agree with the launcher: a task for each \
        rank of mpirun, one a node for torchrun, one a GPU for Lightning and JAX",
    admin: "document the task layout that each framework needs",
    confirm: "scontrol show job JOB | grep -E 'NumNodes|NtasksPerN|TRES'",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // Open MPI 1.x to 5 and PRRTE
    Signature::cause("There are not enough slots available in the system"),
];
