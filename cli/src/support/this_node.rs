//! The node that the command runs on.

use ucx_check_core::internal::{
    Choice, Environment, Role, Shape, Site, examine_node, quote, undo, within,
};
use ucx_check_core::{Finding, Host, Launch, Policy};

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
