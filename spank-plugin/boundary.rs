//! Where a panic stops at the latest. Past it lie slurmstepd and srun, which an unwind would kill.

use std::panic::{self, AssertUnwindSafe, PanicHookInfo};

use ucx_check_core::internal::text::escape;

use crate::slurm;

/// Runs one call from Slurm. After a panic the cause is in the log, and the answer is `None`.
pub fn guard<T>(place: &str, work: impl FnOnce() -> T) -> Option<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        // The logger can be set only once, which makes this the first call. Both belong to our own
        // copy of std.
        if slurm::log::install() {
            panic::set_hook(Box::new(log_panic));
        }
        work()
    }));
    if result.is_err() {
        drop(panic::catch_unwind(|| {
            log::warn!("{place} was cut short by a panic; the job goes on")
        }));
    }
    result.ok()
}

fn log_panic(info: &PanicHookInfo<'_>) {
    log::warn!("{}", escape(info.to_string().as_bytes(), 400));
}
