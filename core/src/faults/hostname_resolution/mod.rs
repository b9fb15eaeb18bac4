//! `hostname-resolution`: a node cannot find the launcher's host by the name that it was given.

pub(crate) mod check;

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "A node's host name does not resolve, or resolves to loopback",
    scope: Scope::Node,
    cause: "mpiexec, Gloo and others tell their peers to call back by host name. If a peer does not know that name, \
        or maps it to 127.0.1.1, the job hangs or blames a firewall. A node's own name on loopback is harmless alone.",
    check: Some(check::DESCRIPTION),
    user: "give the launcher an interface: HYDRA_IFACE=NAME for mpiexec, or GLOO_SOCKET_IFNAME=NAME for PyTorch; `ip -br addr` lists the names",
    admin: "make every node's host name resolve to its real address on every node",
    confirm: "srun --label getent hosts \"$(hostname)\"",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // MPICH, MVAPICH and Intel MPI
    Signature::cause("gethostbyname failed, {node} (errno"),
    Signature::cause("gethostbyname failed"),
    Signature::cause("gethostbyname_ex failed"),
    Signature::cause("unable to get host address for {node}"),
    Signature::symptom("HYD_sock_connect*getaddrinfo returned error"),
    Signature::symptom("getaddrinfo failed*Name or service not known")
        .unless(&["slurm_set_addr: Unable"]),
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
        .unless(&["Address family not supported by protocol"]),
    // Python
    Signature::symptom("socket.gaierror: [Errno"),
    Signature::symptom("socket.herror: [Errno"),
];
