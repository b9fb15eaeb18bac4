//! `ucx-check explain`, on logs as they really come.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod audit;
mod forms;
mod large_logs;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use ucx_check_core::internal::logs::likely_fault;
use ucx_check_core::{FaultId, LogReader};

const MEMLOCK: &str = "[1700000000.000001] [NODE:4242:0]       ib_iface.c:1060 UCX  ERROR ibv_create_cq(cqe=4096) failed: \
    Cannot allocate memory : Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)\n";
const NOISE: &str = "[n1:1:0] ucp_context.c:1 UCX  WARN  network device 'mlx5_1:1' is not available, please use one or more of: 'eth0'(tcp)\n";
const FILLER: &str = "step 1200: residual 3.1e-07, wall time 0.93 s, nothing to report\n";

fn samples() -> impl Iterator<Item = (Option<FaultId>, String)> {
    let rows = include_str!("../samples.tsv")
        .lines()
        .filter_map(|line| line.split_once('\t'));
    rows.map(|(id, log)| (id.parse().ok(), log.replace("\\n", "\n") + "\n"))
}

fn failed_job() -> String {
    let ranks: String = ["n004", "n006", "n005"]
        .map(|node| MEMLOCK.replace("NODE", node))
        .concat();
    format!(
        "starting\n{NOISE}{ranks}srun: Job step aborted: Waiting up to 32 seconds for job step to finish.\n"
    )
}

/// Standard output, standard error and the status.
fn run(arguments: &[&str], input: &[u8]) -> (String, String, i32) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucx-check"));
    let mut child = command
        .arg("explain")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
        output.status.code().unwrap(),
    )
}

fn answer(input: &[u8]) -> Value {
    serde_json::from_str(&run(&["--json"], input).0).unwrap()
}

fn wrap(text: &str, width: usize, quote: &str) -> String {
    let mut wrapped = String::new();
    for line in text.lines() {
        let mut column = 0;
        wrapped += quote;
        for word in line.split_inclusive(' ') {
            if column > 0 && column + word.len() > width {
                (wrapped, column) = (format!("{}\r\n{quote}", wrapped.trim_end()), 0);
            }
            (wrapped, column) = (wrapped + word, column + word.len());
        }
        wrapped += "\r\n";
    }
    wrapped
}

#[test]
fn the_answer_as_text() {
    let (text, _, status) = run(&[], failed_job().as_bytes());
    assert_eq!(status, 1);
    insta::assert_snapshot!(text);
}

#[test]
fn what_ended_a_job_is_told_apart_from_its_harmless_warnings() {
    for (ending, kind, fault, words) in [
        (
            "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0 cgroup.",
            "out-of-memory",
            Some("out-of-memory"),
            "cause: out-of-memory",
        ),
        (
            "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
            "time-limit",
            None,
            "at its time limit, with no error before that",
        ),
        (
            "[n1:1:0] Caught signal 11 (Segmentation fault: address not mapped)\n 0 libucs.so.0(ucs_handle_error+0x2dc)",
            "application",
            None,
            "first error: on n1\n  line 2: [n1:1:0] Caught signal 11",
        ),
    ] {
        let log = format!("{NOISE}{ending}\n");
        let found = answer(log.as_bytes());
        assert_eq!(
            json!([
                found["findings"][0]["id"],
                found["findings"][1],
                found["ended_by"]["kind"]
            ]),
            json!([fault, null, kind])
        );
        let (text, _, status) = run(&[], log.as_bytes());
        assert!(
            text.contains(words) && status == i32::from(fault.is_some()),
            "{text}"
        );
    }
}

#[test]
fn a_fault_that_hung_a_job_until_its_time_limit_is_still_the_cause() {
    let limit = "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n";
    assert_eq!(
        likely_fault((failed_job() + limit).as_bytes()),
        Some(FaultId::MemlockLimit)
    );
    assert_eq!(
        likely_fault((failed_job() + &FILLER.repeat(500) + limit).as_bytes()),
        None
    );
}

#[test]
fn nothing_known_is_said_so() {
    let exited = "srun: error: n1: task 0: Exited with exit code 1\n";
    let unknown = format!(
        "first error: on n1\n  line 1: {exited}this is no known fault of the cluster or the launch\n"
    );
    for (log, text) in [
        ("", "no failure seen\n"),
        (FILLER, "no failure seen\n"),
        (exited, &unknown),
    ] {
        assert_eq!(run(&["-"], log.as_bytes()), (text.into(), String::new(), 0));
    }
}

#[test]
fn everything_at_once_fits_in_25_lines_and_prints_no_raw_control() {
    let log: String = samples()
        .filter(|(fault, _)| fault.is_some())
        .map(|(_, log)| log.replace('\n', " \u{9b}\x07\x1b]0;x\n"))
        .collect();
    let text = run(&[], log.as_bytes()).0;
    assert!(
        (8..=25).contains(&text.lines().count())
            && !text.chars().any(|c| c.is_control() && c != '\n'),
        "{text}"
    );
}

#[test]
fn an_exception_and_an_ending_are_events_with_their_rank_and_file() {
    let mut reader = LogReader::new();
    for log in [
        "0: [rank2]: Traceback (most recent call last):\n0: [rank2]: KeyError: 'label'\n",
        "[1,5]<stderr>:[n2:7] Signal: Segmentation fault (11)\n",
    ] {
        reader.read(log.as_bytes()).unwrap();
    }
    let events = reader.events().into_iter();
    let events =
        events.map(|event| json!([event.file, event.line, event.rank, event.node, event.text]));
    assert_eq!(
        Value::from_iter(events),
        json!([
            [0, 2, 2, null, "KeyError: 'label'"],
            [1, 1, 5, "n2", "[n2:7] Signal: Segmentation fault (11)"]
        ])
    );
    assert!(reader.first_cause().is_none());
}

#[test]
fn a_traceback_is_judged_by_its_last_exception() {
    let raised = |name: &str| format!("Traceback (most recent call last):\n  f()\n{name}: x\n");
    let link = "\nDuring handling of the above exception, another exception occurred:\n\n";
    for (log, kind) in [
        (raised("KeyError"), "application"),
        (raised("RuntimeError"), "unknown"),
        (raised("KeyError") + link + &raised("OSError"), "unknown"),
    ] {
        assert_eq!(answer(log.as_bytes())["ended_by"]["kind"], kind, "{log}");
    }
}

#[test]
fn sure_leaves_out_what_is_only_likely() {
    let log = b"OSError: [Errno 98] Address already in use\n";
    assert_eq!(answer(log)["findings"][0]["certainty"], "likely");
    let (text, _, status) = run(&["--sure"], log);
    assert!(
        text.ends_with("no fault is certain; run without --sure to see likely ones\n")
            && status == 0
    );
    assert!(run(&[], log).0.starts_with("likely cause: "));
    assert!(run(&[], failed_job().as_bytes()).0.starts_with("cause: "));
    assert_eq!(run(&["--sure"], failed_job().as_bytes()).2, 1);
}

#[test]
fn a_proxy_that_only_lost_its_peer_is_not_blamed_for_the_next_line() {
    let log = "[n2:68   :0:68] Caught signal 7 (Bus error: nonexistent physical address)\n\
        11  /lib/x86_64-linux-gnu/libmpich.so.12(MPI_Init+0x1c) [0x7f5fbf538c2c]\n\
        [proxy:0:0@n1] main (pm/pmiserv/pmip.c:169): demux engine error waiting for event\n\
        YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Bus error (signal 7)\n";
    let (text, _, _) = run(&[], log.as_bytes());
    assert!(text.contains("shm-too-small on n2,"), "{text}");
}
