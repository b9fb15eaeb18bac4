//! `tcp-fallback`: ranks send much over TCP, beside a port that they could use.

use super::{RunningCheck, RunningContext, waste};
use crate::checks::{Check, Context};
use crate::model::fault::FaultId;
use crate::model::observation::Observation;
use crate::model::text::{duration, quote, size};
use crate::sample::{History, other_node_at};
use crate::stacks::OnTcp;

const OF_ANY_STACK: OnTcp = OnTcp {
    why: "they have opened no adapter",
    advice: "use an MPI that is built for the fabric, such as the site's own",
};

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::TcpFallback],
    about: "While a step runs, it is told if its ranks have sent over 512 KiB a second to another of its nodes \
        for a minute, over TCP, while an RDMA port is active and they have opened none. Ranks whose settings \
        ask for TCP are not.",
    run: |context, history| examine(context, history).into_iter().collect(),
};

fn examine(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (step, heavy) = (context.step, history.traffic.heavy?);
    let seconds = step.age.saturating_sub(heavy.since);
    if seconds < waste::LONG
        || !history.used.is_due(FaultId::TcpFallback)
        || context.rank()?.is_on_the_fabric
    {
        return None;
    }
    let (port, on_tcp) = context.ask_of_the_rank(unused_port)??;
    let peer = other_node_at(context.host, step, heavy.peer).ok()??;
    let message = format!(
        "for {} the ranks have talked to {} over TCP, lately at {} a second, although {} is active: {}",
        duration(seconds),
        quote(peer),
        size(heavy.rate),
        quote(port),
        on_tcp.why
    );
    let seen = waste::of_the_step(step, FaultId::TcpFallback, message, seconds);
    Some(seen.advise(on_tcp.advice, ""))
}

fn unused_port(context: &Context<'_>) -> Option<(String, OnTcp)> {
    let (node, stacks) = (context.node, context.stacks);
    if stacks.all().any(|it| it.is_told_to_use_tcp(stacks)) {
        return None;
    }
    let mut ports = node.fabric_ports().into_iter();
    let port = ports.find(|it| {
        it.is_active() && it.may_work() && !node.host.is_ordinary_ethernet(&it.adapter)
    })?;
    let on_tcp = stacks.all().find_map(|it| it.why_on_tcp(stacks));
    Some((port.name(), on_tcp.unwrap_or(OF_ANY_STACK)))
}
