//! The sequence of the look after a failure, in the plugin: ask the command, wait for this node's
//! turn, and have the policy decide what is told.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use super::{Failure, Subject};
use crate::host::Host;
use crate::model::finding::Severity;
use crate::model::notice::{Notice, When};
use crate::policy::Policy;
use crate::session::{Examiner, GaveUp};
use crate::step::Output;
use crate::step::{Outcome, Place};

/// For a task's last words to pass through srun into the job's output.
const FLUSH: Duration = Duration::from_millis(150);
/// The same on a busy node, before a held error is given up.
const SLOW_FLUSH: Duration = Duration::from_millis(400);

/// So many of a step's nodes may ask the controller who else writes to its output. The others wait their
/// turn to speak.
const NODES_THAT_ASK: u32 = 4;

/// One look after a failure. It runs as the user.
pub struct Aftermath<'a> {
    /// The job's.
    pub policy: &'a Policy,
    /// When it has to be over.
    pub end: Instant,
    /// How the command is run, and a file of the job's is read.
    pub examiner: Examiner,
    /// Asks the controller for the outputs of the user's other jobs than this one, that have run
    /// since that time.
    pub outputs_of_other_jobs: fn(u32, SystemTime) -> Vec<PathBuf>,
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
        for cause in self.causes(&failure, place) {
            outcome.notices.extend(
                self.policy
                    .decide_after(cause, failure.ending, failure.age()),
            );
        }
        if let Some(place) = place {
            self.leave_to_earlier_nodes(&failure, place, &mut outcome);
        }
        outcome
    }

    fn is_worth_a_look(&self, failure: &Failure) -> bool {
        let has_files = failure.has_files();
        match failure.subject {
            Subject::Task if failure.ending.is_cancel() => has_files && holds_an_error(failure),
            Subject::Task => failure.is_early() || (has_files && failure.ending.is_not_runnable()),
            Subject::Batch if failure.ending.is_success() => {
                has_files
                    && self.ask(&|| failure.hides_a_failed_launcher(&Host::local()).into())
                        == Some(1)
            }
            Subject::Step => has_files || !failure.held.is_empty(),
            Subject::Batch | Subject::UncreatedStep => true,
        }
    }

    fn causes(&self, failure: &Failure, place: Option<&Place>) -> Vec<Notice> {
        let is_on_its_way = failure.subject == Subject::Task && !failure.trail.outputs.is_empty();
        let is_needed = failure.ending.may_not_have_started()
            || failure.start.is_in_tmp
            || !failure.held.is_empty();
        // When a job is cancelled, an srun of its script may be about to speak.
        if (is_on_its_way && is_needed)
            || (failure.subject == Subject::Batch && failure.ending.is_cancel())
        {
            self.pause(FLUSH);
        }
        let mut causes = self.ask_the_command(failure);
        let has_a_cause = causes.as_ref().is_ok_and(|all| all.iter().any(is_an_error));
        if is_on_its_way && holds_an_error(failure) && causes.is_ok() && !has_a_cause {
            self.pause(SLOW_FLUSH);
            causes = self.ask_the_command(failure);
        }
        let may_ask = place.is_none_or(|place| place.index < NODES_THAT_ASK);
        if may_ask && causes.as_ref().is_ok_and(|all| !all.is_empty()) {
            if let Some(alone) = self.without_outputs_of_other_jobs(failure) {
                causes = self.ask_the_command(&alone);
            }
        }
        causes.unwrap_or_else(|why| {
            log::warn!("the failure is not examined: {why}");
            self.held_without_the_command(failure)
        })
    }

    /// `None` unless another job has written to the same file meanwhile. Only a failure with a cause
    /// costs the controller this request.
    fn without_outputs_of_other_jobs(&self, failure: &Failure) -> Option<Failure> {
        let env = &failure.environment;
        let is_in_doubt = |output: &Output| !output.is_named_for_its_job(env);
        if !failure.trail.outputs.iter().any(is_in_doubt) {
            return None;
        }
        let others = (self.outputs_of_other_jobs)(env.parse("SLURM_JOB_ID")?, failure.began);
        let mut alone = failure.clone();
        alone
            .trail
            .outputs
            .retain(|output| !others.contains(&output.path));
        (alone.trail != failure.trail).then_some(alone)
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

    /// Nothing ties them to the failure, so they are warnings.
    fn held_without_the_command(&self, failure: &Failure) -> Vec<Notice> {
        let mut held = failure.held.clone();
        held.retain(|notice| is_an_error(notice) && !failure.ending.is_cancel());
        if failure.subject == Subject::Batch
            && !held.is_empty()
            && self.echo(failure, &held) == Echo::Told
        {
            held.clear();
        }
        for notice in &mut held {
            notice.finding.severity = Severity::Warning;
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
            echo = self.echo(failure, &outcome.notices);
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

    fn echo(&self, failure: &Failure, causes: &[Notice]) -> Echo {
        let answer = self.ask(&|| {
            // No task of this node need have touched these files.
            let printed = failure.trail.printed(&Host::local().avoiding_fuse());
            let is_told =
                printed.has_a_cause() || causes.iter().all(|cause| printed.names(cause.finding.id));
            u8::from(!printed.files.is_empty()) + u8::from(is_told)
        });
        match answer {
            Some(1) => Echo::Untold,
            Some(2) => Echo::Told,
            _ => Echo::Unknown,
        }
    }

    /// Has a detached process answer a question about the job's files.
    pub(super) fn ask(&self, question: &dyn Fn() -> u8) -> Option<u8> {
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

fn is_an_error(notice: &Notice) -> bool {
    notice.finding.severity == Severity::Error
}

fn holds_an_error(failure: &Failure) -> bool {
    failure.held.iter().any(is_an_error)
}
