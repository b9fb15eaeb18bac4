//! The first error of a whole output, and the errors that a job outlives.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::process::Command;

use serde_json::{Value, json};
use ucx_check_core::{Certainty, Explanation, FaultId, JobState, LogReader};

const NO_LIBRARY: &str = "./profiler: error while loading shared libraries: libprobe.so.1: cannot open shared object file\n";
const NO_MODULE: &str =
    "Lmod has detected the following error: The following module(s) are unknown: \"fftw\"\n";
const GPU_MEMORY: &str =
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n";
const WATCHDOG: &str = "[rank1]:[E1 ProcessGroupNCCL.cpp:616] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=64)\n";
const EXITED: &str = "srun: error: n1: task 0: Exited with exit code 1\n";
const CANCELLED: &str = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n";
const STEP_CANCELLED: &str =
    "slurmstepd: error: *** STEP 7.0 ON n2 CANCELLED AT 2026-01-01T00:00:00 ***\n";
const KILLED: &str = "srun: error: n2: task 1: Killed\n";
const TIME_LIMIT: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n";
const OOM_KILL: &str = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n";

fn epochs(count: u32) -> String {
    (0..count)
        .map(|n| format!("epoch {n}: loss 0.{n}\n"))
        .collect()
}

/// Three lines.
fn raised(exception: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n{exception}\n"
    )
}

fn explain(logs: &[&str], state: JobState) -> Explanation {
    let mut reader = LogReader::new();
    for log in logs {
        reader.read(log.as_bytes()).unwrap();
    }
    reader.explain(state)
}

/// The outcome, the first error's line and the first fault.
fn brief(explanation: &Explanation) -> String {
    let mut words = vec![explanation.outcome.as_str().to_owned()];
    words.extend(explanation.first_error.iter().map(|it| it.line.to_string()));
    words.extend(
        explanation
            .causes
            .first()
            .map(|it| it.finding.id.to_string()),
    );
    words.join(" ")
}

fn first_cause(explanation: &Explanation) -> Option<(FaultId, Certainty)> {
    let cause = explanation.causes.first()?;
    Some((cause.finding.id, cause.certainty))
}

#[track_caller]
fn assert_each(cases: &[(&[&str], &str)]) {
    for (parts, expected) in cases {
        let log = parts.concat();
        assert_eq!(
            brief(&explain(&[&log], JobState::Unknown)),
            *expected,
            "{log:.1500}"
        );
    }
}

