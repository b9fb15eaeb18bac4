//! `nic-contexts-exhausted`: more ranks on a node than its adapter can serve.

use super::Manual;
use crate::Scope;
use crate::evidence::Context;
use crate::finding::{Observation, Outlook, Usage};
use crate::host::Adapter;
use crate::signature::Signature;
use crate::text::{count, quote};

pub(super) const MANUAL: Manual = Manual {
    title: "More ranks on a node than its adapter has contexts",
    scope: Scope::Job,
    cause: "Every rank opens a context on the adapter, and an adapter has only so many. The ranks that get none \
        fail with `Cannot allocate memory`, or fall back to TCP. A higher memlock limit does not help.",
    check: Some(
        "Compares the ranks on the node with the rdma cgroup, the site's `max-contexts=`, hfi1's own count, or an \
        estimate from the size of an mlx4's doorbell region. Only a cgroup limit with no TCP to fall back on is \
        refused in `fix`. Hooks do not see the ranks of mpirun; `mpirun ... ucx-check run -- ./app` does.",
    ),
    user: "run fewer ranks on each node, or let Omni-Path share contexts (PSM2_SHAREDCONTEXTS=1)",
    admin: "raise the adapter's limit: rdma.max, hfi1's num_user_contexts, or mlx4's log2_uar_bar_megabytes",
    confirm: "srun --ntasks-per-node=1 rdma resource",
};

/// The fewest verbs objects that one UCX rank was seen to hold.
const OBJECTS_PER_RANK: u32 = 15;
/// How many ranks PSM2 can put on one hardware context.
const HFI1_SHARING: u32 = 8;
/// Pages of an mlx4's doorbell region that the firmware keeps.
const MLX4_RESERVED_PAGES: u64 = 128;

struct Capacity {
    ranks: u32,
    source: &'static str,
    exact: bool,
}

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let ranks = cx.shape().local_ranks;
    if cx.hides_ranks() || cx.launch.role == crate::launch::Role::Node {
        return vec![];
    }
    let short = |adapter| {
        Some((
            adapter,
            capacity(cx, adapter).filter(|capacity| capacity.ranks < ranks)?,
        ))
    };
    let mut short: Vec<_> = cx.adapters().iter().filter_map(short).collect();
    if short.is_empty() {
        return vec![];
    }
    short.retain(|(adapter, _)| is_in_use(cx, adapter));
    let everywhere = cx
        .adapters()
        .iter()
        .filter(|adapter| is_in_use(cx, adapter))
        .count()
        == short.len();
    let Some((adapter, capacity)) = short.into_iter().min_by_key(|(_, capacity)| capacity.ranks)
    else {
        return vec![];
    };

    let usage = cx.fabric_usage();
    let stranded =
        || usage == Usage::Seen && cx.crosses_nodes() && !super::ucx_routes::has_tcp_route(cx);
    let outlook = if capacity.exact && everywhere && stranded() {
        Outlook::Certain
    } else {
        Outlook::Likely
    };
    let (name, fits) = (quote(&adapter.name), capacity.ranks);
    let message = format!(
        "{} on this node, and {name} can serve {fits} ({})",
        count(ranks, "rank"),
        capacity.source
    );
    let user = match fits {
        0 => cx.avoid_node(),
        _ => format!(
            "run at most {} on a node (--ntasks-per-node={fits})",
            count(fits, "rank")
        ),
    };
    vec![Observation::new(Scope::Node, outlook, usage, message).remedy(user, MANUAL.admin)]
}

fn is_in_use(cx: &Context<'_>, adapter: &Adapter) -> bool {
    let mut ports = cx
        .ports()
        .iter()
        .filter(|port| port.adapter == *adapter)
        .peekable();
    let chosen = |name: String| cx.ucx_usage() != Usage::Seen || cx.ucx_devices().allow(&name);
    ports.peek().is_none()
        || ports.any(|port| (port.is_active() || port.state.is_none()) && chosen(port.name()))
}

