//! Runs the checks and gathers the policy's decisions.

pub mod client;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::evidence::Context;
use crate::launch::Role;
use crate::model::fault_set::FaultSet;
use crate::model::finding::{FixKind, Observation, Outlook};
use crate::model::text::count;
use crate::outcome::{Outcome, Record};
use crate::report::{self, Origin};
use crate::{
    Action, FaultId, Finding, Host, Launch, Mode, Policy, Repair, Scope, Severity, inject, marks,
};

/// The exit status of a refusal: `EX_CONFIG`.
pub const REFUSED: u8 = 78;

/// The findings of one look at a launch, and the repairs to make.
#[derive(Clone, Debug)]
pub struct Verdict {
    mode: Mode,
    entries: Vec<Entry>,
    repairs: Vec<Repair>,
    repaired: FaultSet,
    summary: Option<String>,
}

#[derive(Clone, Debug)]
struct Entry {
    finding: Finding,
    /// What `fix` would have done, in `audit`.
    would: Option<Action>,
    tell: bool,
    routine: bool,
    /// Nothing was known to be wrong, so it is logged and is no finding.
    precaution: bool,
}

/// Looks at a launch on a host. It changes nothing, and it blocks for as long as the file systems and name
/// services that the launch depends on do.
pub fn examine(host: &Host, launch: &Launch, policy: &Policy) -> Verdict {
    examine_these(FaultId::ALL, host, launch, policy)
}

/// The part of [`examine`] that cannot block or disagree between tasks: what is left to do when a look fails.
pub fn examine_limits(host: &Host, launch: &Launch, policy: &Policy) -> Verdict {
    examine_these(
        &[FaultId::MemlockLimit],
        &host.clone().without_devices(),
        launch,
        policy,
    )
}

/// The findings of a node, for any job. `own` adds those of the caller's limits and variables.
pub fn examine_node(host: &Host, launch: &Launch, policy: &Policy, own: bool) -> Vec<Finding> {
    let verdict = examine(host, launch, &{
        let mut policy = policy.clone();
        policy.mode = Mode::Warn;
        policy
    });
    let wanted = verdict
        .findings()
        .filter(|finding| own || finding.scope == Scope::Node)
        .cloned();
    let lenient = |mut finding: Finding| {
        if policy.site.warn.contains(finding.id) {
            finding.severity = Severity::Warning;
        }
        finding
    };
    wanted.map(lenient).collect()
}

fn examine_these(faults: &[FaultId], host: &Host, launch: &Launch, policy: &Policy) -> Verdict {
    let context = Context::new(host, launch, policy);
    let mut verdict = Verdict::new(policy);
    for &fault in faults {
        let Some(check) = fault.check() else { continue };
        verdict.run(
            fault,
            policy,
            launch.role,
            &|| context.node().to_owned(),
            || {
                inject::trip_check(fault, host, || &launch.environment);
                check(&context)
            },
        );
    }
    let repaired = verdict.repaired.union(launch.handoff.repaired);
    verdict.repairs.extend(marks::marks_for(
        &verdict.repairs,
        repaired,
        &launch.environment,
    ));
    if policy.mode == Mode::Strict && !verdict.is_refused() {
        let total = |action| {
            verdict
                .findings()
                .filter(|finding| finding.action == action)
                .count() as u64
        };
        let what = match launch.role {
            // Slurm gives a batch step the job's number of tasks, and no nodes.
            Role::Batch => "the start of the job".into(),
            _ => format!(
                "{} on {}",
                count(launch.shape.ranks, "task"),
                count(launch.shape.nodes, "node")
            ),
        };
        verdict.summary = Some(format!(
            "ucx-check: {}: checked {what}: {} fixed, {} here\n",
            context.node(),
            total(Action::Fixed),
            count(total(Action::None), "warning"),
        ));
    }
    verdict
}

