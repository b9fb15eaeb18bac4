//! Which ways to another node `UCX_TLS` and `UCX_NET_DEVICES` leave open, and which is to blame
//! when there is none.

use super::lists::{Devices, Transports};
use super::settings::Setting;
use super::{DEVICES, TRANSPORTS, Ucx};
use crate::host::{Node, Port};
use crate::model::observation::{Outlook, Usage};
use crate::model::text::quote;
use crate::stacks::{Flaw, Scene, Stack};

impl Ucx {
    /// Whether it could carry traffic over this port. It uses no iWARP adapter.
    pub fn may_use(&self, scene: &Scene<'_>, port: &Port) -> bool {
        !scene.node.host.is_iwarp(&port.adapter) && self.devices(scene).allow(&port.name())
    }

    pub fn has_tcp_route(&self, scene: &Scene<'_>) -> bool {
        by_tcp(scene.node, &self.transports(scene), &self.devices(scene))
    }

    pub fn has_rdma_route(&self, scene: &Scene<'_>) -> bool {
        by_verbs(scene.node, &self.transports(scene), &self.devices(scene))
    }

    /// A list that is worth checking, as far as the mode can afford to look.
    fn list(&self, scene: &Scene<'_>, name: &str) -> Option<Setting> {
        if !scene.env().has(name) && !scene.is_thorough() {
            return None;
        }
        if self.usage(scene) == Usage::Unused {
            return None;
        }
        self.setting(scene, name)
    }

    pub(super) fn flaw_of_devices(&self, scene: &Scene<'_>) -> Option<Flaw> {
        if !scene.workload.spans_nodes() {
            return None;
        }
        let list = self.list(scene, DEVICES)?;
        let transports = self.transports(scene);
        if any_route(scene.node, &transports, &self.devices(scene)) || !scene.crosses_nodes() {
            return None;
        }
        // If the transports alone leave no way, they are to blame.
        if !any_route(scene.node, &transports, &Devices::default()) {
            return None;
        }
        let mut outlook = outlook_of(&transports).min(list.worst);
        if let Some(transports) = self.setting(scene, TRANSPORTS) {
            outlook = outlook.min(transports.worst.max(Outlook::Likely));
        }
        let effect = "leaves UCX no way to the other nodes";
        Some(Flaw {
            advice: format!(
                "{}, or name a device that every node has",
                how_to_lift(scene, DEVICES)
            ),
            ..Flaw::of_devices(DEVICES, &list.value, effect, outlook, self.usage(scene))
        })
    }

    pub(super) fn flaw_of_transports(&self, scene: &Scene<'_>) -> Option<Flaw> {
        let list = self.list(scene, TRANSPORTS)?;
        let transports = self.transports(scene);
        if transports.allow("tcp") || any_route(scene.node, &transports, &Devices::default()) {
            return None;
        }
        let effect = if !scene.crosses_nodes() {
            if transports.allow_local(scene.node.may_have_gpu()) || transports.lack_a_helper() {
                return None;
            }
            "names no transport that this node has"
        } else if transports.lack_a_helper() {
            "has nothing that can set up its connections (write rc)"
        } else {
            "leaves UCX no way to the other nodes"
        };
        Some(Flaw {
            what: format!("{TRANSPORTS}={} {effect}", quote(&list.value)),
            advice: format!(
                "{}, so that UCX takes the fastest transport that the node has",
                how_to_lift(scene, TRANSPORTS)
            ),
            outlook: outlook_of(&transports).min(list.worst),
            usage: self.usage(scene),
            varies_by_node: transports.allow_verbs(true) && !transports.lack_a_helper(),
            may_crash: false,
        })
    }
}

/// A list in a file stays when the variable is unset, and the file may be the site's.
fn how_to_lift(scene: &Scene<'_>, list: &str) -> String {
    if scene.env().has(list) {
        return format!("unset {list}");
    }
    format!("export {list}=all, which beats the list in ucx.conf")
}

/// A name that is not known here may be known to a newer UCX.
fn outlook_of(transports: &Transports) -> Outlook {
    if transports.has_unknown_name() {
        return Outlook::Likely;
    }
    Outlook::Certain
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
