//! Requests to slurmctld. Slurm would retry a silent controller for a minute, so each has a time limit.

use std::ffi::CString;
use std::time::Duration;

use ucx_check_core::internal::within;

use super::{helper, sys};

const LIMIT: Duration = Duration::from_secs(1);
const NOTIFY: &str = "pass on a message";

fn log_failure(what: &str, done: Result<bool, String>) {
    match done {
        Ok(true) => {}
        Ok(false) => log::info!("the controller did not {what}"),
        Err(why) => log::info!("the controller did not {what}: {why}"),
    }
}

fn from_task(what: &str, call: impl FnOnce() -> bool) {
    log_failure(
        what,
        helper::run(LIMIT, || call().then(|| vec![1])).map(|answer| !answer.is_empty()),
    );
}

/// SIGKILL, since Hydra's mpiexec hangs on SIGTERM.
pub fn kill_step(job: u32, step: u32) {
    // SAFETY: it takes only numbers. Slurm allows requests from `task_init`, and checks the user's right to them.
    from_task(
        "end the step",
        || unsafe { sys::ucx_shim_kill_step(job, step) } == 0,
    );
}

/// For one component of a heterogeneous job. The controller would also kill the others' steps of the same number.
pub fn kill_tasks(job: u32, step: u32) {
    // SAFETY: as for `kill_step`.
    from_task(
        "end the step",
        || unsafe { sys::ucx_shim_kill_tasks(job, step) } == 0,
    );
}

fn notify(job: u32, message: &str) -> bool {
    let Ok(message) = CString::new(message.trim_end()) else {
        return false;
    };
    // SAFETY: the string outlives the call, and Slurm only reads it.
    unsafe { sys::ucx_shim_notify(job, message.as_ptr().cast_mut()) == 0 }
}

/// Puts a message in the job's output.
pub fn notify_from_task(job: u32, message: &str) {
    from_task(NOTIFY, || notify(job, message));
}

/// The same from srun, which has threads and so must not fork.
pub fn notify_from_srun(job: u32, message: String) {
    log_failure(NOTIFY, within(LIMIT, move || notify(job, &message)));
}
