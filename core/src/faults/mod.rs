//! What can go wrong in a job. Each fault has a file of data: its entry in the manual, and the messages
//! by which it shows in a log.

pub mod catalogue;

mod background_steps_killed;
mod bad_device_selection;
pub(crate) mod bad_transport_selection;
mod collective_timeout;
mod container_launch;
mod controller_unreachable;
mod cpu_binding;
mod cpu_crowding;
mod cpu_isa_mismatch;
mod disk_full;
mod fabric_port_down;
mod file_locking;
mod gpu_node_config;
mod gpu_out_of_memory;
mod gpu_software_mismatch;
mod gpu_support_mismatch;
mod gpu_unhealthy;
mod gpu_visibility;
mod hostname_resolution;
mod idle_allocation;
mod inherited_slurm_env;
mod memlock_limit;
mod missing_library;
mod mpi_install_mismatch;
mod network_unavailable;
mod nic_contexts_exhausted;
mod no_internet;
mod node_failure;
mod node_mismatch;
mod other_rlimit;
mod out_of_memory;
mod path_unusable;
pub(crate) mod peer_memory_denied;
mod pmi_mismatch;
mod pmix_runtime_mismatch;
mod proxy_variables;
mod rank_lost;
mod rank_stalled;
mod rdma_cm_missing;
mod rdma_device_inaccessible;
mod rdma_stack_mismatch;
mod rendezvous_failure;
mod roce_gid_index;
mod sbatch_lines_ignored;
mod shared_cache_race;
mod shm_too_small;
mod shm_unusable;
mod slingshot_vni_missing;
mod slurm_node_address;
mod software_environment;
mod ssh_launch_denied;
mod step_exceeds_allocation;
mod task_layout_mismatch;
mod tcp_fallback;
pub(crate) mod tmpdir_unusable;
mod unroutable_interface;

use crate::model::fault::FaultId;
use catalogue::{Manual, Signature};

macro_rules! catalogue {
    ($($variant:ident => $module:ident,)*) => {
        impl FaultId {
            #[doc(hidden)]
            pub fn manual(self) -> &'static Manual {
                match self { $(Self::$variant => &$module::MANUAL,)* }
            }

            #[doc(hidden)]
            pub fn signatures(self) -> &'static [Signature] {
                match self { $(Self::$variant => $module::SIGNATURES,)* }
            }
        }
    };
}

catalogue! {
    MemlockLimit => memlock_limit,
    SlurmNodeAddress => slurm_node_address,
    ShmUnusable => shm_unusable,
    ShmTooSmall => shm_too_small,
    RdmaCmMissing => rdma_cm_missing,
    NicContextsExhausted => nic_contexts_exhausted,
    RdmaDeviceInaccessible => rdma_device_inaccessible,
    FabricPortDown => fabric_port_down,
    RoceGidIndex => roce_gid_index,
    PmiMismatch => pmi_mismatch,
    InheritedSlurmEnv => inherited_slurm_env,
    UnroutableInterface => unroutable_interface,
    BadDeviceSelection => bad_device_selection,
    BadTransportSelection => bad_transport_selection,
    TmpdirUnusable => tmpdir_unusable,
    OtherRlimit => other_rlimit,
    HostnameResolution => hostname_resolution,
    PeerMemoryDenied => peer_memory_denied,
    MissingLibrary => missing_library,
    PmixRuntimeMismatch => pmix_runtime_mismatch,
    MpiInstallMismatch => mpi_install_mismatch,
    GpuSupportMismatch => gpu_support_mismatch,
    NetworkUnavailable => network_unavailable,
    RdmaStackMismatch => rdma_stack_mismatch,
    GpuNodeConfig => gpu_node_config,
    SlingshotVniMissing => slingshot_vni_missing,
    GpuVisibility => gpu_visibility,
    CpuIsaMismatch => cpu_isa_mismatch,
    RendezvousFailure => rendezvous_failure,
    TaskLayoutMismatch => task_layout_mismatch,
    StepExceedsAllocation => step_exceeds_allocation,
    PathUnusable => path_unusable,
    ContainerLaunch => container_launch,
    NodeMismatch => node_mismatch,
    SharedCacheRace => shared_cache_race,
    ProxyVariables => proxy_variables,
    OutOfMemory => out_of_memory,
    GpuOutOfMemory => gpu_out_of_memory,
    DiskFull => disk_full,
    SoftwareEnvironment => software_environment,
    GpuSoftwareMismatch => gpu_software_mismatch,
    GpuUnhealthy => gpu_unhealthy,
    NodeFailure => node_failure,
    CollectiveTimeout => collective_timeout,
    NoInternet => no_internet,
    FileLocking => file_locking,
    SshLaunchDenied => ssh_launch_denied,
    CpuBinding => cpu_binding,
    ControllerUnreachable => controller_unreachable,
    RankLost => rank_lost,
    RankStalled => rank_stalled,
    SbatchLinesIgnored => sbatch_lines_ignored,
    BackgroundStepsKilled => background_steps_killed,
    CpuCrowding => cpu_crowding,
    IdleAllocation => idle_allocation,
    TcpFallback => tcp_fallback,
}
