//! What the command prints: text, JSON, progress, and the exit status that goes with them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use anstream::AutoStream;
use anstyle::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ucx_check_core::{Action, Finding, Scope, Severity};

/// The exit status for wrong usage, unreadable input and unwritable output.
pub const TROUBLE: u8 = 2;

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub struct WriteError(#[from] io::Error);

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
    let answer = if json { document(items, more) } else { text() };
    if let Err(error) = print(&answer) {
        complain(&error);
        return ExitCode::from(TROUBLE);
    }
    if items.iter().any(Item::is_error) {
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// To standard output, without its colours unless that is a terminal. A reader that has gone away
/// is no error.
pub fn print(text: &str) -> Result<(), WriteError> {
    // `io::Stdout` would hide the error of a descriptor that is not open for writing.
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    match AutoStream::auto(stdout).write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn complain(message: &(impl Display + ?Sized)) {
    // One write, so that the lines of several ranks do not mix.
    let _ = io::stderr().write_all(format!("ucx-check: {message}\n").as_bytes());
}

pub fn bold(text: &str) -> String {
    let style = Style::new().bold();
    format!("{style}{text}{style:#}")
}

/// A bar on standard error, if that is a terminal. It clears itself when dropped.
pub fn progress(length: Option<u64>, template: &str) -> ProgressBar {
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    if !bar.is_hidden() {
        // The first frame is drawn here, since the ticking thread may be late.
        bar.tick();
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar.with_finish(ProgressFinish::AndClear)
}
