//! `ucx-check explain`: from a log to its cause.

mod job;
mod present;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::ProgressBar;
use ucx_check_core::internal::catalogue::Strength;
use ucx_check_core::internal::text::escape;

use crate::support::logs::diagnosis::diagnose;
use crate::support::logs::source::Stream;
use crate::support::logs::{CATALOGUE, Reading};
use crate::support::output;
use crate::{Failure, args};

/// More would only wait for the one that is reading, and each keeps its own tally.
const MAX_READERS: usize = 3;
/// A shorter read is over before a progress bar could be seen.
const LONG: u64 = 16 << 20;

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
