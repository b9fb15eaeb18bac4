//! Which ways to another node `UCX_TLS` and `UCX_NET_DEVICES` leave open, and which is to blame
//! when there is none.

use super::lists::{Devices, Transports};
use super::settings::Setting;
use super::{DEVICES, TRANSPORTS, Ucx};
use crate::host::{Node, Port};
use crate::model::observation::{Likelihood, Usage};
use crate::model::text::quote;
use crate::stacks::{Flaw, Stack, Stacks};

impl Ucx {
    /// Whether it could carry traffic over this port. It uses no iWARP adapter.
    pub fn may_use(&self, stacks: &Stacks<'_>, port: &Port) -> bool {
        !stacks.node.host.is_iwarp(&port.adapter) && self.devices(stacks).allow(&port.name())
    }

    pub fn has_tcp_route(&self, stacks: &Stacks<'_>) -> bool {
        by_tcp(stacks.node, &self.transports(stacks), &self.devices(stacks))
    }

    pub fn has_rdma_route(&self, stacks: &Stacks<'_>) -> bool {
        by_verbs(stacks.node, &self.transports(stacks), &self.devices(stacks))
    }

    /// A list that is worth checking, as far as the mode can afford to look.
    fn list(&self, stacks: &Stacks<'_>, name: &str) -> Option<Setting> {
        if !stacks.env().has(name) && !stacks.is_thorough() {
            return None;
        }
        if self.usage(stacks) == Usage::Unused {
            return None;
        }
        self.setting(stacks, name)
    }

    pub(super) fn flaw_of_devices(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        if !stacks.workload.spans_nodes() {
            return None;
        }
        let list = self.list(stacks, DEVICES)?;
        let transports = self.transports(stacks);
        if any_route(stacks.node, &transports, &self.devices(stacks)) || !stacks.crosses_nodes() {
            return None;
        }
        // If the transports alone leave no way, they are to blame.
        if !any_route(stacks.node, &transports, &Devices::default()) {
            return None;
        }
        let mut likelihood = likelihood_of(&transports).min(list.worst);
        if let Some(transports) = self.setting(stacks, TRANSPORTS) {
            likelihood = likelihood.min(transports.worst.max(Likelihood::Likely));
        }
        let effect = "prevents UCX from reaching the other nodes";
        Some(Flaw {
            advice: format!(
                "{}, or name a device that every node has",
                how_to_lift(stacks, DEVICES)
            ),
            ..Flaw::of_devices(DEVICES, &list.value, effect, likelihood, self.usage(stacks))
        })
    }

    pub(super) fn flaw_of_transports(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        let list = self.list(stacks, TRANSPORTS)?;
        let transports = self.transports(stacks);
        if transports.allow("tcp") || any_route(stacks.node, &transports, &Devices::default()) {
            return None;
        }
        let effect = if !stacks.crosses_nodes() {
            if transports.allow_local(stacks.node.may_have_gpu()) || transports.lack_a_helper() {
                return None;
            }
            "names no transport that this node has"
        } else if transports.lack_a_helper() {
            "lacks a transport that can set up its connections (use rc, which includes one)"
        } else {
            "prevents UCX from reaching the other nodes"
        };
        Some(Flaw {
            what: format!("{TRANSPORTS}={} {effect}", quote(&list.value)),
            variable: Some(TRANSPORTS.into()),
            advice: format!(
                "{}, so that UCX takes the fastest transport that the node has",
                how_to_lift(stacks, TRANSPORTS)
            ),
            likelihood: likelihood_of(&transports).min(list.worst),
            usage: self.usage(stacks),
            varies_by_node: transports.allow_verbs(true) && !transports.lack_a_helper(),
            may_crash: false,
        })
    }
}

/// A list in a file stays when the variable is unset, and the file may be the site's.
fn how_to_lift(stacks: &Stacks<'_>, list: &str) -> String {
    if stacks.env().has(list) {
        return format!("unset {list}");
    }
    format!("export {list}=all, which overrides the list in ucx.conf")
}

/// A name that is not known here may be known to a newer UCX.
fn likelihood_of(transports: &Transports) -> Likelihood {
    if transports.has_unknown_name() {
        return Likelihood::Likely;
    }
    Likelihood::Certain
}

/// Whether some way is left, or may be: what cannot be read counts as a way.
fn any_route(node: &Node<'_>, transports: &Transports, devices: &Devices) -> bool {
    by_tcp(node, transports, devices) || by_verbs(node, transports, devices) || node.has_aries()
}

fn by_tcp(node: &Node<'_>, transports: &Transports, devices: &Devices) -> bool {
    if !transports.allow("tcp") {
        return false;
    }
    let Some(interfaces) = node.interfaces() else {
        return true;
    };
    interfaces
        .iter()
        .any(|one| one.running && !one.is_loopback() && devices.allow(&one.name))
}

fn by_verbs(node: &Node<'_>, transports: &Transports, devices: &Devices) -> bool {
    if !transports.allow_verbs(true) || transports.lack_a_helper() {
        return false;
    }
    if node.known_adapters().is_none() {
        return true;
    }
    node.working_ports().any(|port| {
        !node.host.is_iwarp(&port.adapter)
            && devices.allow(&port.name())
            && transports.allow_verbs(node.host.driver_is(&port.adapter, "mlx5"))
    })
}
