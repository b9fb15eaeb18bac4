//! What the two faults of /dev/shm share: how much the libraries keep there, and how to move it.

use std::path::Path;

use crate::Repair;
use crate::evidence::{Context, Family};
use crate::model::finding::Usage;
use crate::model::text::quote;

pub(super) const SHM: &str = "/dev/shm";
pub(super) const UCX_DIRECTORY: &str = "UCX_POSIX_DIR";
/// UCX's receive buffers and FIFO, which it writes in full at start.
pub(super) const UCX_PER_RANK: u64 = 4_292_720 + 36_864;

/// The directory in which UCX will make its segments, or `None` if it will make none.
pub(super) fn ucx_directory(cx: &Context<'_>) -> Option<String> {
    let posix = cx.ucx_usage() != Usage::Unused && cx.ucx_transports().allow("posix");
    posix.then(|| cx.ucx_setting(UCX_DIRECTORY).unwrap_or_else(|| SHM.into()))
}

/// Whether the directory that UCX uses has to be looked at, beyond /dev/shm.
pub(super) fn ucx_may_be_elsewhere(cx: &Context<'_>) -> bool {
    cx.env().has(UCX_DIRECTORY) || cx.is_thorough()
}

/// Whether MPICH will make its own segments, whose place no setting moves.
pub(super) fn mpich_shares_memory(cx: &Context<'_>) -> bool {
    let off = |name| {
        cx.env()
            .text(name)
            .is_some_and(|on| ["1", "yes", "true", "on"].contains(&&*on.to_lowercase()))
    };
    cx.program().family() == Some(Family::Mpich)
        && cx.shape().local_ranks > 1
        && !cx.runs_as_worlds_of_one()
        && ![
            "MPIR_CVAR_NOLOCAL",
            "MPIR_CVAR_NO_LOCAL",
            "MPICH_NO_LOCAL",
            "MPICH_NOLOCAL",
        ]
        .into_iter()
        .any(off)
}

/// A directory with room for `bytes`. One that travels to other nodes has to be one that they all have.
pub(super) fn spare_directory(cx: &Context<'_>, bytes: u64) -> Option<String> {
    let own = ["XDG_RUNTIME_DIR", "TMPDIR"]
        .into_iter()
        .filter_map(|name| cx.env().get(name)?.to_str());
    let own = own.filter(|path| {
        !cx.travels() && path.starts_with('/') && quote(path) == *path && !path.contains(' ')
    });
    let mut candidates = [SHM, "/tmp", "/var/tmp"].into_iter().chain(own);
    candidates
        .find(|path| cx.host.directory(Path::new(path)).holds(bytes))
        .map(String::from)
}

/// Points UCX at `directory`, unless that would change a choice of the user's for a program that is not seen.
pub(super) fn move_ucx(cx: &Context<'_>, directory: &str) -> Option<Repair> {
    (!user_chose_directory(cx) || cx.ucx_usage() == Usage::Seen)
        .then(|| Repair::set(UCX_DIRECTORY, directory))
}

pub(super) fn user_chose_directory(cx: &Context<'_>) -> bool {
    cx.ucx_setting(UCX_DIRECTORY).is_some()
}
