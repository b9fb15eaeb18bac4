//! `rank-lost`: a rank or a worker has ended, and those that need it are left waiting.
//!
//! `MPI_Finalize` returns only when every rank has called it. So a rank that has ended while another is
//! still in MPI has left without it.

use super::{RunningCheck, RunningContext, worlds_of_one};
use crate::checks::Check;
use crate::host::State;
use crate::logs::{JobState, Reading};
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Doubt, Likelihood, Observation, Usage};
use crate::model::task_status::TaskStatus;
use crate::model::text::{quote, size};
use crate::sample::{History, Member, Roster};

/// By then the other ranks have failed too, or have been ended, if they are going to be.
const AFTER_A_FAILURE: u64 = 10;
/// A rank that ends well gives no sign of trouble, so the others must have read and written nothing for this long.
const AFTER_AN_EXIT: u64 = 60;
const AFTER_AN_EXCEPTION: u64 = 30;
const AFTER_A_KILL: u64 = 60;
/// Slurm may keep a step on a node for over a minute after its tasks, and is asked for no longer than this.
const ASKED_UNTIL: u64 = 200;
const END_THE_STEP: &str =
    "cancel the job; with `srun --kill-on-bad-exit` (-K), a task that fails ends its step at once";

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::RankLost],
    about: "While a step runs, a rank is reported that has ended or raised an exception while the others are \
        still in MPI. So is a process that was killed for memory, if nothing has run since.",
    run: examine,
};

fn examine(context: &RunningContext<'_>, history: &History) -> Vec<Observation> {
    if let Some(lost) = ended_here(context, history).or_else(|| ended_elsewhere(context, history)) {
        return vec![with_its_cause(context, lost)];
    }
    Vec::from_iter(has_raised(context, history).or_else(|| killed_worker(context, history)))
}

/// A rank that could not start has often said why. srun would explain that, but the step never ends.
fn with_its_cause(context: &RunningContext<'_>, lost: Observation) -> Observation {
    let mut reading = Reading::of(&context.printed().files, JobState::Failed(None));
    reading.sure.retain(|it| !context.site.skip.contains(it.id));
    let Some(cause) = reading.sure.first().filter(|_| reading.has_failed_start) else {
        return lost;
    };
    Observation {
        fault: cause.id,
        message: format!("{}; {}", cause.message, lost.message),
        ..lost
    }
    .advise(
        format!("cancel the job, and then {}", cause.remedy.user),
        cause.remedy.admin.clone(),
    )
}

fn lost(context: &RunningContext<'_>, message: String, cure: &str) -> Observation {
    let likelihood = if context.step.srun_facts.outlives_its_tasks {
        Likelihood::Likely
    } else {
        Likelihood::Certain
    };
    let seen = Observation::new(
        FaultId::RankLost,
        Scope::Job,
        likelihood,
        Usage::Seen,
        message,
    );
    Observation {
        varies_by_node: true,
        ..seen.advise(cure, "")
    }
}

fn ended_here(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (roster, ended) = (&history.roster, history.losses.tasks.as_ref()?);
    let (node, seconds) = (quote(&context.step.node), roster.seconds_since(ended.since));
    let failed = context
        .step
        .failed_task
        .filter(|(task, _)| ended.numbers.contains(task));
    if let Some((task, status)) = failed {
        if seconds < AFTER_A_FAILURE || context.is_being_cancelled() {
            return None;
        }
        survivor(context, roster)?;
        let how = how_it_ended(history, status, ended.since);
        return Some(lost(
            context,
            left_waiting(&format!("rank {task} on {node} {how}"), seconds),
            END_THE_STEP,
        ));
    }
    if roster.seconds_since(ended.bytes_moved.1) < context.seconds_to_wait(AFTER_AN_EXIT) {
        return None;
    }
    // A program may never call MPI_Finalize, and its ranks finish one by one.
    let survivor = survivor(context, roster)?;
    if !calls_finalize(context, survivor) {
        return None;
    }
    let task = ended.numbers.first()?;
    let cure = "cancel the job, and look for an exit or a Fortran STOP that only this rank reaches; MPI_Abort \
        ends all ranks";
    let message = left_waiting(&format!("rank {task} on {node} ended"), seconds);
    Some(Observation {
        likelihood: Likelihood::Likely,
        doubt: Some(Doubt::JobIsSuspended),
        ..lost(context, message, cure)
    })
}

/// Whether its program has that call at all. mpi4py makes it at every ordinary exit.
fn calls_finalize(context: &RunningContext<'_>, member: &Member) -> bool {
    let files = context.host.mapped_files(member.pid);
    let host = context.host.as_seen_by(member.pid).avoiding_fuse();
    let imports = files.first().and_then(|program| host.imports_of(program));
    let is_finalize = |name: &String| {
        name.to_ascii_lowercase().starts_with("mpi_finalize") && !name.contains("ized")
    };
    imports.unwrap_or_default().iter().any(is_finalize)
        || files
            .iter()
            .any(|file| file.parent().is_some_and(|it| it.ends_with("mpi4py")))
}

