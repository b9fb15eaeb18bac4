//! From the course of a job to its faults: which of them it failed of, and how surely.

use std::cmp::Reverse;

use crate::faults::catalogue::{Form, StackId, Strength};
use crate::model::fault::FaultId;

use super::catalogue::{CATALOGUE, Rule};
use super::course::Course;
use super::endings::EndedBy;
use super::event::Event;
use super::exception::Raised;
use super::roles::Stop;
use super::signs::{Kind, Sign};
use super::state::{JobOutcome, JobState};
use super::tally::{Hits, Tally};
use super::two_logs;

const MAX_CANDIDATES: usize = 3;
/// The shell and the loader exit with this when they cannot find something.
const NOT_FOUND: i32 = 127;

/// How sure it is that a fault is why the job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// Jobs often run in spite of the message.
    Possible,
    /// The message has other causes too, or the job may have outlived it.
    Likely,
    /// The message states the fault, and nothing shows that the job got past it.
    Sure,
}

impl Certainty {
    /// Its spelling in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Possible => "possible",
            Self::Likely => "likely",
            Self::Sure => "sure",
        }
    }
}

/// A signature that holds, and its messages.
pub struct Clue<'t> {
    pub(super) sign: Sign<'t>,
    /// Its signature's, or that of a cause if the course of the job bears it out.
    strength: Strength,
    pub(super) form: Option<&'static Form>,
    /// Where the job did not outlive it.
    pub event: &'t Event,
    /// All its occurrences.
    pub hits: &'t Hits,
    /// The other messages that it requires.
    pub(super) beside: Vec<&'t Hits>,
    /// Messages that name its node.
    pub(super) locators: Vec<&'t Hits>,
}

impl Clue<'_> {
    pub(super) fn is_ours(&self) -> bool {
        self.sign.is_ours()
    }
}

/// A fault, and its clues, the most telling first.
pub struct Candidate<'t> {
    /// The fault.
    pub fault: FaultId,
    /// How sure it is that the job failed of it.
    pub certainty: Certainty,
    /// The signatures of it that hold.
    pub clues: Vec<Clue<'t>>,
    /// It is sure enough for the output of a job that is known to have failed.
    pub(super) is_told_unasked: bool,
}

impl<'t> Candidate<'t> {
    /// The clue to word it by: the plugin's own, or else of the strongest the first that knows the fault's form.
    pub fn lead(&self) -> Option<&Clue<'t>> {
        let first = self.clues.first()?;
        if first.is_ours() {
            return Some(first);
        }
        let clues = self.clues.iter();
        let mut strongest = clues.take_while(|clue| clue.strength == first.strength);
        strongest.find(|clue| clue.form.is_some()).or(Some(first))
    }
}

/// How a job ended, and the message that shows it.
#[derive(Clone, Copy)]
pub struct End<'t> {
    /// How it ended.
    pub kind: EndedBy,
    /// The message.
    pub event: &'t Event,
}

/// An error after which the job went on.
pub struct Outlived<'t> {
    /// The fault that it shows, if any.
    pub fault: Option<FaultId>,
    /// Where it was first printed.
    pub event: &'t Event,
    /// How often it was.
    pub count: u64,
}

/// What the logs of one job mean.
pub struct Diagnosis<'t> {
    /// The likeliest first.
    pub candidates: Vec<Candidate<'t>>,
    /// The software that shows in the logs.
    pub stacks: Vec<StackId>,
    pub(super) course: Course<'t>,
    pub(super) tally: &'t Tally,
}

/// Weighs what the logs have shown.
pub fn diagnose(tally: &Tally, state: JobState) -> Diagnosis<'_> {
    let course = Course::of(tally, state);
    let mut candidates: Vec<Candidate<'_>> = Vec::new();
    for (fault, clue) in ranked(&course, tally) {
        if let Some(candidate) = candidates.iter_mut().find(|known| known.fault == fault) {
            candidate.clues.push(clue);
            continue;
        }
        // Behind the first, a symptom is more often its consequence than a second fault. And so is
        // whatever a failed set-up has led to.
        let is_a_second = clue.strength == Strength::Cause && !course.starts_with_the_set_up();
        if candidates.is_empty() || is_a_second {
            candidates.push(Candidate {
                fault,
                certainty: certainty(&clue, &course, tally, state),
                clues: vec![clue],
                is_told_unasked: false,
            });
        }
    }
    for candidate in &mut candidates {
        candidate.is_told_unasked = accounts_for_a_failure(candidate, tally);
    }
    candidates.truncate(MAX_CANDIDATES);
    let stacks = CATALOGUE.stacks.iter();
    let seen = stacks.filter(|marker| tally.of(marker.pattern).is_some());
    Diagnosis {
        candidates,
        stacks: seen.map(|marker| marker.shows).collect(),
        course,
        tally,
    }
}

