//! The files to which srun's `-o` and `-e` send a step's output.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file_name::Job;
use super::{Output, Step};
use crate::host::Host;
use crate::model::environment::Environment;
use crate::model::hostlist::Hostlist;

/// How many files of a step are known by name, and how many of those are read.
pub(super) const MAX_NAMED: usize = 4096;
const MAX_READ: usize = 32;

/// What the patterns of one step stand for.
pub struct StepFiles<'a> {
    /// The step.
    pub step: Step,
    /// The nodes that it may use.
    pub nodes: &'a Hostlist,
    /// srun's variables.
    pub environment: &'a Environment,
    /// Where its tasks start.
    pub directory: &'a Path,
}

impl StepFiles<'_> {
    /// Each file that one of the patterns can name, taken to be empty. It opens nothing.
    pub fn named_by(&self, patterns: &[String]) -> Vec<Output> {
        let paths: BTreeSet<_> = patterns
            .iter()
            .flat_map(|pattern| self.paths_of(pattern))
            .collect();
        paths
            .into_iter()
            .take(MAX_NAMED)
            .map(Output::whole)
            .collect()
    }

    fn paths_of(&self, pattern: &str) -> Vec<PathBuf> {
        let text = |name| self.environment.text(name).unwrap_or_default();
        let user = self
            .environment
            .text("SLURM_JOB_USER")
            .unwrap_or_else(|| text("USER"));
        let first = Job {
            id: &self.step.job.to_string(),
            array_id: &text("SLURM_ARRAY_JOB_ID"),
            array_index: &text("SLURM_ARRAY_TASK_ID"),
            name: &text("SLURM_JOB_NAME"),
            user: &user,
            restarts: &text("SLURM_RESTART_COUNT"),
            step: Some(self.step.id),
            ..Job::default()
        };
        // A field that the pattern lacks has to be tried only once.
        let count = |other: Job<'_>, all: u32| {
            if other.expand(pattern) == first.expand(pattern) {
                1
            } else {
                all
            }
        };
        let hosts = count(
            Job {
                host: "other",
                ..first
            },
            u32::MAX,
        );
        let indexes = count(
            Job {
                node_index: 1,
                ..first
            },
            self.step.nodes,
        );
        let tasks = count(Job { task: 1, ..first }, self.step.tasks);

        let mut paths = Vec::new();
        for (host, _) in self.nodes.iter().zip(0..hosts) {
            for node_index in 0..indexes {
                for task in 0..tasks {
                    let job = Job {
                        host: &host,
                        node_index,
                        task,
                        ..first
                    };
                    paths.push(self.directory.join(job.expand(pattern)));
                    if paths.len() == MAX_NAMED {
                        return paths;
                    }
                }
            }
        }
        paths
    }

    /// The same files from their present ends on, for a step that appends to them.
    pub fn from_their_ends(mut files: Vec<Output>, host: &Host) -> Vec<Output> {
        for file in &mut files {
            file.start = host.length_of(&file.path).unwrap_or(0);
        }
        files
    }

    /// Those that have grown within the last `age`, the latest first.
    pub fn written_within(files: &[Output], age: Duration, host: &Host) -> Vec<Output> {
        let mut written = Vec::new();
        for file in files {
            let has_grown = host
                .length_of(&file.path)
                .is_some_and(|length| length > file.start);
            let since = host.time_since_change(&file.path).filter(|_| has_grown);
            written.extend(
                since
                    .filter(|since| *since <= age)
                    .map(|since| (since, file)),
            );
        }
        written.sort_by_key(|(since, _)| *since);
        written
            .into_iter()
            .take(MAX_READ)
            .map(|(_, file)| file.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_only_the_files_of_its_own_step() {
        let files = StepFiles {
            step: Step {
                job: 12,
                id: 3,
                nodes: 2,
                tasks: 3,
            },
            nodes: &"n[1-2]".parse().unwrap(),
            environment: &Environment::from_words(
                "SLURM_JOB_NAME=fit* USER=ada SLURM_ARRAY_TASK_ID=7",
            ),
            directory: "/w".as_ref(),
        };
        for (pattern, expected) in [
            ("out.%J.%t", "/w/out.12.3.0 /w/out.12.3.1 /w/out.12.3.2"),
            ("%4j-%s_%A_%a", "/w/0012-3_12_7"),
            ("%N.out", "/w/n1.out /w/n2.out"),
            ("%n[x]%%", "/w/0[x]% /w/1[x]%"),
            ("/home/%u/%x.out", "/home/ada/fit*.out"),
            ("a\\%j", "/w/a%j"),
        ] {
            let named = files.named_by(&[pattern.into()]);
            let paths: Vec<_> = named
                .iter()
                .map(|file| file.path.to_str().unwrap())
                .collect();
            assert_eq!(paths.join(" "), expected);
        }
    }
}
