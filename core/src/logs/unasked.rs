//! What the look after a failure takes from a job's output. It speaks unasked, so it says less than
//! `explain` does.

use super::diagnosis::{Candidate, Certainty, diagnose, has_failed_start};
use super::event::Event;
use super::outliving::first_uncaught_traceback;
use super::reader::LogReader;
use super::signs::Kind;
use super::state::JobState;
use super::wording;
use crate::model::fault::FaultId;
use crate::model::finding::Finding;

/// The most findings that are printed unasked.
const MAX_UNASKED: usize = 2;

/// What the output of one job or step points to.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The faults that are sure enough to tell unasked, the likeliest first.
    pub sure: Vec<Finding>,
    /// The likeliest fault, however unsure.
    pub suspect: Option<FaultId>,
    /// The line that shows the suspect.
    pub evidence: Option<Event>,
    /// That line is part of an exception or a crash.
    pub is_the_text_of_a_death: bool,
    /// How sure it is that the suspect is why the job failed.
    pub certainty: Option<Certainty>,
    /// A stack has said that it could not start, or reach its peers.
    pub has_failed_start: bool,
    /// The earliest error that the job did not outlive.
    pub first_error: Option<Event>,
    /// A reader who looks at the end would miss that error.
    pub is_buried: bool,
    /// It is a Python program's, which did not catch it, and no work has followed it.
    pub ends_in_an_uncaught_exception: bool,
    /// It is of a line that set the script up.
    pub starts_with_the_set_up: bool,
    /// What the other ranks had to do with it.
    pub of_other_ranks: Option<String>,
}

impl Reading {
    /// Our own lines in the logs are no evidence.
    pub fn of(logs: &[impl AsRef<[u8]>], state: JobState) -> Self {
        let mut reader = LogReader::ignoring_ours();
        for log in logs {
            // Only a damaged archive fails in memory, and the part before the damage still counts.
            let _ = reader.read(log.as_ref());
        }
        let diagnosis = diagnose(reader.tally(), state);
        let suspect = diagnosis.candidates.first();
        let sure = diagnosis.candidates.iter().filter(|it| it.is_told_unasked);
        Self {
            sure: sure
                .take(MAX_UNASKED)
                .map(|candidate| wording::word(candidate, &diagnosis.stacks).finding)
                .collect(),
            suspect: suspect.map(|it| it.fault),
            evidence: suspect.and_then(|it| Some(it.lead()?.event.clone())),
            is_the_text_of_a_death: suspect
                .and_then(Candidate::lead)
                .is_some_and(|clue| diagnosis.course.is_part_of_a_death(&clue.sign)),
            certainty: suspect.map(|it| it.certainty),
            has_failed_start: has_failed_start(reader.tally()),
            first_error: diagnosis.first_error().cloned(),
            ends_in_an_uncaught_exception: diagnosis.course.first_error.is_some_and(|it| {
                matches!(it.kind, Kind::Exception(_))
                    && it.progress() == 0
                    && first_uncaught_traceback(reader.tally()).is_some()
            }),
            is_buried: diagnosis.is_buried(),
            starts_with_the_set_up: diagnosis.course.starts_with_the_set_up(),
            of_other_ranks: diagnosis.of_other_ranks(),
        }
    }
}
