//! Other programs, run with a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use ucx_check_core::internal::text::{escape, quote};

/// The most that is kept of each stream; a sick UCX can log without end.
const MAX_OUTPUT: usize = 16 << 20;
const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("cannot run {program}: {source}")]
    NotStarted { program: String, source: io::Error },
    #[error("{program} failed: {complaint}")]
    Failed { program: String, complaint: String },
}

pub struct Finished {
    /// `None` if it was still running at the limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its first complaint, fit to print.
    pub fn complaint(&self) -> String {
        for line in self.stderr.lines() {
            if !line.trim().is_empty() && !line.contains("queued and waiting") {
                return escape(line.as_bytes(), 200);
            }
        }
        match self.status {
            Some(_) => "it failed, and did not say why".into(),
            None => "no answer in time".into(),
        }
    }
}

/// Runs a command until it ends or `limit` passes, and returns what it had printed by then.
pub fn run(
    command: &mut Command,
    input: Option<File>,
    limit: Duration,
) -> Result<Finished, ChildError> {
    let mut child = start(command, input).map_err(|source| ChildError::NotStarted {
        program: quote(command.get_program()),
        source,
    })?;
    let stdout = child.stdout.take().map(Collector::of);
    let stderr = child.stderr.take().map(Collector::of);
    let status = wait_or_end(&mut child, limit);
    Ok(Finished {
        status,
        stdout: stdout.map(Collector::finish).unwrap_or_default(),
        stderr: stderr.map(Collector::finish).unwrap_or_default(),
    })
}

/// The output of a command that has to succeed.
pub fn output(command: &mut Command, limit: Duration) -> Result<String, ChildError> {
    let finished = run(command, None, limit)?;
    if finished.status.is_some_and(|status| status.success()) {
        return Ok(finished.stdout);
    }
    Err(ChildError::Failed {
        program: quote(command.get_program()),
        complaint: finished.complaint(),
    })
}

fn start(command: &mut Command, input: Option<File>) -> io::Result<Child> {
    let mut stdin = Stdio::null();
    if let Some(mut file) = input {
        file.rewind()?;
        stdin = file.into();
    }
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

/// The child's status, if it ends within `limit`. Otherwise it is made to end.
fn wait_or_end(child: &mut Child, limit: Duration) -> Option<ExitStatus> {
    let pid = Pid::from_raw(child.id().try_into().ok()?);
    let ended = watch(pid);
    if ended.recv_timeout(limit).is_ok() {
        return child.wait().ok();
    }
    // srun needs the first of these to give its allocation back.
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let _ = kill(pid, signal);
        if ended.recv_timeout(GRACE).is_ok() {
            let _ = child.wait();
            break;
        }
    }
    None
}

/// Tells when a child has ended, and leaves it unreaped, so that its pid stays safe to signal.
///
/// The wait-timeout crate would do this with a handler for SIGCHLD, but that handler crashes a
/// process that was started with the signal ignored.
fn watch(pid: Pid) -> Receiver<()> {
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        while waitid(Id::Pid(pid), flags) == Err(Errno::EINTR) {}
        let _ = sender.send(());
    });
    ended
}

/// Reads a pipe on a thread, since a grandchild can keep it open for good.
struct Collector {
    chunks: Receiver<Vec<u8>>,
}

impl Collector {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            let mut room = MAX_OUTPUT;
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let kept = length.min(room);
                if kept > 0 {
                    room -= kept;
                    let _ = sender.send(buffer.iter().copied().take(kept).collect());
                }
            }
        });
        Self { chunks }
    }

    /// What has come when the pipe closes, or shortly from now.
    fn finish(self) -> String {
        let end = Instant::now() + GRACE;
        let mut bytes = Vec::new();
        loop {
            let left = end.saturating_duration_since(Instant::now());
            match self.chunks.recv_timeout(left) {
                Ok(chunk) => bytes.extend(chunk),
                Err(_) => return String::from_utf8_lossy(&bytes).into_owned(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Finished {
        run(Command::new("sh").args(["-c", script]), None, limit).unwrap()
    }

    #[test]
    fn the_status_and_both_streams_come_back() {
        let finished = shell("echo out; echo err >&2; exit 3", Duration::from_secs(60));
        assert_eq!(finished.status.unwrap().code(), Some(3));
        assert_eq!(finished.stdout, "out\n");
        assert_eq!(finished.complaint(), "err");
    }

    #[test]
    fn one_that_ignores_sigterm_is_killed() {
        let finished = shell(
            "trap '' TERM; echo $$; exec sleep 600",
            Duration::from_secs(2),
        );
        assert_eq!(finished.status, None);
        let pid = Pid::from_raw(finished.stdout.trim().parse().unwrap());
        assert_eq!(kill(pid, None), Err(Errno::ESRCH));
    }

    #[test]
    fn endless_output_is_drained_and_cut() {
        let finished = shell("head -c 20000000 /dev/zero", Duration::from_secs(60));
        assert!(finished.status.unwrap().success());
        assert_eq!(finished.stdout.len(), MAX_OUTPUT);
    }
}
