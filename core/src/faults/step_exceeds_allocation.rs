//! `step-exceeds-allocation`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "A step asks for more than its job holds",
    scope: Scope::Job,
    cause: "srun can only divide what the job was given. A step that asks for more CPUs, \
        memory, GPUs or nodes is rejected, and one whose share is held by another step waits for \
        it. Variables inherited from a submitting job give the same messages: then srun's own \
        options fit the job, and `env | grep ^SLURM_` shows values that do not.",
    check: None,
    user: "make srun's options fit the #SBATCH lines, or enlarge the job; if they fit \
        already, unset the SLURM_* variables inherited from a submitting job",
    admin: "check whether specialised cores or a default memory size make jobs smaller than \
        they ask",
    confirm: "scontrol show job JOB | grep -E 'NumCPUs|TRES'; env | grep -E \
        '^SLURM_(NTASKS|CPUS_PER|MEM_PER|GPUS|TRES)'",
    by_stack: &[],
};

const CPUS: Form = Form::new(
    "srun asked for more CPUs than the job holds, by its options or by inherited \
        SLURM_* variables",
);

pub(super) const SIGNATURES: &[Signature] = &[
    // Slurm 17 to 26: a step that can never fit
    Signature::cause("More processors requested than permitted").means(&CPUS),
];
