//! The look after a task or a batch script has ended.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use ucx_check_core::internal::after::{Failure, Subject, TaskStatus};
use ucx_check_core::internal::client::SrunFacts;
use ucx_check_core::internal::watch::History;
use ucx_check_core::internal::{Look, NodeInStep, Speaker, trip};

use super::speak;
use crate::later;
use crate::options::SKIP_HINT;
use crate::root::StepState;
use crate::slurm::shared_memory::SharedMemory;
use crate::slurm::{Spank, controller, helper, outputs};

/// For the ranks that fail by themselves to do so, with their own status, before the step is ended.
const GRACE: Duration = Duration::from_millis(600);

pub fn look(spank: &Spank<'_>, state: &StepState, ending: TaskStatus) {
    trip("after", || spank.environment());
    let began = Instant::now();
    if let (Some(memory), Some(task)) = (state.memory, spank.task()) {
        let _ = memory.failed_task.write(&(task, ending));
    }
    let mut place = NodeInStep::of(
        state.step,
        state.local_tasks,
        &spank.command(),
        &spank.environment(),
    );
    place.index = state.node_index;
    let failure = describe(spank, state, &place, ending);
    let place = state.among_speakers(place);
    if state.verdict().refusal().is_some() {
        if let Some(reason) = state
            .memory
            .and_then(|memory| memory.refusal.read::<String>())
        {
            speak::end_refused_step(&place, &reason, Duration::ZERO);
        }
        return;
    }
    if !state.may_fork || !state.policy.looks_after() {
        return;
    }
    let (after, output_files) = (
        later::after_failure(&state.policy),
        failure.output_files.clone(),
    );
    let outcome = after.look(failure, place.index);
    outcome.log(&state.origin(Look::After));
    let speaker = Speaker {
        place,
        output_files: &output_files,
        skip_hint: SKIP_HINT,
        detach: helper::detach,
        patience: after.time_left() / 2,
    };
    let message = speaker.message(&outcome, Look::After);
    speak::print_later(&place, &output_files, &message.text);
    // srun stops reading once it hears that all tasks have ended, if one was killed.
    if !message.text.is_empty() && !outputs::errors_go_to_a_file() {
        sleep(speak::FLUSH);
    }
    if message.ends_the_step {
        let grace = GRACE.min(state.policy.later_deadline() / 2);
        sleep(grace.saturating_sub(began.elapsed()));
        controller::end_step(&place);
    }
}

fn describe(
    spank: &Spank<'_>,
    state: &StepState,
    place: &NodeInStep,
    ending: TaskStatus,
) -> Failure {
    let environment = spank.environment();
    let before_the_exec = state
        .memory
        .map(SharedMemory::time_before_the_exec)
        .unwrap_or_default();
    let history: Option<History> = state.memory.and_then(|it| it.history.read());
    let has_peers = state.step.is_numbered() && place.shape.ranks > 1;
    Failure {
        subject: if state.step.is_batch() {
            Subject::Batch
        } else {
            Subject::Task
        },
        ending,
        task: spank.task(),
        outlived_kills: history
            .as_ref()
            .map_or(0, |it| it.outlived_kills(state.began.elapsed().as_secs())),
        used: history.map(|it| it.used).unwrap_or_default(),
        began: SystemTime::now() - state.began.elapsed().saturating_sub(before_the_exec),
        node: place.node_name(&environment),
        command: spank.command(),
        environment,
        output_files: state.output_files(),
        step_files: Vec::new(),
        start: state.memory.map(SharedMemory::start).unwrap_or_default(),
        held: state.verdict().held(state.told()),
        may_end_the_step: has_peers && !SrunFacts::read(&state.environment).outlives_its_tasks,
    }
}
