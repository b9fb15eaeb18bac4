//! What the warnings of a step's measured waste have in common.

use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::sample::RunningStep;

/// About a minute, less the seconds by which a look may come early or late.
pub(super) const LONG: u64 = 55;

/// The step has made poor use of all that it has on this node, for so many seconds.
pub(super) fn of_the_step(
    step: &RunningStep,
    fault: FaultId,
    message: String,
    seconds: u64,
) -> Observation {
    let seen = Observation {
        varies_by_node: true,
        ..Observation::new(fault, Scope::Job, Likelihood::Risky, Usage::Seen, message)
    };
    seen.wasting(step.allocation.step_cpus, step.allocation.gpus, seconds)
}
