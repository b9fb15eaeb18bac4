//! Telling the user from a node, and ending a step that must not run.

use std::thread::sleep;
use std::time::Duration;

use ucx_check_core::Host;
use ucx_check_core::Scope;
use ucx_check_core::internal::after::Trail;
use ucx_check_core::internal::{Outcome, Place};

use crate::options::SKIP_HINT;
use crate::slurm::board::Board;
use crate::slurm::helper;
use crate::slurm::{controller, outputs, process};

/// For a message to pass through slurmstepd, before the step is killed.
const FLUSH: Duration = Duration::from_millis(100);

/// For a look at the end of the step's output.
const GLANCE: Duration = Duration::from_millis(200);

/// The script that runs srun may have begun a line in the same file.
fn tell_at_launch(trail: &Trail, text: &str) {
    if text.is_empty() {
        return;
    }
    let ends_mid_line = || {
        vec![u8::from(
            trail.ends_mid_line(&Host::local().avoiding_fuse()),
        )]
    };
    if !trail.outputs.is_empty()
        && helper::detach(GLANCE, &ends_mid_line).is_ok_and(|answer| answer == [1])
    {
        return process::tell(&format!("\n{text}"));
    }
    process::tell(text);
}

/// Prints what is no refusal.
pub(super) fn warn(place: &Place, trail: &Trail, outcome: &Outcome) {
    let text = outcome.text_for(place.index, SKIP_HINT);
    if !place.is_muted {
        return tell_at_launch(trail, &text);
    }
    if place.may_relay() && !trail.discards_errors && outcome.news_for(place.index).next().is_some()
    {
        controller::notify_from_task(place.step.job, &text);
    }
}

/// Says why, lets this node's other tasks go, and ends the step: its ranks elsewhere would wait in
/// `MPI_Init`. With an `outbox`, what needs the controller is left there for `task_exit`.
pub(super) fn refuse(
    place: &Place,
    trail: &Trail,
    scope: Scope,
    outcome: &Outcome,
    board: Option<&Board>,
    outbox: Option<&Board>,
) -> ! {
    // If no node before this one has the fault, nobody kills us meanwhile.
    sleep(place.turn_to_refuse(scope));
    let reason = outcome.text_for(place.index, SKIP_HINT);
    if !place.is_muted {
        tell_at_launch(trail, &reason);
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
    if text.is_empty() || trail.discards_errors {
        return;
    }
    if place.is_muted {
        controller::notify_from_task(place.step.job, text);
        return sleep(controller::RELAY);
    }
    if outputs::errors_go_to_a_file() {
        return process::tell(text);
    }
    // The task may have begun a line in the same pipe, as a progress bar does.
    process::tell(&format!("\n{text}"));
}
