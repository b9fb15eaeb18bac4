//! An srun that waits for CPUs which another step of its job will not give back.

use super::waiting_launcher::is_in_the_way_of;
use super::{RunningCheck, RunningContext};
use crate::checks::Check;
use crate::host::{Host, Process};
use crate::launchers::srun::{self, SrunLine};
use crate::launchers::{SrunFacts, is_mpi_launcher};
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::model::role::Role;
use crate::model::text::quote;
use crate::sample::{History, Member, Roster};
use crate::step::Step;

/// An srun that has no step after so many seconds is not merely starting.
const LONG_WAIT: u64 = 6;
/// A step that has wanted less of one CPU, in percent, serves or watches. One that computes will end.
const IDLE: u64 = 20;

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::StepExceedsAllocation],
    about: "While a job runs, an srun is reported that waits for the CPUs of the step that it is in, or \
        for those of an idle step that the script has left in the background and does not wait for.",
    run: |context, history| examine(context, history).into_iter().collect(),
};

/// An srun of this job that has no step.
struct Waiting {
    line: SrunLine,
    environment: Environment,
    seconds: u64,
}

fn examine(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (host, step) = (context.host, context.step);
    let srun = latest_srun_without_a_step(&history.roster)?;
    let waiting = Waiting {
        seconds: host.age_of(srun.pid).filter(|&it| it >= LONG_WAIT)?,
        line: SrunLine::parse(host.command_of(&srun.pid.to_string())?.get(1..)?),
        environment: host.starting_environment(srun.pid)?,
    };
    let is_of_this_job = waiting.environment.parse("SLURM_JOB_ID") == Some(step.allocation.job);
    if !is_of_this_job || waiting.line.value("jobid").is_some() {
        return None;
    }
    if step.is_batch {
        return behind_the_background(context, &waiting);
    }
    let is_a_launchers = history
        .roster
        .members
        .iter()
        .any(|it| it.pid == srun.parent && is_mpi_launcher(it.name.as_ref()));
    if is_a_launchers || !waiting.is_held_up_by(&waiting.environment, &step.node) {
        return None;
    }
    Some(waiting.judge(
        "the step that it was started in",
        "give the inner srun --overlap, or start a shell with salloc in place of srun --pty",
    ))
}

/// One that has a step forks a watcher.
fn latest_srun_without_a_step(roster: &Roster) -> Option<&Member> {
    let sruns: Vec<_> = roster
        .members
        .iter()
        .filter(|it| it.name == srun::PROGRAM)
        .collect();
    let is_alone = |one: &&Member| {
        sruns
            .iter()
            .all(|it| it.parent != one.pid && it.pid != one.parent)
    };
    sruns.iter().copied().rfind(is_alone)
}

fn behind_the_background(context: &RunningContext<'_>, waiting: &Waiting) -> Option<Observation> {
    let (host, step) = (context.host, context.step);
    if !step.script(host)?.runs_a_step_beside_its_background() {
        return None;
    }
    let mut holders = step.allocation.processes(host);
    holders.retain(|(_, env)| waiting.is_held_up_by(env, &step.node));
    let (holder, env) = holders.first()?;
    let wanted: u64 = holders.iter().map(|(it, _)| time_wanted(host, it)).sum();
    let age = host
        .age_of(holder.pid)
        .filter(|&age| age + 1 >= waiting.seconds)?;
    if wanted > IDLE * age {
        return None;
    }
    let number: u32 = env.parse("SLURM_STEP_ID")?;
    Some(waiting.judge(
        &format!(
            "step {number} ({}), which idles in the background",
            quote(&holder.name)
        ),
        "give --overlap to both sruns",
    ))
}

/// For how many hundredths of a second it has run, or has waited for a crowded CPU.
fn time_wanted(host: &Host, process: &Process) -> u64 {
    let used = host
        .activity_of(process.pid)
        .map_or(0, |it| it.used.user + it.used.system);
    let of_the_main_thread = host.times_of(process.pid, process.pid).unwrap_or_default();
    used + of_the_main_thread.waited / 10
}

impl Waiting {
    /// Whether a process with these variables is of a step that holds the CPUs.
    fn is_held_up_by(&self, of_task: &Environment, node: &str) -> bool {
        let is_of_a_step = of_task
            .parse("SLURM_STEP_ID")
            .is_some_and(|id| Step::role_of(id) == Role::Step);
        is_of_a_step
            && !SrunFacts::read(of_task).overlaps
            && is_in_the_way_of(&self.line, &self.environment, of_task, node)
    }

    fn judge(&self, holder: &str, cure: &str) -> Observation {
        let program = quote(self.line.programs.first().cloned().unwrap_or_default());
        let message = format!(
            "the srun of {program} has waited for {} s for CPUs that are held by {holder}",
            self.seconds
        );
        Observation::new(
            FaultId::StepExceedsAllocation,
            Scope::Job,
            Likelihood::Likely,
            Usage::Seen,
            message,
        )
        .advise(cure, "")
    }
}
