//! What a check saw. The policy decides what is done about it.

use serde::{Deserialize, Serialize};

use super::advice::{Advice, AdviceByRole};
use super::fault::FaultId;
use super::finding::{Finding, Scope, Severity};
use super::repair::Repair;

/// What happens to a step that uses the stack concerned, if nothing is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Likelihood {
    /// Nothing is known to be wrong; the repair is free, and saves some versions of a library.
    Precaution,
    /// It may well work.
    Risky,
    /// It is likely to fail, or to lose the fabric.
    Likely,
    /// It fails.
    Certain,
}

/// How well it is known that the step uses the stack concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Usage {
    /// It is seen not to.
    Unused,
    /// The program hides what it will run.
    Opaque,
    /// It probably does.
    Hinted,
    /// It is seen to, or the fault stops Slurm's own launch.
    Seen,
}

/// The nodes that a fault is on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Nodes {
    /// The one that has looked.
    This,
    /// These, as a hostlist.
    Named(String),
    Unknown,
}

/// What only Slurm can rule out, before an observation is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// The job may be suspended.
    JobIsSuspended,
    /// The step may still have processes on this node.
    StepRunsOn(String),
}

/// The part of an allocation that a fault has slowed down or left idle, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Waste {
    pub cpus: u64,
    pub gpus: u64,
    pub seconds: u64,
    /// The user has been told, and the log only needs the time since.
    pub is_repeated: bool,
}

/// What a check reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub(crate) fault: FaultId,
    pub(crate) scope: Scope,
    pub(crate) likelihood: Likelihood,
    pub(crate) usage: Usage,
    pub(crate) message: String,
    pub(crate) advice: AdviceByRole,
    pub(crate) nodes: Nodes,
    /// The job's variable whose value is at fault.
    pub(crate) variable: Option<String>,
    /// A fault of the job that shows on some nodes only, such as a device that this one lacks.
    pub(crate) varies_by_node: bool,
    /// The stack may die of a signal because of it, and print nothing.
    pub(crate) may_crash: bool,
    /// A task has died of it, and the other ranks will wait for that task for good.
    pub(crate) strands_peers: bool,
    pub(crate) doubt: Option<Doubt>,
    pub(crate) waste: Option<Waste>,
    pub(crate) fix: Option<Fix>,
}

/// The repairs for one observation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fix {
    pub repairs: Vec<Repair>,
    /// What they do, as a clause that follows the message.
    pub summary: String,
    pub kind: FixKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FixKind {
    /// Made for so many healthy launches that it is logged only at debug level.
    Routine,
    Complete,
    /// Complete, but it changes a setting of the user's or has a cost, so the user is told.
    Overriding,
    /// It helps, and the fault remains.
    Partial,
    /// It could change a job that works as its owner means it to, so only `strict` makes it.
    StrictOnly,
}

impl Observation {
    pub(crate) fn new(
        fault: FaultId,
        scope: Scope,
        likelihood: Likelihood,
        usage: Usage,
        message: String,
    ) -> Self {
        Self {
            fault,
            scope,
            likelihood,
            usage,
            message,
            advice: AdviceByRole::default(),
            nodes: Nodes::This,
            variable: None,
            varies_by_node: false,
            may_crash: false,
            strands_peers: false,
            doubt: None,
            waste: None,
            fix: None,
        }
    }

    /// For a fault that was named from a stack's own messages.
    pub(crate) fn of_finding(finding: Finding) -> Self {
        let likelihood = match finding.severity {
            Severity::Error => Likelihood::Likely,
            Severity::Warning => Likelihood::Risky,
        };
        let mut seen = Self::new(
            finding.id,
            finding.scope,
            likelihood,
            Usage::Seen,
            finding.message,
        );
        seen.nodes = finding.node.map_or(Nodes::Unknown, Nodes::Named);
        seen.varies_by_node = true;
        seen.advise(finding.remedy.user, finding.remedy.admin)
    }

    /// Whether the program is seen to use the stack, and the stack cannot work.
    pub(crate) fn is_fatal(&self) -> bool {
        self.likelihood == Likelihood::Certain && self.usage == Usage::Seen
    }

    /// Whether the job is at least likely to fail, or to lose the fabric.
    pub(crate) fn is_an_error(&self) -> bool {
        self.likelihood >= Likelihood::Likely
    }

    /// For a risk that a later look has seen to come true.
    pub(crate) fn at_least(mut self, likelihood: Likelihood) -> Self {
        self.likelihood = self.likelihood.max(likelihood);
        self
    }

    pub(crate) fn wasting(
        mut self,
        cpus: impl Into<u64>,
        gpus: impl Into<u64>,
        seconds: u64,
    ) -> Self {
        self.waste = Some(Waste {
            cpus: cpus.into(),
            gpus: gpus.into(),
            seconds,
            is_repeated: false,
        });
        self
    }

    pub(crate) fn advise(mut self, user: impl Into<Advice>, admin: impl Into<Advice>) -> Self {
        self.advice = AdviceByRole {
            user: user.into(),
            admin: admin.into(),
        };
        self
    }

    pub(crate) fn fix(
        mut self,
        kind: FixKind,
        summary: impl Into<String>,
        repairs: Vec<Repair>,
    ) -> Self {
        self.fix = Some(Fix {
            repairs,
            summary: summary.into(),
            kind,
        });
        self
    }
}

/// A judgement in a few words, for table tests: `Node Likely Seen Complete`, or `nothing`.
#[cfg(test)]
pub(crate) fn brief(observations: impl IntoIterator<Item = Observation>) -> String {
    let mut briefs = Vec::new();
    for seen in observations {
        let mut brief = format!("{:?} {:?} {:?}", seen.scope, seen.likelihood, seen.usage);
        if let Some(fix) = seen.fix {
            brief += &format!(" {:?}", fix.kind);
        }
        briefs.push(brief);
    }
    if briefs.is_empty() {
        return "nothing".into();
    }
    briefs.join("; ")
}
