//! The one place where a panic stops. Past it lie slurmstepd and srun, which an unwind would kill.

use std::panic::{self, AssertUnwindSafe};

use ucx_check_core::internal::escape;

use crate::slurm;

/// Runs one call from Slurm. After a panic the cause is in the log, and the answer is `None`.
pub fn guard<T>(place: &str, work: impl FnOnce() -> T) -> Option<T> {
    let guarded = || {
        // The logger can be set only once, which makes this the first call. Both belong to our own copy of std.
        if slurm::log::install() {
            panic::set_hook(Box::new(|info| {
                log::warn!("{}", escape(info.to_string().as_bytes(), 400))
            }));
        }
        work()
    };
    let result = panic::catch_unwind(AssertUnwindSafe(guarded)).ok();
    if result.is_none() {
        drop(panic::catch_unwind(|| {
            log::warn!("{place} was cut short by a panic; the job goes on")
        }));
    }
    result
}
