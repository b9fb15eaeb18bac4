//! A diagnosis, or an audit period, as findings and as at most 25 lines.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};
use ucx_check_core::internal::catalogue::Strength;
use ucx_check_core::internal::hostlist::{Hostlist, fold};
use ucx_check_core::internal::text::{count, escape};
use ucx_check_core::{FaultId, Severity};

use crate::support::logs::diagnosis::{Diagnosis, Suspect};
use crate::support::logs::tally::{Hits, Records, Tally};
use crate::support::output::{Item, bold};

const MAX_LINES: usize = 25;

pub struct Answer {
    pub items: Vec<Item>,
    pub more: Value,
    pub text: String,
}

/// Names, some of which may be hostlists already.
fn folded<'a>(names: impl Iterator<Item = std::borrow::Cow<'a, str>>) -> Option<String> {
    let lists = names
        .filter(|name| name != "-")
        .filter_map(|name| name.parse::<Hostlist>().ok());
    let names: BTreeSet<_> = lists
        .flat_map(|list| list.iter().take(10_000).collect::<Vec<_>>())
        .take(200_000)
        .collect();
    (!names.is_empty()).then(|| escape(fold(names).as_bytes(), usize::MAX))
}

fn on(nodes: Option<&String>) -> String {
    nodes
        .map(|nodes| format!(" on {}", escape(nodes.as_bytes(), 200)))
        .unwrap_or_default()
}

fn item(fault: FaultId, severity: Severity, node: Option<String>, message: String) -> Item {
    let manual = fault.manual();
    Item {
        node,
        ..Item::new(
            fault.as_str(),
            severity,
            manual.scope,
            message,
            (manual.user, manual.admin),
        )
    }
}

fn cite(hits: &Hits, files: &[String]) -> (Value, String) {
    let (file, evidence) = (
        files.get(hits.first.file).map_or("", String::as_str),
        &hits.evidence,
    );
    let place = if files.len() > 1 {
        format!("{file}:{}", evidence.line)
    } else {
        format!("line {}", evidence.line)
    };
    (
        json!({"file": file, "line": evidence.line, "text": evidence.text}),
        format!("  {place}: {}\n", evidence.text),
    )
}

fn of_suspect(suspect: &Suspect<'_>, first: bool, files: &[String]) -> (Item, String) {
    let manual = suspect.fault.manual();
    let nodes = folded(
        suspect
            .hits
            .iter()
            .flat_map(|hits| &hits.nodes)
            .map(|node| String::from_utf8_lossy(node)),
    );
    let occurrences = suspect.hits.first().map_or(0, |hits| hits.count);
    let mut values = Map::new();
    for (name, value) in suspect.hits.iter().flat_map(|hits| &hits.evidence.values) {
        values.entry(name).or_insert_with(|| value.as_str().into());
    }
    let listed: Vec<_> = values
        .iter()
        .map(|(name, value)| format!("{name}: {}", value.as_str().unwrap_or_default()))
        .collect();
    let message = if listed.is_empty() {
        manual.title.into()
    } else {
        format!("{} ({})", manual.title, listed.join(", "))
    };

    let mut lines = HashSet::new();
    let distinct = suspect
        .hits
        .iter()
        .filter(|hits| lines.insert((hits.first.file, hits.evidence.line)));
    let (evidence, cited): (Vec<_>, String) =
        distinct.take(2).map(|hits| cite(hits, files)).unzip();
    let (severity, label) = match (suspect.strength, first) {
        (Strength::Warning, _) => (
            Severity::Warning,
            "possible cause, though jobs often run in spite of it",
        ),
        (_, true) => (Severity::Error, "likely cause"),
        (_, false) => (Severity::Error, "also"),
    };
    let times = count(occurrences, "time");
    let text = format!(
        "{label}: {}{}, {times}\n  {message}\n{cited}  you:     {}\n  admin:   {}\n  confirm: {}\n",
        bold(suspect.fault.as_str()),
        on(nodes.as_ref()),
        manual.user,
        manual.admin,
        manual.confirm,
    );
    let item = item(suspect.fault, severity, nodes, message)
        .with("occurrences", occurrences)
        .with("values", values);
    (
        item.with("evidence", evidence)
            .with("confirm", manual.confirm),
        text,
    )
}

pub fn of_job(diagnosis: &Diagnosis<'_>, files: &[String]) -> Answer {
    let parts = diagnosis
        .suspects
        .iter()
        .enumerate()
        .map(|(index, suspect)| of_suspect(suspect, index == 0, files));
    let (items, texts): (Vec<_>, Vec<_>) = parts.unzip();
    let (ended_by, text) = match diagnosis.ending {
        Some((ending, hits)) => {
            let ((name, sentence), (evidence, cited)) = (ending.words(), cite(hits, files));
            let text = format!(
                "no known launch fault: the job {sentence}, which is no launch fault\n{cited}"
            );
            (json!({"kind": name, "evidence": evidence}), text)
        }
        None if items.is_empty() => (Value::Null, "no known launch fault\n".into()),
        None => (Value::Null, texts.join("\n")),
    };
    Answer {
        items,
        more: json!({"ended_by": ended_by}),
        text,
    }
}

fn of_records(fault: FaultId, records: &Records) -> Item {
    let outcomes: Vec<_> = records
        .outcomes
        .iter()
        .map(|(outcome, times)| format!("{times} {outcome}"))
        .collect();
    let message = format!(
        "{}; findings: {}",
        count(records.jobs.len(), "job"),
        outcomes.join(", ")
    );
    let severity = if records.error {
        Severity::Error
    } else {
        Severity::Warning
    };
    let found = item(
        fault,
        severity,
        folded(records.nodes.iter().map(Into::into)),
        message,
    );
    found
        .with("jobs", records.jobs.len())
        .with("occurrences", records.outcomes.values().sum::<u64>())
        .with("outcomes", json!(records.outcomes))
}

/// The plugin's own lines, from slurmd's logs.
pub fn of_period(tally: &Tally) -> Answer {
    let mut faults: Vec<_> = tally
        .records
        .iter()
        .filter_map(|(id, records)| Some((id.parse::<FaultId>().ok()?, records)))
        .collect();
    faults.sort_by_key(|(_, records)| (!records.error, std::cmp::Reverse(records.jobs.len())));
    let items: Vec<_> = faults
        .iter()
        .map(|(fault, records)| of_records(*fault, records))
        .collect();
    let jobs = faults
        .iter()
        .flat_map(|(_, records)| &records.jobs)
        .collect::<HashSet<_>>()
        .len();
    let nodes = folded(
        faults
            .iter()
            .flat_map(|(_, records)| &records.nodes)
            .map(Into::into),
    );
    let kind = if faults.iter().any(|(_, records)| records.audit) {
        "audit"
    } else {
        "plugin log"
    };
    let head = format!(
        "{kind}: {} in {}{}\n",
        count(items.len(), "fault"),
        count(jobs, "job"),
        on(nodes.as_ref())
    );
    let rows = items.iter().map(|item| {
        format!(
            "  {}{}: {}\n",
            bold(&item.id),
            on(item.node.as_ref()),
            item.message
        )
    });
    let text = [head].into_iter().chain(rows).take(MAX_LINES).collect();
    Answer {
        items,
        more: json!({"ended_by": null, "period": {"jobs": jobs, "node": nodes}}),
        text,
    }
}
