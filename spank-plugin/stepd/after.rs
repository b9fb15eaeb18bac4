//! The look after a task or a batch script has ended.
//!
//! Root reads the exit status, and forks. Everything else happens in that child, as the user.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use ucx_check_core::internal::after::{Ending, Failure, Subject};
use ucx_check_core::internal::{Look, Place, REFUSED, Step, trip};

use super::{SHARED, Shared, speak, watch};
use crate::later;
use crate::slurm::board::Board;
use crate::slurm::user::Child;
use crate::slurm::{Spank, controller};

/// Beyond the look's own time, for its child to speak.
const SLACK: Duration = Duration::from_millis(250);
/// For the ranks that fail by themselves to do so, with their own status, before the step is ended.
const GRACE: Duration = Duration::from_millis(600);

/// For a node's turn, a message through the controller, and the kill.
const ENDING_A_STEP: Duration = Duration::from_secs(4);

/// The times of all tasks in this hook add up, so only one is looked at.
static LOOKED: AtomicBool = AtomicBool::new(false);

pub(super) fn task_exit(spank: &Spank<'_>) {
    let (Some(shared), Some(step), Some(ending)) = (SHARED.get(), spank.step(), spank.ending())
    else {
        return;
    };
    // A script can end well although its mpirun did not.
    let is_of_interest = step.is_batch() || (step.is_numbered() && !ending.is_success());
    let may_be_refused = ending == Ending::Exit(REFUSED.into()) && !shared.policy.is_silent();

    if !(looks_after(shared) || may_be_refused) || !is_of_interest || LOOKED.swap(true, Relaxed) {
        return;
    }
    let Some(user) = spank.user() else { return };
    let mut limit = shared.policy.later_deadline() + SLACK;
    if may_be_refused {
        limit = limit.max(ENDING_A_STEP);
    }
    let work = |_: &[u64]| {
        look(spank, shared, step, ending);
        0
    };
    if let Err(why) = user.run(&Child::none(), limit, &work) {
        log::warn!(
            "job={} step={} the failure is not examined: {why}",
            step.job,
            step.name()
        );
    }
}

fn looks_after(shared: &Shared) -> bool {
    shared.policy.looks_after() && !shared.handoff.hints.waits_for_children
}

fn look(spank: &Spank<'_>, shared: &Shared, step: Step, ending: Ending) {
    trip("after", || spank.environment());
    let began = Instant::now();
    let verdict = shared.verdict();
    let (command, environment) = (spank.command(), spank.environment());
    let mut place = Place::of(step, spank.local_tasks(), &command, &environment);
    place.index = spank.node_index();
    let node = place.node_name(&environment);
    let place = shared.among_speakers(place);
    if let Some(refusal) = verdict.refusal() {
        let left = shared.board.map(|board| board.refusal.read());
        if let Some(reason) = left.filter(|reason| !reason.is_empty()) {
            speak::end_refused_step(&place, refusal.scope, &String::from_utf8_lossy(&reason));
        }
        return;
    }
    if !looks_after(shared) {
        return;
    }
    let told = shared.board.map(watch::told).unwrap_or_default();
    let mut held = verdict.notices;
    held.retain(|notice| !told.contains(notice.finding.id));
    let origin = shared.origin(step, &command, Look::After);
    let before_the_exec = shared
        .board
        .map(Board::time_before_the_exec)
        .unwrap_or_default();
    let mut failure = Failure {
        subject: Subject::Task,
        ending,
        began: SystemTime::now() - shared.began.elapsed().saturating_sub(before_the_exec),
        step_files: Vec::new(),
        start: shared.board.map(Board::start).unwrap_or_default(),
        node,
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
    outcome.log(&origin);
    speak::tell_later(&place, &trail, &outcome.likely_causes());
    let may_be_ended = step.is_numbered() && !shared.handoff.hints.outlives_its_tasks;
    if outcome.ends_the_step() && may_be_ended && place.shape.ranks > 1 {
        let grace = GRACE.min(shared.policy.later_deadline() / 2);
        sleep(grace.saturating_sub(began.elapsed()));
        controller::end_step(&place);
    }
}
