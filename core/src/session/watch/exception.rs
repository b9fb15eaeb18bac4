//! A Python rank whose MPI call has raised an exception does not end: it waits in `MPI_Finalize`
//! for its peers. So no failure confirms what was found, and the step's output has to.

use super::running::Look;
use crate::workload::RealRank;

/// mpi4py's word of it, and Open MPI's where the call waits for other ranks before it can raise.
const RAISED: [&str; 2] = [
    "mpi4py.MPI.Exception: ",
    "MPI processes are unable to reach each other",
];
/// Until this age in seconds, an exception is waited for.
const LATEST: u64 = 64;

/// Whether the output is worth reading for this rank's sake.
pub(super) fn may_come(look: &Look<'_>, rank: &RealRank) -> bool {
    rank.is_interpreted && !rank.is_on_the_fabric && look.peers.len() > 1 && is_in_time(look)
}

/// Only one node reads the output for that, so that a file server is not asked by all.
pub(super) fn is_in_time(look: &Look<'_>) -> bool {
    look.step.is_first_node
        && !look.step.trail.outputs.is_empty()
        && look.step.age.as_secs() <= LATEST
}

pub(super) fn has_come(look: &Look<'_>) -> bool {
    let host = look.host.clone().avoiding_fuse();
    let printed = look.step.trail.printed(&host);
    RAISED.iter().any(|words| printed.has(words))
}
