//! Opening the logs and reading them through, with a progress bar.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use nix::sys::resource::{Resource, getrlimit};
use ucx_check_core::internal::text::escape;

use crate::support::logs::Reading;
use crate::support::logs::source::Stream;
use crate::support::logs::tally::Tally;
use crate::support::output;

/// More would only wait for the one that is reading, and each keeps its own tally.
const MAX_READERS: usize = 3;
/// glibc reserves up to 128 MiB of addresses for each thread's heap. Where a limit denies that, it
/// spends a page on every small allocation.
const ROOM_FOR_THREADS: u64 = 1 << 30;
/// A shorter read is over before a progress bar could be seen.
const LONG: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {why}")]
pub struct Unreadable {
    name: String,
    why: io::Error,
}

struct Log {
    stream: Stream<'static>,
    length: Option<u64>,
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        return "standard input".into();
    }
    escape(path.as_os_str().as_encoded_bytes(), 400)
}

pub fn read(paths: &[PathBuf]) -> Result<Tally, Unreadable> {
    let mut reading = Reading::new(readers());
    for path in paths {
        read_one(&mut reading, path).map_err(|why| Unreadable {
            name: name_of(path),
            why,
        })?;
    }
    Ok(reading.tally())
}

fn readers() -> usize {
    for resource in [Resource::RLIMIT_AS, Resource::RLIMIT_DATA] {
        if getrlimit(resource).is_ok_and(|(soft, _)| soft < ROOM_FOR_THREADS) {
            return 1;
        }
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.min(MAX_READERS)
}

fn read_one(reading: &mut Reading, path: &Path) -> io::Result<()> {
    let log = open(path)?;
    let bar = match log.length {
        Some(..LONG) => ProgressBar::hidden(),
        None if io::stdin().is_terminal() => ProgressBar::hidden(),
        Some(_) => output::progress(log.length, "reading {wide_bar} {bytes}/{total_bytes}"),
        None => output::progress(None, "reading {bytes}"),
    };
    let progress = reading.read(Box::new(bar.wrap_read(log.stream)));
    bar.finish_and_clear();
    let Some(error) = progress.error else {
        return Ok(());
    };
    if progress.bytes == 0 || error.kind() != ErrorKind::UnexpectedEof {
        return Err(error);
    }
    output::complain(&format!(
        "{} is cut short; the answer is from the part before that",
        name_of(path)
    ));
    Ok(())
}

fn open(path: &Path) -> io::Result<Log> {
    if path == Path::new("-") {
        return Ok(Log {
            stream: Box::new(io::stdin()),
            length: None,
        });
    }
    let file = File::open(path)?;
    let about = file.metadata()?;
    if about.is_dir() {
        let why = "it is a folder; name the job's output file in it";
        return Err(io::Error::other(why));
    }
    Ok(Log {
        stream: Box::new(file),
        length: Some(about.len()).filter(|_| about.is_file()),
    })
}
