//! `ucx-check explain`: from a log to its cause.

mod catalogue;
mod clean;
mod diagnosis;
mod endings;
mod hosts;
mod index;
mod job;
mod pattern;
mod present;
mod scan;
mod source;
mod tally;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{LazyLock, Mutex, PoisonError};

use indicatif::ProgressBar;
use ucx_check_core::FaultId;
use ucx_check_core::internal::{Strength, escape};

use crate::{Failure, args, output};
use catalogue::Catalogue;
use diagnosis::diagnose;
use scan::Scanner;
use source::{Block, Blocks, Stream};
use tally::Tally;

/// More would only wait for the one that is reading, and each keeps its own tally.
const MAX_READERS: usize = 3;
/// A shorter read is over before a progress bar could be seen.
const LONG: u64 = 16 << 20;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);

/// Logs that are read as one job's.
struct Reading(Vec<Scanner<'static>>);

impl Reading {
    fn new(readers: usize) -> Self {
        Self((0..readers).map(|_| Scanner::new(&CATALOGUE)).collect())
    }

    /// What was read before an error still counts. Returns how much that was, and the error.
    fn read(&mut self, file: usize, stream: Stream<'_>) -> (u64, Option<io::Error>) {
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

    fn tally(self) -> Tally {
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

fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".into()
    } else {
        escape(path.as_os_str().as_encoded_bytes(), 400)
    }
}

/// The stream, and its length if that is known.
fn open(path: &Path) -> io::Result<(Stream<'static>, Option<u64>)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path)?;
    match file.metadata()? {
        about if about.is_dir() => Err(io::Error::other(
            "it is a folder; name the job's output file in it",
        )),
        about => Ok((Box::new(file), about.is_file().then_some(about.len()))),
    }
}

pub fn main(options: &args::Explain, json: bool) -> Result<ExitCode, Failure> {
    let mut paths: Vec<PathBuf> = options
        .job
        .as_deref()
        .map(job::output_files)
        .transpose()?
        .unwrap_or_default();
    paths.extend(options.logs.iter().cloned());
    if paths.is_empty() {
        if io::stdin().is_terminal() {
            return Err("name a log, give --job ID, or pipe a log in".into());
        }
        paths.push("-".into());
    }
    let mut reading = Reading::new(
        std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_READERS),
    );
    for (file, path) in paths.iter().enumerate() {
        let unreadable = |error: io::Error| format!("cannot read {}: {error}", name_of(path));
        let (stream, length) = open(path).map_err(unreadable)?;
        let bar = match length {
            Some(..LONG) => ProgressBar::hidden(),
            None if io::stdin().is_terminal() => ProgressBar::hidden(),
            Some(_) => output::progress(length, "reading {wide_bar} {bytes}/{total_bytes}"),
            None => output::progress(None, "reading {bytes}"),
        };
        let read = reading.read(file, Box::new(bar.wrap_read(stream)));
        bar.finish_and_clear();
        match read {
            (0, Some(error)) => return Err(unreadable(error)),
            (_, Some(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(unreadable(error));
            }
            (_, Some(_)) => output::complain(&format!(
                "{} is cut short; the answer is from the part before that",
                name_of(path)
            )),
            _ => {}
        }
    }

    let tally = reading.tally();
    if tally.overflowed() {
        output::complain(
            "there are too many nodes or jobs to keep them all, so their lists and counts are too short",
        );
    }
    let diagnosis = diagnose(&CATALOGUE, &tally);
    let failed = diagnosis
        .suspects
        .first()
        .is_some_and(|suspect| suspect.strength > Strength::Warning);
    let answer = match tally
        .records
        .values()
        .any(|records| records.audit || !failed)
    {
        true => present::of_period(&tally),
        false => present::of_job(
            &diagnosis,
            &paths.iter().map(|path| name_of(path)).collect::<Vec<_>>(),
        ),
    };
    Ok(output::finish(json, &answer.items, answer.more, || {
        answer.text
    }))
}
