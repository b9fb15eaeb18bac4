//! The checks that run on a node, and what they may ask.

use crate::host::Node;
use crate::model::fault::FaultId;
use crate::model::observation::{Maturity, Observation};
use crate::model::site_facts::SiteFacts;
use crate::stacks::Scene;
use crate::workload::Workload;

/// One launch on one node.
pub(crate) struct Context<'a> {
    pub node: &'a Node<'a>,
    pub workload: &'a Workload<'a>,
    pub scene: &'a Scene<'a>,
    pub site: SiteFacts<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Check {
    pub maturity: Maturity,
    pub run: fn(&Context<'_>) -> Vec<Observation>,
}

impl FaultId {
    /// The faults that srun and sbatch check have entry points of their own.
    pub(crate) fn check(self) -> Option<Check> {
        Some(match self {
            Self::MemlockLimit => super::memlock_limit::check::CHECK,
            Self::ShmUnusable => super::shm_unusable::check::CHECK,
            Self::ShmTooSmall => super::shm_too_small::check::CHECK,
            Self::RdmaCmMissing => super::rdma_cm_missing::check::CHECK,
            Self::NicContextsExhausted => super::nic_contexts_exhausted::check::CHECK,
            Self::RdmaDeviceInaccessible => super::rdma_device_inaccessible::check::CHECK,
            Self::FabricPortDown => super::fabric_port_down::check::CHECK,
            Self::RoceGidIndex => super::roce_gid_index::check::CHECK,
            Self::PmiMismatch => super::pmi_mismatch::check::CHECK,
            Self::UnroutableInterface => super::unroutable_interface::check::CHECK,
            Self::BadDeviceSelection => super::bad_device_selection::check::CHECK,
            Self::BadTransportSelection => super::bad_transport_selection::check::CHECK,
            Self::TmpdirUnusable => super::tmpdir_unusable::check::CHECK,
            Self::OtherRlimit => super::other_rlimit::check::CHECK,
            Self::HostnameResolution => super::hostname_resolution::check::CHECK,
            Self::PeerMemoryDenied => super::peer_memory_denied::check::CHECK,
            Self::RendezvousFailure => super::rendezvous_failure::check::CHECK,
            Self::TaskLayoutMismatch => super::task_layout_mismatch::check::CHECK,
            _ => return None,
        })
    }
}
