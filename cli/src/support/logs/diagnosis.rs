//! From what was found to what it means: causes apart from consequences, and from harmless noise.

use std::cmp::Reverse;

use ucx_check_core::FaultId;
use ucx_check_core::internal::catalogue::Strength;

use super::catalogue::{Catalogue, Rule};
use super::endings::Ending;
use super::tally::{Hits, Tally};

/// A job that printed this much after a fault's last message had got past it.
const WENT_ON: u64 = 4096;
const MAX_SUSPECTS: usize = 3;

/// A fault, and its messages, the most telling first.
pub struct Suspect<'t> {
    pub fault: FaultId,
    pub strength: Strength,
    pub hits: Vec<&'t Hits>,
}

pub struct Diagnosis<'t> {
    /// The likeliest first.
    pub suspects: Vec<Suspect<'t>>,
    /// What ended the job, where no launch fault did.
    pub ending: Option<(Ending, &'t Hits)>,
}

pub fn diagnose<'t>(catalogue: &Catalogue, tally: &'t Tally) -> Diagnosis<'t> {
    let endings = catalogue
        .endings
        .iter()
        .filter_map(|&(ending, pattern)| Some((ending, tally.of(pattern)?)));
    let ending = endings.min_by_key(|(ending, hits)| (*ending, hits.first));
    let holds = |rule: &&Rule| {
        rule.with.iter().all(|&other| tally.of(other).is_some())
            && rule.unless.iter().all(|&other| tally.of(other).is_none())
    };
    let mut matched: Vec<_> = catalogue
        .rules
        .iter()
        .filter(holds)
        .filter_map(|rule| Some((rule, tally.of(rule.pattern)?)))
        .collect();
    matched.retain(|(rule, hits)| {
        ending.is_none_or(|(ending, end)| explains(rule.signature.strength, hits, ending, end))
    });
    // Of two signatures for one message, the one that asks for more knows better.
    matched.sort_by_key(|(rule, hits)| {
        (
            Reverse(rule.signature.strength),
            hits.first,
            Reverse(rule.with.len()),
        )
    });

    let mut suspects: Vec<Suspect<'t>> = Vec::new();
    for (rule, hits) in matched {
        let is_first = suspects.is_empty();
        match suspects
            .iter_mut()
            .find(|suspect| suspect.fault == rule.fault)
        {
            Some(suspect) => suspect.hits.push(hits),
            // Behind the first, a symptom is more often its consequence than a second fault.
            None if is_first || rule.signature.strength == Strength::Cause => {
                suspects.push(Suspect {
                    fault: rule.fault,
                    strength: rule.signature.strength,
                    hits: vec![hits],
                });
            }
            None => {}
        }
    }
    suspects.truncate(MAX_SUSPECTS);
    Diagnosis {
        ending: ending.filter(|_| suspects.is_empty()),
        suspects,
    }
}

/// Whether a message can still be the cause, in a job that ended so.
fn explains(strength: Strength, hits: &Hits, ending: Ending, end: &Hits) -> bool {
    let went_on = hits.last.file == end.first.file
        && end.first.offset.saturating_sub(hits.last.offset) > WENT_ON;
    match ending {
        _ if strength == Strength::Warning => false,
        // A rank that never started cannot have filled the memory.
        Ending::OutOfMemory => false,
        // A launch fault can hang a job until Slurm ends it.
        Ending::TimeLimit | Ending::Preempted | Ending::NodeFailure => !went_on,
        // Launch faults end in aborts and tracebacks too.
        Ending::Application => true,
    }
}