fn capacity(cx: &Context<'_>, adapter: &Adapter) -> Option<Capacity> {
    let limit = |ranks: Option<u32>, source, exact| {
        ranks.map(|ranks| Capacity {
            ranks,
            source,
            exact,
        })
    };
    let [handles, objects] = cx.host.rdma_cgroup_limits(adapter);
    let hardware = limit(
        cx.policy.site.max_contexts,
        "the site's max-contexts",
        false,
    )
    .or_else(|| {
        limit(
            hfi1_ranks(cx, adapter),
            "the free contexts of the node's hfi1s",
            false,
        )
    })
    .or_else(|| limit(mlx4_ranks(cx, adapter), "an estimate for this mlx4", false));
    let by_objects = objects.map(|objects| objects / OBJECTS_PER_RANK);
    let limits = [
        limit(handles, "hca_handle of the rdma cgroup", true),
        limit(
            by_objects,
            "an estimate from hca_object of the rdma cgroup",
            false,
        ),
        hardware,
    ];
    limits
        .into_iter()
        .flatten()
        .min_by_key(|capacity| capacity.ranks)
}

/// PSM2 spreads its ranks over all the adapters.
fn hfi1_ranks(cx: &Context<'_>, adapter: &Adapter) -> Option<u32> {
    // Under `run`, this job's other ranks may hold contexts already.
    let attribute = if cx.launch.role == crate::launch::Role::Step {
        "nfreectxts"
    } else {
        "nctxts"
    };
    let contexts = |adapter: &Adapter| {
        let read = |name| {
            cx.host
                .adapter_attribute(adapter, name)?
                .parse::<u32>()
                .ok()
        };
        cx.host
            .driver_is(adapter, "hfi1")
            .then(|| read(attribute).or_else(|| read("nctxts")))?
    };
    contexts(adapter)?;
    let alone = cx
        .env()
        .text("PSM2_SHAREDCONTEXTS")
        .is_some_and(|on| matches!(&*on.to_lowercase(), "0" | "no" | "off"));
    let total = cx
        .adapters()
        .iter()
        .filter_map(contexts)
        .fold(0, u32::saturating_add);
    Some(total.saturating_mul(if alone { 1 } else { HFI1_SHARING }))
}

/// Each context takes one page from the half of PCI region 2 that is not for BlueFlame.
fn mlx4_ranks(cx: &Context<'_>, adapter: &Adapter) -> Option<u32> {
    let pages = cx
        .host
        .driver_is(adapter, "mlx4")
        .then(|| cx.host.bar_size(adapter, 2).unwrap_or(8 << 20))?
        / 2
        / 4096;
    u32::try_from(pages.checked_sub(MLX4_RESERVED_PAGES)?)
        .ok()
        .filter(|&ranks| ranks > 0)
}

pub(super) const SIGNATURES: &[Signature] = &[
    // Open MPI 1.x to 4.x, openib
    Signature::cause(
        "error obtaining device context for {device} errno says Cannot allocate memory",
    ),
    // Open MPI over libfabric
    Signature::cause("Number of local ranks exceed the number of available OFI contexts"),
    Signature::symptom(
        "Open MPI failed an OFI Libfabric library call (fi_endpoint)*Error: No space left on device",
    ),
    // PSM and PSM2
    Signature::cause("assign_context command failed: Device or resource busy"),
    Signature::cause("No free contexts could be obtained"),
    Signature::cause("No free InfiniPath contexts available"),
    Signature::symptom("assign_context command failed: No space left on device"),
    Signature::symptom("PSM2 can't open hfi unit")
        .unless("failed: Resource temporarily unavailable")
        .unless("PSM2 no hfi units are")
        .unless("Network is down")
        .unless("device failed to appear"),
    Signature::symptom("PSM2 was unable to open an endpoint")
        .unless("failed: Resource temporarily unavailable")
        .unless("PSM2 no hfi units are")
        .unless("Network is down")
        .unless("device failed to appear")
        .unless("Could not detect network connectivity"),
    Signature::symptom("_context_open: hfi_userinit{_} failed, trying again")
        .unless("failed: Resource temporarily unavailable")
        .unless("Network is down"),
    // libfabric's psm2 and OPX providers
    Signature::symptom("Unable to open a context on HFI unit"),
    Signature::symptom("number of Tx/Rx contexts exceeds limit"),
    Signature::symptom("OFI endpoint open failed*Device or resource busy"),
    // UCX and NCCL
    Signature::symptom("ibv_open_device({device}) failed: Cannot allocate memory"),
    Signature::symptom("Call to ibv_open_device failed with error Cannot allocate memory"),
    Signature::symptom("failed to create qp: Resource temporarily unavailable"),
    Signature::symptom("failed to create RC QP*Resource temporarily unavailable"),
    Signature::symptom("ibv_create_cq(cqe={_} failed: Resource temporarily unavailable"),
    // Cray Aries
    Signature::cause("Try reducing the number of PEs per node"),
    Signature::symptom("Unable to initialize DLA, GNI_RC_ERROR_RESOURCE"),
];
