//! Which ways to another node `UCX_TLS` and `UCX_NET_DEVICES` leave open.

use crate::evidence::Context;
use crate::grammar::ucx::{Devices, Transports};

/// Whether either list is set, as far as the mode can afford to look.
pub(super) fn is_set(cx: &Context<'_>, variable: &str) -> Option<String> {
    (cx.env().has(variable) || cx.is_thorough()).then(|| cx.ucx_setting(variable))?
}

fn by_tcp(cx: &Context<'_>, transports: &Transports, devices: &Devices) -> bool {
    let usable = |interface: &crate::host::Interface| interface.running && !interface.is_loopback();
    transports.allow("tcp")
        && cx.interfaces().is_none_or(|all| {
            all.iter()
                .any(|one| usable(one) && devices.allow(&one.name))
        })
}

pub(super) fn by_verbs(cx: &Context<'_>, transports: &Transports, devices: &Devices) -> bool {
    let carries = |port: &crate::host::Port| {
        devices.allow(&port.name())
            && transports.allow_verbs(cx.host.driver_is(&port.adapter, "mlx5"))
    };
    transports.allow_verbs(true)
        && !transports.lack_a_helper()
        && (!cx.adapters_are_known() || cx.working_ports().any(carries))
}

/// Whether some way is left, or may be: what cannot be read counts as a way.
pub(super) fn exists(cx: &Context<'_>, transports: &Transports, devices: &Devices) -> bool {
    by_tcp(cx, transports, devices)
        || by_verbs(cx, transports, devices)
        || cx.host.has("/sys/class/gni")
}

pub(super) fn has_tcp_route(cx: &Context<'_>) -> bool {
    by_tcp(cx, &cx.ucx_transports(), &cx.ucx_devices())
}
