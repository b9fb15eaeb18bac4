//! `ucx-check node`.

use std::process::ExitCode;

use serde_json::json;
use ucx_check_core::internal::{
    Choice, Environment, Role, Shape, Site, examine_node, lines, quote, undo, within,
};
use ucx_check_core::{Finding, Host, Launch, Policy, Severity};

use crate::output::{self, Item};
use crate::{Failure, args, config, probe, prometheus};

/// Slurm's name for this node, where it has told us.
pub fn name() -> String {
    quote(std::env::var_os("SLURMD_NODENAME").unwrap_or_else(|| Host::local().short_name().into()))
}

/// The node's findings, or why there are none to be had. `own` adds those of the caller's limits and variables.
pub fn look(site: &Site, own: bool) -> Result<Vec<Finding>, String> {
    let mut environment = if own {
        Environment::current()
    } else {
        Environment::default()
    };
    undo(&mut environment);
    let policy = Policy::resolve(site, Choice::from_variables(&environment).0);
    let host = if nix::unistd::geteuid().is_root() {
        Host::local().for_anyone()
    } else {
        Host::local()
    };
    within(site.deadline, move || {
        // Whatever job comes may fill the node, and span others.
        let cpus = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_ONLN)
            .ok()
            .flatten();
        let local_ranks = cpus.and_then(|cpus| u32::try_from(cpus).ok()).unwrap_or(1);
        let shape = Shape {
            nodes: 2,
            ranks: 2 * local_ranks,
            local_ranks,
        };
        examine_node(
            &host,
            &Launch::of(Role::Node, vec![], environment, shape).with_node_name(name()),
            &policy,
            own,
        )
    })
}

pub fn main(options: &args::Node, json: bool) -> Result<ExitCode, Failure> {
    let site = config::site(&options.site.arguments)?;
    // A look that does not finish is no fault of the node: as a Prolog, any other status would drain it.
    let looked = look(&site, !nix::unistd::geteuid().is_root());
    let complete = looked
        .as_ref()
        .inspect_err(|why| output::complain(&format!("{}: not checked: {why}", name())))
        .is_ok();
    let mut findings = looked.unwrap_or_default();
    let probed = options.probe.then(probe::run).transpose()?;
    findings.extend(probed.as_ref().and_then(probe::Probed::finding));
    findings.sort_by_key(|finding| finding.severity != Severity::Error);
    if let Some(file) = &options.prometheus {
        prometheus::write(file, &findings, complete)?;
    }

    let items: Vec<Item> = findings.iter().map(Item::from).collect();
    let more = json!({"complete": complete, "probe": probed.as_ref().map(probe::Probed::as_json)});
    Ok(output::finish(json, &items, more, || {
        let mut text: String = findings.iter().map(|finding| lines(finding, "")).collect();
        text.extend(
            probed
                .and_then(|probed| probed.summary())
                .map(|summary| format!("ucx-check: {}: {summary}\n", name())),
        );
        if findings.is_empty() && complete {
            text += &format!("ucx-check: {}: no fault found\n", name());
        }
        text
    }))
}
