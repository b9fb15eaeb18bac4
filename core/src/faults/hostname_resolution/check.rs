//! The check for `hostname-resolution` before a launch.

use std::net::IpAddr;

use crate::evidence::launcher::Callback;
use crate::evidence::{Context, Program};
use crate::faults::slurm_node_address::check::Families;
use crate::host::Resolution;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::quote;
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "On each node of an mpiexec (Hydra) launch, resolves the name that the proxy is told to call. If that \
    fails, or gives this node for another host, the proxy gets the address that srun's own traffic came from.";
const USER_CURE: &str =
    "give the launcher an interface: HYDRA_IFACE=eth0, or GLOO_SOCKET_IFNAME=eth0";
const ADMIN_CURE: &str = "make every node's host name resolve to its real address on every node";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    callback(cx).into_iter().collect()
}

fn callback(cx: &Context<'_>) -> Option<Observation> {
    if !matches!(cx.named(), Some(Program::Daemon(_))) {
        return None;
    }
    let Callback {
        index,
        host: name,
        port,
    } = Callback::of(&cx.launch.command)?;
    // An address is the user's own choice, through -iface or -localhost, unless it is plainly wrong.
    if name
        .parse::<IpAddr>()
        .is_ok_and(|address| !address.is_loopback())
    {
        return None;
    }
    // mpiexec is srun's parent, so it is at srun's address.
    let launcher = cx
        .env()
        .parse::<IpAddr>("SLURM_LAUNCH_NODE_IPADDR")
        .map(|address| address.to_canonical());
    let is_here = |address: IpAddr| {
        let mut own = cx
            .interfaces()
            .into_iter()
            .flatten()
            .flat_map(|interface| &interface.subnets);
        address.is_loopback() || own.any(|own| own.address == address)
    };
    let is_elsewhere = |launcher| cx.interfaces().is_some() && !is_here(launcher);
    let (problem, outlook, usage) = match cx.host.resolve(name, Families::Both) {
        Resolution::NoSuchName => (
            "does not resolve here".to_owned(),
            Outlook::Certain,
            Usage::Hinted,
        ),
        Resolution::Unknown => (
            "the name service does not answer for".to_owned(),
            Outlook::Likely,
            Usage::Opaque,
        ),
        Resolution::Found(address) if is_here(address) && launcher.is_some_and(is_elsewhere) => (
            format!("is {address} here, which is not mpiexec's host"),
            Outlook::Certain,
            Usage::Hinted,
        ),
        Resolution::Found(_) => return None,
    };
    let message = format!(
        "mpiexec is to be called back at {}, which {problem}",
        quote(name)
    );
    let seen = Observation::new(Scope::Node, outlook, usage, message).remedy(USER_CURE, ADMIN_CURE);
    Some(match launcher.filter(IpAddr::is_ipv4) {
        Some(address) => {
            let repair = Repair::SetArgument {
                index,
                value: format!("{address}:{port}"),
            };
            seen.fix(
                FixKind::Complete,
                format!("gave its proxy {address}"),
                vec![repair],
            )
        }
        None => seen,
    })
}
