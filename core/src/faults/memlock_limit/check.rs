//! The check for `memlock-limit` before a launch.

use crate::evidence::Context;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::size;
use crate::site::Memlock;
use crate::{Mode, Resource, Scope};

pub(super) const DESCRIPTION: &str = "Root raises the hard limit as far as the site's `memlock=` allows, and every task gets its hard limit as \
    its soft one. `--propagate=MEMLOCK` stands. Where less than 64 MiB remains and the step uses an RDMA \
    adapter, it is warned; below 1 MiB, a program that needs UCX is refused.";
const USER_CURE: &str = "run `ulimit -l hard` before submitting, or pass --propagate=NONE";
const ADMIN_CURE: &str =
    "set LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf";

/// UCX failed with 16 MiB, and started with this.
const ENOUGH_TO_START: u64 = 64 << 20;
/// Below this, not even one set of queues fits.
const HOPELESS: u64 = 1 << 20;

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let Some(expected) = cx.expected(Resource::Memlock) else {
        return vec![];
    };
    let (soft, mut hard) = (expected.limit.soft, expected.limit.hard);
    if let (Mode::Audit, Memlock::RaiseTo(raised)) =
        (cx.policy.mode, cx.policy.site.memlock_in(Mode::Fix))
    {
        hard = hard.max(raised);
    }
    let repairable = soft < hard && !expected.chosen;
    let best = if repairable { hard } else { soft };
    let origin = if expected.propagated && soft < hard {
        ", carried over from the submitting shell"
    } else {
        ""
    };
    let message = format!("the limit on locked memory is {}{origin}", size(soft));

    let seen = match short_for_rdma(cx, best) {
        Some((port, usage)) => {
            let outlook = if best < HOPELESS && !expected.chosen {
                Outlook::Certain
            } else {
                Outlook::Likely
            };
            let message = format!(
                "{message}; RDMA on {port} needs far more, and the hard limit is {}",
                size(hard)
            );
            match expected.chosen && hard >= ENOUGH_TO_START {
                true => Observation::new(Scope::Job, outlook, usage, message)
                    .remedy("leave MEMLOCK out of --propagate", ""),
                false => Observation::new(Scope::Node, outlook, usage, message).remedy(
                    cx.avoid_node(),
                    "set LimitMEMLOCK=infinity for slurmd and restart it",
                ),
            }
        }
        None if repairable => {
            let needed = soft < ENOUGH_TO_START && !cx.adapters().is_empty();
            let outlook = if needed {
                Outlook::Likely
            } else {
                Outlook::Risky
            };
            let seen = Observation::new(Scope::Job, outlook, Usage::Opaque, message)
                .remedy(USER_CURE, ADMIN_CURE);
            return vec![seen.fix(
                FixKind::Routine,
                raised_to(hard),
                cx.set_limit(Resource::Memlock, hard),
            )];
        }
        None => return vec![],
    };
    vec![if repairable {
        seen.fix(
            FixKind::Partial,
            raised_to(hard),
            cx.set_limit(Resource::Memlock, hard),
        )
    } else {
        seen
    }]
}

fn raised_to(limit: u64) -> String {
    format!("raised it to {}", size(limit))
}

/// A port that the step may use, if `limit` is too low for that.
fn short_for_rdma(cx: &Context<'_>, limit: u64) -> Option<(String, Usage)> {
    if limit >= ENOUGH_TO_START || cx.adapters().is_empty() || cx.host.is_exempt_from_memlock() {
        return None;
    }
    let usage = Some(cx.fabric_usage()).filter(|&usage| usage != Usage::Unused)?;
    Some((
        cx.working_ports().find(|port| port.is_active())?.name(),
        usage,
    ))
}
