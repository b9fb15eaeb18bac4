//! The check for `unroutable-interface` before a launch.

use std::net::IpAddr;

use crate::evidence::launcher::Launcher;
use crate::evidence::{Context, Family, Program};
use crate::faults::slurm_node_address::check::Families;
use crate::host::{Interface, Port, Resolution};
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::hostlist::Hostlist;
use crate::model::text::list;
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "In a step of several nodes, finds bridges that have an address, no port to a network card, no default \
    route and no peer behind them. Keeps them out of Open MPI's, UCX's and NCCL's way on that node, unless the \
    job has chosen interfaces in a variable, a parameter file or on mpirun's command line. Open MPI rejects \
    an include list beside an exclude list, so a script is given neither.";
const USER_CURE: &str = "name the real interface: OMPI_MCA_btl_tcp_if_include=eth0, UCX_NET_DEVICES=eth0, NCCL_SOCKET_IFNAME=eth0";
const ADMIN_CURE: &str =
    "take the bridge down on compute nodes, or exclude it in the site's MPI parameter files";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    // What is set for a script or a launcher goes to nodes with other interfaces. Their steps decide for themselves.
    if !cx.spans_nodes() || cx.travels() {
        return vec![];
    }
    let closed = cx.host.closed_bridges();
    let interfaces = if closed.is_empty() {
        &[]
    } else {
        cx.interfaces().unwrap_or_default()
    };
    let is_local = |interface: &&Interface| {
        closed.contains(&interface.name) && !cx.host.has_default_route(&interface.name)
    };
    let mut bridges: Vec<_> = interfaces.iter().filter(is_local).collect();
    if bridges.is_empty()
        || matches!(cx.program(), Program::Plain | Program::Container)
        || !cx.crosses_nodes()
    {
        return vec![];
    }
    let peers = peers(cx, interfaces);
    bridges.retain(|bridge| !peers.iter().any(|&peer| bridge.reaches(peer)));
    let kept: Vec<_> = interfaces
        .iter()
        .filter(|other| !other.is_loopback() && !bridges.contains(other))
        .collect();
    let Some(example) = kept.first().filter(|_| !bridges.is_empty()) else {
        return vec![];
    };

    let names = list(bridges.iter().map(|bridge| &bridge.name));
    let message = format!("{names} leads to no other node, and would be used for traffic to them");
    let observe = |usage| {
        let user = USER_CURE.replace("eth0", &crate::model::text::quote(&example.name));
        Observation::new(Scope::Node, Outlook::Risky, usage, message.clone())
            .remedy(user, ADMIN_CURE)
    };
    if cx.launch.role == Role::Node {
        return vec![observe(Usage::Opaque)];
    }
    let stacks = [
        for_ompi(cx, &bridges, &kept),
        for_ucx(cx, &bridges, &kept),
        for_nccl(cx, &bridges, &kept),
    ];
    let stacks: Vec<_> = stacks
        .into_iter()
        .flatten()
        .filter(|(usage, _)| *usage != Usage::Unused)
        .collect();
    let Some(usage) = stacks.iter().map(|(usage, _)| *usage).max() else {
        return vec![];
    };
    let left = stacks
        .iter()
        .filter(|(_, repair)| repair.is_none())
        .map(|(usage, _)| *usage)
        .max();
    let repairs: Vec<_> = stacks
        .into_iter()
        .filter_map(|(_, repair)| repair)
        .collect();
    vec![match left.filter(|&left| left >= Usage::Hinted) {
        _ if repairs.is_empty() => observe(usage),
        Some(left) => observe(left).fix(
            FixKind::Partial,
            "kept it from some of the libraries",
            repairs,
        ),
        None => observe(usage).fix(FixKind::Complete, "kept it out of their way", repairs),
    }]
}

/// Addresses that are known to be on other hosts: srun's, and those of a few of the step's nodes.
fn peers(cx: &Context<'_>, interfaces: &[Interface]) -> Vec<IpAddr> {
    let nodes = cx
        .env()
        .parse::<Hostlist>("SLURM_STEP_NODELIST")
        .or_else(|| cx.env().parse("SLURM_JOB_NODELIST"));
    let mut names: Vec<_> = nodes.unwrap_or_default().sample(3).collect();
    names.extend(
        ["SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST"]
            .iter()
            .filter_map(|name| cx.env().parse(name)),
    );
    let found = names
        .iter()
        .filter_map(|name| match cx.host.resolve(name, Families::Both) {
            Resolution::Found(address) => Some(address),
            _ => None,
        });
    let own = |address: &IpAddr| {
        interfaces
            .iter()
            .flat_map(|own| &own.subnets)
            .any(|own| own.address == *address)
    };
    found.filter(|address| !own(address)).collect()
}

/// A stack that would use a bridge, and the repair if there is a safe one.
type Exposure = Option<(Usage, Option<Repair>)>;

