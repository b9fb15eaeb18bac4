//! Errors that a job outlives, and errors that only follow from the first.

use serde_json::{Value, json};

use crate::{
    CANCELLED, EXITED, GPU_MEMORY, NO_LIBRARY, NO_MODULE, OOM_KILL, TIME_LIMIT, WATCHDOG,
    assert_each, command, epochs, interleaved, raised,
};

#[test]
fn an_error_that_the_job_outlived_is_never_its_cause() {
    let (own, optional) = (
        raised("KeyError: 'label'"),
        raised("ModuleNotFoundError: No module named 'apex'"),
    );
    for error in [NO_LIBRARY, NO_MODULE, GPU_MEMORY, WATCHDOG, &optional] {
        for count in [5, 5000] {
            let (work, lines) = (epochs(count), error.lines().count() as u32 + count);
            assert_each(&[
                (&[error, &work], "no-failure-seen"),
                (&[error, &work, CANCELLED], "stopped"),
                (&[error, &work, TIME_LIMIT], "stopped"),
                (
                    &[error, &work, &own, EXITED],
                    &format!("failed {}", lines + 3),
                ),
                (
                    &[error, &work, OOM_KILL],
                    &format!("failed {} out-of-memory", lines + 1),
                ),
            ]);
        }
    }
}

#[test]
fn a_later_step_or_a_second_try_outlives_a_failed_one() {
    assert_each(&[
        (&[GPU_MEMORY, EXITED, &epochs(40)], "no-failure-seen"),
        (
            &[
                GPU_MEMORY,
                EXITED,
                "Done.\nCPU Efficiency: 3%\nMemory: 2 GB\n",
            ],
            "failed 1 gpu-out-of-memory",
        ),
        (
            &[&epochs(9), TIME_LIMIT, &epochs(40), GPU_MEMORY],
            "failed 51 gpu-out-of-memory",
        ),
    ]);
}

#[test]
fn what_follows_from_the_first_error_is_not_blamed() {
    let own = raised("RuntimeError: shapes cannot be multiplied");
    let killed =
        "mpirun noticed that process rank 1 with PID 0 on node n2 exited on signal 9 (Killed).\n";
    let abort = "MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD\n";
    assert_each(&[
        (&[&own, WATCHDOG, TIME_LIMIT], "failed 3"),
        (&[WATCHDOG, &own], "failed 4"),
        (
            &[GPU_MEMORY, WATCHDOG, TIME_LIMIT],
            "failed 1 gpu-out-of-memory",
        ),
        (&[WATCHDOG, TIME_LIMIT], "failed 1 collective-timeout"),
        (&[killed, OOM_KILL], "failed 1 out-of-memory"),
        (&[&epochs(9), TIME_LIMIT, &own, killed, EXITED], "stopped"),
        (&[NO_LIBRARY, "ERROR: unknown keyword\n", abort], "failed 2"),
    ]);
}

#[test]
fn an_exception_that_ended_nothing_is_passed_over() {
    let link = "\nDuring handling of the above exception, another exception occurred:\n\n";
    let full = raised("OSError: [Errno 28] No space left on device");
    assert_each(&[
        (
            &["Exception ignored in: <function f>\n", &full],
            "no-failure-seen",
        ),
        (
            &["--- Logging error ---\n", &full, &raised("KeyError: 1")],
            "failed 7",
        ),
        (
            &[&raised("KeyError: 'cached'"), link, &full],
            "failed 9 disk-full",
        ),
        (&[&raised("socket.timeout: timed out")], "failed 3"),
    ]);
}

#[test]
fn the_answer_has_the_outcome_the_first_error_and_what_was_outlived() {
    let log = NO_LIBRARY.repeat(2) + &epochs(500) + &interleaved(4, 2, |rank| format!("{rank}: "));
    let mut answer: Value = serde_json::from_str(&command(&["--json"], &log)).unwrap();
    assert!(answer["first_error"]["file"].take().is_string());
    assert_eq!(
        json!([answer["outcome"], answer["findings"], answer["first_error"]]),
        json!(["failed", [], {"file": null, "line": 513, "rank": 2, "node": null, "text": "KeyError: 'label'"}])
    );
    let outlived = &answer["outlived"];
    assert_eq!(
        json!([outlived[0]["id"], outlived[0]["occurrences"], outlived[1]]),
        json!(["missing-library", 2, null])
    );
    let start = "first error: rank 2\n  line 513: KeyError: 'label'\n  3 other ranks failed only because it had gone\n\
        this is no known fault of the cluster or the launch\n";
    assert_eq!(
        command(&[], &log),
        format!("{start}the job outlived 1 error, which --all lists\n")
    );
    assert_eq!(
        command(&["--all"], &log),
        format!("{start}outlived: missing-library, 2 times\n  line 1: {NO_LIBRARY}")
    );
}

#[test]
fn a_caught_exception_is_outlived_even_if_a_launcher_then_reports_a_failure() {
    let caught = raised(GPU_MEMORY).replace("<module>", "train");
    assert_each(&[
        (&[&caught, &epochs(40), EXITED], "failed 45"),
        (&[&caught, &epochs(5), EXITED], "failed 3 gpu-out-of-memory"),
        // What it had in its buffer may follow an exception that ends a program.
        (&[&raised(GPU_MEMORY), &epochs(40), EXITED], "failed 3"),
    ]);
}
