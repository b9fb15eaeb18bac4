//! The forms in which a log is saved, pasted or mailed.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use ucx_check_core::FaultId;
use ucx_check_core::internal::logs::likely_fault;

use crate::{MEMLOCK, answer, failed_job, run, samples, wrap};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn forms(log: &str) -> Vec<(&'static str, Vec<u8>)> {
    let each_line = |before: &str, after: &str| {
        log.lines()
            .map(|line| format!("{before}{line}{after}\n"))
            .collect::<String>()
            .into_bytes()
    };
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        (mark.to_owned() + log)
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<_>>()
    };
    vec![
        ("gzip", gzip(log.as_bytes())),
        (
            "gzip in two members",
            [gzip(b"x\n"), gzip(log.as_bytes())].concat(),
        ),
        ("CRLF", each_line("", "\r")),
        ("CR", log.replace('\n', "\r").into_bytes()),
        ("UTF-16LE", utf16("\u{feff}", u16::to_le_bytes)),
        ("UTF-16BE", utf16("\u{feff}", u16::to_be_bytes)),
        ("gzipped UTF-16", gzip(&utf16("\u{feff}", u16::to_le_bytes))),
        (
            "colours",
            log.replace(' ', "\x1b[0m \x1b[1;31m").into_bytes(),
        ),
        ("srun --label", each_line(" 12: ", "")),
        ("mpirun's tags", each_line("[1,12]<stderr>:", "")),
        ("Hydra's tags", each_line("[12] ", "")),
        ("quoted", each_line("> > ", "")),
        ("re-wrapped", wrap(log, 72, "").into_bytes()),
        ("re-wrapped and quoted", wrap(log, 60, "> ").into_bytes()),
        (
            "pasted from a mail",
            log.replace(' ', "\u{a0}")
                .replace('\'', "\u{2019}")
                .into_bytes(),
        ),
        ("one line", log.replace('\n', " ").into_bytes()),
        (
            "binary around it",
            [
                b"\xfd\xff\xfe\0\0\x80\n",
                log.replace('\n', "\0\n").as_bytes(),
                b"\0\xc3",
            ]
            .concat(),
        ),
    ]
}

#[test]
fn every_sample_gets_its_fault_in_every_form() {
    let mut wrong = String::new();
    for (fault, log) in samples() {
        let plain = ("plain", log.clone().into_bytes());
        let all = [plain].into_iter().chain(forms(&log));
        let mut answers = all.map(|(form, bytes)| (form, likely_fault(&bytes)));
        if let Some((form, found)) = answers.find(|(_, found)| *found != fault) {
            wrong += &format!("{form}: {found:?} and not {fault:?}:\n{log}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert!(
        FaultId::ALL
            .iter()
            .all(|&fault| samples().any(|(own, _)| own == Some(fault)))
    );
}

#[test]
fn every_form_gives_the_same_nodes_count_and_values() {
    for (form, bytes) in forms(&failed_job()) {
        let found = &answer(&bytes)["findings"];
        let facts = json!([
            found[0]["id"],
            found[0]["node"],
            found[0]["occurrences"],
            found[0]["values"],
            found[1]
        ]);
        assert_eq!(
            facts,
            json!(["memlock-limit", "n[004-006]", 3, {"limit": "64 KiB"}, null]),
            "{form}"
        );
    }
}

#[test]
fn unreadable_input_is_named_and_exits_2() {
    for (argument, input, why) in [
        ("/no/such.out", &b""[..], "No such file"),
        ("/", b"", "it is a folder"),
        ("-", b"\xfd7zXZ\0", "xzcat"),
    ] {
        let (text, complaint, status) = run(&[argument], input);
        assert!(
            text.is_empty() && complaint.contains(why) && status == 2,
            "{complaint}"
        );
    }
    let whole = gzip(
        (failed_job() + &(0..9000).map(|n| format!("rank {n}\n")).collect::<String>()).as_bytes(),
    );
    let (text, complaint, _) = run(&[], &whole[..whole.len() / 2]);
    assert!(
        text.contains("memlock-limit") && complaint.contains("cut short"),
        "{text}{complaint}"
    );
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn junk_around_a_message_does_not_hide_it(before in any::<Vec<u8>>(), after in any::<Vec<u8>>(), width in 30..200usize) {
        let log = [b"log\n", before.as_slice(), b"\n", wrap(MEMLOCK, width, "> ").as_bytes(), &after].concat();
        prop_assert_eq!(likely_fault(&log), Some(FaultId::MemlockLimit));
    }
}
