//! The job that is to be inspected, as the controller has it.

use std::process::Command;
use std::time::Duration;

use nix::unistd::getuid;
use ucx_check_core::internal::hostlist::Hostlist;
use ucx_check_core::internal::text::quote;

use crate::support::child::{self, ChildError};

const LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("'{}' is no job or step; write it as 1234, 1234_7, 1234+1, 1234.0 or 1234.batch", quote(.0))]
    Malformed(String),
    #[error(transparent)]
    Squeue(#[from] ChildError),
    #[error(
        "Slurm knows no job {0}; for one that ended a while ago, try: ucx-check explain --job {0}"
    )]
    Unknown(String),
    #[error("{0} stands for several jobs; name one, as in {0}_1 or {0}+0")]
    Several(String),
    #[error("job {job} has not started: it is pending ({reason})")]
    Pending { job: String, reason: String },
    #[error("job {job} is not running: it is {state}; try: ucx-check explain --job {job}")]
    Ended { job: String, state: String },
    #[error("job {job} is not running: it is {state}")]
    Paused { job: String, state: String },
    #[error("job {job} belongs to {owner}, and only its owner can look at its processes")]
    Foreign { job: String, owner: String },
}

/// `JOB[.STEP]`.
pub struct Target<'a> {
    pub job: &'a str,
    pub step: Option<&'a str>,
}

impl<'a> Target<'a> {
    pub fn parse(text: &'a str) -> Result<Self, JobError> {
        let (job, step) = match text.split_once('.') {
            Some((job, step)) => (job, Some(step)),
            None => (text, None),
        };
        let is_number = |text: &str| text.parse::<u32>().is_ok() && !text.starts_with('+');
        let is_job = job.splitn(2, ['_', '+']).all(is_number);
        if !is_job || !step.is_none_or(|step| step == "batch" || is_number(step)) {
            return Err(JobError::Malformed(text.into()));
        }
        Ok(Self { job, step })
    }
}

/// A running job of this user's.
#[derive(Debug, PartialEq)]
pub struct Job {
    pub id: u32,
    pub nodes: Vec<String>,
}

impl Job {
    pub fn find(target: &Target<'_>) -> Result<Self, JobError> {
        let mut squeue = Command::new("squeue");
        for (name, _) in std::env::vars_os() {
            if name
                .to_str()
                .is_some_and(|name| name.starts_with("SQUEUE_"))
            {
                squeue.env_remove(name);
            }
        }
        squeue.args([
            "--noheader",
            "--all",
            "--states=all",
            "--format=%A|%U|%u|%T|%N|%r",
        ]);
        squeue.arg(format!("--jobs={}", target.job));
        let listing = match child::output(&mut squeue, LIMIT) {
            Err(ChildError::Failed { complaint, .. }) if complaint.contains("Invalid job id") => {
                String::new()
            }
            result => result?,
        };
        Self::from_listing(target.job, &listing, getuid().as_raw())
    }

    fn from_listing(job: &str, listing: &str, own_uid: u32) -> Result<Self, JobError> {
        let job = job.to_owned();
        if listing.lines().count() > 1 {
            return Err(JobError::Several(job));
        }
        let fields: Vec<_> = listing.trim().splitn(6, '|').collect();
        let [id, uid, owner, state, nodes, reason] = fields[..] else {
            return Err(JobError::Unknown(job));
        };
        if uid.parse() != Ok(own_uid) {
            return Err(JobError::Foreign {
                job,
                owner: quote(owner),
            });
        }
        let state = quote(state.to_lowercase());
        match state.as_str() {
            "running" => {}
            "pending" => {
                return Err(JobError::Pending {
                    job,
                    reason: quote(reason),
                });
            }
            "configuring" | "suspended" | "stopped" => return Err(JobError::Paused { job, state }),
            _ => return Err(JobError::Ended { job, state }),
        }
        let (Ok(id), Ok(nodes)) = (id.parse(), nodes.parse::<Hostlist>()) else {
            return Err(JobError::Unknown(job));
        };
        Ok(Self {
            id,
            nodes: nodes.iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_or_a_step_is_taken() {
        for text in ["12", "12_3", "12+1.0", "12.batch"] {
            assert!(Target::parse(text).is_ok(), "{text}");
        }
        for text in [
            "",
            "12.",
            ".0",
            "+12",
            "12,13",
            "12.x",
            "1_2_3",
            "99999999999",
        ] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_job_that_cannot_be_inspected_is_told_why() {
        for (listing, words) in [
            ("", "knows no job"),
            ("7|5|me|PENDING||Resources", "pending (Resources)"),
            ("7|5|me|TIMEOUT|n1|None", "explain --job 7"),
            ("7|6|other|RUNNING|n1|None", "belongs to other"),
            ("7|5|me|RUNNING|n1|None\n8|5|me|RUNNING|n2|None", "several"),
        ] {
            let message = Job::from_listing("7", listing, 5).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
