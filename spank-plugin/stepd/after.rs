//! The look after a task or a batch script has ended.
//!
//! Root reads the exit status, and forks. Everything else happens in that child, as the user.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ucx_check_core::internal::after::{Ending, Failure, Subject, Trail};
use ucx_check_core::internal::{Look, Outcome, Place, Step, trip};

use super::{SHARED, Shared};
use crate::later;
use crate::slurm::{Spank, controller, outputs, process};

/// Beyond the look's own time, for its child to speak.
const SLACK: Duration = Duration::from_millis(250);
/// For the ranks that fail by themselves to do so, with their own status, before the step is ended.
const GRACE: Duration = Duration::from_millis(600);

/// The times of all tasks in this hook add up, so only one is looked at.
static LOOKED: AtomicBool = AtomicBool::new(false);

pub fn task_exit(spank: &Spank<'_>) {
    let (Some(shared), Some(step), Some(ending)) = (SHARED.get(), spank.step(), spank.ending())
    else {
        return;
    };
    // A script can end well although its mpirun did not.
    let is_of_interest = step.is_batch() || (step.is_numbered() && !ending.is_success());
    if !shared.policy.looks_after() || !is_of_interest || LOOKED.swap(true, Relaxed) {
        return;
    }
    let Some(user) = spank.user() else { return };
    let limit = shared.policy.later_deadline() + SLACK;
    if let Err(why) = user.run(limit, &|| look(spank, shared, step, ending)) {
        log::warn!(
            "job={} step={} the failure is not examined: {why}",
            step.job,
            step.name()
        );
    }
}

fn look(spank: &Spank<'_>, shared: &Shared, step: Step, ending: Ending) {
    trip("after", || spank.environment());
    let began = Instant::now();
    let verdict = shared
        .board
        .and_then(|board| Outcome::decode(&board.verdict()?));
    let verdict = verdict.unwrap_or_default();
    if verdict.refusal().is_some() {
        return;
    }
    let (command, environment) = (spank.command(), spank.environment());
    let mut place = Place::of(step, spank.local_tasks(), &command, &environment);
    place.index = spank.node_index();
    let mut failure = Failure {
        subject: Subject::Task,
        ending,
        age: shared.began.elapsed(),
        node: place.node_name(&environment),
        trail: Trail::read(&environment),
        command,
        environment,
        held: verdict.notices,
    };
    if step.is_batch() {
        failure.subject = Subject::Batch;
        let noted = shared
            .board
            .map(|board| board.trail.read())
            .unwrap_or_default();
        failure.trail = Trail::from_text(&String::from_utf8_lossy(&noted));
    }
    let trail = failure.trail.clone();
    let outcome = later::aftermath(&shared.policy).look(failure, Some(&place));
    outcome.log(&shared.origin(step, Look::After));
    tell(&place, &trail, &outcome.likely_causes());
    if outcome.ends_the_step() && step.is_numbered() && place.shape.ranks > 1 {
        let grace = GRACE.min(shared.policy.later_deadline() / 2);
        sleep(grace.saturating_sub(began.elapsed()));
        controller::end_step(&place);
    }
}

fn tell(place: &Place, trail: &Trail, text: &str) {
    if text.is_empty() {
        return;
    }
    if place.is_muted {
        controller::notify_from_task(place.step.job, text);
        return sleep(controller::RELAY);
    }
    if !place.step.is_batch() || !outputs::errors_are_dropped() {
        return process::tell(text);
    }
    // The job has only a standard output.
    let Some(output) = trail.outputs.first() else {
        return;
    };
    let file = File::options()
        .append(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&output.path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
        log::info!("cannot write to the job's output: {error}");
    }
}
