//! `rdma-device-inaccessible`: an adapter is there, and the job cannot open it.

use super::Manual;
use crate::Scope;
use crate::evidence::Context;
use crate::finding::{Observation, Outlook};
use crate::host::{Adapter, LinkLayer, Port};
use crate::signature::Signature;
use crate::text::quote;

pub(super) const MANUAL: Manual = Manual {
    title: "An RDMA adapter is present, and the job cannot open it",
    scope: Scope::Node,
    cause: "sysfs lists an adapter whose node in /dev/infiniband is missing, has the wrong mode, or is closed by a \
        container or a device cgroup. The libraries then fall back to TCP without a word, or fail if told to use RDMA.",
    check: Some(
        "In a step of several nodes, opens each adapter's verbs node as the user. If the job can use no active \
        port, and there is one that it cannot open, it is warned. Ordinary Ethernet cards that happen to offer \
        RDMA are ignored.",
    ),
    user: "exclude the node; in a container, pass /dev/infiniband through",
    admin: "load ib_uverbs and make /dev/infiniband/uverbs* mode 0666, as rdma-core's udev rules do",
    confirm: "srun --label sh -c 'ls /sys/class/infiniband; ls -l /dev/infiniband; ibv_devinfo -l'",
};

/// Drivers of Ethernet cards that appear as RDMA devices whether or not the site wants RDMA.
const INCIDENTAL: [&str; 9] = [
    "irdma", "ice", "i40", "bnxt", "qed", "cxgb", "iw_", "mana", "hns",
];

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    if !cx.spans_nodes()
        || cx.adapters().iter().all(Adapter::is_accessible)
        || cx.working_ports().next().is_some()
    {
        return vec![];
    }
    let is_fabric = |port: &&Port| {
        let incidental = || {
            INCIDENTAL
                .iter()
                .any(|driver| cx.host.driver_is(&port.adapter, driver))
        };
        let wanted = || cx.policy.site.needs_fabric(cx.node());
        port.is_active()
            && (port.layer != LinkLayer::Ethernet
                || wanted()
                || (port.adapter.node.is_some() && !incidental()))
    };
    let Some(port) = cx
        .ports()
        .iter()
        .find(is_fabric)
        .filter(|_| cx.crosses_nodes())
    else {
        return vec![];
    };
    let why = match (&port.adapter.node, &port.adapter.denied) {
        (Some(node), Some(why)) => format!("{} {why}", quote(node)),
        _ => "the kernel offers no verbs node for it".into(),
    };
    let message = format!(
        "{} is active, but {why}; traffic to other nodes would fall back to TCP",
        quote(port.name())
    );
    let seen = Observation::new(Scope::Node, Outlook::Likely, cx.fabric_usage(), message);
    vec![seen.remedy(cx.avoid_node(), MANUAL.admin)]
}

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::symptom("ibv_open_device({device}) failed: No such file or directory"),
    Signature::symptom("ibv_open_device({device}) failed: Permission denied"),
    Signature::symptom("ibv_open_device({device}) failed: Operation not permitted"),
    Signature::symptom("ibv_open_device({device}) failed: No such device"),
    // Open MPI 1.x to 4.x, openib
    Signature::symptom(
        "error obtaining device context for {device} errno says No such file or directory",
    ),
    Signature::symptom("error obtaining device context for {device} errno says Permission denied"),
    Signature::symptom(
        "error obtaining device context for {device} errno says Operation not permitted",
    ),
    // NCCL and RCCL
    Signature::symptom("Call to ibv_open_device failed")
        .unless("Cannot allocate memory")
        .unless("NET/IB : Using ["),
    Signature::symptom("NET/IB : Unable to open device {device}")
        .unless("Cannot allocate memory")
        .unless("NET/IB : Using ["),
    Signature::symptom("NET/IB : No device found").with("Failed to initialize any NET plugin"),
    Signature::symptom("NET/IB : No device found")
        .with("NET/IB : Using [")
        .unless("NCCL_IB_HCA set to"),
    Signature::warning("NET/IB : No device found")
        .unless("NCCL_IB_HCA set to")
        .unless("Failed to open libibverbs")
        .unless("libibverbs: Warning")
        .unless("NCCL WARN Connect to")
        .unless("socketStartConnect")
        .unless("NCCL WARN Cuda failure")
        .unless("NET/OFI Selected Provider"),
    // rdma-core and its tools
    Signature::symptom("/dev/infiniband/uverbs{_} Permission denied"),
    Signature::symptom("/dev/infiniband/uverbs{_} Operation not permitted"),
    Signature::symptom("/dev/infiniband/uverbs{_} No such file"),
    Signature::symptom("Failed to get IB devices list"),
    Signature::symptom("Couldn't get context for the device"),
    Signature::warning("No IB devices found"),
    // PSM2
    Signature::symptom("hfi_wait_for_device: The {device} device failed to appear")
        .unless("Hello world from"),
];
