//! The sequence of the look after a failure, in the plugin: ask the command, wait for this node's
//! turn, and have the policy decide what is told.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Failure, Subject};
use crate::host::Host;
use crate::model::finding::Severity;
use crate::model::notice::{Notice, When};
use crate::policy::Policy;
use crate::session::{Examiner, GaveUp};
use crate::step::{Outcome, Place};

/// For a task's last words to pass through srun into the job's output.
const FLUSH: Duration = Duration::from_millis(150);

/// One look after a failure. It runs as the user.
pub struct Aftermath<'a> {
    /// The job's.
    pub policy: &'a Policy,
    /// When it has to be over.
    pub end: Instant,
    /// How the command is run, and a file of the job's is read.
    pub examiner: Examiner,
}

/// What a node's look at the step's output shows about a cause that it has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Echo {
    /// The output is a terminal or a pipe, or this node does not see it grow.
    Unknown,
    Untold,
    Told,
}

impl Aftermath<'_> {
    /// What is to be told and logged. `place` is that of a task in a step.
    pub fn look(&self, mut failure: Failure, place: Option<&Place>) -> Outcome {
        if !failure.is_early() {
            failure.held.clear();
        }
        failure.held.retain(|notice| notice.when == When::OnFailure);
        if !self.is_worth_a_look(&failure) {
            return Outcome::default();
        }
        let mut outcome = Outcome::default();
        for cause in self.causes(&failure) {
            outcome
                .notices
                .extend(self.policy.decide_after(cause, failure.ending, failure.age));
        }
        if let Some(place) = place {
            self.leave_to_earlier_nodes(&failure, place, &mut outcome);
        }
        outcome
    }

    fn is_worth_a_look(&self, failure: &Failure) -> bool {
        let has_files = !failure.trail.outputs.is_empty();
        match failure.subject {
            Subject::Task if failure.ending.is_cancel() => {
                failure.held.iter().any(|held| held.conclusive)
            }
            Subject::Task => failure.is_early() || (has_files && failure.ending.is_not_runnable()),
            Subject::Batch if failure.ending.is_success() => {
                has_files
                    && self.ask(&|| failure.hides_a_failed_launcher(&Host::local()).into())
                        == Some(1)
            }
            Subject::Step => has_files || failure.names_files_of_its_own(),
            Subject::Batch | Subject::UncreatedStep => true,
        }
    }

    fn causes(&self, failure: &Failure) -> Vec<Notice> {
        let is_on_its_way = failure.subject == Subject::Task && !failure.trail.outputs.is_empty();
        let is_needed =
            failure.ending.is_not_runnable() || failure.held.iter().any(|held| !held.conclusive);
        // When a job is cancelled, an srun of its script may be about to speak.
        if (is_on_its_way && is_needed)
            || (failure.subject == Subject::Batch && failure.ending.is_cancel())
        {
            self.pause(FLUSH);
        }
        match self.ask_the_command(failure) {
            Ok(causes) => causes,
            Err(why) => {
                log::warn!("the failure is not examined: {why}");
                self.held_without_the_command(failure)
            }
        }
    }

    fn ask_the_command(&self, failure: &Failure) -> Result<Vec<Notice>, GaveUp> {
        // Some time is kept back, to tell the held findings if the command hangs.
        let limit = self.time_left() * 3 / 4;
        let answer = self.examiner.ask(
            self.policy.site(),
            "examine-failure",
            limit,
            &failure.encode(),
        )?;
        Ok(Outcome::decode(&answer).ok_or(GaveUp::NoAnswer)?.notices)
    }

    fn held_without_the_command(&self, failure: &Failure) -> Vec<Notice> {
        let mut held = failure.held.clone();
        held.retain(|notice| notice.finding.severity == Severity::Error);
        if failure.ending.is_cancel() {
            held.retain(|notice| notice.conclusive);
        }
        if failure.subject == Subject::Batch && !held.is_empty() && self.echo(failure) == Echo::Told
        {
            held.clear();
        }
        held
    }

    /// The nodes cannot ask one another who has found the same cause. Where the step's output is a
    /// file that they see, they take turns, and each looks whether one before it has spoken.
    fn leave_to_earlier_nodes(&self, failure: &Failure, place: &Place, outcome: &mut Outcome) {
        if place.index == 0
            || outcome
                .notices
                .iter()
                .all(|notice| notice.when != When::Now)
        {
            return;
        }
        let mut echo = Echo::Unknown;
        if !failure.trail.outputs.is_empty() {
            self.pause(place.turn_after_a_failure());
            echo = self.echo(failure);
        }
        for notice in &mut outcome.notices {
            let speaks = match echo {
                Echo::Unknown => notice.speakers.include_unheard(place.index),
                Echo::Untold => true,
                Echo::Told => false,
            };
            if !speaks {
                notice.when = When::Never;
                notice.conclusive = false;
            }
        }
    }

    fn echo(&self, failure: &Failure) -> Echo {
        let answer = self.ask(&|| {
            // No task of this node need have touched these files.
            let printed = failure.trail.printed(&Host::local().avoiding_fuse());
            u8::from(!printed.files.is_empty()) + u8::from(printed.has_a_cause())
        });
        match answer {
            Some(1) => Echo::Untold,
            Some(2) => Echo::Told,
            _ => Echo::Unknown,
        }
    }

    /// Has a detached process answer a question about the job's files.
    fn ask(&self, question: &dyn Fn() -> u8) -> Option<u8> {
        match (self.examiner.detach)(self.time_left() * 3 / 4, &|| vec![question()]) {
            Ok(answer) => answer.first().copied(),
            Err(why) => {
                log::warn!("the job's output is not read: {why}");
                None
            }
        }
    }

    fn pause(&self, wanted: Duration) {
        sleep(wanted.min(self.time_left() / 2));
    }

    fn time_left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }
}
