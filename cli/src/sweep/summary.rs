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

/// Nodes that were not checked, for one reason.
struct Unchecked {
    nodes: String,
    why: String,
}

pub struct Summary {
    pub findings: Vec<Item>,
    odd: Vec<Odd>,
    unchecked: Vec<Unchecked>,
    checked: Vec<String>,
    total: usize,
}

/// The names of nodes, by something that they have in common.
type NodesBy<'a> = BTreeMap<&'a str, Vec<&'a str>>;

impl Summary {
    pub fn of(surveys: &[Survey]) -> Self {
        let checked = surveys.iter().filter(|survey| survey.failure.is_none());
        Self {
            findings: fold_findings(surveys),
            odd: compare_traits(surveys),
            unchecked: fold_failures(surveys),
            checked: checked.map(|survey| survey.node.clone()).collect(),
            total: surveys.len(),
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for item in &self.findings {
            let nodes = item.node.as_deref().unwrap_or_default();
            let id = bold(&item.id);
            text += &format!("{nodes}: {id} ({}): {}\n", item.severity, item.message);
        }
        for odd in &self.odd {
            let peers = count(odd.peers, "other node");
            text += &format!(
                "{}: odd one out: {} is {}; {peers} have {}\n",
                odd.nodes, odd.name, odd.value, odd.usual
            );
        }
        for Unchecked { nodes, why } in &self.unchecked {
            text += &format!("{nodes}: not checked: {why}\n");
        }
        text + &format!(
            "checked {} of {}: {}\n",
            self.checked.len(),
            count(self.total, "node"),
            count(self.findings.len(), "fault")
        )
    }

    /// The fields that go beside the findings.
    pub fn as_json(&self) -> Value {
        let mut checked = Value::Null;
        if !self.checked.is_empty() {
            checked = fold(&self.checked).into();
        }
        json!({
            "checked": checked,
            "odd": Value::from_iter(self.odd.iter().map(Odd::as_json)),
            "not_checked": Value::from_iter(self.unchecked.iter().map(Unchecked::as_json)),
        })
    }
}

impl Odd {
    fn as_json(&self) -> Value {
        json!({"node": self.nodes, "what": self.name, "value": self.value, "usual": self.usual})
    }
}

impl Unchecked {
    fn as_json(&self) -> Value {
        json!({"node": self.nodes, "reason": self.why})
    }
}

/// What findings are folded by. Errors sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind<'a> {
    is_warning: bool,
    id: &'a str,
}

/// The nodes that have one kind of finding, and the finding of the first.
struct Affected<'a> {
    example: &'a Item,
    nodes: Vec<&'a str>,
}

fn fold_findings(surveys: &[Survey]) -> Vec<Item> {
    let mut kinds = BTreeMap::new();
    for survey in surveys {
        for item in &survey.findings {
            let kind = Kind {
                is_warning: !item.is_error(),
                id: &item.id,
            };
            let affected = kinds.entry(kind).or_insert(Affected {
                example: item,
                nodes: Vec::new(),
            });
            affected.nodes.push(&survey.node);
        }
    }
    kinds
        .values()
        .map(|affected| for_all(affected.example, &affected.nodes))
        .collect()
}

fn fold_failures(surveys: &[Survey]) -> Vec<Unchecked> {
    let mut by_reason = NodesBy::new();
    for survey in surveys {
        if let Some(why) = &survey.failure {
            by_reason.entry(why).or_default().push(&survey.node);
        }
    }
    by_reason
        .into_iter()
        .map(|(why, nodes)| Unchecked {
            nodes: fold(nodes),
            why: escape(why.as_bytes(), 200),
        })
        .collect()
}

fn compare_traits(surveys: &[Survey]) -> Vec<Odd> {
    let mut traits: BTreeMap<&str, NodesBy> = BTreeMap::new();
    for survey in surveys {
        for (name, value) in &survey.traits {
            let by_value = traits.entry(name).or_default();
            by_value.entry(value).or_default().push(&survey.node);
        }
    }
    traits
        .iter()
        .flat_map(|(name, by_value)| odd_ones(name, by_value))
        .collect()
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
fn odd_ones(name: &str, by_value: &NodesBy) -> Vec<Odd> {
    let total: usize = by_value.values().map(Vec::len).sum();
    let Some((usual, peers)) = by_value.iter().find(|(_, nodes)| 2 * nodes.len() > total) else {
        return Vec::new();
    };
    let mut odd = Vec::new();
    for (value, nodes) in by_value {
        if value != usual {
            odd.push(Odd {
                name: quote(name),
                value: quote(value),
                usual: quote(usual),
                nodes: fold(nodes),
                peers: peers.len(),
            });
        }
    }
    odd
}
