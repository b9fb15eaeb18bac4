//! The result of a look, as data that can cross from one process to another.

use super::wire::{Reader, Writer};
use crate::model::cure::{Cure, Cures};
use crate::model::fault_set::FaultSet;
use crate::model::finding::{Action, Finding, Scope, Severity};
use crate::model::notice::{Notice, Speakers, When};
use crate::model::repair::Repair;
use crate::model::resource::Resource;

/// What a look has found, and what is to be done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The most important first.
    pub notices: Vec<Notice>,
    /// The changes to make, in order.
    pub repairs: Vec<Repair>,
    /// The faults that they are for.
    pub repaired: FaultSet,
    /// What `strict` says that it has checked.
    pub summary: Option<String>,
}

impl Outcome {
    /// Every finding, the most important first.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let real = self.notices.iter().filter(|notice| !notice.precaution);
        real.map(|notice| &notice.finding)
    }

    /// The finding for which the launch must not go on.
    pub fn refusal(&self) -> Option<&Finding> {
        self.findings()
            .find(|finding| finding.action == Action::Refused)
    }

    /// Whether a finding is held for the look after a failure.
    pub fn holds_any(&self) -> bool {
        self.notices
            .iter()
            .any(|notice| notice.when == When::OnFailure)
    }

    /// The faults that are told at once.
    pub fn told(&self) -> FaultSet {
        let due = self
            .notices
            .iter()
            .filter(|notice| notice.when == When::Now);
        let unrepaired = due.filter(|notice| notice.finding.action != Action::Fixed);
        unrepaired.map(|notice| notice.finding.id).collect()
    }

    /// After a failure: whether its cause leaves the rest of the step nothing to wait for.
    pub fn ends_the_step(&self) -> bool {
        self.notices.iter().any(|notice| notice.conclusive)
    }

    /// Adds a notice, after those that are at least as important.
    pub fn add(&mut self, notice: Notice) {
        let rank = importance(&notice.finding);
        let place = self
            .notices
            .partition_point(|other| importance(&other.finding) >= rank);
        self.notices.insert(place, notice);
    }

    /// Adds a finding from outside the checks, to be told at once.
    pub fn add_finding(&mut self, finding: Finding) {
        if finding.action == Action::Refused {
            self.summary = None;
        }
        self.add(Notice::of(finding));
    }

    /// As bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        self.put(&mut writer);
        writer.finish()
    }

    pub(crate) fn put(&self, writer: &mut Writer) {
        for notice in &self.notices {
            put_notice(writer, notice);
        }
        for repair in &self.repairs {
            put_repair(writer, repair);
        }
        if let Some(summary) = &self.summary {
            writer.put(&["summary", summary]);
        }
        writer.put(&["repaired", &self.repaired.to_string()]);
    }

    /// The inverse of [`Outcome::encode`]; `None` for bytes that are cut short or are something else.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::take(&mut Reader::new(bytes)?)
    }

    pub(crate) fn take(reader: &mut Reader<'_>) -> Option<Self> {
        let mut outcome = Self::default();
        loop {
            match reader.tag()? {
                "notice" => outcome.notices.push(take_notice(reader)?),
                "summary" => outcome.summary = Some(reader.tag()?.into()),
                "repaired" => {
                    outcome.repaired = FaultSet::parse(reader.tag()?).0;
                    return Some(outcome);
                }
                kind => outcome.repairs.push(take_repair(kind, reader.take()?)?),
            }
        }
    }
}

fn importance(finding: &Finding) -> u8 {
    let of_action = match finding.action {
        Action::Refused => 4,
        Action::None => 2,
        Action::Fixed => 0,
    };
    of_action + u8::from(finding.severity == Severity::Error)
}

fn put_repair(writer: &mut Writer, repair: &Repair) {
    match repair {
        Repair::SetVariable { name, value } => writer.put(&["set", name, value]),
        Repair::UnsetVariable { name } => writer.put(&["unset", name, ""]),
        Repair::SetSoftLimit { resource, value } => {
            writer.put(&["limit", resource.variable(), &value.to_string()]);
        }
        Repair::SetArgument { index, value } => {
            writer.put(&["argument", &index.to_string(), value])
        }
        Repair::SetNodeAddress { node, address } => writer.put(&["address", node, address]),
    }
}

