//! What a job printed, less what depends on Slurm's timing alone.

use std::fmt;

/// Slurm says these when a job or a step has to wait. One that follows another at once sometimes
/// must: the controller may learn that the first has ended only after its srun has returned.
const WAITING: [&str; 8] = [
    "queued and waiting for resources",
    "has been allocated resources",
    "Requested partition configuration not available now",
    "Required node not available",
    "Waiting for resource configuration",
    "step creation temporarily disabled",
    "step creation still disabled",
    "Step created for",
];

pub struct Output {
    /// Standard output and error, with the lab's directory spelled `$LAB`.
    pub text: String,
    /// `None` if it was cut off.
    pub status: Option<i32>,
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(formatter, "a job with status {status}:\n{}", self.text),
            None => write!(formatter, "a job that had to be cut off:\n{}", self.text),
        }
    }
}

fn tells_of_waiting(line: &str) -> bool {
    let is_slurms = line.starts_with("srun: ") || line.starts_with("salloc: ");
    is_slurms && WAITING.iter().any(|notice| line.contains(notice))
}

pub(crate) fn without_waiting(text: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !tells_of_waiting(line))
        .collect()
}