/// A node whose last task has ended has nobody left to look. srun's line does not name its step, so
/// that node is asked whether this is the one.
fn ended_elsewhere(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (end, since) = history.losses.reported.as_ref()?;
    let seconds = history.roster.seconds_since(*since);
    let is_a_peer = end.node != context.step.node && context.step.peer_list().contains(&end.node);
    if !is_a_peer || !(AFTER_A_FAILURE..ASKED_UNTIL).contains(&seconds) {
        return None;
    }
    survivor(context, &history.roster)?;
    let what = format!(
        "rank {} on {} ended ({})",
        end.task,
        quote(&end.node),
        quote(&end.how)
    );
    Some(Observation {
        doubt: Some(Doubt::StepRunsOn(end.node.clone())),
        ..lost(context, left_waiting(&what, seconds), END_THE_STEP)
    })
}

fn left_waiting(what: &str, seconds: u64) -> String {
    format!(
        "{what} over {seconds} s ago, without MPI_Finalize; the other ranks are still in MPI, and will wait for it"
    )
}

fn how_it_ended(history: &History, status: TaskStatus, age: u64) -> String {
    let kills = history.losses.kills.map_or(0, |(kills, _)| kills);
    match status {
        _ if status.may_be_a_kill() && kills > history.outlived_kills(age) => {
            "was killed for lack of memory".into()
        }
        TaskStatus::Signal(signal) => format!("died of signal {signal}"),
        TaskStatus::Exit(status) => format!("exited with status {status}"),
    }
}

/// A task of this node that is in MPI, together with the step's others.
fn survivor<'r>(context: &RunningContext<'_>, roster: &'r Roster) -> Option<&'r Member> {
    let is_a_task =
        |it: &&Member| it.rank.is_some_and(|rank| rank.is_a_task) && it.state != State::Ending;
    let mut tasks = roster.members.iter().filter(is_a_task);
    let survivor = tasks.find(|it| context.host.is_connected_to_its_launcher(it.pid))?;
    let is_joined = context.has_started_mpi(survivor) && !worlds_of_one::is_the_case(context);
    is_joined.then_some(survivor)
}

/// mpi4py calls `MPI_Finalize` after Python has shut down, also for a rank that an exception has ended.
/// It waits there for the others, and they for it.
fn has_raised(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (roster, ranks) = (&history.roster, &history.latest()?.ranks);
    let has_shut_down = |member: &&Member| {
        let since = member.without_a_handler_since;
        since.is_some_and(|since| roster.has_just_lasted(since, AFTER_AN_EXCEPTION))
            && member.rank.is_some_and(|rank| rank.ranks > 1)
            && ranks.iter().any(|it| it.is_python_with_mpi(&member.name))
    };
    let members: Vec<_> = roster.members.iter().filter(has_shut_down).collect();
    let first = members.first()?;
    let reading = Reading::of(&context.printed().files, JobState::Unknown);
    let error = reading
        .first_error
        .filter(|_| reading.ends_in_an_uncaught_exception)?;
    // Others may have finished their work, and be waiting in the same place.
    let named = members
        .iter()
        .find(|it| it.rank.map(|rank| rank.number) == error.rank);
    let who = match (named, members.len()) {
        (Some(member), _) => member.in_words(),
        (None, _) if error.rank.is_some() => return None,
        (None, 1) => first.in_words(),
        (None, _) => "a rank".into(),
    };
    let (node, seconds) = (
        quote(&context.step.node),
        roster.seconds_since(first.without_a_handler_since?),
    );
    let message = format!(
        "{who} on {node} has waited in MPI_Finalize for over {seconds} s, and the output ends in an exception \
        that the other ranks know nothing of: {}",
        error.text
    );
    let cure =
        "cancel the job; run it as `python -m mpi4py SCRIPT`, so that an exception ends all ranks";
    Some(Observation {
        // The rank may only have finished early, and the traceback be another's.
        likelihood: Likelihood::Likely,
        ..lost(context, message, cure)
    })
}

/// A pool waits for good for the result of a worker that was killed.
fn killed_worker(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (roster, (_, since)) = (&history.roster, history.losses.kills?);
    let seconds = roster.seconds_since(since);
    let is_idle = |member: &Member| member.idle_since <= since && member.state != State::Stopped;
    if seconds < context.seconds_to_wait(AFTER_A_KILL) || !roster.members.iter().all(is_idle) {
        return None;
    }
    let parent = roster
        .members
        .iter()
        .find(|it| roster.has_a_fork(it) && it.waits_for_another())?;
    let mut message = format!(
        "the kernel killed a process on {} for lack of memory, and {} and its workers have been idle for the \
        {seconds} s since",
        quote(&context.step.node),
        parent.in_words()
    );
    if let Some(limit) = context.host.step_memory().and_then(|it| it.limit) {
        message += &format!("; the limit on this node is {}", size(limit));
    }
    let cure = "cancel the job, and give it more memory or fewer workers; Python's ProcessPoolExecutor notices a \
        dead worker, which multiprocessing.Pool does not";
    Some(Observation {
        likelihood: Likelihood::Likely,
        ..lost(context, message, cure)
    })
}
