//! What can go wrong at a launch. Each fault has a module, with its manual entry and the messages
//! by which it shows in a log.
//!
//! One that can be seen before a launch has a `check` below it. There `gather` asks the node and the
//! stacks, its cheap questions first, and `judge` is a pure function of the facts that it returns.

pub(crate) mod cannot_start;
pub mod catalogue;
pub(crate) mod checks;
pub(crate) mod launcher_misuse;
mod segments;
mod selection;
pub(crate) mod stuck_connection;
pub(crate) mod uncreated_step;

mod bad_device_selection;
mod bad_transport_selection;
mod container_launch;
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
mod node_mismatch;
mod other_rlimit;
mod path_unusable;
mod peer_memory_denied;
pub(crate) mod pmi_mismatch;
mod pmix_runtime_mismatch;
mod proxy_variables;
mod rdma_cm_missing;
mod rdma_device_inaccessible;
mod rdma_stack_mismatch;
pub(crate) mod rendezvous_failure;
mod roce_gid_index;
mod shared_cache_race;
pub(crate) mod shm_too_small;
mod shm_unusable;
mod slingshot_vni_missing;
pub(crate) mod slurm_node_address;
mod step_exceeds_allocation;
mod task_layout_mismatch;
mod tmpdir_unusable;
mod unroutable_interface;
