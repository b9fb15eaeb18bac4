//! `inherited-slurm-env`: a new job carries the variables of the job that submitted it.

pub(crate) mod check;

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "The job inherited variables from the job that submitted it",
    scope: Scope::Job,
    cause: "Slurm describes a job in variables that srun also reads as options. A job submitted from inside another \
        gets the old CPU mask, memory request and task count, and its srun fails, waits, or starts too few tasks.",
    check: Some(check::DESCRIPTION),
    user: "unset SLURM_CPU_BIND*, SLURM_MEM_PER_*, SLURM_NTASKS and SLURM_NPROCS before sbatch",
    admin: "load ucx-check on the hosts that jobs are submitted from, compute nodes included",
    confirm: "env | grep -E '^SLURM_(CPU_BIND|MEM_PER|NTASKS|NPROCS|CPUS_PER|GPUS|TRES)'",
    by_stack: &[],
};

const NO_PATH: Form = Form::new(
    "srun started its tasks with no PATH, since the job was submitted without its \
        environment and srun inherits that choice",
)
.user("use srun --export=ALL, or export SLURM_EXPORT_ENV=ALL in the batch script")
.admin("")
.confirm("printenv SLURM_EXPORT_ENV, in the batch script");

pub(super) const SIGNATURES: &[Signature] = &[
    // Slurm: an outer step's CPU mask
    Signature::cause("CPU binding outside of job step allocation"),
    Signature::cause("Unable to satisfy cpu bind request"),
    // Slurm: variables that contradict each other or the options
    Signature::cause("SLURM_MEM_PER_NODE are mutually exclusive"),
    Signature::cause("set by two different environment variables"),
    Signature::cause("is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU"),
    Signature::cause("SLURM_NTASKS_PER_TRES are mutually exclusive"),
    Signature::cause("and SLURM_NTASKS_PER_GPU are mutually exclusive"),
    Signature::cause("environment variable conflicts with allocated node count"),
    Signature::symptom(
        "srun: fatal: --cpus-per-task, --tres-per-task=cpu:#, and --cpus-per-gpu are mutually exclusive",
    ),
    Signature::symptom("Check SLURM_JOB_ID environment variable"),
    // Slurm: an outer job's task count
    Signature::warning("can't run 1 processes on {_} nodes, setting nnodes to 1"),
    // Slurm: SLURM_EXPORT_ENV=NONE leaves no PATH, even for base utilities
    Signature::cause("execve(): hostname: No such file or directory")
        .unless(&["pyxis: importing"])
        .means(&NO_PATH),
    Signature::cause("execve(): bash: No such file or directory")
        .unless(&["pyxis: importing"])
        .means(&NO_PATH),
    Signature::cause("execve(): date: No such file or directory")
        .unless(&["pyxis: importing"])
        .means(&NO_PATH),
    Signature::cause("execve(): env: No such file or directory")
        .unless(&["pyxis: importing"])
        .means(&NO_PATH),
    Signature::cause("execve(): sh: No such file or directory")
        .unless(&["pyxis: importing"])
        .means(&NO_PATH),
];
