//! The check for `fabric-port-down` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::host::Port;
use crate::model::finding::{Observation, Outlook};
use crate::model::text::list;

pub(super) const DESCRIPTION: &str = "Only on the nodes that the site lists in `fabric=`, and in a step of several nodes: reads each port's \
    state, and warns if none is active. One active port is enough, so an uncabled second one raises no alarm.";
const ADMIN_CURE: &str = "check the cable, the switch port, the driver and the subnet manager";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    if !cx.spans_nodes() || !cx.policy.site.needs_fabric(cx.node()) || !cx.adapters_are_known() {
        return vec![];
    }
    if cx
        .ports()
        .iter()
        .any(|port| port.is_active() || port.state.is_none())
        || !cx.crosses_nodes()
    {
        return vec![];
    }
    let describe = |port: &Port| {
        format!(
            "{} is {}",
            port.name(),
            port.state.as_deref().unwrap_or_default()
        )
    };
    let state = match cx.ports() {
        [] => "it has no RDMA adapter".into(),
        ports => list(ports.iter().map(describe)),
    };
    let message = format!("the site expects an active RDMA port on this node, but {state}");
    let seen = Observation::new(Scope::Node, Outlook::Likely, cx.fabric_usage(), message);
    vec![seen.remedy(cx.avoid_node(), ADMIN_CURE)]
}
