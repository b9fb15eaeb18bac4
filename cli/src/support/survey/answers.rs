//! The nodes' surveys, picked out of all that srun has printed.

use std::collections::BTreeMap;

use super::launch::ABSENT;
use super::{MARK, Survey};

/// What the nodes said.
#[derive(Default)]
pub struct Answers {
    pub surveys: Vec<Survey>,
    /// Nodes that lack this program.
    pub absent: Vec<String>,
    /// Nodes that said nothing, or not all.
    pub missing: Vec<String>,
}

impl Answers {
    pub fn read(stdout: &str, nodes: &[String]) -> Self {
        let mut texts: BTreeMap<&str, String> = BTreeMap::new();
        let mut absent = Vec::new();
        for line in stdout.lines() {
            let labelled = line.strip_prefix(MARK);
            if let Some((node, piece)) = labelled.and_then(|rest| rest.split_once(' ')) {
                texts.entry(node).or_default().push_str(piece);
            } else if let Some(node) = line.strip_prefix(ABSENT) {
                absent.push(node);
            }
        }

        let mut answers = Self::default();
        for node in nodes.iter().cloned() {
            let text = texts.remove(node.as_str()).unwrap_or_default();
            if let Ok(survey) = serde_json::from_str(&text) {
                answers.surveys.push(Survey { node, ..survey });
            } else if absent.contains(&node.as_str()) {
                answers.absent.push(node);
            } else {
                answers.missing.push(node);
            }
        }
        answers
    }
}
