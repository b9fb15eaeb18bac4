//! Where a step works and prints, noted at its launch for the look after a failure.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::repair::Repair;

/// How much is read of the start and of the end of a step's part of a file.
const HEAD: u64 = 256 << 10;
const TAIL: u64 = 1 << 20;
/// What stands before a fault's id in the lines that we print.
const VERBS: [&str; 3] = ["likely cause [", "refused [", "warning ["];

/// A regular file that a step prints to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Where it is.
    pub path: PathBuf,
    /// How long it was at the launch. What lies before that is another step's or job's.
    pub start: u64,
}

/// It travels as text: the directory, and then a line of `START PATH` for each file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    /// The directory that the tasks were to start in.
    pub directory: Option<PathBuf>,
    /// Standard output and standard error, where they are files.
    pub outputs: Vec<Output>,
}

impl Trail {
    pub(super) const VARIABLE: &str = "SLURM_UCX_CHECK_TRAIL";

    /// Reads it from a step's variables.
    pub fn read(environment: &Environment) -> Self {
        Self::from_text(&environment.text(Self::VARIABLE).unwrap_or_default())
    }

    /// The change that stores it.
    pub fn write(&self) -> Repair {
        Repair::set(Self::VARIABLE, self.to_text())
    }

    /// The inverse of [`Trail::to_text`].
    pub fn from_text(text: &str) -> Self {
        let mut lines = text.split('\n');
        let directory = lines.next().filter(|line| line.starts_with('/'));
        let mut trail = Self {
            directory: directory.map(PathBuf::from),
            outputs: Vec::new(),
        };
        for (start, path) in lines.take(2).filter_map(|line| line.split_once(' ')) {
            trail.add(Output {
                path: path.into(),
                start: start.parse().unwrap_or(0),
            });
        }
        trail
    }

    /// A path that is no single line of UTF-8 is left out.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        text.extend(self.directory.as_deref().and_then(as_line));
        for output in &self.outputs {
            if let Some(path) = as_line(&output.path) {
                text += &format!("\n{} {path}", output.start);
            }
        }
        text
    }

    /// Adds a file, unless it has it.
    pub fn add(&mut self, output: Output) {
        if self.outputs.iter().all(|other| other.path != output.path) {
            self.outputs.push(output);
        }
    }

    /// Whether this host can see a file that the step prints to.
    pub fn is_seen(&self, host: &Host) -> bool {
        self.outputs
            .iter()
            .any(|output| host.read_foreign(&output.path, 0).is_some())
    }

    /// What the step has printed, as far as this host can read it.
    pub fn printed(&self, host: &Host) -> Printed {
        // Many files share the allowance of two.
        let share = u64::try_from(self.outputs.len().div_ceil(2))
            .unwrap_or(1)
            .clamp(1, 16);
        let files = self.outputs.iter().filter_map(|output| {
            host.read_ends(&output.path, output.start, HEAD / share, TAIL / share)
        });
        Printed {
            files: files.filter(|bytes| !bytes.is_empty()).collect(),
        }
    }
}

fn as_line(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| !text.contains('\n'))
}

/// The head and the tail of each file that a step has printed to.
#[derive(Clone, Debug, Default)]
pub struct Printed {
    /// None is empty.
    pub files: Vec<Vec<u8>>,
}

impl Printed {
    /// Whether any file has this text.
    pub fn has(&self, text: &str) -> bool {
        self.files
            .iter()
            .any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    /// Whether we have told this fault there.
    pub fn names(&self, fault: FaultId) -> bool {
        VERBS
            .iter()
            .any(|verb| self.has(&format!("{verb}{fault}]")))
    }

    /// Whether we have told there why something failed.
    pub fn has_a_cause(&self) -> bool {
        self.has("likely cause [") || self.has("refused [")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn it_reads_back_as_written() {
        for text in ["", "/work dir", "/w\n0 /o\n12 /an error", "\n7 /o"] {
            assert_eq!(Trail::from_text(text).to_text(), text);
        }
        assert_eq!(Trail::from_text("/w\n0 /o\n0 /o").outputs.len(), 1);
    }

    #[test]
    fn only_the_ends_of_the_steps_own_part_are_read() {
        let tree = Tree::new();
        let filler = "x\n".repeat(1 << 20);
        tree.write(
            "/o",
            &format!("old\nfirst\n{filler}middle\n{filler}refused [shm-unusable]\n"),
        );
        let printed = Trail::from_text("\n4 /o\n0 /absent").printed(&tree.host());
        assert!(printed.has("first") && !printed.has("old") && !printed.has("middle"));
        assert!(printed.names(FaultId::ShmUnusable) && !printed.names(FaultId::ShmTooSmall));
    }
}
