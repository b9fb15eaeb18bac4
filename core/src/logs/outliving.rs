//! Which errors a job has outlived: those after which its work went on.

use super::catalogue::CATALOGUE;
use super::event::Position;
use super::signs::{Kind, Sign};
use super::state::JobState;
use super::tally::Tally;
use super::timeline::Timeline;
use crate::faults::catalogue::Strength;

/// So many lines of progress show that a process lives, where no launcher says that it died. Fewer
/// can be what it had in its buffer.
const SOME_PROGRESS: u32 = 3;
/// So many show that a script has gone on to other work, after a command that died.
const FURTHER_WORK: u32 = 30;
/// A pasted message brings along so many bytes and results.
const REST_OF_A_MESSAGE: u64 = 4096;
const REST_OF_A_COMPLAINT: u64 = 600;
const RESULTS_OF_A_MESSAGE: u32 = 12;

/// The signs of all logs, parted.
#[derive(Default)]
pub struct Parted<'t> {
    pub standing: Vec<Sign<'t>>,
    pub outlived: Vec<Sign<'t>>,
}

/// Each log is gone through from its end, so that a sign is held against the next that stands.
pub fn part<'t>(signs: Vec<Sign<'t>>, tally: &Tally, state: JobState) -> Parted<'t> {
    let timeline = &tally.timeline;
    let mut parted = Parted::default();
    let mut next: Option<Sign<'t>> = None;
    let handled: Vec<_> = signs
        .iter()
        .filter(|it| it.mark.is_handled)
        .copied()
        .collect();
    for sign in signs.into_iter().rev() {
        next = next.filter(|it| it.position().file == sign.position().file);
        let is_outlived = match next {
            _ if handled.iter().any(|it| sign.is_on_the_line_of(it)) => true,
            _ if parted.has_ended_in_the_same(&sign) => false,
            Some(next) => is_outlived_before(&sign, &next, tally),
            None => is_outlived_at_the_end(&sign, state),
        };
        if is_outlived {
            parted.outlived.push(sign);
            continue;
        }
        if sign.is_fatal() || sign.is_a_summary() || sign.stop().is_some() {
            next = Some(sign);
        }
        parted.standing.push(sign);
    }
    parted.standing.reverse();
    parted.outlived.reverse();
    parted.drop_what_shows_no_failure(timeline, state);
    parted
}

fn is_outlived_before(sign: &Sign<'_>, next: &Sign<'_>, tally: &Tally) -> bool {
    let timeline = &tally.timeline;
    let between = sign.progress().saturating_sub(next.progress());
    if sign.is_on_the_line_of(next) {
        return between >= SOME_PROGRESS;
    }
    if sign.is_a_summary() || sign.stop().is_some() {
        return between >= FURTHER_WORK;
    }
    // What the job has survived once does not explain what it died of.
    if next.is_fatal() && timeline.was_outlived_before(sign.mark) && !sign.mark.is_like(next.mark) {
        return true;
    }
    match (sign.is_fatal(), next.kind) {
        (true, Kind::Summary) if sign.is_a_death() && !may_be_caught(sign, tally) => false,
        (true, Kind::Summary) => between >= FURTHER_WORK,
        (true, Kind::Stop(_)) if !sign.is_a_death() => between > 0,
        (true, _) | (false, Kind::Summary) => between >= SOME_PROGRESS,
        (false, _) => between > 0,
    }
}

/// Whether it is an exception, and no traceback so far has started at the top of a program.
pub fn may_be_caught(sign: &Sign<'_>, tally: &Tally) -> bool {
    matches!(sign.kind, Kind::Exception(_))
        && first_uncaught_traceback(tally).is_none_or(|at| at > sign.position())
}

/// Where Python first reports an exception that nothing caught.
pub fn first_uncaught_traceback(tally: &Tally) -> Option<Position> {
    let found = CATALOGUE.from_the_top.iter().filter_map(|&it| tally.of(it));
    found.map(|hits| hits.first.position()).min()
}

fn is_outlived_at_the_end(sign: &Sign<'_>, state: JobState) -> bool {
    let (progress, results) = (sign.progress(), sign.mark.work.results);
    match state {
        JobState::Completed => progress + results > 0,
        _ if sign.is_a_summary() || sign.stop().is_some() => progress >= FURTHER_WORK,
        JobState::Failed(_) if sign.is_a_death() => progress >= FURTHER_WORK,
        _ if sign.is_fatal() => progress >= SOME_PROGRESS,
        _ => progress > 0,
    }
}

impl Parted<'_> {
    /// Ranks meet the same error one after the other, and those that have not met it yet go on.
    fn has_ended_in_the_same(&self, sign: &Sign<'_>) -> bool {
        sign.is_fatal() && self.standing.iter().any(|it| it.mark.is_like(sign.mark))
    }

    /// Where nothing shows that the job failed, a lesser sign counts only as a pasted message does: at
    /// the very end, with no work in another log.
    fn drop_what_shows_no_failure(&mut self, timeline: &Timeline, state: JobState) {
        let shows_an_end = |sign: &Sign<'_>| {
            sign.is_a_death()
                || sign.is_a_fatal_echo()
                || sign.is_a_summary()
                || sign.stop().is_some()
        };
        if matches!(state, JobState::Failed(_)) || self.standing.iter().any(shows_an_end) {
            return;
        }
        let has_a_cause = self
            .standing
            .iter()
            .any(|it| it.has_strength(Strength::Cause));
        let stands = |sign: &Sign<'_>| {
            if sign.stops_one_command() && has_work_elsewhere(sign, timeline) {
                return false;
            }
            has_a_cause || (is_at_the_very_end(sign, timeline) && state != JobState::Completed)
        };
        let (standing, outlived): (Vec<_>, Vec<_>) =
            self.standing.iter().partition(|it| stands(it));
        self.standing = standing;
        self.outlived.extend(outlived);
    }
}

pub fn has_work_elsewhere(sign: &Sign<'_>, timeline: &Timeline) -> bool {
    let mut logs = timeline.logs.iter().enumerate();
    logs.any(|(file, log)| file != sign.position().file && log.progress >= SOME_PROGRESS)
}

fn is_at_the_very_end(sign: &Sign<'_>, timeline: &Timeline) -> bool {
    let Some(log) = timeline.logs.get(sign.position().file) else {
        return false;
    };
    // A job that has done its work prints these as it winds up.
    if sign.yields() && log.progress >= SOME_PROGRESS {
        return false;
    }
    let is_often_harmless = sign.has_strength(Strength::Warning) || sign.is_of_the_set_up();
    if is_often_harmless && !sign.is_ours() && log.length > REST_OF_A_MESSAGE {
        return false;
    }
    let most = match sign.kind {
        Kind::Complaint => REST_OF_A_COMPLAINT,
        _ => REST_OF_A_MESSAGE,
    };
    log.length.saturating_sub(sign.mark.last.offset) <= most
        && sign.mark.work.results <= RESULTS_OF_A_MESSAGE
        && !has_work_elsewhere(sign, timeline)
}
