//! Many nodes' surveys, folded into a few lines.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use ucx_check_core::internal::{count, escape, fold, quote};

use super::survey::Survey;
use crate::support::output::{Item, bold};

/// Nodes whose value of one trait is not that of most.
struct Odd {
    name: String,
    value: String,
    usual: String,
    nodes: String,
    peers: usize,
}

pub struct Summary {
    pub findings: Vec<Item>,
    odd: Vec<Odd>,
    /// Each reason, and its nodes.
    unchecked: Vec<(String, String)>,
    checked: Vec<String>,
    total: usize,
}

impl Summary {
    pub fn of(surveys: &[Survey]) -> Self {
        let mut faults: BTreeMap<(bool, &str), (&Item, Vec<&str>)> = BTreeMap::new();
        let mut traits: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
        let mut unchecked: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for survey in surveys {
            survey
                .failure
                .iter()
                .for_each(|why| unchecked.entry(why).or_default().push(&survey.node));
            for item in &survey.findings {
                faults
                    .entry((!item.is_error(), &item.id))
                    .or_insert((item, vec![]))
                    .1
                    .push(&survey.node);
            }
            for (name, value) in &survey.traits {
                traits
                    .entry(name)
                    .or_default()
                    .entry(value)
                    .or_default()
                    .push(&survey.node);
            }
        }
        Self {
            findings: faults
                .into_values()
                .map(|(example, nodes)| for_all(example, &nodes))
                .collect(),
            odd: traits
                .iter()
                .flat_map(|(name, values)| odd_ones(name, values))
                .collect(),
            unchecked: unchecked
                .into_iter()
                .map(|(why, nodes)| (escape(why.as_bytes(), 200), fold(nodes)))
                .collect(),
            checked: surveys
                .iter()
                .filter(|survey| survey.failure.is_none())
                .map(|survey| survey.node.clone())
                .collect(),
            total: surveys.len(),
        }
    }

    pub fn text(&self) -> String {
        let finding = |item: &Item| {
            format!(
                "{}: {} ({}): {}\n",
                item.node.as_deref().unwrap_or_default(),
                bold(&item.id),
                item.severity,
                item.message
            )
        };
        let odd = |odd: &Odd| {
            format!(
                "{}: odd one out: {} is {}; {} {}\n",
                odd.nodes,
                odd.name,
                odd.value,
                count(odd.peers, "other node") + " have",
                odd.usual
            )
        };
        let unchecked = |(why, nodes): &(String, String)| format!("{nodes}: not checked: {why}\n");
        let lines = self
            .findings
            .iter()
            .map(finding)
            .chain(self.odd.iter().map(odd))
            .chain(self.unchecked.iter().map(unchecked));
        let end = format!(
            "checked {} of {}: {}\n",
            self.checked.len(),
            count(self.total, "node"),
            count(self.findings.len(), "fault")
        );
        lines.chain([end]).collect()
    }

    /// The fields that go beside the findings.
    pub fn as_json(&self) -> Value {
        let odd = |odd: &Odd| json!({"node": odd.nodes, "what": odd.name, "value": odd.value, "usual": odd.usual});
        let unchecked = |(why, nodes): &(String, String)| json!({"node": nodes, "reason": why});
        json!({
            "checked": Some(fold(&self.checked)).filter(|nodes| !nodes.is_empty()),
            "odd": self.odd.iter().map(odd).collect::<Vec<_>>(),
            "not_checked": self.unchecked.iter().map(unchecked).collect::<Vec<_>>(),
        })
    }
}

/// One node's finding, standing for all that have that fault.
fn for_all(example: &Item, nodes: &[&str]) -> Item {
    let (all, own) = (fold(nodes), example.node.as_deref().unwrap_or_default());
    let mut item = Item {
        id: quote(&example.id),
        severity: quote(&example.severity),
        ..example.clone()
    };
    item.message = escape(example.message.as_bytes(), 400);
    item.remedy.user = item
        .remedy
        .user
        .replace(&format!("--exclude={own}"), &format!("--exclude={all}"));
    item.remedy.admin = item
        .remedy
        .admin
        .replace(&format!(" on {own}"), &format!(" on {all}"));
    Item {
        node: Some(all),
        ..item
    }
}

/// There are odd ones only where more than half agree.
fn odd_ones(name: &str, values: &BTreeMap<&str, Vec<&str>>) -> Vec<Odd> {
    let total: usize = values.values().map(Vec::len).sum();
    let Some((usual, peers)) = values.iter().find(|(_, nodes)| 2 * nodes.len() > total) else {
        return vec![];
    };
    let odd = |(value, nodes): (&&str, &Vec<&str>)| Odd {
        name: quote(name),
        value: quote(value),
        usual: quote(usual),
        nodes: fold(nodes),
        peers: peers.len(),
    };
    values
        .iter()
        .filter(|(value, _)| *value != usual)
        .map(odd)
        .collect()
}
