//! Logs of many blocks, lines and hosts.

use std::io::Write;
use std::process::Command;

use serde_json::json;
use ucx_check_core::LogReader;

use crate::{FILLER, MEMLOCK, answer, wrap};

/// What ranks print while they wait. Unlike `FILLER`, it shows no work.
const WAITING: &str = "still waiting for the other ranks to connect, nothing to report\n";

#[test]
fn deep_in_a_large_log_each_message_is_counted_once_on_its_own_line() {
    // Past the part that one thread reads, and across many block boundaries.
    let (mut log, start) = (FILLER.repeat(70_000), 70_001);
    for index in 0..600 {
        log += &wrap(
            &MEMLOCK.replace("NODE", &format!("n{index}")),
            [1000, 72, 50][index % 3],
            ["", "> "][index % 2],
        );
        log += &WAITING.repeat(index % 97);
    }
    for (bytes, line) in [
        (log.clone(), start),
        (log.replace(['\n', '\r', '>'], " "), 1),
    ] {
        let found = &answer(bytes.as_bytes())["findings"][0];
        assert_eq!(
            json!([
                found["occurrences"],
                found["node"],
                found["evidence"][0]["line"]
            ]),
            json!([600, "n[0-599]", line])
        );
    }
}

#[test]
fn a_flood_is_counted_in_full_and_hides_no_other_line() {
    let flood = |hosts: std::ops::Range<u32>| -> String {
        let lines = hosts.map(|host| MEMLOCK.replace("NODE", &format!("n{host}")));
        lines.collect()
    };
    let other = "srun: error: CPU binding outside of job step allocation\n";
    let log = flood(0..7000) + other + &flood(7000..9000);
    let found = &answer(log.as_bytes())["findings"];
    assert_eq!(
        json!([
            found[0]["occurrences"],
            found[0]["node"],
            found[1]["evidence"][0]["line"]
        ]),
        json!([9000, "n[0-8999]", 7001])
    );
}

#[test]
fn blank_lines_at_the_start_of_a_log_or_a_block_are_counted() {
    for blank in [1, 300_000] {
        let log = "\n".repeat(blank) + MEMLOCK;
        let found = &answer(log.as_bytes())["findings"][0];
        assert_eq!(found["evidence"][0]["line"], blank + 1);
    }
}

#[test]
fn events_tell_which_ranks_printed_a_message_first_on_any_number_of_threads() {
    let mut log = FILLER.repeat(20_000);
    for rank in (0..40).rev() {
        log += &format!("{rank:2}: [n{}:7] Too many open files\n", rank / 4).repeat(2);
        log += &FILLER.repeat(498);
    }
    let earliest = (0..16).map(|index| (39 - index, 20_001 + 500 * u64::from(index)));
    let expected: Vec<_> = earliest
        .map(|(rank, line)| (Some(rank), Some(format!("n{}", rank / 4)), line))
        .collect();
    for threads in [0, 1, 3] {
        let mut reader = LogReader::new().with_threads(threads);
        reader.read(log.as_bytes()).unwrap();
        let events = reader.events().into_iter();
        let events: Vec<_> = events
            .map(|event| (event.rank, event.node.clone(), event.line))
            .collect();
        assert_eq!(events, expected, "{threads} threads");
    }
}

#[test]
fn a_million_hosts_fit_in_130_megabytes() {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    let lines: String = (0..1_000_000)
        .map(|host| format!("[h{host:x}x:1] Too many open files\n"))
        .collect();
    log.write_all(lines.as_bytes()).unwrap();
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 130000; exec "$0" explain "$1""#])
        .arg(env!("CARGO_BIN_EXE_ucx-check"))
        .arg(log.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1000000 times"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("too many nodes"));
}
