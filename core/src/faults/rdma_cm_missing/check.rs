//! The check for `rdma-cm-missing` before a launch.

use crate::evidence::Context;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "On a node with no adapter, or whose rdma_cm cannot be opened, sets `UCX_SOCKADDR_TLS_PRIORITY=tcp` unless \
    the job has a value. Every UCX from 1.7 knows that variable. It never refuses.";
const USER_CURE: &str = "set UCX_SOCKADDR_TLS_PRIORITY=tcp, or use UCX 1.11 or later";
const ADMIN_CURE: &str = "load rdma_ucm and make /dev/infiniband/rdma_cm mode 0666, or upgrade UCX";

const NODE: &str = "/dev/infiniband/rdma_cm";
const PRIORITY: &str = "UCX_SOCKADDR_TLS_PRIORITY";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    if cx.env().has(PRIORITY) || !cx.adapters_are_known() {
        return vec![];
    }
    let (message, misconfigured) = match cx.adapters() {
        [] => (
            "there is no RDMA adapter for UCX's rdmacm".to_owned(),
            false,
        ),
        // With the module not loaded the node is absent too, and the first program to ask may get it loaded.
        _ if !cx.host.has(NODE)
            && !cx.host.has("/sys/class/misc/rdma_cm")
            && !rdma_ucm_is_blocked(cx) =>
        {
            return vec![];
        }
        _ => match cx.host.device_denied(NODE) {
            Some(why) => (format!("{NODE} {why}"), true),
            None => return vec![],
        },
    };
    // A build that fails of it has the version number of one that does not, so 1.10 is as near as can be told.
    let exposed =
        || cx.is_thorough() && cx.ucx_usage() >= Usage::Hinted && cx.ucx_release() == Some(10);
    let outlook = if misconfigured || exposed() {
        Outlook::Risky
    } else {
        Outlook::Precaution
    };
    let seen = Observation::new(Scope::Node, outlook, Usage::Opaque, message)
        .remedy(USER_CURE, ADMIN_CURE);
    vec![seen.fix(
        FixKind::Routine,
        "steered UCX off rdmacm",
        vec![Repair::set(PRIORITY, "tcp")],
    )]
}

fn rdma_ucm_is_blocked(cx: &Context<'_>) -> bool {
    let blocks = |line: &str| {
        let mut words = line.split_whitespace();
        matches!(words.next(), Some("install" | "blacklist"))
            && matches!(words.next(), Some("rdma_ucm" | "rdma-ucm"))
    };
    cx.host
        .modprobe_rules()
        .iter()
        .any(|rules| rules.lines().any(blocks))
}
