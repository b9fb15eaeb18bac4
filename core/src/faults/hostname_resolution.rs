//! `hostname-resolution`: a node cannot find the launcher's host by the name that it was given.

use std::net::IpAddr;

use super::Manual;
use super::slurm_node_address::Families;
use crate::evidence::launcher::Callback;
use crate::evidence::{Context, Program};
use crate::finding::{FixKind, Observation, Outlook, Usage};
use crate::host::Resolution;
use crate::signature::Signature;
use crate::text::quote;
use crate::{Repair, Scope};

pub(super) const MANUAL: Manual = Manual {
    title: "A node's host name does not resolve, or resolves to loopback",
    scope: Scope::Node,
    cause: "mpiexec, Gloo and others tell their peers to call back by host name. If a peer does not know that name, \
        or maps it to 127.0.1.1, the job hangs or blames a firewall. A node's own name on loopback is harmless alone.",
    check: Some(
        "On each node of an mpiexec (Hydra) launch, resolves the name that the proxy is told to call. If that \
        fails, or gives this node for another host, the proxy gets the address that srun's own traffic came from.",
    ),
    user: "give the launcher an interface: HYDRA_IFACE=eth0, or GLOO_SOCKET_IFNAME=eth0",
    admin: "make every node's host name resolve to its real address on every node",
    confirm: "srun --label getent hosts \"$(hostname)\"",
};

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
    let seen =
        Observation::new(Scope::Node, outlook, usage, message).remedy(MANUAL.user, MANUAL.admin);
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

pub(super) const SIGNATURES: &[Signature] = &[
    // MPICH, MVAPICH and Intel MPI
    Signature::cause("gethostbyname failed, {node} (errno"),
    Signature::cause("gethostbyname failed"),
    Signature::cause("gethostbyname_ex failed"),
    Signature::cause("unable to get host address for {node}"),
    Signature::symptom("HYD_sock_connect*getaddrinfo returned error"),
    Signature::symptom("getaddrinfo failed*Name or service not known")
        .unless("slurm_set_addr: Unable"),
    Signature::symptom("unable to connect from \"{_}\" to \"{node}\" (Connection refused)"),
    Signature::symptom("unable to connect to server localhost"),
    Signature::symptom("unable to connect to server 127.0."),
    // ssh, as a launcher runs it
    Signature::symptom("ssh: Could not resolve hostname {node}:"),
    // UCX and NCCL, given Debian's loopback alias
    Signature::cause("dest_addr=127.0.1.1:"),
    Signature::cause("connect to 127.0.1.1"),
    Signature::cause("connect() to 127.0.1.1"),
    // Gloo and PyTorch
    Signature::cause("remote=[127.0.1.1]"),
    Signature::cause("connect [127.0.1.1]"),
    Signature::symptom("remote=[127.0.0.1]"),
    Signature::symptom("connect [127.0.0.1]:{_} Connection refused"),
    Signature::symptom("Gloo connectFullMesh failed*127.0."),
    Signature::symptom("Unable to resolve hostname to a (local) address"),
    Signature::symptom("network addresses of ({node}, {_} cannot be retrieved (gai error")
        .unless("Address family not supported by protocol"),
    // Python
    Signature::symptom("socket.gaierror: [Errno"),
    Signature::symptom("socket.herror: [Errno"),
];
