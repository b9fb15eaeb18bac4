//! Whether a job was stopped from outside, and what a warning before that means.

use serde_json::{Value, json};
use ucx_check_core::{Certainty, Explanation, FaultId, JobState};

use crate::{
    CANCELLED, EXITED, KILLED, STEP_CANCELLED, TIME_LIMIT, assert_each, command, epochs, explain,
};

fn first_cause(explanation: &Explanation) -> Option<(FaultId, Certainty)> {
    let cause = explanation.causes.first()?;
    Some((cause.finding.id, cause.certainty))
}

/// srun passes Slurm's line on early, late or never, since it stops reading once a task is killed.
#[test]
fn a_step_that_is_cancelled_for_a_failed_task_was_not_stopped_from_outside() {
    let no_cm = "[1.2] [n1:34:0] rdmacm_cm.c:638 UCX ERROR rdma_create_event_channel failed: No such device\n";
    let no_directory = "slurmstepd: error: couldn't chdir to `/a': No such file or directory: going to /tmp instead\n";
    let crowded = "ucx-check: n1: warning [cpu-crowding]: 4 busy threads share 1 CPU\n";
    let abort = "MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD\n";
    for (warning, failure, expected) in [
        (no_cm, EXITED, Some(FaultId::RdmaCmMissing)),
        (no_cm, abort, None),
        (no_directory, EXITED, Some(FaultId::PathUnusable)),
        (crowded, EXITED, Some(FaultId::CpuCrowding)),
        (crowded, abort, Some(FaultId::CpuCrowding)),
    ] {
        for log in [
            [warning, failure, "", KILLED].concat(),
            [warning, failure, STEP_CANCELLED, KILLED].concat(),
            [warning, STEP_CANCELLED, failure, KILLED].concat(),
        ] {
            let explanation = explain(&[&log], JobState::Unknown);
            assert_eq!(
                first_cause(&explanation),
                expected.map(|fault| (fault, Certainty::Possible)),
                "{log}"
            );
            let first_error = explanation.first_error.unwrap();
            assert!(failure.contains(&first_error.text), "{log}");
        }
    }
}

#[test]
fn a_step_that_hung_until_it_was_cancelled_was_stopped_from_outside() {
    let lost = "ucx-check: n1: warning [rank-lost]: rank 0 has ended, and the others wait for it\n";
    for log in [
        [lost, STEP_CANCELLED, KILLED].concat(),
        [EXITED, lost, STEP_CANCELLED, KILLED].concat(),
        [lost, CANCELLED, STEP_CANCELLED, EXITED].concat(),
    ] {
        let cause = first_cause(&explain(&[&log], JobState::Unknown));
        assert_eq!(cause, Some((FaultId::RankLost, Certainty::Likely)), "{log}");
    }
    let no_cm = "UCX ERROR rdma_create_event_channel failed: No such device\n";
    assert_each(&[(&[no_cm, STEP_CANCELLED, KILLED], "stopped")]);
}

#[test]
fn a_warning_of_the_plugin_is_taken_as_it_stands_if_the_job_then_hung() {
    let warning = "ucx-check: n2: warning [rendezvous-failure]: two nodes have --node-rank=0\n\
        ucx-check: n2:   you:   give each node its own; else No module named x\n";
    let answer: Value =
        serde_json::from_str(&command(&["--json"], &(warning.to_owned() + TIME_LIMIT))).unwrap();
    let found = &answer["findings"];
    assert_eq!(
        json!([
            found[0]["node"],
            found[0]["certainty"],
            found[0]["message"],
            found[0]["remedy"],
            found[1]
        ]),
        json!(["n2", "likely", "two nodes have --node-rank=0", {"user": "give each node its own; else No module named x", "admin": ""}, null])
    );
    assert_each(&[(&[warning, &epochs(5), TIME_LIMIT], "stopped")]);
}
