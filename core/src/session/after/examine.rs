//! Finding the cause of a failure. It runs in the command, in the task's working directory.

use super::{Failure, Subject};
use crate::faults::{cannot_start, shm_too_small, uncreated_step};
use crate::host::{Host, Node};
use crate::launchers::srun::SrunLine;
use crate::launchers::{FAILURE_BANNERS, Launcher};
use crate::model::fault::FaultId;
use crate::model::finding::{Finding, Severity};
use crate::model::notice::{Notice, Speakers};
use crate::model::observation::Observation;
use crate::model::role::{Role, Shape};
use crate::model::site_facts::Effort;
use crate::model::text::quote;
use crate::stacks::{SIGNS_IN_SCRIPTS, Scene, Sight};
use crate::step::{Handoff, Printed};
use crate::workload::{Attempt, Launch, Obstacle, Reach, Workload};

/// A script with one of these words may give its programs other libraries than the task had.
const CHANGES_LIBRARIES: [&str; 7] = [
    "ld_library_path",
    "module ",
    "ml ",
    "source ",
    "activate",
    "conda",
    "spack",
];

/// What a step's output points to.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The faults that are sure enough to tell unasked, the likeliest first.
    pub sure: Vec<Finding>,
    /// The likeliest fault, however unsure.
    pub suspect: Option<FaultId>,
    /// Jobs often run in spite of the suspect's messages.
    pub is_harmless: bool,
}

impl Failure {
    /// The causes, the likeliest first. `read` interprets the files of an output.
    pub fn examine(&self, host: &Host, read: &dyn Fn(&[Vec<u8>]) -> Reading) -> Vec<Notice> {
        if let Some(cause) = self.excess().or_else(|| self.obstacle(host)) {
            return vec![cause];
        }
        let mut printed = match self.subject {
            // Only the node where srun runs has touched its output.
            Subject::Task => self.trail.printed(&host.clone().avoiding_fuse()),
            _ => self.trail.printed(host),
        };
        let named = printed.clone();
        if printed.has_a_cause() {
            if self.subject != Subject::Batch {
                return Vec::new();
            }
            keep_what_came_after_the_steps(&mut printed);
        }
        let mut reading = Reading::default();
        if self.wants_its_output_read() && !printed.files.is_empty() {
            reading = read(&printed.files);
        }
        let held = self
            .held
            .iter()
            .filter(|held| self.confirms(host, held, &printed, &reading));
        let mut causes: Vec<_> = held.cloned().collect();
        if causes.is_empty() {
            causes.extend(self.bus_error(host, &printed));
        }
        // The rest of a step's output is srun's to explain, once it is whole.
        if causes.is_empty() && (self.subject != Subject::Task || self.ending.is_not_runnable()) {
            causes.extend(reading.sure.into_iter().map(Notice::of));
        }
        causes.retain(|cause| !named.names(cause.finding.id));
        causes
    }

    fn wants_its_output_read(&self) -> bool {
        self.subject != Subject::Task || self.ending.is_not_runnable() || !self.held.is_empty()
    }

    /// A rank that writes to a segment for which there is no room dies with no other word.
    fn bus_error(&self, host: &Host, printed: &Printed) -> Option<Notice> {
        let is_a_task = matches!(self.subject, Subject::Task | Subject::Batch);
        if !is_a_task
            || !self.is_early()
            || !(self.ending.is_a_bus_error() || printed.has("Bus error"))
        {
            return None;
        }
        let seen = shm_too_small::check::after_a_bus_error(host)?;
        Some(Notice::of_observation(
            FaultId::ShmTooSmall,
            seen,
            &self.node,
        ))
    }

    fn excess(&self) -> Option<Notice> {
        if self.subject != Subject::UncreatedStep {
            return None;
        }
        let facts = uncreated_step::gather(&SrunLine::parse(&self.command), &self.environment)?;
        Some(self.notice(
            FaultId::StepExceedsAllocation,
            uncreated_step::judge(&facts)?,
        ))
    }

