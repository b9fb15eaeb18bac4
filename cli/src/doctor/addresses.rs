//! Settings that leave srun without an address for a node.

use std::net::ToSocketAddrs;
use std::time::Duration;

use ucx_check_core::FaultId;
use ucx_check_core::internal::hostlist::Hostlist;
use ucx_check_core::internal::text::quote;
use ucx_check_core::internal::within;

use super::plugin_file::{Installation, Series};
use super::{Advice, Cure, ask_controller};
use crate::support::config::slurm_conf::SlurmConf;
use crate::support::output;

const CONTROLLER: &str = "SlurmctldParameters";
const COMMUNICATION: &str = "CommunicationParameters";
/// From here on, the addresses of cloud nodes travel with each message.
const REDESIGN: Series = Series(23, 11);

fn advise(conf: &SlurmConf, key: &str, message: String, value: String) -> Advice {
    Advice::warning(
        FaultId::SlurmNodeAddress.as_str(),
        conf.place(key),
        message,
        Cure::Write(format!("{key}={value}")),
    )
}

pub(super) fn check(conf: &SlurmConf, slurm: &Installation, local: bool) -> Vec<Advice> {
    let nodes = conf.nodes();
    let cloud = nodes
        .iter()
        .filter(|(_, cloud)| *cloud)
        .filter_map(|(line, _)| line.get("NodeName")?.parse::<Hostlist>().ok());
    let cloud: u64 = cloud.map(|nodes| nodes.len()).sum();
    let old = slurm.series.is_none_or(|series| series < REDESIGN);
    let by_dns = conf.has_item(CONTROLLER, "cloud_dns");
    let dns = (by_dns && (cloud > 0 || !local)).then(|| cloud_dns(conf, old));
    let width = conf
        .value("TreeWidth")
        .and_then(|width| width.parse().ok())
        .unwrap_or(50);
    let forwarding = (old && !by_dns && cloud > width).then(|| {
        let message = format!("a step on more than {width} of the {cloud} cloud nodes is forwarded by nodes that lack the others' addresses");
        advise(conf, "TreeWidth", message, "65533".into())
    });
    let name = local.then(|| cluster_name(conf, cloud > 0)).flatten();
    [name, ipv6_only(conf), dns, forwarding]
        .into_iter()
        .flatten()
        .collect()
}

fn cloud_dns(conf: &SlurmConf, old: bool) -> Advice {
    let others = conf
        .items(CONTROLLER)
        .into_iter()
        .filter(|item| !item.to_lowercase().starts_with("cloud_"));
    let message = "with cloud_dns, srun fails unless a cloud node's name resolves on every host as soon as it boots";
    // That parameter is the default in the new design, where it is not needed.
    let items: Vec<_> = others.chain(old.then_some("cloud_reg_addrs")).collect();
    match items.is_empty() {
        true => Advice {
            cure: Cure::Do("delete this line".into()),
            ..advise(conf, CONTROLLER, message.into(), String::new())
        },
        false => advise(conf, CONTROLLER, message.into(), items.join(",")),
    }
}

/// The controller treats a client with another name as foreign, and sends it addresses that can be empty.
fn cluster_name(conf: &SlurmConf, has_cloud: bool) -> Option<Advice> {
    let own = conf.value("ClusterName")?;
    let saved = || {
        std::fs::read_to_string(
            std::path::Path::new(conf.value("StateSaveLocation")?).join("clustername"),
        )
        .ok()
    };
    let asked = || {
        let running = ask_controller(Some(conf))
            .inspect_err(|why| output::complain(&format!("ClusterName is not checked: {why}")));
        running.ok()?.value("ClusterName").map(String::from)
    };
    let theirs = saved().or_else(|| has_cloud.then(asked)?)?;
    let theirs = theirs.split('|').next()?.trim();
    let message = format!(
        "ClusterName is {} here and {} on the controller, so srun can be sent empty addresses",
        quote(own),
        quote(theirs)
    );
    (!own.eq_ignore_ascii_case(theirs)).then(|| advise(conf, "ClusterName", message, theirs.into()))
}

fn ipv6_only(conf: &SlurmConf) -> Option<Advice> {
    if conf.has_item(COMMUNICATION, "EnableIPv6") {
        return None;
    }
    let lists = conf.nodes().into_iter().filter_map(|(line, _)| {
        line.get("NodeAddr")
            .or(line.get("NodeHostname"))
            .or(line.get("NodeName"))
    });
    let names: Vec<_> = lists
        .filter_map(|list| list.parse::<Hostlist>().ok())
        .flat_map(|list| list.sample(2).collect::<Vec<_>>())
        .take(32)
        .collect();
    let only_v6 = |name: &String| {
        (name.as_str(), 0)
            .to_socket_addrs()
            .is_ok_and(|mut found| found.all(|address| address.is_ipv6()))
    };
    let found = within(Duration::from_secs(2), move || {
        names.into_iter().find(only_v6)
    });
    let name = found
        .inspect_err(|why| {
            output::complain(&format!("the nodes' addresses are not checked: {why}"))
        })
        .ok()??;
    let items: Vec<_> = conf
        .items(COMMUNICATION)
        .into_iter()
        .chain(["EnableIPv6"])
        .collect();
    Some(advise(
        conf,
        COMMUNICATION,
        format!(
            "{} has only an IPv6 address, and EnableIPv6 is off",
            quote(name)
        ),
        items.join(","),
    ))
}
