//! A finding, with what the policy has decided about telling it.

use super::cure::Cures;
use super::fault::FaultId;
use super::finding::{Action, Finding, Scope, Severity};
use super::observation::Observation;
use super::text::quote;
use super::words::words;

words! {
    /// When the user hears of a finding. The log always does.
    When {
        /// At once.
        Now = "now",
        /// It is held, and told if a task then fails early in its step.
        OnFailure = "on-failure",
        /// Not at all.
        Never = "never",
    }
}

words! {
    /// Which of the nodes that have a finding tell it.
    Speakers {
        /// Every node has it, so the step's first speaks for all.
        FirstNode = "first",
        /// It may be on some nodes only, and is not worth a line from each of a thousand.
        FirstFew = "few",
        /// Each speaks for itself.
        EveryNode = "every",
    }
}

impl Speakers {
    const FEW: u32 = 4;
    const UNHEARD: u32 = 16;

    /// `index` counts the step's nodes from 0.
    pub fn include(self, index: u32) -> bool {
        match self {
            Self::FirstNode => index == 0,
            Self::FirstFew => index < Self::FEW,
            Self::EveryNode => true,
        }
    }

    /// The same for a later look, on a node that cannot see what the others have printed. A fault of
    /// one node must not go untold in a small step, nor a thousand nodes fill a terminal.
    pub(crate) fn include_unheard(self, index: u32) -> bool {
        self.include(index) && index < Self::UNHEARD
    }
}

/// A finding on its way to the user and the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// What was found, and what was done.
    pub finding: Finding,
    /// The finding's remedy, before the nodes' names went in.
    pub cures: Cures,
    /// When it is told.
    pub when: When,
    /// Who tells it.
    pub speakers: Speakers,
    /// In `audit`, what `fix` would have done.
    pub would: Option<Action>,
    /// So many healthy launches have it that it is logged only at debug level.
    pub routine: bool,
    /// Nothing was known to be wrong, so it is logged and is not among a verdict's findings.
    pub precaution: bool,
    /// It is certain, and about a seen program, so the step is ended once its stack has failed.
    pub conclusive: bool,
    /// The stack may die of a signal because of it, and print nothing.
    pub may_crash: bool,
}

impl Notice {
    /// For what a later look has seen on a node.
    pub(crate) fn of_observation(fault: FaultId, seen: Observation, node: &str) -> Self {
        let node = quote(node);
        let remedy = seen.cures.for_nodes(&node);
        let mut finding = Finding::new(fault, Severity::Error, seen.scope, seen.message, remedy);
        finding.node = Some(node);
        let mut notice = Self::of(finding);
        notice.cures = seen.cures;
        if seen.scope == Scope::Job && !seen.varies_by_node {
            notice.speakers = Speakers::FirstNode;
        }
        notice
    }

    /// For a finding from outside the checks of a launch, which each node tells at once.
    pub fn of(finding: Finding) -> Self {
        Self {
            cures: Cures {
                user: finding.remedy.user.as_str().into(),
                admin: finding.remedy.admin.as_str().into(),
            },
            finding,
            when: When::Now,
            speakers: Speakers::EveryNode,
            would: None,
            routine: false,
            precaution: false,
            conclusive: false,
            may_crash: false,
        }
    }
}
