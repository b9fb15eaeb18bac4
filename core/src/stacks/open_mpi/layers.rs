//! Which of its layers Open MPI will talk through. The *pml* is ucx, cm or ob1; cm runs over an
//! *mtl*, such as psm2 or ofi, and ob1 over *btls*, such as tcp and vader.

use super::OpenMpi;
use super::parameters::how_to_remove;
use super::parameters::{Release, variable};
use crate::model::observation::{Likelihood, Usage};
use crate::model::text::quote;
use crate::stacks::{Flaw, Stack, Stacks};

/// Each lets ucx start on hardware that it would pass over.
const UCX_DEVICE_LISTS: [&str; 2] = ["pml_ucx_devices", "opal_common_ucx_devices"];
/// Each can give cm a provider of libfabric that needs no fabric.
const OFI_PROVIDER_LISTS: [&str; 4] = [
    "mtl_ofi_provider_include",
    "mtl_ofi_provider_exclude",
    "opal_common_ofi_provider_include",
    "opal_common_ofi_provider_exclude",
];

const BTLS_OF_ONE_NODE: [&str; 4] = ["self", "vader", "sm", "smcuda"];
/// These need an adapter that we can see. Of any other component, nothing is known.
const BTLS_OF_ADAPTERS: [&str; 4] = ["openib", "uct", "usnic", "ugni"];
const MTLS_OF_ADAPTERS: [&str; 3] = ["psm", "psm2", "mxm"];

impl OpenMpi {
    pub(super) fn is_forced_onto_ucx(&self, stacks: &Stacks<'_>) -> bool {
        self.components(stacks, "pml").within(&["ucx"])
    }

    pub(super) fn may_choose_ucx(&self, stacks: &Stacks<'_>) -> bool {
        if self.is_forced_onto_ucx(stacks) {
            return true;
        }
        if !self.components(stacks, "pml").allow("ucx") {
            return false;
        }
        let node = stacks.node;
        node.has_driver("mlx")
            || self.takes_ucx_anywhere(stacks)
            || (!node.adapters().is_empty() && self.has_any_setting(stacks, &UCX_DEVICE_LISTS))
    }

    /// Whether ucx starts without an RDMA device: by a setting, or in a release that never asked.
    fn takes_ucx_anywhere(&self, stacks: &Stacks<'_>) -> bool {
        if self.has_any_setting(stacks, &["pml_ucx_tls", "opal_common_ucx_tls"]) {
            return true;
        }
        self.release(stacks).is_some_and(|release| {
            release < Release::new(4, 0, 6) || release == Release::new(4, 1, 0)
        })
    }

    fn may_choose_cm(&self, stacks: &Stacks<'_>) -> bool {
        if !self.components(stacks, "pml").allow("cm") {
            return false;
        }
        let names_an_mtl = self
            .setting(stacks, "mtl")
            .is_some_and(|mtl| !mtl.starts_with('^'));
        !stacks.node.lacks_a_fabric()
            || names_an_mtl
            || self.has_any_setting(stacks, &OFI_PROVIDER_LISTS)
    }

    /// Whether ob1 is the layer that it will use, with no RDMA transport under it.
    fn is_left_with_plain_btls(&self, stacks: &Stacks<'_>) -> bool {
        if !self.components(stacks, "pml").allow("ob1") {
            return false;
        }
        if self.may_choose_ucx(stacks) || self.may_choose_cm(stacks) {
            return false;
        }
        let btl = self.components(stacks, "btl");
        if btl.names("ofi") {
            return false;
        }
        stacks.node.lacks_a_fabric()
            || !["openib", "ofi", "uct", "usnic"]
                .iter()
                .any(|name| btl.allow(name))
    }

    /// How surely it uses its own TCP transport; `Seen` only where nothing else can cross nodes.
    pub(super) fn tcp_usage(&self, stacks: &Stacks<'_>) -> Usage {
        let usage = self.usage(stacks);
        if usage <= Usage::Opaque {
            return usage;
        }
        if !self.components(stacks, "pml").allow("ob1")
            || !self.components(stacks, "btl").allow("tcp")
        {
            return stacks.switched_off(usage);
        }
        if !self.is_left_with_plain_btls(stacks) {
            // Another layer may well win, and leave the TCP settings unread.
            return Usage::Opaque;
        }
        usage
    }

