//! Findings as text: a few lines for the user, one line for the log.

use std::fmt;

use super::Outcome;
use crate::model::finding::Severity;
use crate::model::finding::{Action, Finding};
use crate::model::notice::{Notice, When};
use crate::model::text::quote;
use crate::model::words::words;

impl Finding {
    /// What the user reads: a line with `verb`, and the cures unless it is cured.
    #[doc(hidden)]
    pub fn lines(&self, verb: &str) -> String {
        let prefix = self.prefix();
        let mut text = format!("{prefix} {verb} [{}]: {}\n", self.id, self.message);
        if self.action == Action::Fixed {
            return text;
        }
        if !self.remedy.user.is_empty() {
            text += &format!("{prefix}   you:   {}\n", self.remedy.user);
        }
        if !self.remedy.admin.is_empty() {
            text += &format!("{prefix}   admin: {}\n", self.remedy.admin);
        }
        text
    }

    /// The same before a launch. `skip_hint` is how to run in spite of a refusal, less the id.
    fn lines_at_launch(&self, skip_hint: &str) -> String {
        match self.action {
            Action::None => self.lines("warning"),
            Action::Fixed => self.lines("fixed"),
            Action::Refused => {
                let way_out = format!(
                    "{}   to run anyway: {skip_hint}{}\n",
                    self.prefix(),
                    self.id
                );
                self.lines("refused") + &way_out
            }
        }
    }

    fn prefix(&self) -> String {
        match &self.node {
            Some(node) => format!("ucx-check: {node}:"),
            None => "ucx-check:".into(),
        }
    }
}

impl Outcome {
    /// The findings that the node with this index in its step tells at launch.
    pub fn news_for(&self, index: u32) -> impl Iterator<Item = &Finding> {
        let due = self
            .notices
            .iter()
            .filter(|notice| notice.when == When::Now);
        due.filter(move |notice| notice.speakers.include(index))
            .map(|notice| &notice.finding)
    }

    /// Whether any node that had found this would print something.
    pub fn has_something_to_say(&self) -> bool {
        self.summary.is_some() || self.notices.iter().any(|notice| notice.when == When::Now)
    }

    /// Those as text. The first node also sums up.
    pub fn text_for(&self, index: u32, skip_hint: &str) -> String {
        let mut text = String::new();
        for finding in self.news_for(index) {
            text += &finding.lines_at_launch(skip_hint);
        }
        if let (0, Some(summary)) = (index, &self.summary) {
            text += &format!("ucx-check: {summary}\n");
        }
        text
    }

    /// What is told after a failure. A fault that nothing ties to the failure is only a warning.
    pub fn likely_causes(&self) -> String {
        let mut text = String::new();
        for notice in self
            .notices
            .iter()
            .filter(|notice| notice.when == When::Now)
        {
            text += &match notice.finding.severity {
                Severity::Error => notice.finding.lines("likely cause"),
                Severity::Warning => notice.finding.lines("warning"),
            };
        }
        text
    }

    /// Logs a `key=value` line for each notice.
    pub fn log(&self, origin: &Origin) {
        for notice in &self.notices {
            if notice.routine {
                log::debug!("{}", origin.log_line(notice));
            } else {
                log::info!("{}", origin.log_line(notice));
            }
        }
    }
}

words! {
    /// One of the looks at a step.
    Look {
        /// Before its exec.
        Before = "before",
        /// While it runs.
        While = "while",
        /// After it has failed.
        After = "after",
    }
}

/// Whose launch a log line is about.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The job's id, once it has one.
    pub job: Option<u32>,
    /// The step's number, `batch` or `interactive`.
    pub step: Option<String>,
    /// The job's owner.
    pub uid: u32,
    /// What the job runs, as people would call it.
    pub program: String,
    /// The mode in force.
    pub mode: &'static str,
    /// The look that has found it.
    pub look: Look,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.job.map_or("-".into(), |job| job.to_string());
        let step = self.step.as_deref().unwrap_or("-");
        write!(f, "job={job} step={step} uid={}", self.uid)
    }
}

impl Origin {
    /// What the administrator reads.
    pub fn log_line(&self, notice: &Notice) -> String {
        let finding = &notice.finding;
        let node = quote(finding.node.as_deref().unwrap_or("-").replace(' ', "_"));
        let mut line = format!(
            "{self} node={node} mode={} fault={} severity={} scope={} action={}",
            self.mode,
            finding.id,
            finding.severity.as_str(),
            finding.scope.as_str(),
            finding.action.as_str(),
        );
        if let Some(would) = notice.would {
            line += &format!(" would={}", would.as_str());
        }
        let message = finding.message.replace('\\', "\\\\").replace('"', "\\\"");
        line += &format!(" look={}", self.look.as_str());
        if !self.program.is_empty() {
            line += &format!(" program={}", quote(self.program.replace([' ', '"'], "_")));
        }
        line + &format!(" message=\"{message}\"")
    }
}
