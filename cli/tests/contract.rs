//! The command's options, exit statuses and JSON. A change to a snapshot here may only add.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

/// With no Slurm to be found.
fn ucx_check<T: AsRef<OsStr>>(arguments: impl IntoIterator<Item = T>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucx-check"));
    command
        .args(arguments)
        .env_clear()
        .env("PATH", "/no/such")
        .env("SLURM_CONF", "/no/such/slurm.conf");
    command
}

fn run(line: &str) -> Output {
    ucx_check(line.split_whitespace()).output().unwrap()
}

fn stdout(line: &str) -> String {
    String::from_utf8(run(line).stdout).unwrap()
}

#[test]
fn the_options() {
    let options = |command: &str| {
        let help = stdout(&format!("{command} -h"));
        let listed = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'))
            .map(|line| line.trim_start().split("  ").next().unwrap());
        format!("{command}: {}\n", listed.collect::<Vec<_>>().join(" | "))
    };
    insta::assert_snapshot!(
        ["node", "run", "explain", "faults", "doctor", "sweep"]
            .map(options)
            .concat()
    );
    assert_eq!(
        stdout("--version"),
        format!("ucx-check {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn the_fault_ids() {
    let catalogue: Value = serde_json::from_str(&stdout("faults --json")).unwrap();
    let ids: Vec<_> = catalogue["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fault| fault["id"].as_str().unwrap())
        .collect();
    insta::assert_snapshot!(ids.join("\n"));
    assert!(stdout("faults MEMLOCK-limit").contains("LimitMEMLOCK=infinity"));
}

#[test]
fn the_json_of_a_finding() {
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &log,
        "srun: error: slurm_get_port: Address family '0' not supported\n",
    )
    .unwrap();
    let output = ucx_check(["explain", "--json"])
        .stdin(log.reopen().unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    insta::assert_snapshot!(format!(
        "{:#}",
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    ));
}

#[test]
fn the_exit_statuses() {
    for (line, status) in [
        ("faults", 0),
        ("", 2),
        ("faults memlock", 2),
        ("node --site mdoe=fix", 2),
        ("doctor", 2),
        ("sweep", 2),
        ("sweep -w n[0-999999999999]", 2),
        ("explain --job ;", 2),
        ("run /bin/false", 1),
        ("run --mode bogus /bin/true", 125),
        ("run", 125),
        ("run /etc/passwd", 126),
        ("run /no/such/program", 127),
    ] {
        let output = run(line);
        assert_eq!(output.status.code(), Some(status), "{line}");
        assert_eq!(output.stderr.is_empty(), status < 2, "{line}");
    }
}

/// Command lines that print something with no Slurm at hand.
const PRINTING: [&str; 9] = [
    "faults",
    "faults --json",
    "faults memlock-limit",
    "explain /dev/null",
    "node",
    "doctor --config /dev/null",
    "survey",
    "--help",
    "--version",
];

#[test]
fn output_that_cannot_be_written_is_status_2() {
    for line in PRINTING {
        let full = File::create("/dev/full").unwrap();
        let read_only = File::open("/dev/null").unwrap();
        for sink in [full, read_only] {
            let output = ucx_check(line.split(' ')).stdout(sink).output().unwrap();
            let complaint = String::from_utf8(output.stderr).unwrap();
            assert_eq!(output.status.code(), Some(2), "{line}");
            assert!(complaint.contains("cannot write to standard"), "{line}");
        }
    }
}

#[test]
fn a_reader_that_has_gone_changes_nothing() {
    for line in PRINTING {
        let mut reader = Command::new("true").stdin(Stdio::piped()).spawn().unwrap();
        let pipe = reader.stdin.take().unwrap();
        reader.wait().unwrap();
        let output = ucx_check(line.split(' ')).stdout(pipe).output().unwrap();
        let usual = run(line);
        assert_eq!(output.status, usual.status, "{line}");
        assert_eq!(output.stderr, usual.stderr, "{line}");
    }
}

#[test]
fn starting_a_program_with_sigchld_ignored_is_no_crash() {
    let output = Command::new("bash")
        .args(["-c", "trap '' CHLD; exec $0 node --probe --json"])
        .arg(env!("CARGO_BIN_EXE_ucx-check"))
        .env("SLURM_CONF", "/no/such/slurm.conf")
        .output()
        .unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(answer["probe"]["state"].is_string(), "{answer}");
}

#[test]
fn run_hands_on_arguments_and_variables_byte_for_byte() {
    let odd = OsStr::from_bytes(b"\xff%n\n--json");
    let mut command = ucx_check(["run", "/bin/sh", "-c", r#"printf %s "$0$1$UCX_TLS""#]);
    let output = command
        .arg(odd)
        .arg("--mode")
        .env("UCX_TLS", odd)
        .output()
        .unwrap();
    assert_eq!(
        (output.stdout, output.stderr),
        (b"\xff%n\n--json--mode\xff%n\n--json".to_vec(), vec![])
    );
}

#[test]
fn run_refuses_with_78_and_raises_the_soft_limit() {
    let mut strict = ucx_check(["run", "--mode", "strict", "/bin/sh", "-c", "echo ran"]);
    let output = strict
        .envs([
            ("OMPI_COMM_WORLD_SIZE", "2"),
            ("OMPI_COMM_WORLD_LOCAL_SIZE", "1"),
            ("GLOO_SOCKET_IFNAME", "absent0"),
        ])
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(78), vec![]));

    let script = "ulimit -Sl 0; exec $0 run -- /bin/bash -c '[[ $(ulimit -Sl) == $(ulimit -Hl) ]]'";
    assert!(
        Command::new("bash")
            .args(["-c", script, env!("CARGO_BIN_EXE_ucx-check")])
            .status()
            .unwrap()
            .success()
    );
}