impl<'t> Diagnosis<'t> {
    /// What became of the job.
    pub fn outcome(&self) -> JobOutcome {
        self.course.outcome
    }

    /// The earliest error that the job did not outlive.
    pub fn first_error(&self) -> Option<&'t Event> {
        Some(self.course.first_error?.event())
    }

    /// Slurm's line for a cancel, a time limit or a preemption.
    pub fn stop(&self) -> Option<&'t Event> {
        Some(self.course.stop?.event())
    }

    /// Leaves out what is only likely or possible.
    pub fn keep_sure(&mut self) {
        self.candidates
            .retain(|candidate| candidate.certainty == Certainty::Sure);
    }

    /// What ended the job. Lack of memory and a lost node come first, since they bring the rest about.
    pub fn end(&self) -> Option<End<'t>> {
        for candidate in &self.candidates {
            let kind = match candidate.fault {
                FaultId::OutOfMemory | FaultId::GpuOutOfMemory => EndedBy::OutOfMemory,
                FaultId::NodeFailure if candidate.certainty == Certainty::Sure => {
                    EndedBy::NodeFailure
                }
                _ => continue,
            };
            let event = candidate.lead()?.event;
            return Some(End { kind, event });
        }
        let stop = self.course.stop.iter();
        let errors = self
            .course
            .standing
            .iter()
            .filter(|_| self.candidates.is_empty());
        stop.chain(errors).find_map(|sign| {
            let kind = match sign.kind {
                Kind::Stop(Stop::Preempted) => EndedBy::Preempted,
                Kind::Stop(Stop::TimeLimit) => EndedBy::TimeLimit,
                Kind::Exception(_) if sign.mark.led_to_another => return None,
                Kind::OwnError | Kind::Crash | Kind::Exception(Raised::ByTheProgram) => {
                    EndedBy::Application
                }
                Kind::Exception(_) => EndedBy::Unknown,
                _ => return None,
            };
            let event = sign.event();
            Some(End { kind, event })
        })
    }

    /// Each once, in the order of the logs.
    pub fn outlived(&self) -> Vec<Outlived<'t>> {
        let mut listed: Vec<(&Sign<'t>, Outlived<'t>)> = Vec::new();
        for sign in &self.course.outlived {
            if !sign.is_a_death() && sign.rule().is_none() {
                continue;
            }
            if let Some((_, known)) = listed.iter_mut().find(|(it, _)| it.is_on_the_line_of(sign)) {
                known.fault = known.fault.or(sign.fault());
            } else if let Some((_, known)) =
                listed.iter_mut().find(|(it, _)| it.mark.is_like(sign.mark))
            {
                known.count += sign.mark.count;
            } else {
                let (fault, event, count) = (sign.fault(), sign.event(), sign.mark.count);
                listed.push((
                    sign,
                    Outlived {
                        fault,
                        event,
                        count,
                    },
                ));
            }
        }
        listed.into_iter().map(|(_, outlived)| outlived).collect()
    }
}

/// The signatures that can be the cause, the most telling first.
fn ranked<'t>(course: &Course<'t>, tally: &'t Tally) -> Vec<(FaultId, Clue<'t>)> {
    let mut clues = Vec::new();
    for sign in course
        .standing
        .iter()
        .filter(|sign| course.may_be_the_cause(sign))
    {
        let Some(rule) = sign.rule() else { continue };
        clues.extend(clue(*sign, rule, course, tally).map(|clue| (rule, clue)));
    }
    // Of two signatures for one message, the one that asks for more knows better.
    clues.sort_by_key(|(rule, clue)| {
        (
            Reverse(clue.strength),
            !rule.is_ours,
            clue.sign.position(),
            Reverse(rule.with.len()),
        )
    });
    clues
        .into_iter()
        .map(|(rule, clue)| (rule.fault, clue))
        .collect()
}