    fn obstacle(&self, host: &Host) -> Option<Notice> {
        let hints = Handoff::read(&self.environment).hints;
        let is_a_task = matches!(self.subject, Subject::Task | Subject::Batch);
        if !is_a_task || !self.is_early() || self.ending.is_cancel() || hints.container {
            return None;
        }
        let attempt = Attempt {
            host,
            environment: &self.environment,
            ending: self.ending,
        };
        let mut obstacle = self
            .trail
            .directory
            .as_ref()
            .and_then(|path| attempt.obstacle_to_entering(path));
        let is_of_directory = obstacle.is_some();
        // A task prolog may have changed any path, and bytes that are no UTF-8 have not come through.
        let is_garbled = self
            .command
            .iter()
            .any(|word| word.to_string_lossy().contains('\u{fffd}'));
        if obstacle.is_none() && !hints.hidden && !hints.prolog && !is_garbled {
            obstacle = attempt
                .obstacle_to(&self.command)
                .or_else(|| self.obstacle_behind(&attempt));
        }
        let facts = cannot_start::Facts {
            obstacle: obstacle?,
            node: &quote(&self.node),
            absent_in_srun: hints.absent && !is_of_directory,
            spans_nodes: self.environment.parse("SLURM_STEP_NUM_NODES").unwrap_or(1) > 1,
        };
        Some(self.notice(
            cannot_start::fault_of(&facts.obstacle.problem),
            cannot_start::judge(&facts),
        ))
    }

    /// A program that a task's wrapper names, and that lacks a library.
    fn obstacle_behind(&self, attempt: &Attempt<'_>) -> Option<Obstacle> {
        if self.subject != Subject::Task || !self.ending.is_not_runnable() {
            return None;
        }
        let reach = self.reach(attempt.host);
        if reach.has_any(&CHANGES_LIBRARIES) || reach.leads_into_a_container() {
            return None;
        }
        reach.binaries.into_iter().find_map(|file| {
            let problem = attempt.missing_library(&file)?;
            Some(Obstacle { file, problem })
        })
    }

    fn reach(&self, host: &Host) -> Reach {
        Reach::of(
            &host.clone().avoiding_fuse(),
            &self.command,
            &self.environment,
        )
    }

    /// Whether this failure is likely to be the one that a held finding foresaw.
    fn confirms(&self, host: &Host, held: &Notice, printed: &Printed, reading: &Reading) -> bool {
        if held.conclusive || reading.suspect == Some(held.finding.id) {
            return true;
        }
        if held.finding.severity != Severity::Error || self.ending.is_cancel() {
            return false;
        }
        if printed.files.is_empty() {
            return self.leads_to_a_stack(host);
        }
        // Several faults print the same words, and the finding tells them apart. But none prints
        // those of a wrong MPI type, after which ranks often run on alone.
        if reading.suspect == Some(FaultId::PmiMismatch) {
            return false;
        }
        reading.suspect.is_some() && !reading.is_harmless && reading.sure.is_empty()
    }

    /// Whether the command shows any sign of a parallel program.
    fn leads_to_a_stack(&self, host: &Host) -> bool {
        if self
            .command
            .first()
            .is_some_and(|word| Launcher::of_daemon(word).is_some())
        {
            return true;
        }
        let reach = self.reach(host);
        reach.has_any(&SIGNS_IN_SCRIPTS)
            || reach.leads_into_a_container()
            || reach
                .binaries
                .iter()
                .any(|binary| self.is_linked_to_a_stack(host, binary.into()))
    }

    fn is_linked_to_a_stack(&self, host: &Host, program: std::ffi::OsString) -> bool {
        let launch = Launch::of(
            Role::Step,
            vec![program],
            self.environment.clone(),
            Shape::SINGLE,
        );
        let (node, workload) = (Node::new(host, None), Workload::new(host, &launch));
        matches!(
            Scene::new(&node, &workload, Effort::Cheap).sight(),
            Sight::Linked(_)
        )
    }

    fn notice(&self, fault: FaultId, seen: Observation) -> Notice {
        let is_on_every_node = !seen.varies_by_node;
        let mut notice = Notice::of_observation(fault, seen, &self.node);
        if is_on_every_node {
            notice.speakers = Speakers::FirstNode;
        }
        notice
    }

