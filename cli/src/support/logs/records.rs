//! The plugin's `key=value` lines in slurmd's log or syslog, and their sum for each fault.

use std::collections::{BTreeMap, HashSet};

use ucx_check_core::FaultId;

use super::nodes::Names;

/// How each line starts. Its other keys may come in any order, and unknown ones are passed over.
pub const START: &str = "ucx-check: job=";
/// More than a line has before its message.
const MAX_KEYS: usize = 16;
/// How much of a line can lie before its message.
const REACH: usize = 1024;

/// One line.
pub struct Record<'t> {
    pub fault: FaultId,
    pub job: Option<u32>,
    pub node: &'t [u8],
    pub outcome: &'static str,
    pub error: bool,
    pub audit: bool,
}

impl<'t> Record<'t> {
    /// `text` begins with [`START`]. A line that is cut short is no record.
    pub fn parse(text: &'t [u8]) -> Option<Self> {
        let words = text.get(..REACH).unwrap_or(text).split(|&b| b == b' ');
        let fields: Vec<&[u8]> = words
            .skip(1)
            .take(MAX_KEYS)
            .take_while(|word| word.contains(&b'=') && !word.starts_with(b"message="))
            .collect();
        let field = |key: &str| {
            let mut words = fields.iter().copied();
            words.find_map(|word| word.strip_prefix(key.as_bytes()))
        };
        let outcome = match (field("would="), field("action=")?) {
            (Some(b"fixed"), _) => "would be fixed",
            (Some(b"refused"), _) => "would be refused",
            (_, b"fixed") => "fixed",
            (_, b"refused") => "refused",
            _ => "left as it was",
        };
        Some(Self {
            fault: parsed(field("fault=")?)?,
            job: parsed(field("job=")?),
            node: field("node=")?,
            outcome,
            error: field("severity=")? == b"error",
            audit: field("mode=")? == b"audit",
        })
    }
}

fn parsed<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    std::str::from_utf8(word).ok()?.parse().ok()
}

/// All of the lines about one fault.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub jobs: HashSet<u32>,
    pub nodes: Names,
    /// How often each of `would be fixed`, `refused` and so on was the outcome.
    pub outcomes: BTreeMap<&'static str, u64>,
    pub error: bool,
    pub audit: bool,
}

impl Records {
    pub fn merge(&mut self, other: Self) {
        self.jobs.extend(other.jobs);
        self.nodes.extend(other.nodes);
        for (outcome, count) in other.outcomes {
            *self.outcomes.entry(outcome).or_default() += count;
        }
        self.error |= other.error;
        self.audit |= other.audit;
    }
}
