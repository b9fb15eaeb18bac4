//! The sums of the plugin's own lines in slurmd's logs.

use std::process::Command;

use serde_json::{Value, json};

use crate::answer;

#[test]
fn the_plugins_log_lines_are_summed_whichever_look_wrote_them() {
    let log: String = [(1, "before"), (2, "while"), (3, "after")]
        .map(|(job, look)| {
            format!(
                "[2026-01-01T00:00:00] ucx-check: job={job} step=0 uid=5 node=n{job} mode=audit \
                 look={look} fault=missing-library severity=error action=none message=\"a=b\"\n"
            )
        })
        .concat();
    let found = &answer(log.as_bytes())["findings"][0];
    assert_eq!(
        json!([found["id"], found["jobs"], found["node"]]),
        json!(["missing-library", 3, "n[1-3]"])
    );
}

#[test]
fn the_logs_of_a_thousand_nodes_name_who_is_affected_and_older_lines_count_too() {
    let directory = tempfile::tempdir().unwrap();
    let line = |job: u32, rest: &str| {
        format!(
            "ucx-check: job={job} step=0 uid={} node=n{job} mode=audit fault=shm-too-small \
             severity=error scope=node action=none {rest} message=\"program=no\"",
            job % 2
        )
    };
    let mut logs = Vec::new();
    for job in 0..1000 {
        let text = match job {
            0 => line(job, "would=refused"),
            1 => json!({"MESSAGE": line(job, "would=refused look=before program=a\u{1b}")})
                .to_string(),
            2 => line(999, "would=none look=after program=b"),
            3 => line(job, "look=before").replace("action=none", "action=refused"),
            4 => line(job, "would=fixed").replace("job=4", "job=-"),
            _ => format!(
                "Dec 27 n{job} slurmstepd[9]: {}",
                line(job, "would=none look=before program=b")
            ),
        };
        logs.push(directory.path().join(format!("{job}.log")));
        std::fs::write(&logs[job as usize], text + "\n").unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_ucx-check"))
        .args(["explain", "--json"])
        .args(logs)
        .output();
    let answer: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let affected = &answer["findings"][0]["affected"];
    let users = [0, 1].map(|uid| json!({"uid": uid, "jobs": 1}));
    let programs = [json!({"name": "a\\u001b", "jobs": 1})];
    assert_eq!(
        affected["would_refuse"],
        json!({"jobs": [0, 1], "users": users, "programs": programs})
    );
    assert_eq!(affected["confirmed"]["jobs"], json!([999]));
    assert_eq!(
        affected["unconfirmed"]["programs"],
        json!([{"name": "b", "jobs": 994}])
    );
    assert_eq!(affected["refused"]["jobs"], json!([3]));
    assert_eq!(affected["submitted"]["users"], json!([users[0]]));
}
