//! Other programs, run with a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ucx_check_core::internal::{escape, quote};

use crate::Failure;

/// The most that is kept of each stream; a sick UCX can log without end.
const MAX_OUTPUT: usize = 16 << 20;
const GRACE: Duration = Duration::from_millis(500);

pub struct Finished {
    /// `None` if it was still running at the limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its first complaint, fit to print.
    pub fn complaint(&self) -> String {
        let line = self
            .stderr
            .lines()
            .find(|line| !line.trim().is_empty() && !line.contains("queued and waiting"));
        let silent = if self.status.is_some() {
            "it failed, and did not say why"
        } else {
            "no answer in time"
        };
        escape(line.unwrap_or(silent).as_bytes(), 200)
    }
}

/// Runs a command until it ends or `limit` passes, and returns what it had printed by then.
pub fn run(
    command: &mut Command,
    input: Option<File>,
    limit: Duration,
) -> Result<Finished, Failure> {
    let input = input
        .and_then(|mut file| file.rewind().ok().map(|()| Stdio::from(file)))
        .unwrap_or_else(Stdio::null);
    let spawned = command
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        spawned.map_err(|error| format!("cannot run {}: {error}", quote(command.get_program())))?;
    let (stdout, stderr) = (
        Collector::of(child.stdout.take()),
        Collector::of(child.stderr.take()),
    );
    let status = wait(&mut child, limit);
    if status.is_none() {
        // srun needs the first of these to give its allocation back.
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let _ = i32::try_from(child.id()).map(|pid| kill(Pid::from_raw(pid), signal));
            if wait(&mut child, GRACE).is_some() {
                break;
            }
        }
    }
    Ok(Finished {
        status,
        stdout: stdout.finish(),
        stderr: stderr.finish(),
    })
}

/// The output of a command that has to succeed.
pub fn output(command: &mut Command, limit: Duration) -> Result<String, Failure> {
    let finished = run(command, None, limit)?;
    match finished.status {
        Some(status) if status.success() => Ok(finished.stdout),
        _ => Err(format!(
            "{} failed: {}",
            quote(command.get_program()),
            finished.complaint()
        )),
    }
}

fn wait(child: &mut Child, limit: Duration) -> Option<ExitStatus> {
    poll(limit, || child.try_wait().ok().flatten())
}

fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let end = Instant::now() + limit;
    loop {
        match attempt() {
            None if Instant::now() < end => thread::sleep(Duration::from_millis(5)),
            result => return result,
        }
    }
}

/// Reads a pipe on a thread, since a grandchild can keep it open for good.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: thread::JoinHandle<io::Result<()>>,
}

impl Collector {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let (Some(mut pipe), mut chunk) = (pipe, [0; 8192]) else {
                return Ok(());
            };
            while let length @ 1.. = pipe.read(&mut chunk)? {
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                let room = MAX_OUTPUT.saturating_sub(bytes.len());
                bytes.extend(chunk.iter().take(length.min(room)));
            }
            Ok(())
        });
        Self { bytes, reader }
    }

    fn finish(self) -> String {
        poll(GRACE, || self.reader.is_finished().then_some(()));
        String::from_utf8_lossy(&self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
            .into_owned()
    }
}