fn is_prefix_of_any(name: &str, kept: &[&Interface]) -> bool {
    kept.iter()
        .any(|interface| interface.name.starts_with(name))
}

fn for_ompi(cx: &Context<'_>, bridges: &[&Interface], kept: &[&Interface]) -> Exposure {
    let usage = Some(cx.ompi_tcp_usage()).filter(|&usage| usage != Usage::Unused)?;
    let set = ["btl_tcp_if_include", "btl_tcp_if_exclude"]
        .iter()
        .any(|name| cx.ompi_setting(name).is_some());
    if set || cx.launch.handoff.launcher == Launcher::Chooses {
        return None;
    }
    let safe = match cx.program() {
        Program::Daemon(Family::OpenMpi) => cx.launch.handoff.launcher == Launcher::Plain,
        program => program.linkage().is_some() && !cx.launch.handoff.prolog,
    };
    let names = |interfaces: &[&Interface]| {
        interfaces
            .iter()
            .map(|one| one.name.clone())
            .collect::<Vec<_>>()
    };
    // In an exclude list a name is a prefix, and a subnet is turned into a name. Only an include list is exact.
    let (list, names) = match bridges
        .iter()
        .any(|bridge| is_prefix_of_any(&bridge.name, kept))
    {
        true => (
            "include",
            names(
                &kept
                    .iter()
                    .copied()
                    .filter(|one| one.has_ipv4())
                    .collect::<Vec<_>>(),
            ),
        ),
        // A list replaces the default one, so that comes first.
        false => (
            "exclude",
            [vec!["lo".into(), "sppp".into()], names(bridges)].concat(),
        ),
    };
    let safe = safe
        && !names.is_empty()
        && names
            .iter()
            .all(|name| name.starts_with(char::is_alphabetic));
    Some((
        usage,
        safe.then(|| Repair::set(format!("OMPI_MCA_btl_tcp_if_{list}"), names.join(","))),
    ))
}

fn for_ucx(cx: &Context<'_>, bridges: &[&Interface], kept: &[&Interface]) -> Exposure {
    // UCX passes over an interface with no carrier, and from 1.16 over every bridge.
    let usage = Some(cx.ucx_usage())
        .filter(|&usage| usage != Usage::Unused && bridges.iter().any(|bridge| bridge.running))?;
    let unchosen = cx
        .ucx_setting("UCX_NET_DEVICES")
        .is_none_or(|devices| devices == "all" && !cx.env().has("UCX_NET_DEVICES"));
    if !unchosen
        || !cx.ucx_transports().allow("tcp")
        || cx.ucx_release().is_some_and(|minor| minor >= 16)
    {
        return None;
    }
    // Older releases have no negation, so everything else is listed. Naming a port that is out of use prints a warning.
    let is_iwarp = |port: &Port| {
        cx.host
            .adapter_attribute(&port.adapter, "node_type")
            .is_some_and(|t| t.contains("RNIC"))
    };
    let verbs = cx
        .working_ports()
        .filter(|port| cx.ucx_transports().allow_verbs(true) && !is_iwarp(port));
    // `eth0:1` is an address's label, and no device.
    let sockets = kept
        .iter()
        .filter(|kept| kept.running && !kept.name.contains(':'))
        .map(|kept| kept.name.clone());
    let devices: Vec<_> = verbs.map(Port::name).chain(sockets).collect();
    let unified = cx
        .ucx_setting("UCX_UNIFIED_MODE")
        .is_some_and(|on| on.starts_with(['y', 'Y', '1']) || on == "on");
    // A script that is no rank may be about to launch some, and hand them this node's list.
    let is_rank = usage > Usage::Opaque
        || ["PMI_FD", "PMIX_RANK"]
            .iter()
            .any(|name| cx.env().has(name));
    let safe = is_rank && !unified && (1..=64).contains(&devices.len());
    Some((
        usage,
        safe.then(|| Repair::set("UCX_NET_DEVICES", devices.join(","))),
    ))
}

fn for_nccl(cx: &Context<'_>, bridges: &[&Interface], kept: &[&Interface]) -> Exposure {
    let usage = Some(cx.nccl_usage()).filter(|&usage| {
        usage != Usage::Unused && cx.program().family().is_none() || usage == Usage::Seen
    })?;
    // Left alone, NCCL takes the ib* interfaces when there are any. A list would lose that preference.
    if is_prefix_of_any("ib", kept)
        || cx.nccl_setting("NCCL_SOCKET_IFNAME").is_some()
        || cx.env().has("NCCL_COMM_ID")
    {
        return None;
    }
    let names: Vec<_> = ["lo"]
        .into_iter()
        .chain(bridges.iter().map(|bridge| bridge.name.as_str()))
        .collect();
    let exact = if names.iter().any(|name| is_prefix_of_any(name, kept)) {
        "="
    } else {
        ""
    };
    Some((
        usage,
        Some(Repair::set(
            "NCCL_SOCKET_IFNAME",
            format!("^{exact}{}", names.join(",")),
        )),
    ))
}
