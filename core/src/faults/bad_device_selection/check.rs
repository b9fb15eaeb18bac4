//! The check for `bad-device-selection` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::faults::ucx_routes;
use crate::grammar::ucx::Devices;
use crate::grammar::{nccl, ompi};
use crate::host::Interface;
use crate::model::finding::{Observation, Outlook, Usage};
use crate::model::text::quote;

pub(super) const DESCRIPTION: &str = "Holds `UCX_NET_DEVICES`, Open MPI's `btl_tcp_if_include` and `btl_tcp_if_exclude`, `NCCL_SOCKET_IFNAME`, \
    `NCCL_IB_HCA` and `GLOO_SOCKET_IFNAME` against the node. When no way to a peer is left, it refuses and lists \
    what the node has. It never changes the list, since the fallback could be a slow or a wrong network.";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let checks = [of_ucx, of_ompi, of_nccl_sockets, of_nccl_adapters, of_gloo];
    checks.into_iter().filter_map(|check| check(cx)).collect()
}

fn observe(
    cx: &Context<'_>,
    outlook: Outlook,
    usage: Usage,
    (name, value): (&str, &str),
    what: &str,
) -> Option<Observation> {
    let message = format!("{name}={} {what}; {}", quote(value), cx.inventory());
    Some(
        Observation::new(Scope::Job, outlook, usage, message).remedy(
            format!("unset {name}, or name a device that every node has"),
            "",
        ),
    )
}

fn of_ucx(cx: &Context<'_>) -> Option<Observation> {
    let value = cx
        .spans_nodes()
        .then(|| ucx_routes::is_set(cx, "UCX_NET_DEVICES"))??;
    let transports = cx.ucx_transports();
    // If the transports alone leave no way, they are to blame.
    if ucx_routes::exists(cx, &transports, &cx.ucx_devices())
        || !ucx_routes::exists(cx, &transports, &Devices::default())
        || !cx.crosses_nodes()
    {
        return None;
    }
    let outlook = if transports.has_unknown_name() {
        Outlook::Likely
    } else {
        Outlook::Certain
    };
    observe(
        cx,
        outlook,
        cx.ucx_usage(),
        ("UCX_NET_DEVICES", &value),
        "leaves UCX no way to the other nodes",
    )
}

fn of_ompi(cx: &Context<'_>) -> Option<Observation> {
    const INCLUDE: &str = "OMPI_MCA_btl_tcp_if_include";
    const EXCLUDE: &str = "OMPI_MCA_btl_tcp_if_exclude";
    if !cx.spans_nodes() || !(cx.env().has(INCLUDE) || cx.env().has(EXCLUDE) || cx.is_thorough()) {
        return None;
    }
    let setting = |name: &str| {
        cx.ompi_setting(name.trim_start_matches("OMPI_MCA_"))
            .filter(|value| !value.is_empty())
    };
    let (include, exclude) = (setting(INCLUDE), setting(EXCLUDE));
    include.as_ref().or(exclude.as_ref())?;
    // Open MPI is usually built for IPv4 alone, but an interface with only IPv6 is given the benefit of the doubt.
    let present = cx.interfaces()?;
    let outward = || present.iter().filter(|interface| !interface.is_loopback());
    let found = |outlook, setting, what: &str| {
        cx.crosses_nodes()
            .then(|| observe(cx, outlook, cx.ompi_tcp_usage(), setting, what))?
    };
    match (include, exclude) {
        (Some(_), Some(value)) => found(
            Outlook::Likely,
            (EXCLUDE, &value),
            "is set beside btl_tcp_if_include, and Open MPI takes only one",
        ),
        (Some(value), None) => {
            let list = ompi::Interfaces(&value);
            if let Some(name) = list.unknown_name(present) {
                let what = format!(
                    "names {}, and one unknown name switches Open MPI's TCP off",
                    quote(name)
                );
                return found(Outlook::Certain, (INCLUDE, &value), &what);
            }
            // A list that matches nothing is passed over, with a warning of Open MPI's own.
            let only_loopback = present.iter().any(|one| list.include(one))
                && !outward().any(|one| list.include(one));
            only_loopback.then(|| {
                found(
                    Outlook::Certain,
                    (INCLUDE, &value),
                    "leaves Open MPI only loopback",
                )
            })?
        }
        (None, Some(value)) => {
            let excluded = |interface: &Interface| ompi::Interfaces(&value).exclude(interface);
            if outward().all(excluded) {
                return found(
                    Outlook::Certain,
                    (EXCLUDE, &value),
                    "leaves Open MPI no way to the other nodes",
                );
            }
            let loopback = present
                .iter()
                .any(|interface| interface.is_loopback() && !excluded(interface));
            // Whether that hangs depends on the release, so only those who ask for a close look are told.
            let told = loopback && cx.is_thorough();
            told.then(|| {
                found(
                    Outlook::Risky,
                    (EXCLUDE, &value),
                    "replaces the default list, and does not name lo",
                )
            })?
        }
        (None, None) => None,
    }
}

