//! Telling the user from a node, and ending a step that must not run.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::thread::sleep;
use std::time::Duration;

use ucx_check_core::Scope;
use ucx_check_core::internal::after::Trail;
use ucx_check_core::internal::{Outcome, Place};

use crate::options::SKIP_HINT;
use crate::slurm::board::Board;
use crate::slurm::{controller, outputs, process};

/// For a message to pass through slurmstepd, before the step is killed.
const FLUSH: Duration = Duration::from_millis(100);

/// Prints what is no refusal.
pub(super) fn warn(place: &Place, outcome: &Outcome) {
    let text = outcome.text_for(place.index, SKIP_HINT);
    if !place.is_muted {
        return process::tell(&text);
    }
    if place.may_relay() && outcome.news_for(place.index).next().is_some() {
        controller::notify_from_task(place.step.job, &text);
    }
}

/// Says why, lets this node's other tasks go, and ends the step: its ranks elsewhere would wait in
/// `MPI_Init`. With an `outbox`, what needs the controller is left there for `task_exit`.
pub(super) fn refuse(
    place: &Place,
    scope: Scope,
    outcome: &Outcome,
    board: Option<&Board>,
    outbox: Option<&Board>,
) -> ! {
    // If no node before this one has the fault, nobody kills us meanwhile.
    sleep(place.turn_to_refuse(scope));
    let reason = outcome.text_for(place.index, SKIP_HINT);
    if !place.is_muted {
        process::tell(&reason);
    }
    let is_left = outbox.is_some_and(|outbox| outbox.refusal.write(reason.as_bytes()));
    if let Some(board) = board {
        board.release();
    }
    if !is_left {
        end_refused_step(place, scope, &reason);
    }
    process::exit_refused()
}

pub(super) fn end_refused_step(place: &Place, scope: Scope, reason: &str) {
    let wait = match place.turn_to_refuse(scope) {
        Duration::ZERO => place.turn().max(FLUSH),
        _ => FLUSH,
    };
    let has_other_nodes = place.shape.nodes > 1;
    if has_other_nodes || place.is_muted {
        sleep(wait);
    }
    if place.is_muted {
        controller::notify_from_task(place.step.job, reason);
        sleep(controller::RELAY);
    }
    if has_other_nodes {
        controller::end_step(place);
    }
}

/// From a child of slurmstepd, whose standard error is that of the node's first task.
pub(super) fn tell_later(place: &Place, trail: &Trail, text: &str) {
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
