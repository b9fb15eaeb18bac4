//! Every pattern that is looked for, compiled once.

use std::collections::HashMap;

use ucx_check_core::FaultId;
use ucx_check_core::internal::catalogue::Signature;

use super::endings::Ending;
use super::index::Index;
use super::pattern::Pattern;

/// The plugin's line in slurmd's log or syslog.
const RECORD: &str = "ucx-check: job={job} step={_} uid={_} node={node} mode={mode} fault={fault} severity={severity} scope={_} action={action} {then}";

/// A signature, with its patterns as indices.
pub struct Rule {
    pub fault: FaultId,
    pub signature: Signature,
    pub pattern: usize,
    pub with: Vec<usize>,
    pub unless: Vec<usize>,
    pub locators: Vec<usize>,
}

pub struct Catalogue {
    pub patterns: Vec<Pattern>,
    pub rules: Vec<Rule>,
    pub endings: Vec<(Ending, usize)>,
    pub record: usize,
    pub exact: Index,
    pub partial: Index,
}

impl Default for Catalogue {
    fn default() -> Self {
        let (mut patterns, mut known) = (Vec::new(), HashMap::new());
        let mut add = |source: &str| {
            *known.entry(source.to_owned()).or_insert_with(|| {
                patterns.push(Pattern::compile(source));
                patterns.len() - 1
            })
        };
        let mut rules = Vec::new();
        for &fault in FaultId::ALL {
            for (verb, signature) in [
                ("refused", Signature::cause("")),
                ("warning", Signature::warning("")),
            ] {
                let pattern = add(&format!("ucx-check: {{node}}: {verb} [{fault}]:"));
                rules.push(Rule {
                    fault,
                    signature,
                    pattern,
                    with: vec![],
                    unless: vec![],
                    locators: vec![],
                });
            }
            rules.extend(fault.signatures().iter().map(|signature| {
                Rule {
                    fault,
                    signature: *signature,
                    pattern: add(signature.pattern),
                    with: signature.required.iter().copied().map(&mut add).collect(),
                    unless: signature.forbidden.iter().copied().map(&mut add).collect(),
                    locators: signature
                        .form
                        .iter()
                        .flat_map(|form| form.locators)
                        .copied()
                        .map(&mut add)
                        .collect(),
                }
            }));
        }
        let sources = Ending::ALL
            .into_iter()
            .flat_map(|ending| ending.patterns().iter().map(move |source| (ending, source)));
        let endings = sources
            .map(|(ending, source)| (ending, add(source)))
            .collect();
        let record = add(RECORD);
        let anchors = || patterns.iter().map(Pattern::anchor);
        Self {
            exact: Index::exact(anchors()),
            partial: Index::partial(anchors()),
            patterns,
            rules,
            endings,
            record,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::logs::pattern::MIN_ANCHOR;

    #[test]
    fn every_pattern_can_be_found_and_every_fault_has_some() {
        let catalogue = Catalogue::default();
        for pattern in &catalogue.patterns {
            assert!(
                pattern.anchor().len() >= MIN_ANCHOR,
                "{}",
                String::from_utf8_lossy(pattern.anchor())
            );
        }
        assert!(
            FaultId::ALL
                .iter()
                .all(|fault| !fault.signatures().is_empty())
        );
    }
}
