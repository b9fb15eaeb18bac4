//! The check for `nic-contexts-exhausted` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::host::Adapter;
use crate::model::finding::{Observation, Outlook, Usage};
use crate::model::text::{count, quote};

pub(super) const DESCRIPTION: &str = "Compares the ranks on the node with the rdma cgroup, the site's `max-contexts=`, hfi1's own count, or an \
    estimate from the size of an mlx4's doorbell region. Only a cgroup limit with no TCP to fall back on is \
    refused in `fix`. Hooks do not see the ranks of mpirun; `mpirun ... ucx-check run -- ./app` does.";
const ADMIN_CURE: &str = "raise the adapter's limit: rdma.max, hfi1's num_user_contexts, or mlx4's log2_uar_bar_megabytes";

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

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
    let stranded = || {
        usage == Usage::Seen && cx.crosses_nodes() && !crate::faults::ucx_routes::has_tcp_route(cx)
    };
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
    vec![Observation::new(Scope::Node, outlook, usage, message).remedy(user, ADMIN_CURE)]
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
