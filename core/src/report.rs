//! Findings as text: a few lines for the user, one line for the log.

use crate::model::text::quote;
use crate::{Action, Finding, Mode};

/// What the user reads. `skip_hint` is how to run in spite of a refusal, less the fault's id.
pub fn lines(finding: &Finding, skip_hint: &str) -> String {
    let prefix = finding
        .node
        .as_ref()
        .map_or("ucx-check:".into(), |node| format!("ucx-check: {node}:"));
    let verb = match finding.action {
        Action::None => "warning",
        action => action.as_str(),
    };
    let mut text = format!("{prefix} {verb} [{}]: {}\n", finding.id, finding.message);
    if finding.action != Action::Fixed {
        for (label, remedy) in [
            ("you:  ", &finding.remedy.user),
            ("admin:", &finding.remedy.admin),
        ] {
            if !remedy.is_empty() {
                text += &format!("{prefix}   {label} {remedy}\n");
            }
        }
    }
    if finding.action == Action::Refused {
        text += &format!("{prefix}   to run anyway: {skip_hint}{}\n", finding.id);
    }
    text
}

/// Whose launch a log line is about.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The job's id, once it has one.
    pub job: Option<u32>,
    /// The step's number, `batch` or `interactive`.
    pub step: Option<String>,
    /// The job's owner.
    pub uid: u32,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let job = self.job.map_or("-".into(), |job| job.to_string());
        write!(
            f,
            "job={job} step={} uid={}",
            self.step.as_deref().unwrap_or("-"),
            self.uid
        )
    }
}

/// What the administrator reads. `would` is what `fix` would have done, in `audit`.
pub fn log_line(origin: &Origin, mode: Mode, finding: &Finding, would: Option<Action>) -> String {
    let node = finding
        .node
        .as_deref()
        .map_or("-".into(), |node| quote(node.replace(' ', "_")));
    let would = would
        .map(|action| format!(" would={}", action.as_str()))
        .unwrap_or_default();
    format!(
        "{origin} node={node} mode={mode} fault={} severity={} scope={} action={}{would} message=\"{}\"",
        finding.id,
        finding.severity.as_str(),
        finding.scope.as_str(),
        finding.action.as_str(),
        finding.message.replace('\\', "\\\\").replace('"', "\\\""),
    )
}
