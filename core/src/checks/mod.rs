//! The checks, a file each, in four lists: [`LAUNCH`], [`RUNNING`], [`FAILED`] and [`FINISHED`].
//!
//! A check only observes, and keeps no state. In most, `gather` asks its cheap questions first, and
//! `judge` is a pure function of the facts that it returns. The plugin runs the first list itself, and has
//! the command run the others.

pub(crate) mod client;
pub(crate) mod failed;
pub(crate) mod finished;
pub(crate) mod gpus;
mod idle_allocation;
pub(crate) mod launch;
mod named_program;
pub(crate) mod running;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use failed::FAILED;
pub(crate) use finished::FINISHED;
pub(crate) use launch::LAUNCH;
pub(crate) use running::RUNNING;

use crate::host::Node;
use crate::model::fault::FaultId;
use crate::model::fault_set::FaultSet;
use crate::model::observation::Observation;
use crate::model::site_facts::SiteFacts;
use crate::stacks::Stacks;
use crate::workload::Workload;

/// One check. `F` is the signature that the checks of its list share.
pub(crate) struct Check<F> {
    /// The faults that it can find; none for a check that can name any.
    pub faults: &'static [FaultId],
    /// What it looks at and does, for the manual.
    pub about: &'static str,
    pub run: F,
}

impl<F> Check<F> {
    /// Whether it can find a fault that is not skipped.
    pub fn is_wanted(&self, skip: FaultSet) -> bool {
        self.faults.is_empty() || self.faults.iter().any(|&fault| !skip.contains(fault))
    }
}

/// One launch on one node.
pub(crate) struct Context<'a> {
    pub node: &'a Node<'a>,
    pub workload: &'a Workload<'a>,
    pub stacks: &'a Stacks<'a>,
    pub site: SiteFacts,
}

pub(crate) type LaunchCheck = Check<fn(&Context<'_>) -> Vec<Observation>>;

/// Runs the check for these faults. One that panics costs only its own findings.
pub(crate) fn guarded(
    faults: &[FaultId],
    check: impl FnOnce() -> Vec<Observation>,
) -> Vec<Observation> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| {
        let faults = FaultSet::from_iter(faults.iter().copied());
        log::warn!("the check for {faults} panicked and is left out");
        Vec::new()
    })
}

fn about<F>(checks: &[Check<F>], fault: FaultId) -> impl Iterator<Item = &'static str> {
    checks
        .iter()
        .filter(move |check| check.faults.contains(&fault))
        .map(|check| check.about)
}

impl FaultId {
    /// What is looked at before a launch, or `None` for a fault that only shows later.
    #[doc(hidden)]
    pub fn launch_check(self) -> Option<&'static str> {
        match self {
            client::slurm_node_address::FAULT => Some(client::slurm_node_address::ABOUT),
            client::inherited_slurm_env::FAULT => Some(client::inherited_slurm_env::ABOUT),
            client::output_file::FAULT => Some(client::output_file::ABOUT),
            _ => about(LAUNCH, self).next(),
        }
    }

    /// What is looked at while a step runs, and after it has failed.
    #[doc(hidden)]
    pub fn later_checks(self) -> Vec<&'static str> {
        about(RUNNING, self)
            .chain(about(FAILED, self))
            .chain(about(FINISHED, self))
            .collect()
    }
}
