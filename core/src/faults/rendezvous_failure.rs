//! `rendezvous-failure`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "The ranks cannot meet at their rendezvous address",
    scope: Scope::Job,
    cause: "PyTorch, JAX and Ray start by meeting at one address and port, which the job \
        script has to supply. The address is unset, is not one host's name, or names a host \
        where nothing listens; another run holds the port; or fewer ranks arrive than were \
        announced. A time-out there also follows the death of any rank.",
    check: None,
    user: "use the first name of `scontrol show hostnames` as the address on every node, \
        and a port of the job's own, such as $((20000 + SLURM_JOB_ID % 10000))",
    admin: "make every node's name resolve on every node, and let nodes reach each other on \
        unprivileged ports",
    confirm: "srun --label sh -c 'echo \"$MASTER_ADDR:$MASTER_PORT\"; getent hosts \
        \"$MASTER_ADDR\"'",
    by_stack: &[],
};

const UNSET: Form = Form::new("PyTorch's env:// rendezvous needs {variable}, which is not set")
    .user(
        "start the program with torchrun; or export MASTER_ADDR (the first name of \
        `scontrol show hostnames`) and MASTER_PORT, and in each task RANK=$SLURM_PROCID and \
        WORLD_SIZE=$SLURM_NTASKS",
    )
    .admin("")
    .confirm("srun --label sh -c 'env | grep -E \"^(MASTER_|RANK|WORLD_SIZE|LOCAL_RANK)\"'");

pub(super) const SIGNATURES: &[Signature] = &[
    // PyTorch: variables
    Signature::cause("rendezvous: environment variable {variable} expected, but not set")
        .means(&UNSET),
    Signature::symptom("The client socket has timed out after").unless_ended_otherwise(),
];
