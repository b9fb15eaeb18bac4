//! How a node's words reach the user, and how it ends a step. Core's `Speaker` says whether it does either.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ucx_check_core::Host;
use ucx_check_core::internal::after::{OutputFiles, TaskStart};
use ucx_check_core::internal::{Look, NodeInStep, Outcome, Speaker, detached};

use crate::options::SKIP_HINT;
use crate::root::StepState;
use crate::slurm::{controller, helper, outputs, process};

/// For a message to pass through slurmstepd, before the step ends or is killed.
pub(super) const FLUSH: Duration = Duration::from_millis(100);
/// For a task to read the step's output before its exec.
const READING: Duration = Duration::from_millis(400);

/// Prints what the first look has found, if that falls to this node. It does not return from a refusal.
pub(super) fn at_launch(state: &StepState, place: NodeInStep, outcome: &Outcome, start: TaskStart) {
    let (began, output_files) = (Instant::now(), state.output_files());
    let place = state.among_speakers(place);
    let speaker = Speaker {
        place,
        output_files: &output_files,
        skip_hint: SKIP_HINT,
        detach: helper::detach,
        patience: READING,
    };
    let message = speaker.message(outcome, Look::Before);
    if !place.is_muted {
        print_before_the_exec(&output_files, &message.text);
    }
    if outcome.refusal().is_none() {
        let is_worth_a_request = outcome
            .decisions
            .iter()
            .any(|it| it.is_printed_by(place.index));
        if place.is_muted
            && is_worth_a_request
            && place.may_relay()
            && !output_files.discards_errors
        {
            controller::notify_from_task(place.step.job, &message.text);
        }
        return;
    }
    // Among other mounts there may be no way to munge, and so none to the controller. Then the rest
    // is left to `task_exit`.
    let memory = state.memory;
    let is_left = message.ends_the_step
        && start.has_other_mounts
        && memory.is_some_and(|memory| memory.refusal.write(&message.text));
    if let Some(memory) = memory {
        memory.release();
    }
    if message.ends_the_step && !is_left {
        end_refused_step(&place, &message.text, began.elapsed());
    }
    process::exit_refused()
}

/// The script that runs srun may have begun a line in the same file.
fn print_before_the_exec(output_files: &OutputFiles, text: &str) {
    if text.is_empty() {
        return;
    }
    let ends_mid_line = || output_files.ends_mid_line(&Host::local().avoiding_fuse());
    if !output_files.files.is_empty()
        && detached(helper::detach, READING / 2, ends_mid_line).unwrap_or(false)
    {
        return process::tell(&format!("\n{text}"));
    }
    process::tell(text);
}

/// Its ranks on other nodes would wait in `MPI_Init`. Each kill takes the controller's write locks, so
/// a node that has not `waited` for its turn yet does so now, and is most often killed meanwhile.
pub(super) fn end_refused_step(place: &NodeInStep, reason: &str, waited: Duration) {
    let has_other_nodes = place.shape.nodes > 1;
    if has_other_nodes || place.is_muted {
        sleep(place.turn().saturating_sub(waited).max(FLUSH));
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
pub(super) fn print_later(place: &NodeInStep, output_files: &OutputFiles, text: &str) {
    if text.is_empty() || output_files.discards_errors {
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
