//! What a job printed, less what depends on Slurm's timing alone.

/// Slurm says these when a job or a step has to wait. One that follows another at once sometimes must: the controller
/// may learn that the first has ended only after its srun has returned.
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

pub(crate) fn without_waiting(text: &str) -> String {
    let waited = |line: &str| {
        ["srun: ", "salloc: "]
            .iter()
            .any(|client| line.starts_with(client))
            && WAITING.iter().any(|notice| line.contains(notice))
    };
    text.split_inclusive('\n')
        .filter(|line| !waited(line))
        .collect()
}
