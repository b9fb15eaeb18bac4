//! The checks after a failure. They run in the command, in the task's working directory.

mod bus_error;
mod cannot_start;
mod first_error;
mod held;
mod killed_for_memory;
mod messages;
mod no_gpu;
mod no_room;
mod no_route;
mod no_start;
#[cfg(test)]
mod tests;
mod uncreated_step;

use std::cell::OnceCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::client::ignored_directives;
use super::{Check, guarded};
use crate::host::Host;
use crate::logs::{JobState, Reading};
use crate::model::fault::FaultId;
use crate::model::observation::Observation;
use crate::model::task_status::TaskStatus;
use crate::step::{Failure, Printed, StepFiles, Subject};
use crate::workload::BatchScript;

pub(crate) type FailedCheck = Check<fn(&FailedRun<'_>) -> Vec<Observation>>;

/// The most direct evidence comes first, and the first check that finds something names the cause.
pub(crate) const FAILED: &[FailedCheck] = &[
    uncreated_step::CHECK,
    killed_for_memory::CHECK,
    no_start::CHECK,
    held::CHECK,
    bus_error::CHECK,
    no_room::CHECK,
    no_route::CHECK,
    no_gpu::CHECK,
    messages::CHECK,
];

const OF_TOO_SMALL_A_JOB: [FaultId; 3] = [
    FaultId::TaskLayoutMismatch,
    FaultId::StepExceedsAllocation,
    FaultId::GpuVisibility,
];

/// What the command has found of a failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// The likeliest first.
    pub(crate) causes: Vec<Observation>,
    /// Where there is none, the lines that point to a buried error.
    pub(crate) first_error: Vec<String>,
    /// The node has a suspicion, which a task's last words would settle if they are still on their way.
    pub(crate) wants_more_output: bool,
}

/// A failure, and what it has printed.
pub(crate) struct FailedRun<'a> {
    host: &'a Host,
    failure: &'a Failure,
    /// All of its output that this host can read.
    output: Rc<Printed>,
    /// The part of that which we have not explained yet; `None` if there is no such part.
    unexplained: Option<Rc<Printed>>,
    diagnosis: OnceCell<Reading>,
}

impl<'a> FailedRun<'a> {
    pub fn of(host: &'a Host, failure: &'a Failure) -> Self {
        let output = Rc::new(output_of(host, failure));
        let unexplained = match (output.has_a_cause(), failure.subject) {
            (false, _) => Some(Rc::clone(&output)),
            (true, Subject::Batch) => Some(Rc::new(after_the_steps(&output))),
            (true, _) => None,
        };
        Self {
            host,
            failure,
            output,
            unexplained,
            diagnosis: OnceCell::new(),
        }
    }

    pub fn answer(&self) -> Answer {
        let causes = self.causes();
        if !causes.is_empty() {
            return Answer {
                causes,
                ..Answer::default()
            };
        }
        let is_of_a_task = self.failure.subject == Subject::Task && self.unexplained.is_some();
        Answer {
            causes,
            first_error: first_error::lines(self),
            wants_more_output: is_of_a_task
                && (no_room::is_short_of_room(self) || no_gpu::is_in_doubt(self)),
        }
    }

    /// The causes, the likeliest first.
    fn causes(&self) -> Vec<Observation> {
        let mut found = FAILED
            .iter()
            .map(|check| guarded(check.faults, || (check.run)(self)));
        let mut causes = found.find(|causes| !causes.is_empty()).unwrap_or_default();
        causes.extend(self.ignored_directives_behind(&causes));
        // What has stopped this very task is news, whatever was told of another.
        let told = self.output.faults_told();
        causes.retain(|cause| cause.is_fatal() || !told.contains(cause.fault));
        causes
    }

    /// A job that has less than its script expects may have got only Slurm's defaults.
    fn ignored_directives_behind(&self, causes: &[Observation]) -> Option<Observation> {
        let is_short = causes
            .iter()
            .any(|it| OF_TOO_SMALL_A_JOB.contains(&it.fault));
        if !is_short || self.failure.subject != Subject::Batch {
            return None;
        }
        let script = BatchScript::of_command(self.host, &self.failure.command)?;
        ignored_directives::judge(&script, &[])
    }

    /// Of the part that is not explained yet. It is worked out only for a check that asks.
    fn diagnosis(&self) -> &Reading {
        self.diagnosis.get_or_init(|| {
            self.unexplained
                .as_ref()
                .map(|printed| Reading::of(&printed.files, state_of(self.failure.ending)))
                .unwrap_or_default()
        })
    }
}

fn state_of(ending: TaskStatus) -> JobState {
    match ending {
        TaskStatus::Exit(0) => JobState::Completed,
        TaskStatus::Exit(status) => JobState::Failed(Some(status)),
        TaskStatus::Signal(_) if ending.is_cancel() => JobState::Stopped,
        TaskStatus::Signal(_) => JobState::Failed(None),
    }
}

fn output_of(host: &Host, failure: &Failure) -> Printed {
    // Only the host where srun runs has touched its output, and only tasks the files of `-o`.
    let cautious = host.clone().avoiding_fuse();
    let mut output_files = failure.output_files.clone();
    output_files.files.extend(StepFiles::written_within(
        &failure.step_files,
        failure.age(),
        &cautious,
    ));
    match failure.subject {
        Subject::Task => output_files.printed(&cautious),
        Subject::Batch | Subject::FinishedBatch => {
            output_files
                .files
                .retain(|output| !output.is_shared_by_its_array(&failure.environment));
            output_files.printed_at_length(host)
        }
        Subject::Step | Subject::UncreatedStep => output_files.printed_at_length(host),
    }
}

/// A batch script's output, where a step has been explained: the rest of that step's lines are
/// consequences.
fn after_the_steps(output: &Printed) -> Printed {
    let mut files = Vec::new();
    for file in &output.files {
        let marks = ["ucx-check: ", "srun: "]
            .map(|mark| memchr::memmem::rfind(&file.bytes, mark.as_bytes()));
        // A file with neither is the standard output of those steps too.
        let last = marks.into_iter().flatten().max();
        files.extend(last.and_then(|last| file.rest_from(last)));
    }
    Printed { files }
}
