//! Every pattern that is looked for, each once, and what a match of it means.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::faults::catalogue::{Signature, StackId};
use crate::model::fault::FaultId;

use super::pattern::Pattern;
use super::roles::{FAILED_STARTS, ROLES, Role};
use super::{exception, records, stacks};

/// How much of an anchor is searched for. More would only make the search slower to build.
const SEARCHED: usize = 16;

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::new);

/// What the reader does with a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Counts it. It means nothing by itself.
    Count,
    /// Counts it, and notes its node.
    Locate,
    /// Reads the plugin's `key=value` line that it starts.
    Record,
    /// Reads the Python traceback that it starts.
    Traceback,
    /// Sees whether its line is an exception's, or a complaint.
    ErrorWord,
}

pub struct Entry {
    pub source: String,
    pub pattern: Pattern,
    pub usage: Use,
    pub role: Option<Role>,
}

/// A signature, with its patterns as indices of entries.
pub struct Rule {
    pub fault: FaultId,
    pub signature: Signature,
    pub pattern: usize,
    pub with: Vec<usize>,
    pub unless: Vec<usize>,
    pub locators: Vec<usize>,
    /// It is a line of the plugin's own.
    pub is_ours: bool,
    /// The plugin has called it no more than likely.
    pub is_only_likely: bool,
}

/// A pattern that shows something other than a fault.
pub struct Marker<T> {
    pub shows: T,
    pub pattern: usize,
}

#[derive(Default)]
struct Entries {
    list: Vec<Entry>,
    known: HashMap<String, usize>,
}

impl Entries {
    fn add(&mut self, source: &str, usage: Use) -> usize {
        if let Some(&index) = self.known.get(source) {
            if let (Some(entry), Use::Locate) = (self.list.get_mut(index), usage) {
                entry.usage = usage;
            }
            return index;
        }
        self.known.insert(source.into(), self.list.len());
        self.list.push(Entry {
            source: source.into(),
            pattern: Pattern::compile(source),
            usage,
            role: None,
        });
        self.list.len() - 1
    }

    fn add_all(&mut self, sources: &[&str], usage: Use) -> Vec<usize> {
        let added = sources.iter().map(|source| self.add(source, usage));
        added.collect()
    }

    fn rule(&mut self, fault: FaultId, signature: Signature, source: &str) -> Rule {
        let locators = signature.form.map(|form| form.locators);
        Rule {
            fault,
            signature,
            pattern: self.add(source, Use::Locate),
            with: self.add_all(signature.required, Use::Count),
            unless: self.add_all(signature.forbidden, Use::Count),
            locators: self.add_all(locators.unwrap_or_default(), Use::Locate),
            is_ours: false,
            is_only_likely: false,
        }
    }

    /// The plugin's own lines of a fault, with and without a node.
    fn rules_of_ours(&mut self, fault: FaultId) -> Vec<Rule> {
        let mut rules = Vec::new();
        for (verb, signature) in VERBS {
            for node in ["{node}: ", ""] {
                let source = format!("ucx-check: {node}{verb} [{fault}]:");
                rules.push(Rule {
                    is_ours: true,
                    is_only_likely: verb != REFUSED,
                    ..self.rule(fault, signature, &source)
                });
            }
        }
        rules
    }

    fn give_role(&mut self, role: Role, sources: &[&str]) {
        for index in self.add_all(sources, Use::Locate) {
            if let Some(entry) = self.list.get_mut(index) {
                entry.role = Some(role);
            }
        }
    }

    fn markers<T: Copy>(&mut self, shows: T, sources: &[&str], usage: Use) -> Vec<Marker<T>> {
        let patterns = self.add_all(sources, usage).into_iter();
        patterns.map(|pattern| Marker { shows, pattern }).collect()
    }
}

const REFUSED: &str = "refused";
/// The verbs of the plugin's own lines in a job's output, and what each proves.
const VERBS: [(&str, Signature); 3] = [
    (REFUSED, Signature::cause("")),
    ("likely cause", Signature::cause("")),
    ("warning", Signature::warning("")),
];

