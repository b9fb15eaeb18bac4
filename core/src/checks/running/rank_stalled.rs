//! `rank-stalled`: a rank is stopped, or waits on a file system that does not answer.

use super::{RunningCheck, RunningContext};
use crate::checks::Check;
use crate::host::{FileSystem, State, Wait};
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Doubt, Likelihood, Observation, Usage};
use crate::model::text::{list, quote};
use crate::sample::{History, Member, Roster};

/// Tools that throttle or checkpoint a process stop it for less.
const STOPPED_SECONDS: u64 = 60;
/// A file server that fails over is back sooner. A rank counts as still only from the second look that
/// finds it so, which adds up to a minute.
const WAITING_SECONDS: u64 = 90;
/// Of more mounts that may be the one, none is named.
const MAX_MOUNTS: usize = 3;

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::RankStalled],
    about: "While a step runs, a rank is reported that has been stopped for a minute, or has had no answer \
        from a file system for two.",
    run: examine,
};

fn examine(context: &RunningContext<'_>, history: &History) -> Vec<Observation> {
    let roster = &history.roster;
    let found = on_a_file_system(context, roster).or_else(|| stopped(context, roster));
    Vec::from_iter(found.map(|seen| Observation {
        varies_by_node: true,
        doubt: Some(Doubt::JobIsSuspended),
        ..seen
    }))
}

fn stopped(context: &RunningContext<'_>, roster: &Roster) -> Option<Observation> {
    let least = context.seconds_to_wait(STOPPED_SECONDS);
    // Once is enough, since the controller has to be asked whether it has suspended the job.
    let is_stopped = |member: &&Member| {
        member.state == State::Stopped
            && member
                .still
                .is_some_and(|it| roster.has_just_lasted(it.since, least))
    };
    let mut all = roster.members.iter().filter(is_stopped).peekable();
    if all.peek().is_none() || are_all_stopped(roster) {
        return None;
    }
    let member = all.find(|it| context.is_needed_by_peers(it))?;
    let (node, seconds) = (
        quote(&context.step.node),
        roster.seconds_since(member.still?.since),
    );
    let message = format!(
        "{} on {node} has been stopped by a signal for over {seconds} s, and the other ranks cannot go on \
        without it",
        member.in_words()
    );
    let cure = format!(
        "continue it with `srun --overlap --jobid={} -w {node} -N1 -n1 kill -CONT {}`, or cancel the job",
        context.step.allocation.job, member.pid
    );
    let seen = Observation::new(
        FaultId::RankStalled,
        Scope::Job,
        Likelihood::Certain,
        Usage::Seen,
        message,
    );
    Some(seen.advise(cure, ""))
}

/// No stray signal meets each of a node's several ranks.
fn are_all_stopped(roster: &Roster) -> bool {
    let ranks: Vec<_> = roster
        .members
        .iter()
        .filter(|it| it.rank.is_some())
        .collect();
    let are_several = ranks
        .iter()
        .any(|it| Some(it.rank) != ranks.first().map(|first| first.rank));
    are_several && ranks.iter().all(|it| it.state == State::Stopped)
}

fn on_a_file_system(context: &RunningContext<'_>, roster: &Roster) -> Option<Observation> {
    let least = context.seconds_to_wait(WAITING_SECONDS);
    for member in &roster.members {
        let Some(still) = member.still else { continue };
        let (Wait::FileSystem(file_system), seconds) =
            (still.wait, roster.seconds_since(still.since))
        else {
            continue;
        };
        if seconds >= least
            && (holds_up_its_rank(roster, member, least) || context.is_needed_by_peers(member))
        {
            return Some(judge(context, member, file_system, seconds));
        }
    }
    None
}

/// Whether all else of its rank, or of the script, only waits for it. A helper in the background may
/// hang and do the job no harm.
fn holds_up_its_rank(roster: &Roster, member: &Member, seconds: u64) -> bool {
    let waits_for_it = |other: &Member| {
        let is_in_its_pipeline = other.still.is_some_and(|it| it.wait == Wait::Pipe);
        let is_tied =
            other.name == member.name || is_in_its_pipeline || roster.is_an_ancestor(other, member);
        is_tied && roster.seconds_since(other.idle_since) >= seconds
    };
    let mut others = roster
        .members
        .iter()
        .filter(|it| it.rank == member.rank && it.pid != member.pid);
    roster.is_whole() && others.all(waits_for_it)
}

fn judge(
    context: &RunningContext<'_>,
    member: &Member,
    file_system: FileSystem,
    seconds: u64,
) -> Observation {
    let node = quote(&context.step.node);
    let mounts = context.host.mounts_behind(member.pid, file_system);
    let mounts: Vec<_> = mounts.iter().map(quote).collect();
    let mut place = file_system.in_words().to_owned();
    match mounts.as_slice() {
        [mount] => place += &format!(", probably {mount}"),
        [_, ..] if mounts.len() <= MAX_MOUNTS => {
            place += &format!(", probably one of {}", list(&mounts))
        }
        _ => {}
    }
    let message = format!(
        "{} on {node} has had no answer for over {seconds} s from {place}",
        member.in_words()
    );
    // The server may yet come back.
    Observation::new(FaultId::RankStalled, Scope::Node, Likelihood::Likely, Usage::Seen, message).advise(
        format!("report this to the administrator; if it lasts, cancel the job and resubmit with --exclude={node}"),
        format!("check that mount on {node}, and its server"),
    )
}
