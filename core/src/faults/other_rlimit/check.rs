//! The check for `other-rlimit` before a launch.

use crate::evidence::Context;
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::count;
use crate::{Resource, Scope};

pub(super) const DESCRIPTION: &str = "Raises the open-file limit of an MPI program, a launcher or a script that names one, when the limit is \
    below an estimate from the ranks. Any other program keeps its limit, and `--propagate=NOFILE` stands. \
    Process and stack limits are not touched.";
const USER_CURE: &str = "raise the limit before submitting: ulimit -n hard (or -u, -s)";
const ADMIN_CURE: &str =
    "raise LimitNOFILE and LimitNPROC for slurmd, and list them in PropagateResourceLimitsExcept";

const ENOUGH_TO_START: u64 = 32;

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let Some(expected) = cx
        .expected(Resource::OpenFiles)
        .filter(|_| cx.launch.role != Role::Node)
    else {
        return vec![];
    };
    let (shape, limit) = (cx.shape(), expected.limit);
    // Eight ranks over TCP failed with 24 and started with 32; their mpirun failed with 32 and started with 48.
    let for_launcher = if cx.hides_ranks() {
        8 + 4 * u64::from(shape.local_ranks)
    } else {
        0
    };
    let sockets = if cx.adapters().is_empty() {
        2 * u64::from(shape.ranks)
    } else {
        2 * u64::from(shape.local_ranks)
    };
    let need = 24 + 8 * cx.adapters().len() as u64 + sockets.max(for_launcher);
    if limit.soft >= need {
        return vec![];
    }
    let usage = if cx.starts_a_launcher() {
        Usage::Hinted
    } else {
        cx.mpi_usage()
    };
    if usage < Usage::Hinted {
        return vec![];
    }
    let ranks = count(shape.ranks, "rank");
    let message = format!(
        "the limit on open files is {}; with {ranks}, about {need} can be needed",
        limit.soft
    );
    // Connections are made as they are needed, so a limit that stays is worth a word only if no rank could start.
    let stays = expected.chosen || limit.soft == limit.hard;
    let usage = if stays && limit.soft >= ENOUGH_TO_START {
        Usage::Opaque
    } else {
        usage
    };
    let seen =
        Observation::new(Scope::Job, Outlook::Risky, usage, message).remedy(USER_CURE, ADMIN_CURE);
    // No higher than helps: some programs close every possible descriptor, or use select.
    let raised = (2 * need).max(1024).min(limit.hard);
    match () {
        () if expected.chosen => vec![seen.remedy("leave NOFILE out of --propagate", "")],
        () if raised == limit.soft => vec![seen],
        () => vec![seen.fix(
            FixKind::Complete,
            format!("raised it to {raised}"),
            cx.set_limit(Resource::OpenFiles, raised),
        )],
    }
}
