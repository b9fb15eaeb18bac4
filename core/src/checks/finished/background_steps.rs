//! `background-steps-killed`: the script has forgotten `wait`.

use std::thread::sleep;
use std::time::Duration;

use super::FinishedCheck;
use crate::checks::Check;
use crate::host::{Host, Process};
use crate::launchers::starts_steps;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::model::text::count;
use crate::step::{Allocation, Failure};
use crate::workload::BatchScript;

/// For an srun of the script's last line to reach its exec.
const EXEC: Duration = Duration::from_millis(150);

pub(super) const CHECK: FinishedCheck = Check {
    faults: &[FaultId::BackgroundStepsKilled],
    about: "A script is told if it ends well while an srun or an mpirun of its own still runs, and has \
        done nothing since its last `&` that such a step could be serving.",
    run: |host, end| examine(host, end).into_iter().collect(),
};

pub(super) fn unawaited_line(host: &Host, end: &Failure) -> Option<usize> {
    BatchScript::of_command(host, &end.command)?.unawaited_line()
}

fn examine(host: &Host, end: &Failure) -> Option<Observation> {
    let script = BatchScript::of_command(host, &end.command)?;
    let line = script.unawaited_line()?;
    let allocation = Allocation::of(&end.environment, &end.node);
    let mut all = allocation.processes(host);
    if all.iter().any(|(it, _)| it.is_before_its_exec) {
        sleep(EXEC);
        all = allocation.processes(host);
    }
    let launchers: Vec<_> = all
        .iter()
        .map(|(it, _)| it)
        .filter(|it| starts_steps(&it.name))
        .collect();
    // srun forks a watcher, and mpirun starts an srun.
    let is_the_scripts = |one: &&&Process| launchers.iter().all(|it| it.pid != one.parent);
    let steps = launchers.iter().filter(is_the_scripts).count();
    if steps == 0 {
        return None;
    }
    let message = format!(
        "the script has ended with {} still in the background, so Slurm kills that work and shows the job as COMPLETED",
        count(steps, "step")
    );
    let seen = Observation::new(
        FaultId::BackgroundStepsKilled,
        Scope::Job,
        Likelihood::Risky,
        Usage::Seen,
        message,
    );
    Some(seen.advise(cure(&script, line), ""))
}

/// A plain `wait` also waits for a monitor or a server, which never ends.
fn cure(script: &BatchScript, line: usize) -> String {
    match script.first_of_several_background_lines() {
        None => format!(
            "end the script with `wait`, for the `&` of line {line}; a loop that reads from a pipe has a shell of its own, and needs the `wait` in that"
        ),
        Some(first) => format!(
            "end the script with `wait`, for each `&` from line {first} on; if one of them starts a monitor that never ends, wait only for the others: `wait $!` waits for that of line {line}"
        ),
    }
}