fn take_repair(kind: &str, [what, value]: [&str; 2]) -> Option<Repair> {
    Some(match kind {
        "set" => Repair::set(what, value),
        "unset" => Repair::unset(what),
        "limit" => Repair::SetSoftLimit {
            resource: Resource::ALL
                .into_iter()
                .find(|one| one.variable() == what)?,
            value: value.parse().ok()?,
        },
        "argument" => Repair::SetArgument {
            index: what.parse().ok()?,
            value: value.into(),
        },
        "address" => Repair::SetNodeAddress {
            node: what.into(),
            address: value.into(),
        },
        _ => return None,
    })
}

fn put_notice(writer: &mut Writer, notice: &Notice) {
    let finding = &notice.finding;
    writer.put(&[
        "notice",
        finding.id.as_str(),
        finding.severity.as_str(),
        finding.action.as_str(),
        finding.scope.as_str(),
        finding.node.as_deref().unwrap_or_default(),
        &finding.message,
    ]);
    writer.put(&notice.cures.user.to_words());
    writer.put(&notice.cures.admin.to_words());
    writer.put(&[
        notice.when.as_str(),
        notice.speakers.as_str(),
        notice.would.map_or("", Action::as_str),
        &notice.routine.to_string(),
        &notice.precaution.to_string(),
        &notice.conclusive.to_string(),
        &notice.may_crash.to_string(),
    ]);
}

fn take_notice(reader: &mut Reader<'_>) -> Option<Notice> {
    let [id, severity, action, scope, node, message] = reader.take()?;
    let cures = Cures {
        user: Cure::from_words(reader.take()?),
        admin: Cure::from_words(reader.take()?),
    };
    let [
        when,
        speakers,
        would,
        routine,
        precaution,
        conclusive,
        may_crash,
    ] = reader.take()?;
    Some(Notice {
        finding: Finding {
            id: id.parse().ok()?,
            severity: Severity::from_word(severity)?,
            action: Action::from_word(action)?,
            scope: Scope::from_word(scope)?,
            node: Some(node.to_owned()).filter(|node| !node.is_empty()),
            message: message.into(),
            remedy: cures.for_nodes(node),
        },
        cures,
        when: When::from_word(when)?,
        speakers: Speakers::from_word(speakers)?,
        would: Action::from_word(would),
        routine: routine.parse().ok()?,
        precaution: precaution.parse().ok()?,
        conclusive: conclusive.parse().ok()?,
        may_crash: may_crash.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fault::FaultId;
    use crate::model::finding::Remedy;

    fn finding(severity: Severity, action: Action) -> Finding {
        let remedy = Remedy::new("you", "admin");
        let mut finding = Finding::new(
            FaultId::ShmUnusable,
            severity,
            Scope::Job,
            "end".into(),
            remedy,
        );
        finding.action = action;
        finding.node = Some("n1".into());
        finding
    }

    #[test]
    fn it_crosses_whole_or_not_at_all() {
        let mut outcome = Outcome {
            notices: vec![],
            repairs: vec![
                Repair::set("A", "b=c\n"),
                Repair::unset("D"),
                Repair::SetSoftLimit {
                    resource: Resource::OpenFiles,
                    value: u64::MAX,
                },
                Repair::SetArgument {
                    index: 2,
                    value: "x".into(),
                },
                Repair::SetNodeAddress {
                    node: "n1".into(),
                    address: "::1".into(),
                },
            ],
            repaired: [FaultId::OtherRlimit].into_iter().collect(),
            summary: Some("checked".into()),
        };
        outcome.add_finding(finding(Severity::Error, Action::Fixed));
        let bytes = outcome.encode();
        assert_eq!(Outcome::decode(&bytes), Some(outcome));
        assert!((0..bytes.len()).all(|length| Outcome::decode(&bytes[..length]).is_none()));
    }

    #[test]
    fn refusals_come_first_and_repairs_last() {
        let ordered = [
            finding(Severity::Error, Action::Refused),
            finding(Severity::Error, Action::None),
            finding(Severity::Warning, Action::None),
            finding(Severity::Error, Action::Fixed),
        ];
        let mut outcome = Outcome::default();
        for index in [2, 3, 0, 1] {
            outcome.add_finding(ordered[index].clone());
        }
        assert!(outcome.findings().eq(&ordered));
    }
}
