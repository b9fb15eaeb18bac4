//! Errors in one log, while the job's work is in another. Nothing then shows whether work followed an
//! error, and the last lines of standard error may be days old.

use super::diagnosis::has_failed_start;
use super::outliving;
use super::signs::Sign;
use super::tally::Tally;
use crate::faults::catalogue::Strength;
use crate::model::fault::FaultId;
use crate::model::fault_set::FaultSet;

/// Programs catch these, print them and go on.
const OFTEN_CAUGHT: [FaultId; 8] = [
    FaultId::GpuOutOfMemory,
    FaultId::OutOfMemory,
    FaultId::DiskFull,
    FaultId::FileLocking,
    FaultId::NoInternet,
    FaultId::NetworkUnavailable,
    FaultId::HostnameResolution,
    FaultId::ControllerUnreachable,
];

/// Of those, these also keep an MPI from starting.
const OF_A_FAILED_START: [FaultId; 3] = [
    FaultId::OutOfMemory,
    FaultId::NetworkUnavailable,
    FaultId::HostnameResolution,
];
/// Words by which Slurm tells that it has killed a process.
const OF_A_KILL_FOR_MEMORY: [&str; 4] = ["oom-kill", "oom_kill", "srun: error: ", "slurmstepd"];

/// Whether the job may have worked on after this message. It has not if that is of a process's death.
pub fn may_be_outlived(sign: &Sign<'_>, standing: &[Sign<'_>], tally: &Tally) -> bool {
    if sign.is_ours() || !outliving::has_work_elsewhere(sign, &tally.timeline) {
        return false;
    }
    let faults = faults_on_the_line_of(sign, standing);
    let is_often_caught = OFTEN_CAUGHT.iter().any(|&fault| faults.contains(fault));
    if !is_often_caught || sign.says_any(&OF_A_KILL_FOR_MEMORY) {
        return false;
    }
    let is_its_death =
        |it: &Sign<'_>| sign.is_in_the_text_of(it) && !outliving::may_be_caught(it, tally);
    !standing.iter().any(is_its_death)
}

/// Whether such a message is followed by another error, which accounts for the job's end by itself. A
/// stack that could not start is one.
pub fn gives_way(sign: &Sign<'_>, standing: &[Sign<'_>], tally: &Tally) -> bool {
    if !may_be_outlived(sign, standing, tally) {
        return false;
    }
    let faults = faults_on_the_line_of(sign, standing);
    if has_failed_start(tally) {
        return !OF_A_FAILED_START.iter().any(|&it| faults.contains(it));
    }
    let is_another_cause = |it: &Sign<'_>| {
        it.has_strength(Strength::Cause)
            && !it.yields()
            && it.fault().is_some_and(|fault| !faults.contains(fault))
    };
    let is_later = |it: &&Sign<'_>| {
        it.event().file == sign.event().file && it.event().line > sign.event().line
    };
    let mut later = standing.iter().filter(is_later);
    later.any(|it| is_another_cause(it) || it.is_the_programs_last_word())
}

fn faults_on_the_line_of(sign: &Sign<'_>, standing: &[Sign<'_>]) -> FaultSet {
    let of_its_line = standing.iter().filter(|it| it.is_on_the_line_of(sign));
    of_its_line.filter_map(Sign::fault).collect()
}
