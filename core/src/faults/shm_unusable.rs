//! `shm-unusable`: no file can be made in /dev/shm.

use super::catalogue::{Manual, StackCure, StackId};
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "/dev/shm cannot be written to",
    scope: Scope::Node,
    cause: "Ranks on one node talk through files in /dev/shm. If one node's is unwritable, read-only or missing, \
        UCX cannot make its worker and does not fall back. logind's RemoveIPC can also delete the files of a \
        running job.",
    user: "exclude the node; or set UCX_POSIX_DIR=/tmp, which is not enough for MPICH 5",
    admin: "mount a tmpfs on /dev/shm with mode 1777, and set RemoveIPC=no in logind.conf",
    confirm: "srun --label sh -c 'ls -ld /dev/shm; mktemp -p /dev/shm | xargs rm'",
    by_stack: &[
        StackCure {
            stack: StackId::Nccl,
            user: "exclude the node, or accept slower transfers with NCCL_SHM_DISABLE=1",
            confirm: None,
        },
        StackCure {
            stack: StackId::PyTorch,
            user: "exclude the node; in a container, mount a writable /dev/shm",
            confirm: None,
        },
    ],
};

const OWN_DIRECTORY: Form = Form::new("UCX cannot write to the directory that UCX_POSIX_DIR names")
    .user("unset UCX_POSIX_DIR, or name a directory that you can write to on every node");

const NOT_UCX: Form = Form::new("the program cannot make or find its files in /dev/shm")
    .user("exclude the node; in a container, mount a writable /dev/shm");

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::cause("shm_open(file_name={path} flags={_} failed: Permission denied"),
    Signature::cause("shm_open(file_name={path} flags={_} failed: Read-only file system"),
    Signature::cause("shm_open(file_name={path} flags={_} failed: Function not implemented"),
    Signature::symptom("shm_open(file_name={path} flags={_} failed: No such file or directory"),
    Signature::cause("ERROR open(*/ucx_shm_posix_*failed: Permission denied").means(&OWN_DIRECTORY),
    Signature::cause("ERROR open(*/ucx_shm_posix_*failed: Read-only file system")
        .means(&OWN_DIRECTORY),
    Signature::symptom("using md posix for mm_recv_fifo: Shared memory error")
        .unless(&["Too many open files"]),
    // Open MPI 1.x to 5
    Signature::cause("System call: open(2) {_} Error: Permission denied")
        .with(&["A system call failed during shared memory initialization"])
        .unless(&["System call: open(2) /tmp"])
        .means(&NOT_UCX),
    Signature::cause("System call: open(2) {_} Error: Read-only file system")
        .with(&["A system call failed during shared memory initialization"])
        .unless(&["System call: open(2) /tmp"])
        .means(&NOT_UCX),
    Signature::symptom("System call: open(2) /dev/shm/").means(&NOT_UCX),
    Signature::symptom("System call: unlink(2) /dev/shm/").means(&NOT_UCX),
    Signature::symptom("System call: shm_open(2)").means(&NOT_UCX),
    Signature::symptom("an error occurred while determining whether or not /dev/shm"),
    // PSM and PSM2
    Signature::cause("Delete stale shared memory files in /dev/shm").means(&NOT_UCX),
    Signature::cause("Unable to allocate shared memory for intra-node messaging").means(&NOT_UCX),
    Signature::symptom("Error creating shared memory object"),
    Signature::symptom("Error opening remote shared memory object"),
    Signature::symptom("PSM could not set up shared memory segment"),
    // MPICH and Intel MPI
    Signature::symptom("unable to attach to shared memory"),
    Signature::symptom("unable to allocate shared memory*Permission denied"),
    Signature::symptom("unable to allocate shared memory*Read-only file system"),
    // MPICH 5 says so of any segment that it cannot make
    Signature::symptom("MPIDI_POSIX_comm_bootstrap({_} Out of memory").means(&NOT_UCX),
    // libfabric's shm provider
    Signature::symptom("<warn> shm_open error"),
    // NCCL and RCCL; a size of 0 comes from a library bug
    Signature::symptom("Error while attaching to shared memory segment")
        .unless(&["(size 0), error: No such file"]),
    Signature::symptom("Call to shm_open failed"),
    Signature::cause("Error while creating shared memory segment*error: Permission denied"),
    Signature::cause("Error while creating shared memory segment*error: Read-only file system"),
    Signature::cause("Error while creating shared memory segment*error: No such file or directory"),
    Signature::symptom("failed to create shared memory file {_} error Permission denied"),
    Signature::symptom("failed to create shared memory file {_} error Read-only file system"),
    Signature::symptom("failed to create shared memory file {_} error No such file or directory"),
    // Programs whose segments or semaphores vanished under them
    Signature::symptom("shm_open: Permission denied"),
    Signature::symptom("shm_open: No such file or directory"),
    Signature::symptom("shm_unlink: No such file or directory"),
    Signature::symptom("semop lock error"),
    Signature::symptom("_multiprocessing.SemLock*Permission denied").means(&NOT_UCX),
    Signature::symptom("_multiprocessing.SemLock*No such file or directory").means(&NOT_UCX),
    Signature::symptom("_multiprocessing.SemLock*Read-only file system").means(&NOT_UCX),
];
