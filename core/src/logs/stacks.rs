//! Which software a log comes from, so that a cure can name that software's settings.

use crate::faults::catalogue::{StackCure, StackId};

/// How a stack shows.
pub struct Marks {
    pub stack: StackId,
    /// Words of the line that shows the fault, in lower case.
    in_line: &'static [&'static str],
    /// Patterns anywhere in the log.
    pub in_log: &'static [&'static str],
}

pub const MARKS: &[Marks] = &[
    Marks {
        stack: StackId::Nccl,
        in_line: &["nccl", "net/ib", "net/socket", "net/ofi", "bootstrap :"],
        in_log: &[
            "ProcessGroupNCCL",
            "NCCL INFO Bootstrap",
            "NCCL_DEBUG=INFO",
            "NCCL_DEBUG=WARN",
            "ncclSystemError",
            "ncclInternalError",
        ],
    },
    Marks {
        stack: StackId::Gloo,
        in_line: &["gloo", "remote=["],
        in_log: &[
            "ProcessGroupGloo",
            "gloo/transport/",
            "Gloo connectFullMesh",
        ],
    },
    Marks {
        stack: StackId::Ucx,
        in_line: &["ucx "],
        in_log: &["ucx function returned with failed status"],
    },
    Marks {
        stack: StackId::Libfabric,
        in_line: &["libfabric", "ofi ", "psm3"],
        in_log: &["MPI startup(): libfabric"],
    },
    Marks {
        stack: StackId::OpenMpi,
        in_line: &["open mpi", "ompi", "opal ", "btl", "oob_", "orte_", "prte_"],
        in_log: &[
            "MPI_ERRORS_ARE_FATAL",
            "direct launched using",
            "BTLs attempted:",
        ],
    },
    Marks {
        stack: StackId::Mpich,
        in_line: &["mpid", "mpir_", "hyd", "[proxy:", "mpi startup"],
        in_log: &["error, error stack:", "error!, error stack:"],
    },
    Marks {
        stack: StackId::PyTorch,
        in_line: &["torch", "c10d", "dataloader"],
        in_log: &[
            "-packages/torch/",
            "torch/distributed/",
            "torch.distributed.",
        ],
    },
];

/// The cure for the stack that printed the line, else for one that shows elsewhere in the log.
pub fn fitting<'c>(
    cures: &'c [StackCure],
    line: &str,
    in_log: &[StackId],
) -> Option<&'c StackCure> {
    let line = line.to_ascii_lowercase();
    let printed = cures.iter().find(|cure| has_printed(cure.stack, &line));
    printed.or_else(|| cures.iter().find(|cure| in_log.contains(&cure.stack)))
}

fn has_printed(stack: StackId, line: &str) -> bool {
    let own = MARKS.iter().filter(|marks| marks.stack == stack);
    own.flat_map(|marks| marks.in_line)
        .any(|word| line.contains(word))
}
