//! What a reading has found so far, in bounded memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ucx_check_core::FaultId;

/// Node names and job ids that one reader keeps, over all patterns.
const MAX_NODES: usize = 50_000;
const MAX_JOBS: usize = 400_000;

/// A place in the logs. Offsets are right to within a line's noise, which is enough to put messages in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub file: usize,
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub line: u64,
    pub text: String,
    pub values: Vec<(String, String)>,
}

/// All occurrences of one pattern.
#[derive(Clone, Debug)]
pub struct Hits {
    pub count: u64,
    pub first: Position,
    pub last: Position,
    /// Of the first.
    pub evidence: Evidence,
    pub nodes: HashSet<Box<[u8]>>,
}

/// All of the plugin's log lines about one fault.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub jobs: HashSet<u32>,
    pub nodes: BTreeSet<String>,
    /// How often each of `would fixed`, `refused` and so on was the outcome.
    pub outcomes: BTreeMap<&'static str, u64>,
    pub error: bool,
    pub audit: bool,
}

#[derive(Debug)]
pub struct Tally {
    hits: Vec<Option<Hits>>,
    pub records: BTreeMap<&'static str, Records>,
    nodes_kept: usize,
    jobs_kept: usize,
}

impl Tally {
    pub fn new(patterns: usize) -> Self {
        Self {
            hits: vec![None; patterns],
            records: BTreeMap::new(),
            nodes_kept: 0,
            jobs_kept: 0,
        }
    }

    pub fn of(&self, pattern: usize) -> Option<&Hits> {
        self.hits.get(pattern)?.as_ref()
    }

    /// Whether some names or ids were not kept.
    pub fn overflowed(&self) -> bool {
        self.nodes_kept >= MAX_NODES || self.jobs_kept >= MAX_JOBS
    }

    /// One reader meets its matches in order, so its first is the earliest.
    pub fn add(
        &mut self,
        pattern: usize,
        position: Position,
        node: Option<&[u8]>,
        evidence: impl FnOnce() -> Evidence,
    ) {
        let Some(slot) = self.hits.get_mut(pattern) else {
            return;
        };
        let hits = slot.get_or_insert_with(|| Hits {
            count: 0,
            first: position,
            last: position,
            evidence: evidence(),
            nodes: HashSet::new(),
        });
        (hits.count, hits.last) = (hits.count + 1, position);
        if let Some(node) =
            node.filter(|node| self.nodes_kept < MAX_NODES && !hits.nodes.contains(*node))
        {
            hits.nodes.insert(node.into());
            self.nodes_kept += 1;
        }
    }

    pub fn add_record(&mut self, field: &dyn Fn(&str) -> String) {
        let Ok(fault) = field("fault").parse::<FaultId>() else {
            return;
        };
        let records = self.records.entry(fault.as_str()).or_default();
        let outcome = match (field("then").as_str(), field("action").as_str()) {
            ("would=fixed", _) => "would be fixed",
            ("would=refused", _) => "would be refused",
            (_, "fixed") => "fixed",
            (_, "refused") => "refused",
            _ => "left as it was",
        };
        *records.outcomes.entry(outcome).or_default() += 1;
        records.error |= field("severity") == "error";
        records.audit |= field("mode") == "audit";
        if self.nodes_kept < MAX_NODES {
            self.nodes_kept += usize::from(records.nodes.insert(field("node")));
        }
        if let Some(job) = field("job")
            .parse()
            .ok()
            .filter(|_| self.jobs_kept < MAX_JOBS)
        {
            self.jobs_kept += usize::from(records.jobs.insert(job));
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (slot, theirs) in self.hits.iter_mut().zip(other.hits) {
            *slot = match (slot.take(), theirs) {
                (Some(a), Some(b)) => {
                    let (mut early, late) = if a.first <= b.first { (a, b) } else { (b, a) };
                    early.nodes.extend(late.nodes);
                    Some(Hits {
                        count: early.count + late.count,
                        last: early.last.max(late.last),
                        ..early
                    })
                }
                (ours, theirs) => ours.or(theirs),
            };
        }
        for (fault, theirs) in other.records {
            let ours = self.records.entry(fault).or_default();
            ours.jobs.extend(theirs.jobs);
            ours.nodes.extend(theirs.nodes);
            theirs
                .outcomes
                .into_iter()
                .for_each(|(outcome, count)| *ours.outcomes.entry(outcome).or_default() += count);
            (ours.error, ours.audit) = (ours.error || theirs.error, ours.audit || theirs.audit);
        }
        Self {
            nodes_kept: self.nodes_kept.max(other.nodes_kept),
            jobs_kept: self.jobs_kept.max(other.jobs_kept),
            ..self
        }
    }
}
