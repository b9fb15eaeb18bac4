//! The course of a job: of the errors that it did not outlive, which came first and which only
//! followed from that.

use super::exception::Raised;
use super::outliving::{self, Parted};
use super::roles::Stop;
use super::signs::{Kind, Sign, signs_of};
use super::state::{JobOutcome, JobState};
use super::tally::Tally;
use super::two_logs;
use crate::faults::catalogue::Strength;
use crate::model::fault::FaultId;

/// What a failed `module load` or activation leads to.
const LACKS_SOFTWARE: [&str; 11] = [
    "command not found",
    ": not found",
    "no module named",
    "importerror",
    "cannot open shared object file",
    "' not found (required by",
    "execve(): ",
    "execvp error",
    "unable to find the specified executable",
    "could not find an executable",
    "there is no package called",
];
/// mpiexec was given the program's directory, so it has not searched PATH.
const NEEDS_NO_PATH: [&str; 2] = ["execvp error on file /", "execvp error on file ./"];
/// What a failed `cd`, or a script that is not there, leads to besides.
const LACKS_A_FILE: [&str; 4] = [
    "no such file",
    "cannot open",
    "can't open",
    "filenotfounderror",
];
/// With these words mpirun fails for a reason of its own, and not for what a rank has printed before.
const NO_RANK_STARTED: [&str; 2] = [
    "unable to launch the specified application",
    "\"execve\" system call",
];
const NOT_LOADED: &str = "error while loading shared libraries";
/// How srun words the end of a task that was told to end.
const ON_REQUEST: [&str; 6] = [
    ": terminated",
    ": killed",
    ": interrupt",
    "exit code 143",
    "exit code 137",
    "exit code 130",
];
/// A program's last words are within so many bytes of its abort, or of its launcher's summary.
const LAST_WORDS: u64 = 1200;

/// What happened in a job.
pub struct Course<'t> {
    pub outcome: JobOutcome,
    pub first_error: Option<Sign<'t>>,
    /// The first error, what explains it and what followed it, in the order of the logs.
    pub standing: Vec<Sign<'t>>,
    pub outlived: Vec<Sign<'t>>,
    /// What ended the job from outside.
    pub stop: Option<Sign<'t>>,
}

impl<'t> Course<'t> {
    pub fn of(tally: &'t Tally, state: JobState) -> Self {
        let timeline = &tally.timeline;
        let signs = signs_of(&timeline.marks, tally);
        let Parted {
            standing,
            mut outlived,
        } = outliving::part(signs, tally, state);
        outlived.extend(signs_of(&timeline.outlived, tally));
        let stops = standing.iter().filter(|sign| sign.stop().is_some());
        let mut course = Self {
            outcome: JobOutcome::NoFailureSeen,
            first_error: None,
            stop: stops.min_by_key(|sign| sign.stop()).copied(),
            standing,
            outlived,
        };
        course.drop_what_a_stop_caused();
        course.set_aside(|course, sign| two_logs::gives_way(sign, &course.standing, tally));
        course.set_aside(|course, sign| course.is_only_of_one_command(sign, state));
        course.set_aside(|course, sign| course.is_of_an_earlier_program(sign, state));
        course.set_aside(Self::is_overtaken);
        course.drop_what_yields();
        course.first_error = course.choose_the_first_error();
        course.blame_the_set_up();
        course.outcome = course.outcome_in(state);
        course.outlived.sort_by_key(Sign::position);
        course
    }

    /// Moves those signs to the outlived ones.
    fn set_aside(&mut self, is_outlived: impl Fn(&Self, &Sign<'t>) -> bool) {
        let all = self.standing.iter();
        let (outlived, standing): (Vec<_>, Vec<_>) = all.partition(|it| is_outlived(self, it));
        self.standing = standing;
        self.outlived.extend::<Vec<Sign<'t>>>(outlived);
    }

    /// Processes that are told to end raise all kinds of errors. Only Slurm's word of a lost node, or
    /// of a kill for memory, comes late and is still true.
    fn drop_what_a_stop_caused(&mut self) {
        let Some(stop) = self.stop else { return };
        let is_of_the_job = stop.stop() != Some(Stop::StepCancelled);
        let stops: Vec<_> = self
            .standing
            .iter()
            .filter(|it| it.stop().is_some())
            .copied()
            .collect();
        self.standing.retain(|sign| {
            let follows = |stop: &Sign<'_>| {
                stop.position().file == sign.position().file && stop.position() < sign.position()
            };
            if sign.is_a_summary() && sign.says_any(&ON_REQUEST) {
                return false;
            }
            if !stops.iter().any(follows) || sign.is_ours() {
                return true;
            }
            let is_slurms = matches!(
                sign.fault(),
                Some(FaultId::OutOfMemory | FaultId::NodeFailure)
            );
            // A step's own last words can reach the output after Slurm has cancelled it for them.
            (is_slurms && sign.is_fatal()) || (!is_of_the_job && !sign.yields())
        });
    }

