//! Requests to slurmctld. Slurm would retry a silent controller for a minute, so each has a time
//! limit.

use std::ffi::CString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ucx_check_core::internal::watch::Doubt;
use ucx_check_core::internal::{GaveUp, NodeInStep, Step, detached, within};

use super::process;
use super::table::gather;
use super::{helper, sys};

/// For a message to pass through the controller, before mpirun ends the job.
pub const RELAY: Duration = Duration::from_millis(400);
const LIMIT: Duration = Duration::from_secs(1);
/// The other nodes leave the kill to the one that has spoken, so it does not give up at once.
const KILL_TRIES: u32 = 3;
const NOTIFY: &str = "pass on a message";

fn log_failure(what: &str, done: Result<bool, GaveUp>) {
    match done {
        Ok(true) => {}
        Ok(false) => log::info!("the controller did not {what}"),
        Err(why) => log::info!("the controller did not {what}: {why}"),
    }
}

/// Says whether it was done.
fn from_task(what: &str, call: impl Fn() -> bool) -> bool {
    let done = detached(helper::detach, LIMIT, call);
    let is_done = matches!(done, Ok(true));
    log_failure(what, done);
    is_done
}

/// With SIGKILL, since Hydra's mpiexec hangs on SIGTERM.
pub fn end_step(place: &NodeInStep) {
    let mut kill: unsafe extern "C" fn(u32, u32) -> i32 = sys::ucx_shim_kill_step;
    // The controller would also kill the other components' steps of the same number.
    if place.has_bystanders {
        kill = sys::ucx_shim_kill_tasks;
    }
    // SAFETY: both take only numbers. Slurm allows requests from `task_init`, and checks the user's
    // right to them.
    let request = || unsafe { kill(place.leader, place.step.id) } == 0;
    for _ in 0..KILL_TRIES {
        if from_task("end the step", request) {
            return;
        }
    }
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

/// The same from srun, which has threads by now and so must not fork.
pub fn notify_from_srun(job: u32, message: String) {
    log_failure(NOTIFY, within(LIMIT, move || notify(job, &message)));
}

/// For srun, which must not fork. Without an answer, the job counts as ended.
pub fn is_running(job: u32) -> bool {
    // SAFETY: it takes only a number.
    let ask = move || unsafe { sys::ucx_shim_job_is_running(job) } != 0;
    within(LIMIT, ask).unwrap_or(false)
}

/// Whether Slurm rules out a doubt of the look at a running step. No answer leaves it.
pub fn rules_out(doubt: &Doubt, step: Step) -> bool {
    let ask = || match doubt {
        // SAFETY: it takes only a number.
        Doubt::JobIsSuspended => (unsafe { sys::ucx_shim_job_is_running(step.job) }) != 0,
        Doubt::StepRunsOn(node) => CString::new(node.as_str()).is_ok_and(|node| {
            // SAFETY: the string outlives the call, and Slurm only reads it.
            unsafe { sys::ucx_shim_step_has_left(step.job, step.id, node.as_ptr().cast_mut()) != 0 }
        }),
    };
    detached(helper::detach, LIMIT, ask).unwrap_or_else(|why| {
        log::info!("Slurm did not answer about {step}: {why}");
        false
    })
}

/// The output files of this user's other batch jobs that have run since that time.
pub fn outputs_of_other_jobs(job: u32, since: SystemTime) -> Vec<PathBuf> {
    let user = process::uid();
    let seconds = since
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let ask = move || {
        // SAFETY: the sink and its context are `gather`'s, and the rest are numbers.
        let ((), paths) = gather(|sink, context| unsafe {
            sys::ucx_shim_outputs_of_other_jobs(user, job, seconds, sink, context)
        });
        paths
    };
    let paths = within(LIMIT / 2, ask).unwrap_or_else(|why| {
        log::info!("the controller did not list the user's jobs: {why}");
        Vec::new()
    });
    paths.into_iter().map(PathBuf::from).collect()
}