    /// Whether a batch script that has ended well ran an mpirun or an mpiexec that did not. No hook
    /// sees that failure.
    pub(super) fn hides_a_failed_launcher(&self, host: &Host) -> bool {
        let launch = Launch::of(
            Role::Batch,
            self.command.clone(),
            self.environment.clone(),
            Shape::SINGLE,
        );
        if !Workload::new(host, &launch).may_run_a_launcher() {
            return false;
        }
        let printed = self.trail.printed(host);
        FAILURE_BANNERS.iter().any(|banner| printed.has(banner))
    }
}

/// A batch script's output, where a step has been explained: the rest of that step's lines are
/// consequences.
fn keep_what_came_after_the_steps(printed: &mut Printed) {
    let files = std::mem::take(&mut printed.files);
    for mut bytes in files {
        let marks =
            ["ucx-check: ", "srun: "].map(|mark| memchr::memmem::rfind(&bytes, mark.as_bytes()));
        // A file with neither is the standard output of those steps too.
        if let Some(last) = marks.into_iter().flatten().max() {
            printed.files.push(bytes.split_off(last));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;
    use crate::model::finding::{Remedy, Scope};

    const HELD: FaultId = FaultId::BadDeviceSelection;
    const OTHER: FaultId = FaultId::RendezvousFailure;

    fn finding(fault: FaultId) -> Finding {
        Finding::new(
            fault,
            Severity::Error,
            Scope::Job,
            String::new(),
            Remedy::default(),
        )
    }

    /// Takes these words for signatures.
    fn read(files: &[Vec<u8>]) -> Reading {
        let text = String::from_utf8_lossy(&files.concat()).into_owned();
        for (word, fault, is_sure) in [
            ("device!", HELD, true),
            ("port!", OTHER, true),
            ("vague!", OTHER, false),
            ("noise!", OTHER, false),
            ("alone!", FaultId::PmiMismatch, false),
        ] {
            if text.contains(word) {
                let sure = Vec::from_iter(is_sure.then(|| finding(fault)));
                return Reading {
                    sure,
                    suspect: Some(fault),
                    is_harmless: word == "noise!",
                };
            }
        }
        Reading::default()
    }

    fn causes(failure: &Failure, output: &str) -> Vec<FaultId> {
        let tree = Tree::new();
        tree.script("/bin/sh", "#!/bin/sh");
        tree.write("/train.py", "import torch");
        tree.write("/out", output);
        failure
            .examine(&tree.host(), &read)
            .iter()
            .map(|cause| cause.finding.id)
            .collect()
    }

    #[test]
    fn a_doubtful_finding_needs_a_sign() {
        for (command, output, is_told) in [
            ("sh -c false", "", false),
            ("sh /train.py", "", true),
            ("sh /train.py", "my own error", false),
            ("sh -c false", "device!", true),
            ("sh -c false", "vague!", true),
            ("sh /train.py", "noise!", false),
            ("sh /train.py", "alone!", false),
            ("sh /train.py", "port!", false),
        ] {
            let mut failure = Failure::of_words(command, 1);
            failure.held.push(Notice::of(finding(HELD)));
            assert_eq!(
                causes(&failure, output) == [HELD],
                is_told,
                "{command}: {output}"
            );
        }
    }

    #[test]
    fn a_cause_is_told_by_one_look_only() {
        let told =
            "device!\nucx-check: likely cause [bad-device-selection]: x\nport!\nsrun: error\n";
        for (subject, output, expected) in [
            (Subject::Task, "port!", vec![]),
            (Subject::Step, "port!", vec![OTHER]),
            (Subject::Step, told, vec![]),
            (Subject::Batch, told, vec![]),
            (Subject::Batch, &format!("{told}device!"), vec![]),
            (Subject::Batch, &format!("{told}port!"), vec![OTHER]),
        ] {
            let failure = Failure {
                subject,
                ..Failure::of_words("sh", 1)
            };
            assert_eq!(causes(&failure, output), expected, "{subject:?}: {output}");
        }
    }
}
