//! `bad-transport-selection`: a choice of transports that this node cannot serve.

use super::{Manual, ucx_routes};
use crate::Scope;
use crate::evidence::Context;
use crate::finding::{Observation, Outlook, Usage};
use crate::grammar::ucx::Devices;
use crate::signature::Signature;
use crate::text::quote;

pub(super) const MANUAL: Manual = Manual {
    title: "The chosen transport does not fit the node",
    scope: Scope::Job,
    cause: "A setting, or a library's default, asks for a transport or provider that the node's hardware cannot \
        serve: `UCX_TLS=rc,sm,self` with no adapter, `pml=ucx` on Ethernet, or psm3 on a card that is not Intel's.",
    check: Some(
        "Holds `UCX_TLS`, with its aliases and negation, and Open MPI's forced `pml` and `btl` against the node. \
        When no way to a peer is left, it refuses and lists what the node has. A name that it does not know is only \
        warned of. It never adds TCP unasked.",
    ),
    user: "unset UCX_TLS, FI_PROVIDER, I_MPI_FABRICS or OMPI_MCA_pml, or choose a transport that the node has",
    admin: "correct the choice if a module file or a site parameter file makes it",
    confirm: "srun sh -c 'ucx_info -d | grep Transport; fi_info -l'",
};

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    [of_ucx, of_pml, of_btl]
        .into_iter()
        .find_map(|check| check(cx))
        .into_iter()
        .collect()
}

fn observe(
    cx: &Context<'_>,
    outlook: Outlook,
    usage: Usage,
    message: String,
    user: &str,
) -> Option<Observation> {
    let message = format!("{message}; {}", cx.inventory());
    (usage != Usage::Unused)
        .then(|| Observation::new(Scope::Job, outlook, usage, message).remedy(user, ""))
}

fn of_ucx(cx: &Context<'_>) -> Option<Observation> {
    let value = ucx_routes::is_set(cx, "UCX_TLS")?;
    let transports = cx.ucx_transports();
    if transports.allow("tcp") || ucx_routes::exists(cx, &transports, &Devices::default()) {
        return None;
    }
    let what = match cx.crosses_nodes() {
        true if transports.lack_a_helper() => {
            "has nothing that can set up its connections (write rc)"
        }
        true => "leaves UCX no way to the other nodes",
        false if transports.allow_local(cx.has_gpu()) || transports.lack_a_helper() => return None,
        false => "names no transport that this node has",
    };
    let outlook = if transports.has_unknown_name() {
        Outlook::Likely
    } else {
        Outlook::Certain
    };
    let user = "unset UCX_TLS, or add tcp to it if TCP is acceptable";
    observe(
        cx,
        outlook,
        cx.ucx_usage(),
        format!("UCX_TLS={} {what}", quote(&value)),
        user,
    )
}

fn is_set(cx: &Context<'_>, framework: &str) -> bool {
    cx.is_thorough() || cx.env().has(&format!("OMPI_MCA_{framework}"))
}

fn of_pml(cx: &Context<'_>) -> Option<Observation> {
    let pml = is_set(cx, "pml").then(|| cx.ompi_components("pml"))?;
    if pml.within(&["cm"]) && cx.sees_no_fabric() && !cx.ompi_components("mtl").allow("ofi") {
        let message = "Open MPI's pml=cm needs a fabric that this node lacks".into();
        return observe(
            cx,
            Outlook::Likely,
            cx.ompi_usage(),
            message,
            "unset OMPI_MCA_pml and OMPI_MCA_mtl",
        );
    }
    if !pml.within(&["ucx"]) || cx.ompi_takes_ucx_anywhere() || cx.has_gpu() {
        return None;
    }
    if ucx_routes::by_verbs(cx, &cx.ucx_transports(), &cx.ucx_devices()) {
        return None;
    }
    let outlook = if cx.ompi_release().is_some() {
        Outlook::Certain
    } else {
        Outlook::Likely
    };
    let message =
        "Open MPI's pml=ucx starts only where UCX has an RDMA transport, and here it has none"
            .into();
    let user = "unset OMPI_MCA_pml; or, for UCX over TCP, set OMPI_MCA_pml_ucx_tls=any and OMPI_MCA_pml_ucx_devices=any";
    observe(cx, outlook, cx.ompi_usage(), message, user)
}

