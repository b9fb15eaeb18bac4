//! The check for `roce-gid-index` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::grammar::nccl;
use crate::host::{LinkLayer, Port};
use crate::model::finding::{Observation, Outlook, Usage};
use crate::model::text::quote;

pub(super) const DESCRIPTION: &str = "When `UCX_IB_GID_INDEX` or `NCCL_IB_GID_INDEX` is set, reads that entry of each active RoCE port that the \
    job would use. If it is empty on all of them, says so and names the routable RoCE v2 entry. A step that \
    is left with no route is refused.";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let for_ucx = |port: &Port| cx.ucx_devices().allow(&port.name());
    let for_nccl = |port: &Port| {
        cx.nccl_setting("NCCL_IB_HCA")
            .is_none_or(|list| nccl::selects(&list, &port.adapter.name, Some(&port.number)))
    };
    let ucx = empty_entry(cx, "UCX_IB_GID_INDEX", &for_ucx, &|| {
        let usage = if cx.ucx_transports().allow_verbs(true) {
            cx.ucx_usage()
        } else {
            Usage::Unused
        };
        (usage, !crate::faults::ucx_routes::has_tcp_route(cx))
    });
    // NCCL has chosen the adapter by the time it finds out, and does not fall back.
    let nccl = empty_entry(cx, "NCCL_IB_GID_INDEX", &for_nccl, &|| {
        let off = cx.nccl_setting("NCCL_IB_DISABLE").as_deref() == Some("1")
            || cx
                .nccl_setting("NCCL_NET")
                .is_some_and(|net| !net.eq_ignore_ascii_case("ib"));
        // With no MPI, its tasks may never leave their nodes.
        (
            if off { Usage::Unused } else { cx.nccl_usage() },
            cx.program().family().is_some(),
        )
    });
    ucx.into_iter().chain(nccl).collect()
}

/// `stakes` gives the stack's usage, and whether it has nothing to fall back on.
fn empty_entry(
    cx: &Context<'_>,
    variable: &str,
    chosen: &dyn Fn(&Port) -> bool,
    stakes: &dyn Fn() -> (Usage, bool),
) -> Option<Observation> {
    let index: u32 = cx.env().parse(variable).filter(|_| cx.spans_nodes())?;
    let ports: Vec<_> = cx.working_ports().filter(|port| chosen(port)).collect();
    let empty =
        |port: &&Port| port.layer == LinkLayer::Ethernet && cx.host.gid(port, index) == Some(None);
    let port = ports
        .first()
        .filter(|_| ports.iter().all(empty) && cx.crosses_nodes())?;
    let user = match cx.host.routable_gid(port) {
        Some((better, gid)) => {
            format!(
                "unset it, or set {variable}={better} (RoCE v2, {})",
                gid.address.to_canonical()
            )
        }
        None => format!("unset {variable}"),
    };
    let (usage, stranded) = stakes();
    let message = format!(
        "{variable}={index} selects an empty entry in the GID table of {}",
        quote(port.name())
    );
    let outlook = if stranded {
        Outlook::Certain
    } else {
        Outlook::Likely
    };
    Some(Observation::new(Scope::Job, outlook, usage, message).remedy(user, ""))
}
