//! Which of many ranks has failed first.

use serde_json::json;
use ucx_check_core::JobState;

use crate::{EXITED, assert_each, command, epochs, explain, interleaved};

#[test]
fn the_guilty_rank_is_found_among_interleaved_tracebacks_under_each_label() {
    let labels: [fn(u32) -> String; 4] = [
        |rank| format!("{rank:4}: "),
        |rank| format!("[rank{rank}]: "),
        |rank| format!("[1,{rank}]<stderr>:"),
        |rank| format!("[{rank}] "),
    ];
    for label in labels {
        let log = interleaved(5000, 4321, label)
            + "srun: error: n1: tasks 0-4000: Exited with exit code 1\n\
            srun: error: n2: tasks 4001,4300-4999: Exited with exit code 1\n";
        let error = explain(&[&log], JobState::Unknown).first_error.unwrap();
        assert_eq!(
            json!([error.line, error.rank, error.node, error.text]),
            json!([14322, 4321, "n2", "KeyError: 'label'"])
        );
    }
}

#[test]
fn under_torchrun_a_tasks_number_is_no_ranks() {
    let log = "[rank1]: KeyError: 'label'\ntorch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n";
    let srun = "srun: error: n2: task 1: Exited with exit code 1\n";
    let root_cause = "  host      : n1.example.org\n  rank      : 1 (local_rank: 1)\n";
    for (rest, node) in [
        (srun.to_owned(), None),
        (root_cause.to_owned() + srun, Some("n1.example.org")),
    ] {
        let error = explain(&[&(log.to_owned() + &rest)], JobState::Unknown)
            .first_error
            .unwrap();
        assert_eq!(error.node.as_deref(), node);
    }
}

#[test]
fn a_rank_that_has_died_is_not_revived_by_the_progress_of_others() {
    let others: String = epochs(9000)
        .lines()
        .map(|line| format!("1: {line}\n"))
        .collect();
    assert_each(&[
        (&["0: KeyError: 1\n", EXITED, &others], "failed 1"),
        (&["0: KeyError: 1\n", &others], "no-failure-seen"),
    ]);
}

#[test]
fn where_only_echoes_remain_the_silent_rank_is_named() {
    let log = interleaved(4, 2, |rank| format!("[rank{rank}]: "));
    let log: String = log
        .split_inclusive('\n')
        .filter(|line| !line.contains("rank2"))
        .collect();
    for end in [EXITED, ""] {
        let text = command(&[], &(log.clone() + end));
        assert!(
            text.contains("3 ranks found only that a peer had gone; rank 2 printed no error"),
            "{text}"
        );
    }
}