pub struct Catalogue {
    pub entries: Vec<Entry>,
    pub rules: Vec<Rule>,
    pub stacks: Vec<Marker<StackId>>,
    pub failed_starts: Vec<usize>,
    pub from_the_top: Vec<usize>,
    search_of_short_logs: OnceLock<Option<AhoCorasick>>,
    search_of_long_logs: OnceLock<Option<AhoCorasick>>,
}

impl Catalogue {
    fn new() -> Self {
        let mut entries = Entries::default();
        let mut rules = Vec::new();
        for &fault in FaultId::ALL {
            rules.extend(entries.rules_of_ours(fault));
            for &signature in fault.signatures() {
                rules.push(entries.rule(fault, signature, signature.pattern));
                if signature.is_of_the_set_up {
                    entries.give_role(Role::SetUp, &[signature.pattern]);
                }
            }
        }
        for &(role, sources) in ROLES {
            entries.give_role(role, sources);
        }
        let mut stacks = Vec::new();
        for marks in stacks::MARKS {
            stacks.extend(entries.markers(marks.stack, marks.in_log, Use::Count));
        }
        let failed_starts = entries.add_all(FAILED_STARTS, Use::Count);
        let from_the_top = entries.add_all(exception::FROM_THE_TOP, Use::Count);
        entries.add(records::START, Use::Record);
        entries.add(exception::TRACEBACK, Use::Traceback);
        entries.add_all(&exception::ERROR_WORDS, Use::ErrorWord);
        Self {
            search_of_short_logs: OnceLock::new(),
            search_of_long_logs: OnceLock::new(),
            entries: entries.list,
            rules,
            stacks,
            failed_starts,
            from_the_top,
        }
    }

    /// Finds the start of every entry's anchor. It is quick to build.
    pub fn search_of_short_logs(&self) -> Option<&AhoCorasick> {
        let build = || self.search(AhoCorasickKind::NoncontiguousNFA);
        self.search_of_short_logs.get_or_init(build).as_ref()
    }

    /// Finds the same. It is slow to build, and quick to run.
    pub fn search_of_long_logs(&self) -> Option<&AhoCorasick> {
        let build = || self.search(AhoCorasickKind::DFA);
        self.search_of_long_logs.get_or_init(build).as_ref()
    }

    /// Fails only for far more patterns than there are.
    fn search(&self, kind: AhoCorasickKind) -> Option<AhoCorasick> {
        let anchors = self.entries.iter().map(|entry| entry.pattern.anchor());
        let starts = anchors.map(|anchor| anchor.get(..SEARCHED).unwrap_or(anchor));
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(kind)).prefilter(false).build(starts).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_can_be_found_and_every_fault_has_some() {
        assert!(CATALOGUE.search_of_short_logs().is_some());
        assert!(CATALOGUE.search_of_long_logs().is_some());
        for entry in &CATALOGUE.entries {
            assert!(!entry.pattern.anchor().is_empty(), "{}", entry.source);
        }
        let print_nothing = "rank-stalled sbatch-lines-ignored background-steps-killed cpu-crowding idle-allocation tcp-fallback";
        let mut faults = FaultId::ALL
            .iter()
            .filter(|it| !print_nothing.contains(it.as_str()));
        assert!(faults.all(|fault| !fault.signatures().is_empty()));
    }

    #[test]
    fn every_signature_captures_what_its_form_says() {
        for Rule { signature, .. } in Catalogue::new().rules {
            let Some(form) = signature.form else { continue };
            let captured = [&[signature.pattern], signature.required].concat().concat();
            for rest in form.says.split('{').skip(1) {
                let name = rest.split('}').next().unwrap();
                let is_known = name == "node" || captured.contains(&format!("{{{name}}}"));
                assert!(is_known, "{name} in {}", signature.pattern);
            }
        }
    }
}
