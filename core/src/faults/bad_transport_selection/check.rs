//! The check for `bad-transport-selection` before a launch.

use crate::Scope;
use crate::evidence::Context;
use crate::faults::ucx_routes;
use crate::grammar::ucx::Devices;
use crate::model::finding::{Observation, Outlook, Usage};
use crate::model::text::quote;

pub(super) const DESCRIPTION: &str = "Holds `UCX_TLS`, with its aliases and negation, and Open MPI's forced `pml` and `btl` against the node. \
    When no way to a peer is left, it refuses and lists what the node has. A name that it does not know is only \
    warned of. It never adds TCP unasked.";

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
