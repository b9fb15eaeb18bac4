//! The catalogue. Each fault has one file, with its manual entry, its check and repair, and its log signatures.

mod bad_device_selection;
mod bad_transport_selection;
mod cpu_isa_mismatch;
mod fabric_port_down;
mod gpu_node_config;
mod gpu_support_mismatch;
mod gpu_visibility;
mod hostname_resolution;
pub(crate) mod inherited_slurm_env;
mod memlock_limit;
mod missing_library;
mod mpi_install_mismatch;
mod network_unavailable;
mod nic_contexts_exhausted;
mod other_rlimit;
mod peer_memory_denied;
pub(crate) mod pmi_mismatch;
mod pmix_runtime_mismatch;
mod rdma_cm_missing;
mod rdma_device_inaccessible;
mod rdma_stack_mismatch;
mod roce_gid_index;
mod shm_too_small;
mod shm_unusable;
mod slingshot_vni_missing;
pub(crate) mod slurm_node_address;
mod tmpdir_unusable;
mod unroutable_interface;

mod segments;
mod set;
mod ucx_routes;

use std::fmt;
use std::str::FromStr;

pub use set::FaultSet;

use crate::Scope;
use crate::evidence::Context;
use crate::finding::Observation;
use crate::signature::Signature;
use crate::text::{nearest, quote};

/// A fault's entry in the manual.
#[derive(Clone, Copy, Debug)]
pub struct Manual {
    /// One line.
    pub title: &'static str,
    /// Where the fault usually lives.
    pub scope: Scope,
    /// What goes wrong, and why.
    pub cause: &'static str,
    /// What is looked at before a launch, and what is done; `None` for a fault that only a log shows.
    pub check: Option<&'static str>,
    /// What the user can do.
    pub user: &'static str,
    /// What the administrator can do.
    pub admin: &'static str,
    /// A command that would confirm it.
    pub confirm: &'static str,
}

/// A check on a node. The faults that srun and sbatch check have entry points of their own.
pub(crate) type Check = fn(&Context<'_>) -> Vec<Observation>;

/// Each table is a function of its own, so that the linker leaves out of the plugin those that it never calls.
macro_rules! registry {
    ($($variant:ident = $id:literal in $module:ident $(, $check:ident)?;)*) => {
        /// A kind of launch fault. Its id names it everywhere: in messages, skip lists, JSON and the manual.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum FaultId {
            $(#[doc = concat!("`", $id, "`")] $variant,)*
        }

        impl FaultId {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its id, such as `memlock-limit`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $id,)* }
            }

            #[doc(hidden)]
            pub fn manual(self) -> &'static Manual {
                match self { $(Self::$variant => &$module::MANUAL,)* }
            }

            #[doc(hidden)]
            pub fn signatures(self) -> &'static [Signature] {
                match self { $(Self::$variant => $module::SIGNATURES,)* }
            }

            pub(crate) fn check(self) -> Option<Check> {
                match self { $(Self::$variant => None$(.or(Some($module::$check as Check)))?,)* }
            }
        }
    };
}

// A new fault goes at the end: a variant's number is visible to library users.
registry! {
    MemlockLimit = "memlock-limit" in memlock_limit, check;
    SlurmNodeAddress = "slurm-node-address" in slurm_node_address;
    ShmUnusable = "shm-unusable" in shm_unusable, check;
    ShmTooSmall = "shm-too-small" in shm_too_small, check;
    RdmaCmMissing = "rdma-cm-missing" in rdma_cm_missing, check;
    NicContextsExhausted = "nic-contexts-exhausted" in nic_contexts_exhausted, check;
    RdmaDeviceInaccessible = "rdma-device-inaccessible" in rdma_device_inaccessible, check;
    FabricPortDown = "fabric-port-down" in fabric_port_down, check;
    RoceGidIndex = "roce-gid-index" in roce_gid_index, check;
    PmiMismatch = "pmi-mismatch" in pmi_mismatch, check;
    InheritedSlurmEnv = "inherited-slurm-env" in inherited_slurm_env;
    UnroutableInterface = "unroutable-interface" in unroutable_interface, check;
    BadDeviceSelection = "bad-device-selection" in bad_device_selection, check;
    BadTransportSelection = "bad-transport-selection" in bad_transport_selection, check;
    TmpdirUnusable = "tmpdir-unusable" in tmpdir_unusable, check;
    OtherRlimit = "other-rlimit" in other_rlimit, check;
    HostnameResolution = "hostname-resolution" in hostname_resolution, check;
    PeerMemoryDenied = "peer-memory-denied" in peer_memory_denied, check;
    MissingLibrary = "missing-library" in missing_library;
    PmixRuntimeMismatch = "pmix-runtime-mismatch" in pmix_runtime_mismatch;
    MpiInstallMismatch = "mpi-install-mismatch" in mpi_install_mismatch;
    GpuSupportMismatch = "gpu-support-mismatch" in gpu_support_mismatch;
    NetworkUnavailable = "network-unavailable" in network_unavailable;
    RdmaStackMismatch = "rdma-stack-mismatch" in rdma_stack_mismatch;
    GpuNodeConfig = "gpu-node-config" in gpu_node_config;
    SlingshotVniMissing = "slingshot-vni-missing" in slingshot_vni_missing;
    GpuVisibility = "gpu-visibility" in gpu_visibility;
    CpuIsaMismatch = "cpu-isa-mismatch" in cpu_isa_mismatch;
}

impl fmt::Display for FaultId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for FaultId {
    type Err = UnknownFault;

    fn from_str(text: &str) -> Result<Self, UnknownFault> {
        let found = Self::ALL
            .iter()
            .find(|fault| text.eq_ignore_ascii_case(fault.as_str()));
        found.copied().ok_or_else(|| UnknownFault(quote(text)))
    }
}

/// A word that is not a [`FaultId`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownFault(String);

impl UnknownFault {
    pub(crate) fn given(&self) -> &str {
        &self.0
    }

    pub(crate) fn nearest(&self) -> FaultId {
        nearest(&self.0, FaultId::ALL.iter().map(|fault| fault.as_str()))
            .parse()
            .unwrap_or(FaultId::MemlockLimit)
    }
}

impl fmt::Display for UnknownFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "no fault is called '{}'; did you mean '{}'?",
            self.0,
            self.nearest()
        )
    }
}

impl std::error::Error for UnknownFault {}
