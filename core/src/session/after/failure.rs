//! What is known of a failure, as the plugin hands it to the command.

use std::ffi::OsString;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::model::ending::Ending;
use crate::model::environment::Environment;
use crate::model::notice::Notice;
use crate::model::words::words;
use crate::step::Output;
use crate::step::wire::{Reader, Writer};
use crate::step::{Outcome, Trail};

/// A command that does not know this first word answers nothing.
const VERSION: &str = "failure-2";
/// A fault of the launch shows within this time, even if Python is imported from a slow file system.
const EARLY: Duration = Duration::from_secs(120);

words! {
    /// What has failed.
    Subject {
        /// The first task of a step to fail on its node.
        Task = "task",
        /// A batch script.
        Batch = "batch",
        /// A whole step, as srun sees it.
        Step = "step",
        /// srun, before it had a step.
        UncreatedStep = "uncreated-step",
    }
}

/// What a task saw of itself just before its exec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskStart {
    /// Its mounts are not slurmstepd's, so a path may lead elsewhere for a later look.
    pub has_other_mounts: bool,
    /// It is in /tmp, where Slurm puts a task that cannot enter its directory.
    pub is_in_tmp: bool,
}

/// One failure.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What has failed.
    pub subject: Subject,
    /// How.
    pub ending: Ending,
    /// When it was launched.
    pub began: SystemTime,
    /// The host, by Slurm's name for it.
    pub node: String,
    /// The task's command; of srun, the words after its name.
    pub command: Vec<OsString>,
    /// The job's variables.
    pub environment: Environment,
    /// Where it worked and printed.
    pub trail: Trail,
    /// The files that srun's `-o` and `-e` may have sent a step's output to.
    pub step_files: Vec<Output>,
    /// How the node's first task began.
    pub start: TaskStart,
    /// The findings that were held at its launch.
    pub held: Vec<Notice>,
}

impl Failure {
    /// The time since its launch.
    pub(super) fn age(&self) -> Duration {
        self.began.elapsed().unwrap_or_default()
    }

    /// Whether it came soon enough to be a fault of the launch.
    pub fn is_early(&self) -> bool {
        self.age() < EARLY
    }

    /// Whether anything that it has printed may be in a file.
    pub(super) fn has_files(&self) -> bool {
        !self.trail.outputs.is_empty() || !self.step_files.is_empty()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let began = self.began.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut writer = Writer::default();
        writer.put(&[
            VERSION,
            self.subject.as_str(),
            &self.ending.to_wait_status().to_string(),
            &began.as_millis().to_string(),
            &self.node,
            &self.trail.to_text(),
        ]);
        let step_files = Trail {
            outputs: self.step_files.clone(),
            ..Trail::default()
        };
        writer.put(&[
            &step_files.to_text(),
            &self.start.has_other_mounts.to_string(),
            &self.start.is_in_tmp.to_string(),
        ]);
        for word in &self.command {
            writer.put(&["word", &word.to_string_lossy()]);
        }
        for entry in self.environment.entries() {
            writer.put(&["variable", &String::from_utf8_lossy(entry)]);
        }
        writer.put(&["held"]);
        let held = Outcome {
            notices: self.held.clone(),
            ..Outcome::default()
        };
        held.put(&mut writer);
        writer.finish()
    }

    /// `None` for bytes that are cut short or are something else.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes)?;
        let [VERSION, subject, status, began, node, trail] = reader.take()? else {
            return None;
        };
        let [step_files, has_other_mounts, is_in_tmp] = reader.take()?;
        let (mut command, mut variables) = (Vec::new(), Vec::new());
        loop {
            match reader.tag()? {
                "word" => command.push(reader.tag()?.into()),
                "variable" => variables.push(reader.tag()?.as_bytes()),
                _ => break,
            }
        }
        Some(Self {
            subject: Subject::from_word(subject)?,
            ending: Ending::from_wait_status(status.parse().ok()?),
            began: UNIX_EPOCH.checked_add(Duration::from_millis(began.parse().ok()?))?,
            node: node.into(),
            command,
            environment: Environment::from_entries(variables.into_iter()),
            trail: Trail::from_text(trail),
            step_files: Trail::from_text(step_files).outputs,
            start: TaskStart {
                has_other_mounts: has_other_mounts.parse().ok()?,
                is_in_tmp: is_in_tmp.parse().ok()?,
            },
            held: Outcome::take(&mut reader)?.notices,
        })
    }
}

#[cfg(test)]
impl Failure {
    /// A task on n1 that exits at once.
    pub(super) fn of_words(command: &str, status: i32) -> Self {
        Self {
            subject: Subject::Task,
            ending: Ending::Exit(status),
            began: SystemTime::now(),
            node: "n1".into(),
            command: command.split(' ').map(Into::into).collect(),
            environment: Environment::from_words("PATH=/bin"),
            trail: Trail::from_text("\n0 /out"),
            step_files: Vec::new(),
            start: TaskStart::default(),
            held: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_crosses_whole_or_not_at_all() {
        let bytes = Failure::of_words("app held  word", 127).encode();
        assert_eq!(Failure::decode(&bytes).unwrap().encode(), bytes);
        assert!((0..bytes.len()).all(|length| Failure::decode(&bytes[..length]).is_none()));
    }
}
