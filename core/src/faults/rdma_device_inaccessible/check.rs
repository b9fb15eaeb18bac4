//! The check for `rdma-device-inaccessible` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::host::{Adapter, LinkLayer, Port};
use crate::model::finding::{Observation, Outlook};
use crate::model::text::quote;

pub(super) const DESCRIPTION: &str = "In a step of several nodes, opens each adapter's verbs node as the user. If the job can use no active \
    port, and there is one that it cannot open, it is warned. Ordinary Ethernet cards that happen to offer \
    RDMA are ignored.";
const ADMIN_CURE: &str =
    "load ib_uverbs and make /dev/infiniband/uverbs* mode 0666, as rdma-core's udev rules do";

/// Drivers of Ethernet cards that appear as RDMA devices whether or not the site wants RDMA.
const INCIDENTAL: [&str; 9] = [
    "irdma", "ice", "i40", "bnxt", "qed", "cxgb", "iw_", "mana", "hns",
];

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    if !cx.spans_nodes()
        || cx.adapters().iter().all(Adapter::is_accessible)
        || cx.working_ports().next().is_some()
    {
        return vec![];
    }
    let is_fabric = |port: &&Port| {
        let incidental = || {
            INCIDENTAL
                .iter()
                .any(|driver| cx.host.driver_is(&port.adapter, driver))
        };
        let wanted = || cx.policy.site.needs_fabric(cx.node());
        port.is_active()
            && (port.layer != LinkLayer::Ethernet
                || wanted()
                || (port.adapter.node.is_some() && !incidental()))
    };
    let Some(port) = cx
        .ports()
        .iter()
        .find(is_fabric)
        .filter(|_| cx.crosses_nodes())
    else {
        return vec![];
    };
    let why = match (&port.adapter.node, &port.adapter.denied) {
        (Some(node), Some(why)) => format!("{} {why}", quote(node)),
        _ => "the kernel offers no verbs node for it".into(),
    };
    let message = format!(
        "{} is active, but {why}; traffic to other nodes would fall back to TCP",
        quote(port.name())
    );
    let seen = Observation::new(Scope::Node, Outlook::Likely, cx.fabric_usage(), message);
    vec![seen.remedy(cx.avoid_node(), ADMIN_CURE)]
}