/// Whether loopback cannot do. A binary with no MPI may well keep to its own node, as NCCL's benchmarks do.
fn is_one_world(cx: &Context<'_>) -> bool {
    cx.crosses_nodes() && (cx.program().family().is_some() || cx.program().linkage().is_none())
}

fn of_nccl_sockets(cx: &Context<'_>) -> Option<Observation> {
    const NAME: &str = "NCCL_SOCKET_IFNAME";
    let value = cx.env().text(NAME).filter(|value| !value.is_empty())?;
    let selected: Vec<_> = cx
        .interfaces()?
        .iter()
        .filter(|one| nccl::selects(&value, &one.name, None))
        .collect();
    // Even one node needs an interface for NCCL's start-up, though there loopback will do.
    let none =
        selected.iter().all(|one| one.is_loopback()) && (selected.is_empty() || is_one_world(cx));
    let outlook = if cx.shape().ranks > 1 {
        Outlook::Certain
    } else {
        Outlook::Risky
    };
    none.then(|| {
        observe(
            cx,
            outlook,
            cx.nccl_usage(),
            (NAME, &value),
            "leaves NCCL no interface",
        )
    })?
}

fn of_nccl_adapters(cx: &Context<'_>) -> Option<Observation> {
    const NAME: &str = "NCCL_IB_HCA";
    let value = cx
        .env()
        .text(NAME)
        .filter(|_| cx.spans_nodes() && cx.adapters_are_known())?;
    if cx
        .working_ports()
        .any(|port| nccl::selects(&value, &port.adapter.name, Some(&port.number)))
    {
        return None;
    }
    let (outlook, what) = match cx.nccl_setting("NCCL_NET") {
        Some(net) if net.eq_ignore_ascii_case("ib") => (Outlook::Certain, "leaves NCCL no adapter"),
        None if cx.working_ports().next().is_some()
            && cx.nccl_setting("NCCL_IB_DISABLE").as_deref() != Some("1") =>
        {
            (
                Outlook::Likely,
                "selects no adapter, so NCCL would fall back to sockets",
            )
        }
        _ => return None,
    };
    observe(cx, outlook, cx.nccl_usage(), (NAME, &value), what)
}

fn of_gloo(cx: &Context<'_>) -> Option<Observation> {
    const NAME: &str = "GLOO_SOCKET_IFNAME";
    // PyTorch ignores a value of one character. Otherwise each name is exact, and each must exist.
    let value = cx.env().text(NAME).filter(|value| value.len() > 1)?;
    let present = cx.interfaces()?;
    let serves = |name: &str| {
        present
            .iter()
            .any(|one| one.name == name && !(one.is_loopback() && is_one_world(cx)))
    };
    let missing = value
        .split(',')
        .filter(|name| !name.is_empty())
        .find(|name| !serves(name))?;
    let what = format!("names {}, which Gloo cannot use here", quote(missing));
    observe(cx, Outlook::Certain, cx.gloo_usage(), (NAME, &value), &what)
}
