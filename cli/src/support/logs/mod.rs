//! Reading logs: from their bytes to the faults that they show.

mod catalogue;
mod clean;
pub mod diagnosis;
mod endings;
mod hosts;
mod index;
mod pattern;
mod scan;
pub mod source;
pub mod tally;

use std::io;
use std::sync::{LazyLock, Mutex, PoisonError};

use ucx_check_core::internal::catalogue::Strength;
use ucx_check_core::{FaultId, Finding, Remedy, Severity};

use catalogue::Catalogue;
use diagnosis::diagnose;
use scan::Scanner;
use source::{Block, Blocks, Stream};
use tally::Tally;

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);

/// Logs that are read as one job's.
pub struct Reading(Vec<Scanner<'static>>);

impl Reading {
    pub fn new(readers: usize) -> Self {
        Self((0..readers).map(|_| Scanner::new(&CATALOGUE)).collect())
    }

    /// What was read before an error still counts. Returns how much that was, and the error.
    pub fn read(&mut self, file: usize, stream: Stream<'_>) -> (u64, Option<io::Error>) {
        let blocks = match source::decode(stream) {
            Ok(stream) => Mutex::new(Blocks::new(stream)),
            Err(error) => return (0, Some(error)),
        };
        let work = |scanner: &mut Scanner<'_>| {
            let mut block = Block::default();
            while blocks
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .fill(&mut block)
            {
                scanner.scan(file, &block);
            }
        };
        std::thread::scope(|scope| {
            let Some((own, others)) = self.0.split_first_mut() else {
                return;
            };
            // A thread that cannot be had only makes it slower.
            others.iter_mut().for_each(|scanner| {
                drop(std::thread::Builder::new().spawn_scoped(scope, || work(scanner)))
            });
            work(own);
        });
        let blocks = blocks.into_inner().unwrap_or_else(PoisonError::into_inner);
        (blocks.bytes_read(), blocks.error)
    }

    pub fn tally(self) -> Tally {
        self.0
            .into_iter()
            .map(|scanner| scanner.tally)
            .fold(Tally::new(CATALOGUE.patterns.len()), Tally::merge)
    }
}

/// The fault that a log in memory points to first.
pub fn likely_fault(log: &[u8]) -> Option<FaultId> {
    let mut reading = Reading::new(1);
    reading.read(0, Box::new(log));
    diagnose(&CATALOGUE, &reading.tally())
        .suspects
        .first()
        .map(|suspect| suspect.fault)
}

/// The findings that are sure enough to print unasked, the likeliest first, from one job's logs.
pub fn sure_findings(logs: &[&[u8]]) -> Vec<Finding> {
    let mut reading = Reading::new(1);
    for (file, log) in logs.iter().enumerate() {
        let lines = log.split_inclusive(|&byte| byte == b'\n');
        let theirs = lines.filter(|line| memchr::memmem::find(line, b"ucx-check: ").is_none());
        let text: Vec<u8> = theirs.flatten().copied().collect();
        reading.read(file, Box::new(text.as_slice()));
    }
    let tally = reading.tally();
    let mut findings = Vec::new();
    for suspect in diagnose(&CATALOGUE, &tally).suspects.iter().take(2) {
        if suspect.strength != Strength::Cause {
            continue;
        }
        let manual = suspect.fault.manual();
        let mut message = manual.title.to_owned();
        for (name, value) in suspect
            .hits
            .iter()
            .take(1)
            .flat_map(|hits| &hits.evidence.values)
        {
            message += &format!(" ({name}: {value})");
        }
        let remedy = Remedy::new(manual.user, manual.admin);
        findings.push(Finding::new(
            suspect.fault,
            Severity::Error,
            manual.scope,
            message,
            remedy,
        ));
    }
    findings
}