fn clue<'t>(
    sign: Sign<'t>,
    rule: &Rule,
    course: &Course<'t>,
    tally: &'t Tally,
) -> Option<Clue<'t>> {
    let mut strength = rule.signature.strength;
    if course.has_led_to_the_failure(&sign) || course.has_hung_after(&sign) {
        strength = Strength::Cause;
    }
    let all_of = |patterns: &[usize]| patterns.iter().filter_map(|&it| tally.of(it)).collect();
    Some(Clue {
        sign,
        strength,
        form: rule.signature.form,
        event: sign.event(),
        hits: tally.of(rule.pattern)?,
        beside: all_of(&rule.with),
        locators: all_of(&rule.locators),
    })
}

fn certainty<'t>(
    clue: &Clue<'t>,
    course: &Course<'t>,
    tally: &Tally,
    state: JobState,
) -> Certainty {
    let (sign, statuses) = (&clue.sign, exit_statuses(course, state));
    let is_not_found = statuses.contains(&NOT_FOUND);
    match clue.strength {
        Strength::Warning => Certainty::Possible,
        Strength::Symptom if is_not_found && is_the_only_missing_command(sign, course) => {
            Certainty::Sure
        }
        Strength::Symptom => Certainty::Likely,
        Strength::Cause if sign.rule().is_some_and(|rule| rule.is_only_likely) => Certainty::Likely,
        Strength::Cause
            if !has_failed_start(tally)
                && two_logs::may_be_outlived(sign, &course.standing, tally) =>
        {
            Certainty::Likely
        }
        Strength::Cause
            if !statuses.is_empty()
                && !is_not_found
                && has_gone_on_without(sign, course, tally) =>
        {
            Certainty::Likely
        }
        Strength::Cause => Certainty::Sure,
    }
}

/// Those that srun reports, or else the job's own. mpirun's summary is taken at its word.
fn exit_statuses(course: &Course<'_>, state: JobState) -> Vec<i32> {
    let summaries = || course.standing.iter().filter(|it| it.is_a_summary());
    match state {
        // A summary may be of an earlier step, and this status is too telling to pass over.
        JobState::Failed(Some(NOT_FOUND)) => vec![NOT_FOUND],
        JobState::Failed(Some(status)) if summaries().next().is_none() => vec![status],
        _ => summaries()
            .filter_map(|it| it.event().value("status")?.parse().ok())
            .collect(),
    }
}

fn is_the_only_missing_command<'t>(sign: &Sign<'t>, course: &Course<'t>) -> bool {
    let command = sign.event().value("command");
    let mut all = course
        .standing
        .iter()
        .filter_map(|it| it.event().value("command"));
    command.is_some() && all.all(|it| Some(it) == command)
}

/// Whether the loader has refused a program, and more was printed before the end.
fn has_gone_on_without<'t>(sign: &Sign<'t>, course: &Course<'t>, tally: &Tally) -> bool {
    let since = course
        .standing
        .iter()
        .filter(|it| it.position() >= sign.position());
    let mut until_the_end = since.take_while(|it| !it.is_a_summary());
    let went_on = until_the_end.any(|it| it.mark.work.has_any_line);
    sign.says_any(&["error while loading shared libraries"])
        && (went_on || tally.timeline.logs.len() > 1)
}

/// A message that states a fault does. A symptom does only beside a stack's word that it could not
/// start.
fn accounts_for_a_failure(candidate: &Candidate<'_>, tally: &Tally) -> bool {
    let is_a_symptom = |clue: &Clue<'_>| {
        let signature = clue.sign.rule().map(|rule| &rule.signature);
        let is_doubtful = signature.is_some_and(|it| it.yields || it.is_ambiguous);
        clue.strength == Strength::Symptom && !is_doubtful && !clue.sign.stops_one_command()
    };
    candidate.certainty == Certainty::Sure
        || (has_failed_start(tally) && candidate.clues.iter().any(is_a_symptom))
}

pub(super) fn has_failed_start(tally: &Tally) -> bool {
    CATALOGUE
        .failed_starts
        .iter()
        .any(|&pattern| tally.of(pattern).is_some())
}