    /// Whether a command could not start, and the script went on to an end that has another reason.
    fn is_only_of_one_command(&self, sign: &Sign<'t>, state: JobState) -> bool {
        if !sign.stops_one_command() || self.is_part_of_a_death(sign) {
            return false;
        }
        let is_an_end = |it: &&Sign<'t>| {
            if it.says_any(&NO_RANK_STARTED) {
                return it.fault().is_some();
            }
            it.is_a_death() || it.is_a_summary() || it.is_fatal()
        };
        let mut later = self.after(sign).filter(|it| it.fault() != sign.fault());
        let Some(end) = later.find(is_an_end) else {
            let has_failed = self.standing.iter().any(Sign::is_a_summary);
            return !has_failed && self.was_stopped_later(sign, state);
        };
        if end.is_a_summary() {
            return false;
        }
        // Other ranks may have got as far as MPI, and miss the one that did not.
        if sign.is_fatal() && self.follows_a_summary(sign) {
            return false;
        }
        !would_lead_to(sign, end)
    }

    /// Whether a program did not load, and a later one has run far enough to show a fault of its own.
    fn is_of_an_earlier_program(&self, sign: &Sign<'t>, state: JobState) -> bool {
        if !sign.says_any(&[NOT_LOADED]) || self.may_have_ended_unloaded(state) {
            return false;
        }
        self.after(sign)
            .any(|it| it.has_strength(Strength::Symptom) && !it.stops_one_command() && !it.yields())
    }

    /// The loader has a status of its own, which a launcher hands on.
    fn may_have_ended_unloaded(&self, state: JobState) -> bool {
        let mut summaries = self.standing.iter().filter(|it| it.is_a_summary());
        match state {
            JobState::Failed(Some(127)) => true,
            JobState::Failed(Some(_)) => summaries.any(|it| it.says_any(&["code 127"])),
            _ => summaries.next().is_some(),
        }
    }

    /// A step that is cancelled right after an error may well be cancelled for it.
    fn was_stopped_later(&self, sign: &Sign<'t>, state: JobState) -> bool {
        match self.stop {
            Some(stop) if stop.stop() == Some(Stop::StepCancelled) => {
                sign.mark.last.bytes_to(stop.position()) > LAST_WORDS || !sign.is_fatal()
            }
            Some(_) => true,
            None => state == JobState::Stopped,
        }
    }

    /// Whether a fault's message is followed by a death that has nothing to do with it.
    fn is_overtaken(&self, sign: &Sign<'t>) -> bool {
        if sign.rule().is_none() || sign.is_ours() || sign.stops_one_command() {
            return false;
        }
        let mut later = self.after(sign);
        let end = later.find(|it| it.is_a_death() || it.is_a_summary());
        end.is_some_and(|end| end.has_its_own_reason()) && !self.is_part_of_a_death(sign)
    }

    /// Time-outs and lost connections are echoes, once anything else accounts for them. A rank's own
    /// error may reach the output later than they do.
    fn drop_what_yields(&mut self) {
        let all = self.standing.clone();
        let has_another_end =
            all.iter().any(Sign::is_a_death) || self.was_stopped_from_outside(&all);
        self.standing.retain(|sign| {
            if sign.has_strength(Strength::Warning) && !sign.is_ours() {
                return !has_another_end;
            }
            let accounts_for_it = |other: &Sign<'_>| {
                let is_before =
                    other.position() < sign.position() && !sign.is_in_the_text_of(other);
                let is_another_fault = other.fault().is_some_and(|it| Some(it) != sign.fault())
                    && !other.has_strength(Strength::Warning)
                    && !other.stops_one_command();
                let is_explained = all
                    .iter()
                    .any(|it| it.rule().is_some() && it.is_in_the_text_of(other));
                other.is_the_programs_last_word()
                    || (other.has_its_own_reason()
                        && !sign.is_in_the_text_of(other)
                        && !is_explained)
                    || (is_before && matches!(other.kind, Kind::Crash) && !is_explained)
                    || (is_before && is_another_fault && !other.yields())
            };
            !sign.yields() || !all.iter().any(accounts_for_it)
        });
    }

    fn choose_the_first_error(&self) -> Option<Sign<'t>> {
        let first = |is_wanted: &dyn Fn(&Sign<'t>) -> bool| {
            self.standing.iter().find(|sign| is_wanted(sign)).copied()
        };
        let states_an_error = |sign: &Sign<'t>| {
            (sign.is_fatal() || sign.has_strength(Strength::Symptom)) && !sign.is_ours()
        };
        // A shell goes on after these, so they explain a failure only if nothing else does.
        let is_slight = |sign: &Sign<'t>| sign.stops_one_command() && !sign.is_fatal();
        let error = first(&|sign| states_an_error(sign) && !is_slight(sign))
            .or_else(|| first(&states_an_error))
            .or_else(|| {
                first(&|sign| sign.is_ours() && (sign.is_fatal() || self.has_hung_after(sign)))
            });
        let end = first(&Sign::is_a_summary);
        match error {
            Some(crash) if matches!(crash.kind, Kind::Crash) => {
                self.last_words_before(&crash).or(error)
            }
            Some(death) if death.is_a_death() => Some(self.end_of_the_chain(death)),
            Some(_) => error,
            None => match end {
                Some(end) => self
                    .last_words_before(&end)
                    .or_else(|| first(&|sign| matches!(sign.kind, Kind::Echo)))
                    .or(Some(end)),
                None if self.stop.is_some() => None,
                None => first(&Sign::is_a_fatal_echo)
                    .or_else(|| first(&|sign| matches!(sign.kind, Kind::Complaint))),
            },
        }
    }

    /// A program often says what is wrong, and then aborts. With its own log, that is its last complaint.
    fn last_words_before(&self, end: &Sign<'t>) -> Option<Sign<'t>> {
        let is_just_before = |sign: &&Sign<'t>| {
            let is_of_its_log = sign.position().file == end.position().file;
            let is_near = sign.position() < end.position()
                && sign.mark.last.bytes_to(end.position()) <= LAST_WORDS;
            matches!(sign.kind, Kind::Complaint) && is_of_its_log && is_near
        };
        self.standing.iter().rfind(is_just_before).copied()
    }

    /// A program catches its own `KeyError` in order to do something else, so what counts is how
    /// that went wrong.
    fn end_of_the_chain(&self, death: Sign<'t>) -> Sign<'t> {
        let was_caught = |sign: &Sign<'t>| {
            sign.mark.led_to_another && matches!(sign.kind, Kind::Exception(Raised::ByTheProgram))
        };
        if !was_caught(&death) {
            return death;
        }
        let mut later = self.after(&death);
        let next = later.find(|it| matches!(it.kind, Kind::Exception(_)) && !was_caught(it));
        next.copied().unwrap_or(death)
    }

    /// A line that set the script up is the first error if the fatal one is what it would lead to,
    /// however much was printed in between.
    fn blame_the_set_up(&mut self) {
        let Some(fatal) = self.first_error else {
            return;
        };
        let is_to_blame = |sign: &&Sign<'t>| {
            let is_earlier =
                sign.position().file != fatal.position().file || sign.position() < fatal.position();
            is_earlier && sign.is_of_the_set_up() && would_lead_to(sign, &fatal)
        };
        let of_a_command = |sign: &&Sign<'t>| {
            sign.stops_one_command()
                && !sign.has_strength(Strength::Warning)
                && sign.position() < fatal.position()
                && would_lead_to(sign, &fatal)
        };
        let all = self.outlived.iter().chain(&self.standing);
        let blamed = all
            .filter(is_to_blame)
            .chain(self.standing.iter().filter(of_a_command));
        let Some(&first) = blamed.min_by_key(|sign| sign.position()) else {
            return;
        };
        let is_of_its_message = |sign: &Sign<'t>| {
            sign.fault() == first.fault()
                && sign.position() >= first.position()
                && first.position().bytes_to(sign.position()) <= LAST_WORDS
        };
        let (revived, outlived): (Vec<_>, Vec<_>) =
            self.outlived.iter().partition(|it| is_of_its_message(it));
        self.outlived = outlived;
        self.standing.extend::<Vec<Sign<'t>>>(revived);
        self.standing.sort_by_key(Sign::position);
        self.first_error = Some(first);
    }

    fn outcome_in(&self, state: JobState) -> JobOutcome {
        if self.first_error.is_some() {
            return JobOutcome::Failed;
        }
        match state {
            _ if self.stop.is_some() => JobOutcome::Stopped,
            JobState::Stopped => JobOutcome::Stopped,
            JobState::Failed(_) => JobOutcome::Failed,
            JobState::Completed | JobState::Unknown => JobOutcome::NoFailureSeen,
        }
    }

    /// Whether the first error is of a line that set the script up.
    pub fn starts_with_the_set_up(&self) -> bool {
        self.first_error.is_some_and(|it| it.is_of_the_set_up())
    }

    /// Whether it is of the first error's message, and a later error is what that would lead to.
    pub fn has_led_to_the_failure(&self, sign: &Sign<'t>) -> bool {
        let is_its_consequence = |it: &Sign<'t>| {
            let sets_up =
                |other: &Sign<'t>| other.is_on_the_line_of(it) && other.is_of_the_set_up();
            would_lead_to(sign, it) && !self.standing.iter().any(sets_up)
        };
        sign.is_of_the_set_up()
            && self.starts_with_the_set_up()
            && self.standing.iter().any(is_its_consequence)
    }

    /// Whether it is a warning of the plugin's, after which the job did nothing until it was stopped.
    pub fn has_hung_after(&self, sign: &Sign<'t>) -> bool {
        sign.is_ours() && self.was_stopped_from_outside(self.after(sign))
    }

    /// Slurm also cancels a step for a task that fails, so none of `signs` may show such a task.
    fn was_stopped_from_outside<'s>(
        &'s self,
        signs: impl IntoIterator<Item = &'s Sign<'t>>,
    ) -> bool {
        let Some(stop) = self.stop else { return false };
        let shows_a_failure = |it: &Sign<'t>| it.is_a_death() || it.is_a_summary();
        stop.stop() != Some(Stop::StepCancelled) || !signs.into_iter().any(shows_a_failure)
    }

    /// Whether a fault's message can be why the job failed, and not what the first error led to.
    pub fn may_be_the_cause(&self, sign: &Sign<'t>) -> bool {
        let Some(first) = self.first_error else {
            return self.outcome != JobOutcome::Stopped || sign.is_ours();
        };
        let is_of_a_death = first.is_a_death() || matches!(first.kind, Kind::Complaint);
        if sign.is_ours() || !is_of_a_death || sign.is_in_the_text_of(&first) {
            return true;
        }
        let is_of_its_chain = first.mark.led_to_another && self.is_part_of_a_death(sign);
        let is_a_kill = sign.fault() == Some(FaultId::OutOfMemory) && sign.says_any(&["oom"]);
        if first.has_its_own_reason() {
            return is_of_its_chain
                || (is_a_kill
                    && !matches!(
                        first.kind,
                        Kind::OwnError | Kind::Exception(Raised::ByTheProgram)
                    ));
        }
        !sign.stops_one_command() || is_of_its_chain
    }

    /// The signs that stand after it in its log, on other lines.
    fn after<'s>(&'s self, sign: &'s Sign<'t>) -> impl Iterator<Item = &'s Sign<'t>> {
        self.standing.iter().filter(|it| {
            it.position().file == sign.position().file
                && it.position() > sign.position()
                && !it.is_on_the_line_of(sign)
        })
    }

    pub fn is_part_of_a_death(&self, sign: &Sign<'t>) -> bool {
        self.standing.iter().any(|it| sign.is_in_the_text_of(it))
    }

    /// srun can tell of a task's end before that task's last words are out.
    fn follows_a_summary(&self, sign: &Sign<'t>) -> bool {
        self.standing.iter().any(|it| {
            it.is_a_summary()
                && it.position() < sign.position()
                && it.mark.last.bytes_to(sign.position()) <= LAST_WORDS
        })
    }
}

/// Whether a line of a script that has failed accounts for a later error. A program that did not load,
/// or is not on PATH, may well have been optional.
fn would_lead_to(sign: &Sign<'_>, error: &Sign<'_>) -> bool {
    if sign.is_of_the_set_up() {
        return error.says_any(&LACKS_SOFTWARE) && !error.says_any(&NEEDS_NO_PATH);
    }
    sign.fault() == Some(FaultId::PathUnusable)
        && sign.says_any(&["no such file", "chdir"])
        && (error.says_any(&LACKS_SOFTWARE)
            || (error.says_any(&LACKS_A_FILE) && !error.says_any(&["'/"])))
}
