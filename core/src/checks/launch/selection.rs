//! What the faults of device and transport lists share: a stack has found the flaw, and the message
//! adds what the node has.

use crate::checks::Context;
use crate::model::advice::Advice;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::stacks::Flaw;

pub(super) struct Facts {
    flaws: Vec<Flaw>,
    inventory: String,
}

pub(super) fn gather(context: &Context<'_>, flaws: impl Iterator<Item = Flaw>) -> Option<Facts> {
    let flaws: Vec<_> = flaws.filter(matters).collect();
    if flaws.is_empty() {
        return None;
    }
    let inventory = context.node.inventory();
    Some(Facts { flaws, inventory })
}

pub(super) fn matters(flaw: &Flaw) -> bool {
    flaw.usage != Usage::Unused && flaw.likelihood != Likelihood::Precaution
}

pub(super) fn judge(fault: FaultId, facts: Facts) -> Vec<Observation> {
    let mut observations = Vec::new();
    for flaw in facts.flaws {
        let message = format!("{}; {}", flaw.what, facts.inventory);
        let mut seen = Observation::new(fault, Scope::Job, flaw.likelihood, flaw.usage, message);
        seen.variable = flaw.variable;
        seen.varies_by_node = flaw.varies_by_node;
        seen.may_crash = flaw.may_crash;
        observations.push(seen.advise(flaw.advice, Advice::None));
    }
    observations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::observation::brief;

    #[test]
    fn each_flaw_is_a_fault_of_the_job_with_the_nodes_inventory() {
        let flaws = vec![
            Flaw::of_devices("A", "ib\n0", "is absent", Likelihood::Certain, Usage::Seen),
            Flaw::of_devices("B", "x", "is slow", Likelihood::Likely, Usage::Opaque),
        ];
        let inventory = "n1 has eth0".into();
        let seen = judge(FaultId::BadDeviceSelection, Facts { flaws, inventory });
        assert_eq!(seen[0].message, "A=ib\\n0 is absent; n1 has eth0");
        assert!(seen[0].varies_by_node);
        assert_eq!(brief(seen), "Job Certain Seen; Job Likely Opaque");
    }
}
