//! The check for `peer-memory-denied` before a launch.

use crate::faults::checks::{Check, Context};
use crate::host::Apart;
use crate::launchers::PROCESS_NAMES;
use crate::model::finding::Scope;
use crate::model::observation::{FixKind, Maturity, Observation, Outlook, Usage};
use crate::model::repair::Repair;
use crate::model::role::Role;

pub(super) const DESCRIPTION: &str = "Only `ucx-check run`, inside the container, can see this. \
    When the rank's namespace is not its launcher's, it makes UCX open segments by name and \
    switches cross-memory attach off in UCX, Open MPI, MPICH and libfabric. That costs some \
    bandwidth for large messages. Where ranks may have equal process ids, Open MPI's own shared \
    memory cannot work, and they talk over loopback.";

pub(crate) const CHECK: Check = Check {
    maturity: Maturity::Established,
    run: |context| gather(context).and_then(judge).into_iter().collect(),
};

/// A rank that a namespace parts from the others on its node.
struct Facts {
    apart: Apart,
    usage: Usage,
    repairs: Vec<Repair>,
}

fn gather(context: &Context<'_>) -> Option<Facts> {
    let (workload, scene) = (context.workload, context.scene);
    if workload.role() != Role::Wrapped
        || workload.hides_ranks()
        || workload.shape().local_ranks < 2
    {
        return None;
    }
    let apart = context.node.host.namespace_apart_from(&PROCESS_NAMES)?;
    let mut repairs = Vec::new();
    for stack in scene.stacks() {
        repairs.extend(stack.without_peer_memory(scene, apart));
    }
    // A script that names a variable may have a default of its own for it.
    repairs.retain(
        |repair| !matches!(repair, Repair::SetVariable { name, .. } if workload.mentions(name)),
    );
    Some(Facts {
        apart,
        usage: scene.peer_memory_usage(),
        repairs,
    })
}

fn judge(facts: Facts) -> Option<Observation> {
    if facts.repairs.is_empty() {
        return None;
    }
    let namespace = match facts.apart {
        Apart::User => "user",
        Apart::Pids | Apart::OwnPids => "PID",
    };
    let message = format!(
        "each rank has a {namespace} namespace of its own, so none may read another's memory"
    );
    let seen = Observation::new(Scope::Job, Outlook::Likely, facts.usage, message);
    let summary = "switched the libraries to ways that need no such access";
    let seen = seen.cures(super::USER_CURE, super::ADMIN_CURE);
    Some(seen.fix(FixKind::Complete, summary, facts.repairs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_fault_only_where_a_setting_is_still_to_be_made() {
        for (apart, repairs, words) in [
            (Apart::User, 1, Some("a user namespace")),
            (Apart::OwnPids, 1, Some("a PID namespace")),
            (Apart::User, 0, None),
        ] {
            let seen = judge(Facts {
                apart,
                usage: Usage::Seen,
                repairs: vec![Repair::set("A", "b"); repairs],
            });
            assert_eq!(seen.is_some(), words.is_some());
            assert!(
                seen.zip(words)
                    .is_none_or(|(seen, words)| seen.message.contains(words))
            );
        }
    }
}
