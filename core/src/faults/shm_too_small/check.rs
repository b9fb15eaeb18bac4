//! The check for `shm-too-small` before a launch.

use std::path::Path;

use crate::evidence::{Context, Family, Program};
use crate::faults::segments::{self, SHM, UCX_DIRECTORY, UCX_PER_RANK};
use crate::host::{Directory, Space};
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::{count, quote, size};
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "Compares the free space with the ranks on the node, and moves UCX's and Open MPI's segments to a \
    directory with room. MPICH's own cannot be moved: with less than 1 MiB a rank it is warned, and with less \
    than a page a rank it is refused.";

/// MPICH's queue. The file is sparse, so a small job survives with much less.
const MPICH_PER_RANK: u64 = 1 << 20;
/// What each MPICH rank writes to in any case.
const MPICH_FLOOR_PER_RANK: u64 = 4096;
/// Open MPI 4's segment and its 5% margin.
const OMPI_PER_RANK: u64 = (4 << 20) / 20 * 21;
/// Open MPI 5 reads this name too.
const OMPI_DIRECTORY: &str = "btl_vader_backing_directory";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let ranks = u64::from(cx.shape().local_ranks);
    let in_shm = match *cx.shm() {
        Directory::Usable(Some(space)) if space.free < ranks * (UCX_PER_RANK + OMPI_PER_RANK) => {
            of_shm(cx, space)
        }
        _ => None,
    };
    in_shm.into_iter().chain(of_own_directory(cx)).collect()
}

/// The part of the need that one library has, for each rank.
fn needs(cx: &Context<'_>) -> (u64, u64, u64) {
    let ucx = segments::ucx_directory(cx).is_some_and(|directory| directory == SHM);
    let chosen = || {
        [OMPI_DIRECTORY, "btl_sm_backing_directory"]
            .iter()
            .any(|name| cx.ompi_setting(name).is_some())
    };
    let vader = || {
        ["vader", "sm"]
            .iter()
            .any(|name| cx.ompi_components("btl").allow(name))
    };
    let ompi =
        cx.ompi_usage() != Usage::Unused && cx.shape().local_ranks > 1 && vader() && !chosen();
    let ompi = ompi
        && !matches!(
            cx.program(),
            Program::Daemon(Family::Mpich | Family::Vendor)
        );
    let amount = |wanted: bool, bytes| if wanted { bytes } else { 0 };
    (
        amount(ucx, UCX_PER_RANK),
        amount(ompi, OMPI_PER_RANK),
        amount(segments::mpich_shares_memory(cx), MPICH_PER_RANK),
    )
}

fn of_shm(cx: &Context<'_>, space: Space) -> Option<Observation> {
    let ranks = u64::from(cx.shape().local_ranks);
    let state = format!(
        "{SHM} has {} free of {}",
        size(space.free),
        size(space.total)
    );
    let observe = |outlook, usage, message| {
        Observation::new(Scope::Node, outlook, usage, message).remedy(
            cx.avoid_node(),
            format!("free or enlarge {SHM} on {}", cx.node()),
        )
    };
    if cx.launch.role == Role::Node {
        let outlook = if space.free < UCX_PER_RANK {
            Outlook::Likely
        } else {
            Outlook::Risky
        };
        let message = format!("{state}; each rank needs about {}", size(UCX_PER_RANK));
        return (space.free < ranks * UCX_PER_RANK)
            .then(|| observe(outlook, Usage::Opaque, message));
    }
    let (ucx, ompi, mpich) = needs(cx);
    // Open MPI's files are sparse, and it uses either them or UCX's.
    let need = ranks * (ucx.max(ompi) + mpich);
    if space.free >= need {
        return None;
    }
    let (name, usage) = match cx.program().family() {
        Some(Family::Mpich) => ("MPICH rank", cx.mpi_usage()),
        Some(Family::OpenMpi) => (
            "Open MPI rank",
            cx.ucx_usage().max(Usage::Hinted).min(cx.mpi_usage()),
        ),
        _ => ("rank", cx.ucx_usage()),
    };
    let verb = if ranks == 1 { "needs" } else { "need" };
    let message = format!(
        "{state}; {} {verb} about {}",
        count(ranks, name),
        size(need.next_multiple_of(1 << 20))
    );

    let spare = segments::spare_directory(cx, need).filter(|spare| spare != SHM);
    let moved_ucx = spare
        .as_ref()
        .filter(|_| ucx > 0)
        .and_then(|spare| segments::move_ucx(cx, spare));
    let moved_ompi = spare
        .as_ref()
        .filter(|_| ompi > 0)
        .map(|spare| Repair::set(format!("OMPI_MCA_{OMPI_DIRECTORY}"), spare));
    // UCX 1.14 and later do without a directory that is nearly full.
    let ucx_stuck = ucx > 0 && moved_ucx.is_none() && space.free < ranks * ucx;
    // Each wrapped rank looks for itself, perhaps after its siblings have taken their share.
    let to_come = if cx.launch.role == Role::Wrapped {
        1
    } else {
        ranks
    };
    let ucx_dies =
        ucx_stuck && space.free < to_come * ucx && cx.ucx_release().is_some_and(|minor| minor < 14);
    // An opaque program may be an MPICH.
    let pinned = if mpich > 0 || (usage == Usage::Opaque && ranks > 1) {
        ranks * MPICH_PER_RANK
    } else {
        0
    };
    let doomed = ucx_dies || (mpich > 0 && space.free < ranks * MPICH_FLOOR_PER_RANK);
    let outlook = if doomed && !cx.hides_ranks() {
        Outlook::Certain
    } else {
        Outlook::Likely
    };

    let repairs: Vec<_> = moved_ucx.into_iter().chain(moved_ompi).collect();
    let seen = observe(outlook, usage, message);
    let kind = match () {
        () if ucx_stuck || space.free < pinned => FixKind::Partial,
        () if segments::user_chose_directory(cx) && ucx > 0 => FixKind::Overriding,
        () => FixKind::Complete,
    };
    Some(match spare.filter(|_| !repairs.is_empty()) {
        Some(spare) => seen.fix(
            kind,
            format!("moved the segments that can be moved to {spare}"),
            repairs,
        ),
        None => seen,
    })
}

/// The user's own `UCX_POSIX_DIR`, where that is the one that is full.
fn of_own_directory(cx: &Context<'_>) -> Option<Observation> {
    let directory = segments::ucx_may_be_elsewhere(cx)
        .then(|| segments::ucx_directory(cx))?
        .filter(|path| path != SHM)?;
    let need = u64::from(cx.shape().local_ranks) * UCX_PER_RANK;
    let Directory::Usable(Some(space)) = cx.host.directory(Path::new(&directory)) else {
        return None;
    };
    if space.free >= need || cx.ucx_release().is_some_and(|minor| minor >= 14) {
        return None;
    }
    let message = format!(
        "{UCX_DIRECTORY}={} has {} free; UCX needs about {}",
        quote(&directory),
        size(space.free),
        size(need)
    );
    let seen = Observation::new(Scope::Job, Outlook::Likely, cx.ucx_usage(), message).remedy(
        format!("unset {UCX_DIRECTORY}, or name a directory with room"),
        "",
    );
    let moved = segments::spare_directory(cx, need)
        .and_then(|spare| Some((segments::move_ucx(cx, &spare)?, spare)));
    Some(match moved {
        Some((repair, spare)) => seen.fix(
            FixKind::Overriding,
            format!("moved UCX's segments to {spare}"),
            vec![repair],
        ),
        None => seen,
    })
}
