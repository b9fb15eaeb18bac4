//! `container-launch`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "The container could not be started",
    scope: Scope::Job,
    cause: "Apptainer, pyxis with enroot, or another runtime failed before the program ran. \
        The image cannot be fetched or read, a mount's source or target is missing, the \
        runtime's directories are full or unwritable, or the node forbids user namespaces. An \
        mpirun inside an image also fails when it sees Slurm's variables and no srun.",
    check: None,
    user: "check the image's path and each mount, and start the container from outside, \
        with srun",
    admin: "give the runtime's cache, data and run directories room and the right owner on \
        every node, and allow user namespaces",
    confirm: "srun --label apptainer exec IMAGE true, or srun --label --container-image=IMAGE \
        true",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // Apptainer and Singularity
    Signature::symptom("FATAL: container creation failed"),
];
