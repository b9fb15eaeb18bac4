//! What a failure shows about a finding that was held at the launch. The failure alone shows nothing:
//! the program may never have started its stack, and may have failed for a reason of its own.

use nix::libc::SIGKILL;
use std::ffi::OsStr;

use super::{FailedCheck, FailedRun};
use crate::checks::{Check, named_program};
use crate::host::Host;
use crate::launchers::srun::MPI_TYPE;
use crate::launchers::{self};
use crate::logs::{Certainty, Reading};
use crate::model::fault::FaultId;
use crate::model::observation::{Likelihood, Observation};
use crate::model::task_status::TaskStatus;
use crate::stacks::{SIGNS_IN_SCRIPTS, Sight};
use crate::step::{Failure, Printed, Subject};
use crate::workload::NamedFiles;

/// A stack that cannot reach its peers prints the same words for each of these.
const ALIKE: [FaultId; 4] = [
    FaultId::BadDeviceSelection,
    FaultId::BadTransportSelection,
    FaultId::NetworkUnavailable,
    FaultId::UnroutableInterface,
];
/// Only Intel's mpiexec says this of a rank.
const INTELS_CRASH: &str = "KILLED BY SIGNAL: 11";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Evidence {
    /// What can be seen of the failure does not point to the finding.
    None,
    /// The failure may or may not be its doing.
    Unclear,
    /// The failure is what the finding foresaw.
    Agrees,
    /// The same, and the stack has said that it cannot go on.
    Stated,
}

pub(super) const CHECK: FailedCheck = Check {
    faults: &[],
    about: "What was noted at the launch is reported if the failure agrees with it.",
    run: examine,
};

fn examine(run: &FailedRun<'_>) -> Vec<Observation> {
    let Some(printed) = run
        .unexplained
        .as_ref()
        .filter(|_| !run.failure.held.is_empty())
    else {
        return Vec::new();
    };
    let signs = Signs {
        failure: run.failure,
        host: run.host,
        printed,
        diagnosis: run.diagnosis(),
    };
    let mut causes: Vec<_> = run
        .failure
        .held
        .iter()
        .filter_map(|held| signs.weigh(held))
        .collect();
    if causes.iter().any(Observation::is_an_error) {
        causes.retain(Observation::is_an_error);
    }
    // Many a module file sets the same interface for each stack, and the program has used only one.
    // The cure that fits its output names that one's variable.
    let cure = run
        .diagnosis()
        .sure
        .first()
        .map_or("", |it| &it.remedy.user);
    let is_of_its_stack =
        |cause: &Observation| cause.variable.as_ref().is_some_and(|it| cure.contains(it));
    if causes.iter().any(is_of_its_stack) {
        causes.retain(is_of_its_stack);
    }
    causes
}

/// All that can speak for a held finding.
struct Signs<'a> {
    failure: &'a Failure,
    host: &'a Host,
    printed: &'a Printed,
    diagnosis: &'a Reading,
}