    pub(super) fn has_way_to_fabric_besides_ucx(&self, stacks: &Stacks<'_>) -> bool {
        if self.is_forced_onto_ucx(stacks) {
            return false;
        }
        let node = stacks.node;
        let pml = self.components(stacks, "pml");
        let mtl = self.components(stacks, "mtl");
        let by_openib = pml.allow("ob1") && self.components(stacks, "btl").allow("openib");
        let by_omni_path = node.has_driver("hfi1") && (mtl.allow("psm2") || mtl.allow("ofi"));
        let by_efa = node.has_driver("efa") && mtl.allow("ofi");
        // The adapter that it would have used may be the very thing that is missing.
        let would_have = node.adapters().is_empty() && pml.allow("ucx");
        by_openib || (pml.allow("cm") && (by_omni_path || by_efa)) || would_have
    }

    /// Whether a framework's list is worth checking, as far as the mode can afford to look.
    fn is_worth_checking(&self, stacks: &Stacks<'_>, framework: &str) -> bool {
        (stacks.is_thorough() || stacks.env().has(&variable(framework)))
            && self.usage(stacks) != Usage::Unused
    }

    pub(super) fn flaw_of_pml(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        if !self.is_worth_checking(stacks, "pml") {
            return None;
        }
        if self.components(stacks, "pml").within(&["cm"]) {
            return self.flaw_of_cm(stacks);
        }
        // It starts too for cuda_ipc and rocm_ipc.
        if !self.is_forced_onto_ucx(stacks) || stacks.node.has_cuda_or_rocm() {
            return None;
        }
        if self.takes_ucx_anywhere(stacks) || stacks.ucx.has_rdma_route(stacks) {
            return None;
        }
        Some(Flaw {
            variable: None,
            what:
                "Open MPI's pml=ucx starts only where UCX has an RDMA transport, and here it has \
                none"
                    .into(),
            advice: format!(
                "{}; or, for UCX over TCP, set OMPI_MCA_pml_ucx_tls=any and OMPI_MCA_pml_ucx_devices=any",
                how_to_remove(stacks, "pml")
            ),
            likelihood: match self.release(stacks) {
                Some(_) => Likelihood::Certain,
                None => Likelihood::Likely,
            },
            usage: self.usage(stacks),
            varies_by_node: true,
            may_crash: false,
        })
    }

    fn flaw_of_cm(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        let mtl = self.components(stacks, "mtl");
        if !stacks.node.lacks_a_fabric()
            || mtl.allow("ofi")
            || mtl.names_other_than(&MTLS_OF_ADAPTERS)
        {
            return None;
        }
        Some(Flaw {
            variable: None,
            what: "Open MPI's pml=cm needs a fabric that this node lacks".into(),
            advice: format!("{}, and likewise mtl", how_to_remove(stacks, "pml")),
            likelihood: Likelihood::Likely,
            usage: self.usage(stacks),
            varies_by_node: true,
            may_crash: false,
        })
    }

    pub(super) fn flaw_of_btls(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        if !stacks.workload.spans_nodes() || !self.is_worth_checking(stacks, "btl") {
            return None;
        }
        let btl = self.components(stacks, "btl");
        if btl.allow("tcp") || !stacks.crosses_nodes() || !self.is_left_with_plain_btls(stacks) {
            return None;
        }
        if btl.names_other_than(&[BTLS_OF_ONE_NODE, BTLS_OF_ADAPTERS].concat()) {
            return None;
        }
        // With libfabric's TCP provider, an ofi component that is not excluded might still serve.
        let may_have_ofi = btl.allow("ofi") && self.has_component(stacks, "btl_ofi");
        Some(Flaw {
            variable: None,
            what: format!(
                "Open MPI's btl={} prevents it from reaching the other nodes",
                quote(&btl.0)
            ),
            advice: format!(
                "{}, so that Open MPI takes the fastest transport that the node has",
                how_to_remove(stacks, "btl")
            ),
            likelihood: if may_have_ofi || btl.names_other_than(&BTLS_OF_ONE_NODE) {
                Likelihood::Likely
            } else {
                Likelihood::Certain
            },
            usage: self.usage(stacks),
            varies_by_node: !self.components(stacks, "pml").within(&["ob1"])
                && stacks.node.lacks_a_fabric(),
            may_crash: false,
        })
    }
}