fn of_btl(cx: &Context<'_>) -> Option<Observation> {
    let btl = (cx.spans_nodes() && is_set(cx, "btl")).then(|| cx.ompi_components("btl"))?;
    if btl.allow("tcp")
        || (btl.allow("ofi") && cx.ompi_has_component("btl_ofi") && !btl.0.starts_with('^'))
    {
        return None;
    }
    cx.crosses_nodes().then_some(())?;
    // With libfabric's TCP provider an unexcluded ofi component might still serve.
    let maybe_ofi = || btl.allow("ofi") && cx.ompi_has_component("btl_ofi");
    let outlook = cx.ompi_is_left_with_btls().then(|| {
        if maybe_ofi() {
            Outlook::Likely
        } else {
            Outlook::Certain
        }
    })?;
    let message = format!(
        "Open MPI's btl={} leaves it no way to the other nodes",
        quote(&btl.0)
    );
    observe(
        cx,
        outlook,
        cx.ompi_usage(),
        message,
        "unset OMPI_MCA_btl, or add tcp to it if TCP is acceptable",
    )
}

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::cause("no usable transports/devices").unless("UCX WARN network device"),
    Signature::cause("The TLs list is empty"),
    Signature::cause("UCX WARN transport '{transport}' is not available")
        .with("no active messages transport")
        .unless("UCX WARN network device"),
    Signature::symptom("no active messages transport").unless("UCX WARN network device"),
    Signature::symptom("no auxiliary transport to"),
    Signature::symptom("no remote registered memory access transport to"),
    Signature::warning("UCX WARN transport '{transport}' is not available"),
    Signature::warning("UCX WARN transports {transport} are not available"),
    // libfabric's psm3 provider on an adapter that it cannot drive
    Signature::symptom("PSM3 can't open nic unit"),
    Signature::symptom(": Failed to get {device} (unit {_} cpu set"),
    Signature::symptom("Failed to modify UD QP to INIT on {device}:"),
    Signature::symptom("Failed to modify UD QP to RTR on {device}:"),
    Signature::symptom("Unable to create UD QP on {device}:").unless("Cannot allocate memory"),
    Signature::symptom("Trying to connect to a HFI (subnet id"),
    // Open MPI 1.x to 5
    Signature::symptom("PML {transport} cannot be selected"),
    Signature::symptom("No components were able to be opened in the pml framework"),
    Signature::symptom("Framework: pml Component: {transport}"),
    Signature::symptom("Framework: mtl Component: {transport}"),
    Signature::symptom("Framework: btl Component: {transport}"),
    Signature::symptom("Open MPI failed an OFI Libfabric library call")
        .unless("Function not implemented")
        .unless("Cannot allocate memory")
        .unless("No space left on device")
        .unless("PSM2 can't open hfi unit"),
    Signature::symptom("At least one pair of MPI processes are unable to reach each other")
        .unless("BTLs attempted:*tcp")
        .unless("An invalid value was given for btl_tcp_if"),
    Signature::symptom("the \"sm\" BTL is no longer available"),
    // MPICH and Intel MPI over libfabric
    Signature::symptom("OFI addrinfo() failed"),
    Signature::symptom("OFI fi_getinfo() failed"),
    Signature::symptom("No valid libfabric provider"),
    Signature::symptom("OFI Provider name does not match"),
    Signature::symptom("OFI get address vector map failed").unless("UCX WARN network device"),
    Signature::symptom("OFI endpoint open failed")
        .unless("Cannot allocate memory")
        .unless("Device or resource busy")
        .unless("No space left on device")
        .unless("Address family not supported")
        .unless("PSM2 can't open hfi unit"),
    Signature::symptom("fabric is not available and fallback fabric is not enabled"),
    Signature::warning("fabric is unknown or has been removed from the product"),
    // NCCL and its libfabric plugin
    Signature::symptom("NCCL WARN Error: network {transport} not found"),
    Signature::warning("NET/OFI Couldn't find any optimal provider"),
    // libfabric's EFA provider
    Signature::cause(
        "FI_EFA_USE_DEVICE_RDMA=1 was set by user, but EFA device has no rdma-read capability",
    ),
];
