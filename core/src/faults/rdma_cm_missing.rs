//! `rdma-cm-missing`: UCX opens the RDMA connection manager where it cannot work.

use super::Manual;
use crate::evidence::Context;
use crate::finding::{FixKind, Observation, Outlook, Usage};
use crate::signature::Signature;
use crate::{Repair, Scope};

pub(super) const MANUAL: Manual = Manual {
    title: "UCX cannot open the RDMA connection manager",
    scope: Scope::Node,
    cause: "UCX opens rdmacm for every worker, whatever `UCX_TLS` says, although MPI never uses it. With no RDMA \
        adapter, or no access to /dev/infiniband/rdma_cm, some builds of UCX 1.10 fail to make the worker, and \
        later ones may print errors.",
    check: Some(
        "On a node with no adapter, or whose rdma_cm cannot be opened, sets `UCX_SOCKADDR_TLS_PRIORITY=tcp` unless \
        the job has a value. Every UCX from 1.7 knows that variable. It never refuses.",
    ),
    user: "set UCX_SOCKADDR_TLS_PRIORITY=tcp, or use UCX 1.11 or later",
    admin: "load rdma_ucm and make /dev/infiniband/rdma_cm mode 0666, or upgrade UCX",
    confirm: "srun sh -c 'ls -l /dev/infiniband/rdma_cm; ucx_info -w -u t | grep ERROR'",
};

const NODE: &str = "/dev/infiniband/rdma_cm";
const PRIORITY: &str = "UCX_SOCKADDR_TLS_PRIORITY";

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
        .remedy(MANUAL.user, MANUAL.admin);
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

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.11. Open MPI often goes on without UCX, and this fault hangs nothing.
    Signature::cause("rdma_create_event_channel failed")
        .with("Failed to create UCP worker")
        .unless("DUE TO TIME LIMIT"),
    Signature::cause("failed to open CM on component rdmacm with status")
        .with("Failed to create UCP worker")
        .unless("DUE TO TIME LIMIT"),
    Signature::symptom("failed to open CM on component rdmacm with status")
        .with("Other MPI error, error stack")
        .unless("UCX DIAG failed to open CM")
        .unless("UCX DEBUG failed to open CM"),
    Signature::warning("UCX ERROR rdma_create_event_channel failed"),
    Signature::warning("UCX WARN rdma_create_event_channel failed"),
    Signature::warning("UCX ERROR failed to open CM on component rdmacm"),
    // rdma-core
    Signature::warning("librdmacm: Fatal: unable to open /dev/infiniband/rdma_cm"),
    Signature::warning("CMA: unable to open /dev/infiniband/rdma_cm"),
];
