//! Running the survey on nodes, through srun.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;
use std::time::Duration;

use ucx_check_core::FaultId;
use ucx_check_core::internal::{FaultSet, SKIP_VARIABLE, fold};

use super::survey::{MARK, Survey};
use crate::args;
use crate::support::child;

/// Runs this program by its own path. Where a node lacks that, it says so.
const BY_PATH: &str = r#"[ -x "$0" ] && exec "$0" "$@"; echo "ucx-check-absent $SLURMD_NODENAME""#;
/// Takes this program from standard input, and leaves nothing behind.
const BY_COPY: &str =
    r#"f=$(mktemp) || exit; trap 'rm -f "$f"' EXIT; cat >"$f" && chmod +x "$f" && "$f" "$@""#;

pub(super) fn unchecked(node: &str, why: &str) -> Survey {
    Survey {
        node: node.into(),
        failure: Some(why.into()),
        ..Survey::default()
    }
}

/// One survey for each of `nodes`, whatever happens.
pub(super) fn survey(options: &args::Sweep, partition: &str, nodes: &[String]) -> Vec<Survey> {
    attempt(options, partition, nodes, false, 0)
}

fn attempt(
    options: &args::Sweep,
    partition: &str,
    nodes: &[String],
    copy: bool,
    depth: u32,
) -> Vec<Survey> {
    let input = copy.then(|| File::open("/proc/self/exe").ok()).flatten();
    let finished = match child::run(
        &mut srun(options, partition, nodes, copy),
        input,
        Duration::from_secs(options.timeout),
    ) {
        Ok(finished) => finished,
        Err(why) => return nodes.iter().map(|node| unchecked(node, &why)).collect(),
    };
    let mut answers: BTreeMap<&str, String> = BTreeMap::new();
    for (node, piece) in finished
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix(MARK)?.split_once(' '))
    {
        answers.entry(node).or_default().push_str(piece);
    }
    let (mut surveys, mut absent, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    for node in nodes {
        match answers
            .get(node.as_str())
            .and_then(|answer| serde_json::from_str(answer).ok())
        {
            Some(survey) => surveys.push(Survey {
                node: node.clone(),
                ..survey
            }),
            None if finished
                .stdout
                .lines()
                .any(|line| line.strip_prefix("ucx-check-absent ") == Some(node)) =>
            {
                absent.push(node.clone())
            }
            None => missing.push(node.clone()),
        }
    }
    if !absent.is_empty() {
        surveys.extend(attempt(options, partition, &absent, true, depth));
    }
    // One node that has just been taken, or that srun cannot address, stops the launch on all. Halving finds it.
    if finished.status.is_some() && missing.len() == nodes.len() && nodes.len() > 1 && depth < 5 {
        let halves = nodes.chunks(nodes.len().div_ceil(2));
        return halves
            .flat_map(|half| attempt(options, partition, half, copy, depth + 1))
            .collect();
    }
    let why = if finished.status.is_some() {
        finished.complaint()
    } else {
        format!("silent for {} s", options.timeout)
    };
    surveys.extend(missing.iter().map(|node| unchecked(node, &why)));
    surveys
}

fn srun(options: &args::Sweep, partition: &str, nodes: &[String], copy: bool) -> Command {
    let mut srun = Command::new("srun");
    // Inside a job, these would make it a step of that job.
    let keeps = |name: &str| {
        name.starts_with("SLURM_CONF")
            || matches!(
                name,
                "SLURM_ACCOUNT" | "SLURM_QOS" | "SLURM_RESERVATION" | "SLURM_JWT"
            )
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        name.to_str()
            .is_some_and(|name| name.starts_with("SLURM_") && !keeps(name))
    }) {
        srun.env_remove(name);
    }
    // The plugin must not refuse the survey for the very faults that it is sent to find.
    let helpful = [FaultId::MemlockLimit, FaultId::SlurmNodeAddress];
    let skipped: FaultSet = FaultId::ALL
        .iter()
        .copied()
        .filter(|fault| !helpful.contains(fault))
        .collect();
    srun.env(SKIP_VARIABLE, skipped.to_string());
    srun.args([
        "--immediate=2",
        "--time=2",
        "--job-name=ucx-check-sweep",
        "--mpi=none",
        "--chdir=/",
        "--ntasks-per-node=1",
    ]);
    srun.args([
        "--kill-on-bad-exit=0",
        "--wait=0",
        &format!("--partition={partition}"),
        &format!("--nodelist={}", fold(nodes)),
    ]);
    srun.arg(format!("--nodes={}", nodes.len())).args([
        "/bin/sh",
        "-c",
        if copy { BY_COPY } else { BY_PATH },
    ]);
    srun.arg(std::env::current_exe().unwrap_or_default())
        .arg("survey");
    srun.args(
        options
            .site
            .arguments
            .iter()
            .map(|argument| format!("--site={argument}")),
    );
    srun
}
