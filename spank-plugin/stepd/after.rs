//! The look after a task or a batch script has ended.
//!
//! Root reads the exit status, and forks. Everything else happens in that child, as the user.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ucx_check_core::Action;
use ucx_check_core::internal::after::{Ending, Failure, Subject};
use ucx_check_core::internal::{Look, Outcome, Place, Step, trip};

use super::{SHARED, Shared, speak, watch};
use crate::later;
use crate::slurm::{Spank, controller};

/// Beyond the look's own time, for its child to speak.
const SLACK: Duration = Duration::from_millis(250);
/// For the ranks that fail by themselves to do so, with their own status, before the step is ended.
const GRACE: Duration = Duration::from_millis(600);

/// The times of all tasks in this hook add up, so only one is looked at.
static LOOKED: AtomicBool = AtomicBool::new(false);

pub(super) fn task_exit(spank: &Spank<'_>) {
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
    let work = || {
        look(spank, shared, step, ending);
        0
    };
    if let Err(why) = user.run(limit, &work) {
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
    let Outcome {
        notices: mut held, ..
    } = shared.verdict();
    if held
        .iter()
        .any(|notice| notice.finding.action == Action::Refused)
    {
        return;
    }
    let told = shared.board.map(watch::told).unwrap_or_default();
    held.retain(|notice| !told.contains(notice.finding.id));
    let (command, environment) = (spank.command(), spank.environment());
    let mut place = Place::of(step, spank.local_tasks(), &command, &environment);
    place.index = spank.node_index();
    let mut failure = Failure {
        subject: Subject::Task,
        ending,
        age: shared.began.elapsed(),
        node: place.node_name(&environment),
        trail: shared.trail(step),
        command,
        environment,
        held,
    };
    if step.is_batch() {
        failure.subject = Subject::Batch;
    }
    let trail = failure.trail.clone();
    let outcome = later::aftermath(&shared.policy).look(failure, Some(&place));
    outcome.log(&shared.origin(step, Look::After));
    speak::tell_later(&place, &trail, &outcome.likely_causes());
    if outcome.ends_the_step() && step.is_numbered() && place.shape.ranks > 1 {
        let grace = GRACE.min(shared.policy.later_deadline() / 2);
        sleep(grace.saturating_sub(began.elapsed()));
        controller::end_step(&place);
    }
}