impl Verdict {
    fn new(policy: &Policy) -> Self {
        Self {
            mode: policy.mode,
            entries: vec![],
            repairs: vec![],
            repaired: FaultSet::default(),
            summary: None,
        }
    }

    /// Runs one check, unless the policy leaves it out. One that panics costs only its own findings.
    fn run(
        &mut self,
        fault: FaultId,
        policy: &Policy,
        role: Role,
        node: &dyn Fn() -> String,
        check: impl FnOnce() -> Vec<Observation>,
    ) {
        if policy.mode_for(fault) == Mode::Off {
            return;
        }
        match catch_unwind(AssertUnwindSafe(check)) {
            Ok(observations) => observations
                .into_iter()
                .for_each(|seen| self.add(fault, seen, policy, role, node)),
            Err(_) => log::warn!("the check for {fault} panicked and is left out"),
        }
        let rank = |f: &Finding| {
            (
                f.action != Action::Refused,
                f.action == Action::Fixed,
                f.severity != Severity::Error,
            )
        };
        self.entries.sort_by_key(|entry| rank(&entry.finding));
    }

    fn add(
        &mut self,
        fault: FaultId,
        seen: Observation,
        policy: &Policy,
        role: Role,
        node: &dyn Fn() -> String,
    ) {
        let Some(decision) = policy.decide(fault, &seen, role) else {
            return;
        };
        let audit = self.mode == Mode::Audit;
        let mut message = seen.message;
        let fix = seen
            .fix
            .filter(|_| decision.repair && decision.action != Action::Refused);
        let routine = !audit && fix.as_ref().is_some_and(|fix| fix.kind == FixKind::Routine);
        if let Some(fix) = fix.filter(|_| !audit) {
            message = format!("{message}; {}", fix.summary);
            self.repairs.extend(fix.repairs);
            self.repaired.insert(fault);
        }
        let finding = Finding {
            id: fault,
            severity: if seen.outlook >= Outlook::Likely {
                Severity::Error
            } else {
                Severity::Warning
            },
            action: if audit { Action::None } else { decision.action },
            scope: seen.scope,
            node: Some(seen.nodes.unwrap_or_else(node)),
            message,
            remedy: seen.remedy,
        };
        self.entries.push(Entry {
            finding,
            would: audit.then_some(decision.action),
            tell: decision.tell && !audit,
            routine,
            precaution: seen.outlook == Outlook::Precaution,
        });
    }

    /// Every finding, the most important first.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.entries
            .iter()
            .filter(|entry| !entry.precaution)
            .map(|entry| &entry.finding)
    }

    /// The changes to make, in order, before the program's exec.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// Whether the launch must not go on.
    pub fn is_refused(&self) -> bool {
        self.findings()
            .any(|finding| finding.action == Action::Refused)
    }

    /// The faults for which there are repairs.
    #[doc(hidden)]
    pub fn repaired(&self) -> FaultSet {
        self.repaired
    }

    /// What a front end does about it. Only the `first` node warns of a fault of the job, and sums up.
    #[doc(hidden)]
    pub fn outcome(&self, origin: &Origin, first: bool, skip_hint: &str) -> Outcome {
        let ours = |finding: &Finding| {
            first || finding.scope == Scope::Node || finding.action == Action::Refused
        };
        let told = self
            .entries
            .iter()
            .filter(|entry| entry.tell && ours(&entry.finding));
        let told = told.map(|entry| report::lines(&entry.finding, skip_hint));
        let record = |entry: &Entry| Record {
            routine: entry.routine,
            line: report::log_line(origin, self.mode, &entry.finding, entry.would),
        };
        Outcome {
            refusal: self
                .findings()
                .find(|finding| finding.action == Action::Refused)
                .map(|finding| finding.scope),
            repairs: self.repairs.clone(),
            told: told.chain(self.summary.clone().filter(|_| first)).collect(),
            records: self.entries.iter().map(record).collect(),
        }
    }
}
