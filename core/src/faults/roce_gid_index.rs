//! `roce-gid-index`: a GID index that selects no address.

use super::Manual;
use crate::Scope;
use crate::evidence::Context;
use crate::finding::{Observation, Outlook, Usage};
use crate::grammar::nccl;
use crate::host::{LinkLayer, Port};
use crate::signature::Signature;
use crate::text::quote;

pub(super) const MANUAL: Manual = Manual {
    title: "The RoCE GID index selects the wrong address, or none",
    scope: Scope::Job,
    cause: "On RoCE an index into the port's GID table chooses the address and the protocol version. The table \
        differs between nodes and containers, so a value copied from elsewhere can select an empty, link-local or \
        RoCE v1 entry, and connections time out.",
    check: Some(
        "When `UCX_IB_GID_INDEX` or `NCCL_IB_GID_INDEX` is set, reads that entry of each active RoCE port that the \
        job would use. If it is empty on all of them, says so and names the routable RoCE v2 entry. A step that \
        is left with no route is refused.",
    ),
    user: "unset UCX_IB_GID_INDEX and NCCL_IB_GID_INDEX, or give the index of the RoCE v2 entry with the node's address",
    admin: "give every node the same addresses in the same order on its RoCE interface",
    confirm: "srun --label sh -c 'grep -rs . /sys/class/infiniband/*/ports/*/gid_attrs/types'",
};

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
        (usage, !super::ucx_routes::has_tcp_route(cx))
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

pub(super) const SIGNATURES: &[Signature] = &[
    // NCCL and RCCL
    Signature::symptom("Call to ibv_modify_qp failed with error Network is unreachable"),
    Signature::symptom("Call to ibv_modify_qp failed with error Connection timed out"),
    Signature::symptom("Call to ibv_modify_qp failed with error No data available"),
    Signature::symptom("Call to ibv_modify_qp failed with error Cannot assign requested address"),
    Signature::symptom("Call to ibv_modify_qp failed with {_} Network is unreachable"),
    Signature::symptom("Call to ibv_modify_qp failed with {_} Connection timed out"),
    Signature::symptom("Call to ibv_modify_qp failed with {_} No data available"),
    Signature::symptom("Call to ibv_modify_qp failed with {_} Cannot assign requested address"),
    Signature::symptom("Call to ibv_modify_qp failed*local GID index {index}, local GID ::,"),
    Signature::symptom("Call to ibv_modify_qp failed")
        .with("NCCL_IB_GID_INDEX set by environment to {index}"),
    Signature::symptom("with error 12, opcode*localGid fe80:"),
    Signature::symptom("status=12 opcode=*localGid fe80:"),
    Signature::symptom("IBV_WC_RETRY_EXC_ERR*localGid fe80:"),
    Signature::symptom("with error 12, opcode*vendor err 129").with("NET/IB : Using [*/RoCE"),
    Signature::symptom("read failed in ncclIbRoceGetVersionNum"),
    // UCX 1.8 to 1.22
    Signature::symptom("UCX ERROR Invalid gid[{index}] on {device}"),
    Signature::symptom("ibv_create_ah(dlid=*dgid=fe80:*failed:"),
    Signature::symptom("ibv_query_gid(dev={device} port={_} index={index}) failed"),
    Signature::symptom("failed to find a gid which matches"),
    // Open MPI 1.x to 4.x, openib
    Signature::cause("tried to use a GID index that was too large"),
];
