//! Reading logs: from their bytes to a job's first error, and the faults that it failed of.
//!
//! `source` cuts a log into blocks, `clean` tidies each, and `matches` finds the `catalogue`'s patterns
//! in it. The `tally` counts these, and the `timeline` keeps their order and the `progress` between them.
//! `outliving` and `course` then work out which error came first, `diagnosis` names its faults, and
//! `wording` says the result.

mod catalogue;
mod clean;
mod course;
pub mod diagnosis;
pub mod endings;
mod event;
mod exception;
mod hosts;
mod labels;
mod matches;
pub mod nodes;
mod outliving;
mod pattern;
mod progress;
mod ranks;
mod reader;
pub mod records;
mod roles;
mod scan;
mod signs;
mod source;
mod stacks;
mod state;
pub mod tally;
mod threads;
mod timeline;
mod two_logs;
mod unasked;
pub mod wording;

pub use diagnosis::Certainty;
pub use event::Event;
pub use reader::{Explanation, FirstCause, LogReader, explain};
pub use state::{JobOutcome, JobState};
pub use unasked::Reading;

use crate::model::fault::FaultId;

/// The fault that a log in memory points to first.
pub fn likely_fault(log: &[u8]) -> Option<FaultId> {
    let mut reader = LogReader::new();
    // Only a damaged archive fails in memory, and the part before the damage still counts.
    let _ = reader.read(log);
    Some(reader.first_cause()?.finding.id)
}
