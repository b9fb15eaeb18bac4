//! The node that the command runs on.

use ucx_check_core::Host;
use ucx_check_core::internal::text::quote;

/// Slurm's name for this node, where it has told us.
pub fn name() -> String {
    quote(std::env::var_os("SLURMD_NODENAME").unwrap_or_else(|| Host::local().short_name().into()))
}
