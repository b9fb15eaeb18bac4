//! A task's requests to slurmctld. Slurm would retry a silent controller for a minute, so each has a time limit.

use std::ffi::CString;
use std::time::Duration;

use super::{helper, sys};

fn request(what: &str, limit: Duration, call: impl FnOnce() -> bool) {
    match helper::run(limit, || call().then(|| vec![1])) {
        Ok(answer) if !answer.is_empty() => {}
        Ok(_) => log::info!("the controller did not {what}"),
        Err(why) => log::info!("the controller did not {what}: {why}"),
    }
}

/// SIGKILL, since Hydra's mpiexec hangs on SIGTERM.
pub fn kill_step_within(job: u32, step: u32, limit: Duration) {
    // SAFETY: it takes only numbers. Slurm allows requests from `task_init`, and checks the user's right to them.
    request("end the step", limit, || unsafe { sys::ucx_shim_kill_step(job, step) } == 0);
}

/// For one component of a heterogeneous job. The controller would also kill the others' steps of the same number.
pub fn kill_tasks_within(job: u32, step: u32, limit: Duration) {
    // SAFETY: as for `kill_step_within`.
    request("end the step", limit, || unsafe { sys::ucx_shim_kill_tasks(job, step) } == 0);
}

/// Puts a message in the job's output.
pub fn notify_within(job: u32, message: &str, limit: Duration) {
    let Ok(message) = CString::new(message.trim_end()) else { return };
    // SAFETY: the string outlives the call, and Slurm only reads it.
    request("pass on a message", limit, || unsafe { sys::ucx_shim_notify(job, message.as_ptr().cast_mut()) } == 0);
}
