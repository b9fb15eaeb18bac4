//! The check for `shm-unusable` before a launch.

use std::path::Path;

use nix::errno::Errno;

use crate::Scope;
use crate::evidence::Context;
use crate::faults::segments::{self, SHM, UCX_DIRECTORY, UCX_PER_RANK};
use crate::host::Directory;
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::quote;

pub(super) const DESCRIPTION: &str = "Makes a nameless file there, as the user, or in the job's own `UCX_POSIX_DIR`. If that fails, points \
    `UCX_POSIX_DIR` at a directory that works, on that node alone. With no such directory, a program that \
    needs UCX is refused.";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    // UCX does without a directory that is not there, and dies of one that it cannot write to.
    let outlook = |errno| {
        if errno == Errno::ENOENT {
            Outlook::Risky
        } else {
            Outlook::Certain
        }
    };
    let (broken, for_ucx) = match cx.shm() {
        Directory::Unusable { why, errno } => (Some(why), outlook(*errno)),
        _ => (None, Outlook::Certain),
    };
    let of_node = |usage, message: String| {
        Observation::new(Scope::Node, Outlook::Certain, usage, message).remedy(
            cx.avoid_node(),
            format!(
                "make {SHM} on {} a writable tmpfs with mode 1777",
                cx.node()
            ),
        )
    };
    if let Some(why) = broken {
        let message = format!("{SHM} {why}");
        if cx.launch.role == Role::Node {
            return vec![of_node(Usage::Opaque, message)];
        }
        if segments::mpich_shares_memory(cx)
            && matches!(
                cx.host.directory(Path::new("/tmp")),
                Directory::Unusable { .. }
            )
        {
            return vec![of_node(
                cx.mpi_usage(),
                format!("{message}, and MPICH's only other place, /tmp, is no better"),
            )];
        }
    } else if !segments::ucx_may_be_elsewhere(cx) {
        return vec![];
    }

    let seen = match (segments::ucx_directory(cx), broken) {
        (Some(directory), Some(why)) if directory == SHM => Observation {
            outlook: for_ucx,
            ..of_node(cx.ucx_usage(), format!("{SHM} {why}"))
        },
        (Some(directory), _) if directory != SHM => {
            let Directory::Unusable { why, errno } = cx.host.directory(Path::new(&directory))
            else {
                return vec![];
            };
            if outlook(errno) < Outlook::Certain {
                return vec![];
            }
            let message = format!("{UCX_DIRECTORY}={} {why}", quote(&directory));
            Observation::new(Scope::Job, Outlook::Certain, cx.ucx_usage(), message).remedy(
                format!("unset {UCX_DIRECTORY}, or name a directory that every node has"),
                "",
            )
        }
        _ => return vec![],
    };
    let Some(spare) =
        segments::spare_directory(cx, UCX_PER_RANK * u64::from(cx.shape().local_ranks))
    else {
        return vec![Observation {
            message: format!("{}, and /tmp cannot stand in for it", seen.message),
            ..seen
        }];
    };
    let kind = if segments::user_chose_directory(cx) {
        FixKind::Overriding
    } else {
        FixKind::Complete
    };
    match segments::move_ucx(cx, &spare) {
        Some(repair) => vec![seen.fix(
            kind,
            format!("moved UCX's segments to {spare}"),
            vec![repair],
        )],
        None => vec![seen],
    }
}
