//! The checks that run on a node.

use crate::FaultId;
use crate::evidence::Context;
use crate::model::finding::Observation;

/// A check on a node. The faults that srun and sbatch check have entry points of their own.
pub(crate) type Check = fn(&Context<'_>) -> Vec<Observation>;

impl FaultId {
    pub(crate) fn check(self) -> Option<Check> {
        match self {
            Self::MemlockLimit => Some(super::memlock_limit::check::check),
            Self::ShmUnusable => Some(super::shm_unusable::check::check),
            Self::ShmTooSmall => Some(super::shm_too_small::check::check),
            Self::RdmaCmMissing => Some(super::rdma_cm_missing::check::check),
            Self::NicContextsExhausted => Some(super::nic_contexts_exhausted::check::check),
            Self::RdmaDeviceInaccessible => Some(super::rdma_device_inaccessible::check::check),
            Self::FabricPortDown => Some(super::fabric_port_down::check::check),
            Self::RoceGidIndex => Some(super::roce_gid_index::check::check),
            Self::PmiMismatch => Some(super::pmi_mismatch::check::check),
            Self::UnroutableInterface => Some(super::unroutable_interface::check::check),
            Self::BadDeviceSelection => Some(super::bad_device_selection::check::check),
            Self::BadTransportSelection => Some(super::bad_transport_selection::check::check),
            Self::TmpdirUnusable => Some(super::tmpdir_unusable::check::check),
            Self::OtherRlimit => Some(super::other_rlimit::check::check),
            Self::HostnameResolution => Some(super::hostname_resolution::check::check),
            Self::PeerMemoryDenied => Some(super::peer_memory_denied::check::check),
            _ => None,
        }
    }
}
