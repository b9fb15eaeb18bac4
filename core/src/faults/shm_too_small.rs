//! `shm-too-small`: /dev/shm has no room for the ranks' segments.

use super::catalogue::{Manual, StackCure, StackId};
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "/dev/shm is full, or too small for the ranks",
    scope: Scope::Node,
    cause: "Each rank keeps about 4 MiB in /dev/shm for UCX, and more for its MPI. A container's default of 64 MiB, \
        or files that earlier jobs left, end in `No space left`, `Out of memory` or a bus error.",
    user: "run fewer ranks on a node, exclude it, or give the container a larger /dev/shm (--shm-size)",
    admin: "delete what earlier jobs left in /dev/shm, or enlarge it",
    confirm: "srun --label df -h /dev/shm",
    by_stack: &[
        StackCure {
            stack: StackId::Nccl,
            user: "give the container a larger /dev/shm (--shm-size), exclude the node, or accept \
                slower transfers with NCCL_SHM_DISABLE=1",
            confirm: None,
        },
        StackCure {
            stack: StackId::PyTorch,
            user: "use fewer DataLoader workers, give the container a larger /dev/shm \
                (--shm-size), or exclude the node",
            confirm: None,
        },
    ],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::cause("Not enough memory to write total of {size} bytes"),
    Signature::cause("Please check that /dev/shm or the directory you specified has"),
    Signature::cause("shm_open(file_name={path} flags={_} failed: No space left on device"),
    Signature::symptom("mm_iface failed to allocate receive FIFO").unless(&[
        "failed: Permission denied",
        "failed: Read-only file system",
        "Shared memory error",
        "please check shared memory limits",
    ]),
    Signature::symptom("uct_iface_open(posix/memory) failed: Out of memory"),
    Signature::symptom("using md posix for {_} Out of memory"),
    Signature::symptom("Failed to allocate memory pool (name=mm_recv_desc)")
        .unless(&["please check shared memory limits"]),
    // MPICH over UCX, which hands on only a status. A low limit on files or memory has the same.
    Signature::symptom("init_worker No resources are available to initiate the operation")
        .ambiguous(),
    Signature::symptom("init_worker Out of memory").ambiguous(),
    // Open MPI 1.x to 5
    Signature::cause("It appears as if there is not enough space for /dev/shm"),
    Signature::symptom("It appears as if there is not enough space for").unless(&[
        "not enough space for /tmp",
        "not enough space for*/ompi.",
        "not enough space for*/openmpi-sessions",
    ]),
    // MPICH, Intel MPI and MVAPICH
    Signature::cause("unable to allocate shared memory*No space left on device"),
    // libfabric and PSM
    Signature::cause("Not enough available space in /dev/shm"),
    Signature::symptom("Error setting size of shared memory object"),
    // NCCL and RCCL
    Signature::cause("Call to posix_fallocate failed : No space left on device"),
    Signature::cause("failed to extend /dev/shm/"),
    Signature::cause("shared memory segment {path} (size {size}), error: No space left on device"),
    Signature::symptom("Error while creating shared memory segment").unless(&[
        "NCCL WARN Cuda failure",
        "Permission denied",
        "Read-only file system",
        "Call to shm_open failed",
        "error: No such file or directory",
    ]),
    // PyTorch
    Signature::cause("insufficient shared memory (shm)"),
    Signature::cause("workers are out of shared memory"),
    Signature::symptom("unable to write to file </torch_"),
    Signature::symptom("unable to open shared memory object*No space left on device"),
    Signature::symptom("DataLoader worker (pid {_} is killed by signal: Bus error"),
    Signature::symptom("unable to allocate shared memory(shm) for file"),
    // A write to a sparse segment that the file system cannot back
    Signature::symptom("Bus error: nonexistent physical address").with(&["uct_mm_iface_t_init"]),
    Signature::symptom("Bus error: nonexistent physical address").with(&["MPIDU_Init_shm_init"]),
    Signature::cause("Bus error: nonexistent physical address").with(&["libmpich.so.12(MPI_Init"]),
    Signature::warning("Bus error: nonexistent physical address").unless(&["slurmstepd: error"]),
    Signature::warning("Non-existant physical address").unless(&["slurmstepd: error"]),
    Signature::warning("Bus error (signal 7)").unless(&["slurmstepd: error"]),
    Signature::warning("KILLED BY SIGNAL: 7 (Bus error)").unless(&["slurmstepd: error"]),
];
