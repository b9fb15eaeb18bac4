//! The check for `roce-gid-index` before a launch.

use crate::checks::{Check, Context, LaunchCheck};
use crate::host::{Gid, LinkLayer};
use crate::model::advice::Advice;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation};
use crate::model::text::quote;
use crate::stacks::GidChoice;

pub(crate) const CHECK: LaunchCheck = Check {
    faults: &[FaultId::RoceGidIndex],
    about: "If `UCX_IB_GID_INDEX` or `NCCL_IB_GID_INDEX` is set, the plugin reads that entry of \
        each active RoCE port that the job would use. If it is empty on all of them, the message \
        names the RoCE v2 entry that can be routed. `strict` and `run` refuse a step that is left \
        with no route, and `fix` waits to see whether a task fails.",
    run,
};

/// An index whose entry is empty on every port that the stack would use.
struct Facts {
    choice: GidChoice,
    /// The first of those ports, and the entry that would do on it.
    port: String,
    better: Option<Gid>,
}

fn run(context: &Context<'_>) -> Vec<Observation> {
    if !context.workload.spans_nodes() {
        return Vec::new();
    }
    let stacks = context.stacks;
    let choices = stacks.all().filter_map(|stack| stack.gid_choice(stacks));
    choices
        .filter_map(|choice| gather(context, choice))
        .map(judge)
        .collect()
}

fn gather(context: &Context<'_>, choice: GidChoice) -> Option<Facts> {
    let host = context.node.host;
    let port = choice.ports.first()?.clone();
    for port in &choice.ports {
        if port.layer != LinkLayer::Ethernet || !host.gid_is_empty(port, choice.index) {
            return None;
        }
    }
    if !context.stacks.crosses_nodes() {
        return None;
    }
    Some(Facts {
        choice,
        port: quote(port.name()),
        better: host.routable_gid(&port),
    })
}

fn judge(facts: Facts) -> Observation {
    let GidChoice {
        variable, index, ..
    } = facts.choice;
    let advice = match facts.better {
        Some(Gid { index, address }) => format!(
            "unset it, or set {variable}={index} (RoCE v2, {})",
            address.to_canonical()
        ),
        None => format!("unset {variable}"),
    };
    let message = format!(
        "{variable}={index} selects an empty entry in the GID table of {}",
        facts.port
    );
    let likelihood = if facts.choice.stranded {
        Likelihood::Certain
    } else {
        Likelihood::Likely
    };
    let mut seen = Observation::new(
        FaultId::RoceGidIndex,
        Scope::Job,
        likelihood,
        facts.choice.usage,
        message,
    );
    seen.variable = Some(variable.into());
    seen.varies_by_node = true;
    seen.advise(advice, Advice::None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::observation::Usage;

    #[test]
    fn it_is_certain_with_nothing_to_fall_back_on_and_names_the_good_entry() {
        let good = Gid {
            index: 3,
            address: "::ffff:10.0.0.1".parse().unwrap(),
        };
        for (stranded, better, likelihood, advice) in [
            (
                true,
                Some(good),
                Likelihood::Certain,
                "unset it, or set GID=3 (RoCE v2, 10.0.0.1)",
            ),
            (false, None, Likelihood::Likely, "unset GID"),
        ] {
            let choice = GidChoice {
                variable: "GID",
                index: 9,
                ports: vec![],
                usage: Usage::Seen,
                stranded,
            };
            let port = "rxe0:1".into();
            let seen = judge(Facts {
                choice,
                port,
                better,
            });
            assert_eq!(
                (seen.likelihood, seen.advice.user),
                (likelihood, advice.into())
            );
        }
    }
}
