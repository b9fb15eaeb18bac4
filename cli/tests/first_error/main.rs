//! The first error of a whole output, and the errors that a job outlives.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod outlived;
mod ranks;
mod scripts;
mod stops;
mod two_logs;

use std::process::Command;

use ucx_check_core::{Explanation, JobState, LogReader};

const NO_LIBRARY: &str = "./profiler: error while loading shared libraries: libprobe.so.1: cannot open shared object file\n";
const NO_MODULE: &str =
    "Lmod has detected the following error: The following module(s) are unknown: \"fftw\"\n";
const GPU_MEMORY: &str =
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n";
const WATCHDOG: &str = "[rank1]:[E1 ProcessGroupNCCL.cpp:616] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=64)\n";
const EXITED: &str = "srun: error: n1: task 0: Exited with exit code 1\n";
const CANCELLED: &str = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n";
const STEP_CANCELLED: &str =
    "slurmstepd: error: *** STEP 7.0 ON n2 CANCELLED AT 2026-01-01T00:00:00 ***\n";
const KILLED: &str = "srun: error: n2: task 1: Killed\n";
const TIME_LIMIT: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n";
const OOM_KILL: &str = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n";

fn epochs(count: u32) -> String {
    (0..count)
        .map(|n| format!("epoch {n}: loss 0.{n}\n"))
        .collect()
}

/// Three lines.
fn raised(exception: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n{exception}\n"
    )
}

fn explain(logs: &[&str], state: JobState) -> Explanation {
    let mut reader = LogReader::new();
    for log in logs {
        reader.read(log.as_bytes()).unwrap();
    }
    reader.explain(state)
}

/// The outcome, the first error's line and the first fault.
fn brief(explanation: &Explanation) -> String {
    let mut words = vec![explanation.outcome.as_str().to_owned()];
    words.extend(explanation.first_error.iter().map(|it| it.line.to_string()));
    words.extend(
        explanation
            .causes
            .first()
            .map(|it| it.finding.id.to_string()),
    );
    words.join(" ")
}

#[track_caller]
fn assert_each(cases: &[(&[&str], &str)]) {
    for (parts, expected) in cases {
        let log = parts.concat();
        assert_eq!(
            brief(&explain(&[&log], JobState::Unknown)),
            *expected,
            "{log:.1500}"
        );
    }
}

fn command(arguments: &[&str], log: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucx-check"));
    let output = command
        .arg("explain")
        .args(arguments)
        .arg(file.path())
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// Each rank's traceback, a line of each in turn. All but `guilty` find a peer gone.
fn interleaved(ranks: u32, guilty: u32, label: fn(u32) -> String) -> String {
    let mut log = String::new();
    for line in 0..3 {
        for rank in 0..ranks {
            let exception = if rank == guilty {
                "KeyError: 'label'"
            } else {
                "RuntimeError: Connection closed by peer [10.0.0.2]:4011"
            };
            log += &format!(
                "{}{}\n",
                label(rank),
                raised(exception).lines().nth(line).unwrap()
            );
        }
    }
    log
}