impl Signs<'_> {
    /// The finding as it stands now: an error if it is the likely cause, and else a mere risk.
    fn weigh(&self, held: &Observation) -> Option<Observation> {
        let evidence = self.evidence_for(held);
        let likelihood = match evidence {
            Evidence::None => return None,
            Evidence::Unclear => Likelihood::Risky,
            Evidence::Agrees | Evidence::Stated => Likelihood::Likely,
        };
        Some(Observation {
            likelihood,
            strands_peers: held.is_fatal() && evidence == Evidence::Stated && self.peers_need_it(),
            ..held.clone()
        })
    }

    fn evidence_for(&self, held: &Observation) -> Evidence {
        let (diagnosis, ending) = (self.diagnosis, self.failure.ending);
        if self.messages_agree_with(held) {
            let is_stated = diagnosis.has_failed_start || !diagnosis.sure.is_empty();
            return if is_stated {
                Evidence::Stated
            } else {
                Evidence::Agrees
            };
        }
        // `MPI_Abort` ends a step with SIGKILL, and a user or a time limit with another signal.
        let was_cancelled = ending.is_cancel() && ending != TaskStatus::Signal(SIGKILL);
        if !held.is_an_error() || !diagnosis.sure.is_empty() || was_cancelled {
            return Evidence::None;
        }
        // Jobs often outlive this word of the stack's. But the rest is lost when a step is aborted.
        if diagnosis.suspect == Some(held.fault) && self.failure.subject != Subject::Batch {
            let is_all_that_is_left = held.is_fatal() && self.was_aborted();
            return if is_all_that_is_left {
                Evidence::Agrees
            } else {
                Evidence::Unclear
            };
        }
        if ending.is_cancel() {
            return Evidence::None;
        }
        if held.may_crash && self.printed.has(INTELS_CRASH) {
            return Evidence::Agrees;
        }
        let has_crashed = held.may_crash && self.has_crashed_in_silence();
        if held.is_fatal() && has_crashed {
            return Evidence::Agrees;
        }
        let may_be_lost =
            has_crashed || self.cannot_be_read() || (held.is_fatal() && self.was_aborted());
        if may_be_lost && self.leads_to_a_stack() {
            return Evidence::Unclear;
        }
        Evidence::None
    }

    fn messages_agree_with(&self, held: &Observation) -> bool {
        let (diagnosis, fault) = (self.diagnosis, held.fault);
        let suspect = diagnosis
            .suspect
            .filter(|_| diagnosis.certainty != Some(Certainty::Possible));
        if suspect == Some(fault) {
            return true;
        }
        // After the words of a wrong MPI type, ranks often run on alone.
        if !held.is_an_error() || diagnosis.suspect == Some(FaultId::PmiMismatch) {
            return false;
        }
        // Any program can meet a dead network, such as scp.
        let is_of_a_stack =
            suspect != Some(FaultId::NetworkUnavailable) || diagnosis.has_failed_start;
        let is_alike = is_of_a_stack && suspect.is_some_and(|suspect| ALIKE.contains(&suspect));
        if held.is_fatal() {
            return is_alike || (diagnosis.has_failed_start && diagnosis.sure.is_empty());
        }
        let is_suspected = suspect.is_some() || diagnosis.suspect == Some(fault);
        !self.failure.ending.is_cancel()
            && diagnosis.sure.is_empty()
            && (is_alike || (is_suspected && diagnosis.has_failed_start))
    }

    /// On another node, a file that has not grown may only be behind.
    fn cannot_be_read(&self) -> bool {
        if self.failure.subject == Subject::Task {
            return self.printed.files.is_empty();
        }
        self.printed.files.is_empty() && !self.failure.output_files.is_seen(self.host)
    }

    /// Whether the step was killed as `MPI_Abort` does it, and not by `--kill-on-bad-exit`.
    fn was_aborted(&self) -> bool {
        self.printed.has("srun: Job step aborted") && !self.printed.has("Terminating StepId")
    }

    fn has_crashed_in_silence(&self) -> bool {
        let has_a_banner = launchers::failure_messages().any(|banner| self.printed.has(banner));
        self.failure.ending.is_a_crash() && !has_a_banner
    }

    /// The tasks of a step with no MPI type do not wait for one another.
    fn peers_need_it(&self) -> bool {
        let mpi_type = self.failure.environment.text(MPI_TYPE);
        mpi_type.is_some_and(|name| !name.ends_with("none"))
    }

    /// Whether the command shows any sign of a parallel program.
    fn leads_to_a_stack(&self) -> bool {
        let Failure {
            command,
            environment,
            ..
        } = self.failure;
        if command
            .first()
            .is_some_and(|word| launchers::of_daemon(word).is_some())
        {
            return true;
        }
        let files = NamedFiles::of(&self.host.clone().avoiding_fuse(), command, environment);
        files.has_any(&SIGNS_IN_SCRIPTS)
            || files.has_any(&Vec::from_iter(launchers::mpi_launchers()))
            || files.leads_into_a_container()
            || files
                .binaries
                .iter()
                .any(|binary| self.is_linked_to_a_stack(binary.as_ref()))
    }

    fn is_linked_to_a_stack(&self, program: &OsStr) -> bool {
        named_program::ask(self.host, program, &self.failure.environment, |stacks| {
            matches!(stacks.sight(), Sight::Linked(_))
        })
    }
}
