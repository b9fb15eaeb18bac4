//! What the command prints: text, JSON, progress, and the exit status that goes with them.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ucx_check_core::{Action, Finding, Scope, Severity};

/// A finding as JSON has it. Fields are only ever added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub severity: String,
    pub action: String,
    pub scope: String,
    pub node: Option<String>,
    pub message: String,
    pub remedy: Remedy,
    /// What one command adds.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remedy {
    pub user: String,
    pub admin: String,
}

impl Item {
    pub fn new(
        id: &str,
        severity: Severity,
        scope: Scope,
        message: String,
        (user, admin): (&str, &str),
    ) -> Self {
        Self {
            id: id.into(),
            severity: severity.as_str().into(),
            action: Action::None.as_str().into(),
            scope: scope.as_str().into(),
            node: None,
            message,
            remedy: Remedy {
                user: user.into(),
                admin: admin.into(),
            },
            more: Map::new(),
        }
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.more.insert(field.into(), value.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error.as_str()
    }
}

impl From<&Finding> for Item {
    fn from(finding: &Finding) -> Self {
        let remedy = (finding.remedy.user.as_str(), finding.remedy.admin.as_str());
        let item = Self::new(
            finding.id.as_str(),
            finding.severity,
            finding.scope,
            finding.message.clone(),
            remedy,
        );
        Self {
            action: finding.action.as_str().into(),
            node: finding.node.clone(),
            ..item
        }
    }
}

/// The one object of `--json`: the findings, and the fields of `more`.
pub fn document(items: &[Item], more: Value) -> String {
    let mut document = json!({"version": 1, "findings": items});
    if let (Value::Object(document), Value::Object(more)) = (&mut document, more) {
        document.extend(more);
    }
    format!("{document}\n")
}

/// Prints the result in the form asked for, and gives its exit status.
pub fn finish(json: bool, items: &[Item], more: Value, text: impl FnOnce() -> String) -> ExitCode {
    print(&if json { document(items, more) } else { text() });
    ExitCode::from(u8::from(items.iter().any(Item::is_error)))
}

/// To standard output, without its colours unless that is a terminal. A reader that has gone away is no error.
pub fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

pub fn complain(message: &str) {
    let _ = std::io::stderr().write_all(format!("ucx-check: {message}\n").as_bytes());
}

pub fn bold(text: &str) -> String {
    format!("\x1b[1m{text}\x1b[0m")
}

/// A bar on standard error, if that is a terminal. It clears itself when dropped.
pub fn progress(length: Option<u64>, template: &str) -> ProgressBar {
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    if !bar.is_hidden() {
        // The first frame is drawn here, since the ticking thread may be late.
        bar.tick();
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}
