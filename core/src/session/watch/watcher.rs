//! The sequence of a look at a running step, in the plugin: ask the command, have the policy
//! decide, and leave to other nodes what they tell.

use std::ffi::OsString;
use std::thread::sleep;

use super::{Answer, Running};
use crate::host::Host;
use crate::model::environment::Environment;
use crate::model::fault_set::FaultSet;
use crate::model::finding::Action;
use crate::model::notice::{Speakers, When};
use crate::model::role::{Role, Shape};
use crate::policy::Policy;
use crate::session::{Examiner, GaveUp};
use crate::step::{Outcome, Place, Trail};
use crate::workload::{Launch, Workload};

/// The looks at one step on one node. They run as the user.
pub struct Watch<'a> {
    /// The job's.
    pub policy: &'a Policy,
    /// How the command is run.
    pub examiner: Examiner,
    /// The node's place in the step.
    pub place: &'a Place,
    /// Where the step prints.
    pub trail: Trail,
}

impl Watch<'_> {
    /// Whether the step turns out to be a batch script that starts no ranks.
    pub fn is_of_a_serial_script(&self, command: &[OsString], env: &Environment) -> bool {
        if !self.place.is_a_script_of_one_task(env) {
            return false;
        }
        let launch = Launch::of(Role::Batch, command.to_vec(), env.clone(), Shape::SINGLE);
        !Workload::new(&Host::local(), &launch).may_run_a_launcher()
    }

    /// What is to be told and logged, of the faults that are not `told` yet. The command is run
    /// only if something has changed since the `last` answer.
    ///
    /// # Errors
    /// Why the command gave no answer.
    pub fn look(&self, step: &Running, last: Answer, told: FaultSet) -> Result<Answer, GaveUp> {
        let pulse = step.pulse(&Host::local());
        if pulse.as_ref() == Some(&last.pulse) && !last.has_suspects {
            return Ok(Answer {
                outcome: Outcome::default(),
                ..last
            });
        }
        let limit = self.policy.later_deadline() / 2;
        let bytes =
            self.examiner
                .ask(self.policy.site(), "examine-running", limit, &step.encode())?;
        let mut answer = Answer::decode(&bytes).ok_or(GaveUp::NoAnswer)?;
        answer.pulse = pulse.unwrap_or_default();
        let found = std::mem::take(&mut answer.outcome.notices);
        for notice in found
            .into_iter()
            .filter(|notice| !told.contains(notice.finding.id))
        {
            answer
                .outcome
                .notices
                .extend(self.policy.decide_while(notice, self.place.step.role()));
        }
        if answer
            .outcome
            .notices
            .iter()
            .any(|notice| notice.when == When::Now)
        {
            self.leave_to_others(&mut answer.outcome);
        }
        Ok(answer)
    }

    /// The nodes take turns, as after a failure. mpirun's own node is not in the step of its
    /// daemons, and goes first.
    fn leave_to_others(&self, outcome: &mut Outcome) {
        let mut place = *self.place;
        if place.is_muted {
            place.index += 1;
        }
        if !self.trail.outputs.is_empty() {
            sleep(
                place
                    .turn_after_a_failure()
                    .min(self.policy.later_deadline() / 2),
            );
        }
        let host = Host::local().avoiding_fuse();
        let (printed, sees_the_output) = (self.trail.printed(&host), self.trail.is_seen(&host));
        for notice in &mut outcome.notices {
            let speaks = !printed.names(notice.finding.id)
                && (sees_the_output || notice.speakers.include_unheard(self.place.index));
            // The node that has spoken also ends the step, if that is to be.
            if speaks {
                notice.speakers = Speakers::EveryNode;
            } else {
                notice.when = When::Never;
                notice.finding.action = Action::None;
            }
        }
    }
}
