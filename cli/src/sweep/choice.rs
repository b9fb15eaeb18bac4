//! Which nodes a sweep can check now, by sinfo's word.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use ucx_check_core::internal::hostlist::Hostlist;
use ucx_check_core::internal::text::quote;

use super::SweepError;
use crate::args;
use crate::support::child;
use crate::support::survey::Survey;

const PATIENCE: Duration = Duration::from_secs(30);
/// How many names of --nodelist are looked for among those that sinfo leaves out.
const MAX_UNLISTED: usize = 100_000;
const UNLISTED: &str = "sinfo does not list it (unknown, or powered off and hidden)";

/// Nodes by the partition through which they are reached.
pub type Idle = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Choice {
    pub idle: Idle,
    pub busy: Idle,
    /// The partitions and the generic resources of each node. Only nodes of one kind are compared.
    pub kinds: BTreeMap<String, String>,
    /// The other nodes, each with its reason.
    pub left_alone: Vec<Survey>,
}

enum Access {
    Through { partition: String },
    Busy { partition: String },
    Barred { why: String },
}

impl Choice {
    pub fn ask_sinfo(options: &args::Sweep) -> Result<Self, SweepError> {
        let wanted = options.nodelist.as_deref().map(nodelist).transpose()?;
        let mut sinfo = Command::new("sinfo");
        sinfo.args(["--noheader", "--Node", "--format=%N %R %a %T %G"]);
        if let Some(name) = &options.partition {
            sinfo.arg(format!("--partition={name}"));
        }
        let listing = child::output(&mut sinfo, PATIENCE)?;

        let choice = Self::from_listing(&listing, wanted.as_ref());
        if !choice.kinds.is_empty() || !choice.left_alone.is_empty() {
            return Ok(choice);
        }
        match &options.partition {
            Some(name) => Err(SweepError::EmptyPartition(name.clone())),
            None => Err(SweepError::NoNodes),
        }
    }

    fn from_listing(listing: &str, wanted: Option<&Hostlist>) -> Self {
        let (mut choice, mut nodes) = (Self::default(), BTreeMap::new());
        for line in listing.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            let [node, partition, available, state, resources] = words[..] else {
                continue;
            };
            if wanted.is_some_and(|wanted| !wanted.contains(node)) {
                continue;
            }
            *choice.kinds.entry(node.into()).or_default() += &format!("{partition} {resources} ");
            // A node can be in several partitions, and one that is up will do.
            if matches!(
                nodes.get(node),
                Some(Access::Through { .. } | Access::Busy { .. })
            ) {
                continue;
            }
            let partition = partition.into();
            let access = match obstacle(state, available) {
                Some(why) => Access::Barred { why },
                None if is_busy(state) => Access::Busy { partition },
                None => Access::Through { partition },
            };
            nodes.insert(node.to_owned(), access);
        }
        if let Some(wanted) = wanted {
            for node in wanted.iter().take(MAX_UNLISTED) {
                let why = UNLISTED.into();
                nodes.entry(node).or_insert(Access::Barred { why });
            }
        }

        for (node, access) in nodes {
            match access {
                Access::Through { partition } => {
                    choice.idle.entry(partition).or_default().push(node)
                }
                Access::Busy { partition } => choice.busy.entry(partition).or_default().push(node),
                Access::Barred { why } => choice
                    .left_alone
                    .push(Survey::unchecked(&quote(node), &why)),
            }
        }
        choice
    }
}

fn nodelist(list: &str) -> Result<Hostlist, SweepError> {
    list.parse::<Hostlist>()
        .map_err(|why| SweepError::Nodelist {
            list: list.into(),
            why,
        })
}

fn is_busy(state: &str) -> bool {
    ["alloc", "mix", "comp"]
        .iter()
        .any(|busy| state.starts_with(busy))
}

/// Why a node in this state must be left alone. A job for a sleeping node would wake it.
fn obstacle(state: &str, available: &str) -> Option<String> {
    if state.contains(['~', '%', '!']) {
        return Some("powered off".into());
    }
    if state.contains('#') {
        return Some("booting".into());
    }
    if state.contains('*') && !state.starts_with("down") {
        return Some("not responding".into());
    }
    // Backfill plans most free nodes of a busy cluster, and still lets a short job in first.
    let is_free = matches!(state, "idle" | "idle-" | "planned");
    if !is_free && !is_busy(state) {
        return Some(quote(state.trim_end_matches('*')));
    }
    if available != "up" {
        return Some(format!("its partition is {}", quote(available)));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_node_that_is_awake_and_in_service_can_be_checked() {
        for (state, available, why) in [
            ("idle", "up", None),
            ("idle", "down", Some("its partition is down")),
            ("idle~", "up", Some("powered off")),
            ("allocated#", "up", Some("booting")),
            ("idle*", "up", Some("not responding")),
            ("down*", "up", Some("down")),
            ("planned", "up", None),
            ("mixed-", "up", None),
            ("mixed", "down", Some("its partition is down")),
            ("drained", "up", Some("drained")),
        ] {
            assert_eq!(obstacle(state, available).as_deref(), why, "{state}");
        }
    }

    #[test]
    fn one_partition_that_is_up_will_do() {
        let listing =
            "n1 old down idle -\nn1 main up idle -\nn1 late down idle -\nn2 main up idle -\n";
        let choice = Choice::from_listing(listing, Some(&"n1,n9".parse().unwrap()));
        assert_eq!(choice.idle, [("main".into(), vec!["n1".into()])].into());
        assert_eq!(choice.left_alone.len(), 1);
        assert_eq!(choice.left_alone[0].node, "n9");
    }
}