fn command(arguments: &[&str], log: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucx-check"));
    let output = command
        .arg("explain")
        .args(arguments)
        .arg(file.path())
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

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
fn a_failed_set_up_is_the_cause_only_of_what_it_leads_to() {
    let no_package = raised("ModuleNotFoundError: No module named 'h5py'");
    let no_input = raised("FileNotFoundError: [Errno 2] No such file or directory: 'in.dat'");
    assert_each(&[
        (
            &[NO_MODULE, &epochs(300), &no_package],
            "failed 1 software-environment",
        ),
        (
            &[NO_MODULE, "job: line 5: solver: command not found\n"],
            "failed 1 software-environment",
        ),
        (&[NO_MODULE, NO_LIBRARY], "failed 1 software-environment"),
        (&[NO_MODULE, &no_input], "failed 4"),
        (&[NO_MODULE, CANCELLED], "stopped"),
        (
            &[
                "job: line 2: activate: No such file or directory\n",
                &no_input,
            ],
            "failed 4",
        ),
        (
            &[
                "a.c:3: error: no type\nmake: *** [a.o] Error 1\n",
                "error: execve(): ./a: No such file or directory\n",
            ],
            "failed 1",
        ),
        (
            &["slurmstepd: error: Unable to move pid 7 to init root cgroup (null)\n"],
            "no-failure-seen",
        ),
        (&[NO_LIBRARY, &no_input], "failed 4"),
        (
            &["job: line 2: Export: command not found\n", &no_package],
            "failed 4 software-environment",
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
fn work_in_the_other_file_and_slurms_state_are_evidence() {
    let (work, crash) = (epochs(9), raised("KeyError: 1") + "cleaned up 3 files\n");
    for (logs, state, expected) in [
        ([&work, NO_MODULE], JobState::Unknown, "no-failure-seen"),
        ([&work, NO_LIBRARY], JobState::Unknown, "no-failure-seen"),
        (
            [&work, GPU_MEMORY],
            JobState::Unknown,
            "failed 1 gpu-out-of-memory",
        ),
        (
            ["", NO_LIBRARY],
            JobState::Failed(Some(127)),
            "failed 1 missing-library",
        ),
        (["", NO_LIBRARY], JobState::Stopped, "stopped"),
        (["", NO_MODULE], JobState::Completed, "no-failure-seen"),
        (["", &crash], JobState::Unknown, "failed 3"),
        (["", &crash], JobState::Completed, "no-failure-seen"),
        ([&work, ""], JobState::Failed(Some(1)), "failed"),
    ] {
        assert_eq!(
            brief(&explain(&logs, state)),
            expected,
            "{logs:?} {state:?}"
        );
    }
}

/// Each rank's traceback, a line of each in turn. All but `guilty` find a peer gone.
fn interleaved(ranks: u32, guilty: u32, label: fn(u32) -> String) -> String {
    let mut log = String::new();
    for line in 0..3 {
        for rank in 0..ranks {
            let exception = if rank == guilty {
                "KeyError: 'label'"
            } else {
                "RuntimeError: Connection closed by peer [10.0.0.2]:4011"
            };
            log += &format!(
                "{}{}\n",
                label(rank),
                raised(exception).lines().nth(line).unwrap()
            );
        }
    }
    log
}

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

/// Each fault that is found, with its certainty.
fn causes_beside_work(errors: &[&str]) -> String {
    let explanation = explain(&[&epochs(40), &errors.concat()], JobState::Failed(Some(1)));
    let causes = explanation.causes.iter();
    let words = causes.map(|it| format!("{} {}", it.finding.id, it.certainty.as_str()));
    words.collect::<Vec<_>>().join(", ")
}

#[test]
fn an_error_that_programs_catch_is_in_doubt_where_the_work_is_in_another_log() {
    let full = "cp: error writing x: No space left on device\n";
    let caught = raised(GPU_MEMORY).replace("<module>", "train");
    let of_a_module = caught.replace(", in train", ", in _run_module_as_main");
    let no_package = raised("ModuleNotFoundError: No module named 'solver'");
    let thrown = "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA out of memory.\n";
    for (errors, expected) in [
        (vec![GPU_MEMORY], "gpu-out-of-memory likely"),
        (vec![&caught, EXITED], "gpu-out-of-memory likely"),
        (
            vec![GPU_MEMORY, full, &no_package],
            "software-environment sure",
        ),
        (vec![&caught, &raised("KeyError: 'label'")], ""),
        (vec![&raised(GPU_MEMORY), EXITED], "gpu-out-of-memory sure"),
        (vec![&of_a_module], "gpu-out-of-memory sure"),
        (
            vec![full, "Fatal error in internal_Init: Other MPI error\n"],
            "",
        ),
        (vec![thrown], "gpu-out-of-memory sure"),
        (vec![OOM_KILL], "out-of-memory sure"),
    ] {
        assert_eq!(causes_beside_work(&errors), expected, "{errors:?}");
    }
}

#[test]
fn the_status_of_a_missing_library_outweighs_that_of_an_earlier_step() {
    let log = [
        EXITED,
        NO_LIBRARY,
        "-----\nPrimary job  terminated normally, but 1 process returned\n",
    ]
    .concat();
    for (status, expected) in [(127, "sure"), (1, "likely")] {
        let explanation = explain(&[&log], JobState::Failed(Some(status)));
        assert_eq!(explanation.causes[0].certainty.as_str(), expected);
    }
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

#[test]
fn a_program_that_did_not_load_gives_way_to_a_later_ones_fault() {
    let no_driver = "CUDA error: CUDA driver version is insufficient for CUDA runtime version\n";
    let by_mpirun = "mpirun detected that one or more processes exited with non-zero status\n";
    let by_srun = "srun: error: n2: task 1: Exited with exit code 127\n";
    for (end, state, line) in [
        ("", JobState::Unknown, 2),
        ("", JobState::Failed(Some(1)), 2),
        (by_mpirun, JobState::Failed(Some(1)), 2),
        // One rank does without a GPU, and another does not load.
        (by_mpirun, JobState::Failed(Some(127)), 1),
        (by_mpirun, JobState::Unknown, 1),
        (by_srun, JobState::Failed(Some(137)), 1),
    ] {
        let log = format!("{NO_LIBRARY}{no_driver}{end}");
        let first = explain(&[&log], state).first_error.unwrap();
        assert_eq!(first.line, line, "{state:?}: {log}");
    }
}

#[test]
fn a_failed_module_is_blamed_only_for_a_program_that_mpiexec_sought_on_path() {
    for (program, expected) in [
        ("solver", "failed 1 software-environment"),
        ("./solver", "failed 2 path-unusable"),
        ("/home/u/solver", "failed 2 path-unusable"),
    ] {
        let error = format!(
            "[proxy:0:0@n1] HYDU_create_process (utils/launch/launch.c:73): execvp error on file {program} (No such file or directory)\n"
        );
        let no_command = "job: line 4: module: command not found\n";
        assert_each(&[
            (&[NO_MODULE, &error], expected),
            (&[no_command, &error], expected),
        ]);
    }
}
