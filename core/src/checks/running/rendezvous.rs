//! PyTorch processes that wait for peers who will never come. They would do so for 10 to 30 minutes.

use super::{RunningCheck, RunningContext};
use crate::checks::Check;
use crate::checks::launch::{rendezvous_failure, task_layout_mismatch};
use crate::host::Host;
use crate::launchers::Rank;
use crate::launchers::agents;
use crate::launchers::variables::WORLD_SIZE;
use crate::model::fault::FaultId;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::model::role::Role;
use crate::sample::History;
use crate::workload::Launch;

/// Within so many seconds, an agent that has met its peers has started its ranks.
const AGENTS_START: u64 = 4;
/// For how many seconds rank 0 waits for ranks that cannot come, before that is told.
const LONG_WAIT: u64 = 8;

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::RendezvousFailure, FaultId::TaskLayoutMismatch],
    about: "While a step runs, the real command line and variables are checked for a torchrun that has \
        started no rank after 4 s, and for a rank 0 that has waited for the others for 8 s.",
    run: |context, history| examine(context, history).into_iter().collect(),
};

fn examine(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let pid = context.processes.likeliest_ranks().first()?.pid;
    let launch = launch_of(context.host, pid)?;
    // accelerate's file of settings may be named from the process's directory.
    let host = context.host.as_seen_by(pid).in_directory_of(pid);
    let mut seen = match agents(&host, &launch.command, &launch.environment) {
        Some(_) => of_agent(context, pid, &launch)?,
        None => of_rank(context, history, &launch)?,
    };
    // What was a guess about a script is now seen of its process.
    if seen.usage < Usage::Seen {
        seen.likelihood = Likelihood::Likely;
    }
    Some(seen.at_least(Likelihood::Likely))
}

fn launch_of(host: &Host, pid: u32) -> Option<Launch> {
    let command = host.command_of(&pid.to_string())?;
    let is_python = command.first()?.to_string_lossy().contains("python");
    let environment = host.starting_environment(pid).filter(|_| is_python)?;
    let shape = Rank::of_process(&environment, Some(pid)).shape;
    let mut launch = Launch::of(Role::Wrapped, command, environment, shape);
    launch.layers.directory = host.directory_of(pid);
    Some(launch)
}

/// A flaw of its real command line, while it has started no rank.
fn of_agent(context: &RunningContext<'_>, pid: u32, launch: &Launch) -> Option<Observation> {
    let has_ranks = context
        .processes
        .members
        .iter()
        .any(|one| one.parent == pid);
    if has_ranks || context.step.seconds_run() < AGENTS_START {
        return None;
    }
    let found = context.recheck_launch(
        launch,
        &[task_layout_mismatch::CHECK, rendezvous_failure::CHECK],
    );
    found
        .into_iter()
        .find(|seen| seen.is_an_error() || seen.usage < Usage::Seen)
}

fn of_rank(
    context: &RunningContext<'_>,
    history: &History,
    launch: &Launch,
) -> Option<Observation> {
    let first = history.latest()?.waiting_store?;
    let world: Option<u32> = launch.environment.parse(WORLD_SIZE);
    let is_of_this_node_alone = world.is_some_and(|ranks| ranks <= launch.shape.local_ranks);
    if is_of_this_node_alone
        || history.seconds_for_which(|it| it.waiting_store == Some(first)) < LONG_WAIT
    {
        return None;
    }
    context
        .recheck_launch(launch, &[rendezvous_failure::CHECK])
        .pop()
}
