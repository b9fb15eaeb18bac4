//! What a job has been seen to do with its allocation.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Allocation;
use crate::host::GpuSoftware;
use crate::model::fault::FaultId;
use crate::model::observation::Observation;

/// The most seconds between two lines of the log about the same waste.
const LONGEST_PAUSE: u64 = 1800;

/// What the looks at a step have seen so far. Most of it is kept only for a batch script.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UseSoFar {
    /// The step's age at the latest of them.
    pub(crate) age: u64,
    /// Each kind of waste that is in the log, and up to which age.
    logged: Vec<(FaultId, u64)>,
    /// It has run something other than a shell that sleeps.
    pub(crate) has_worked: bool,
    /// It has run a server at which its user works by hand.
    pub(crate) is_interactive: bool,
    /// It has run srun, ssh or the like.
    pub(crate) has_gone_to_other_nodes: bool,
    /// A process had a GPU open, or may have had out of sight.
    pub(crate) may_have_opened_a_gpu: bool,
    /// How many looks have found none open.
    pub(crate) looks_without_a_gpu: u32,
    /// Its largest process, if no further script stands before that.
    pub(crate) program: Option<MainProgram>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MainProgram {
    pub pid: u32,
    pub name: String,
    pub file: PathBuf,
    pub software: GpuSoftware,
}

impl UseSoFar {
    /// Whether waste is to be logged at this look. After the first time, the pauses double.
    pub(crate) fn is_due(&self, fault: FaultId) -> bool {
        self.logged_until(fault)
            .is_none_or(|then| self.age >= then + then.min(LONGEST_PAUSE))
    }

    /// Leaves a finding only the waste that is not in the log yet.
    pub(crate) fn account_for(&mut self, seen: &mut Observation) {
        let Some(waste) = &mut seen.waste else { return };
        if let Some(then) = self.logged_until(seen.fault) {
            waste.seconds = waste.seconds.min(self.age.saturating_sub(then));
            waste.is_repeated = true;
        }
        self.logged.retain(|(fault, _)| *fault != seen.fault);
        self.logged.push((seen.fault, self.age));
    }

    fn logged_until(&self, fault: FaultId) -> Option<u64> {
        self.logged
            .iter()
            .find(|(it, _)| *it == fault)
            .map(|(_, age)| *age)
    }

    pub(crate) fn may_leave_nodes_idle(&self, allocation: &Allocation) -> bool {
        self.is_of_a_batch_job()
            && !self.has_gone_to_other_nodes
            && allocation.node_list().len() > 1
    }

    pub(crate) fn may_leave_gpus_idle(&self) -> bool {
        self.is_of_a_batch_job() && !self.may_have_opened_a_gpu && self.looks_without_a_gpu > 1
    }

    fn is_of_a_batch_job(&self) -> bool {
        self.has_worked && !self.is_interactive
    }
}
