//! `network-unavailable`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "The job's processes have no working IP path to each other",
    scope: Scope::Site,
    cause: "Launchers and MPI libraries connect to each other on arbitrary TCP ports, even when the data later \
        travels over a fabric. A packet filter rejects those connections, or the node lacks a usable interface \
        or the address family that a library asks for.",
    check: None,
    user: "name an interface that is up on every node, or report the node pair to the administrator",
    admin: "allow all TCP ports between compute nodes and to submit hosts, and check their routes and IPv6 setting",
    confirm: "srun --label sh -c 'ip -brief address; systemctl is-active firewalld ufw nftables'",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // Open MPI 1.x to 5 and PRRTE
    Signature::cause("No network interfaces were found for out-of-band communications"),
    Signature::cause("No sockets were able to be opened on the available protocols"),
    Signature::symptom("A process or daemon was unable to complete a TCP connection"),
    Signature::symptom("This is usually caused by a firewall on the remote host"),
    Signature::warning("No loopback interface was found"),
    // MPICH and Hydra
    Signature::symptom("unable to connect from \"{_}\" to \"{node}\" (No route to host)"),
    Signature::symptom("unable to connect from \"{_}\" to \"{node}\" (Connection timed out)"),
    Signature::symptom("unable to connect from \"{_}\" to \"{node}\" (Network is unreachable)"),
    // UCX
    Signature::symptom("dest_addr={address}) failed: No route to host"),
    // NCCL, Gloo and PyTorch
    Signature::symptom("> failed : No route to host"),
    Signature::symptom("client socket has failed to connect to*No route to host"),
    // An address family that the kernel lacks; PyTorch only warns and tries the next
    Signature::symptom("Address family not supported by protocol")
        .unless(&["socket cannot be initialized on", "socket has failed to"]),
    // Slurm
    Signature::symptom("Task launch for {_} failed on node {node}: No route to host"),
    Signature::symptom("connect io: No route to host"),
    Signature::symptom("connect io: Connection timed out"),
];
