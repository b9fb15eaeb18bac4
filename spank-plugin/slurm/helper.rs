//! Work in a child process, which can be given up on whatever it is stuck in.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, pipe2};

/// Returns the bytes that `work` made, or fewer if it died. Only for a forked task, which has a single thread.
/// `work` must not unwind.
pub fn run(limit: Duration, work: impl FnOnce() -> Option<Vec<u8>>) -> Result<Vec<u8>, String> {
    let (reader, writer) =
        pipe2(OFlag::O_CLOEXEC).map_err(|error| format!("cannot make a pipe: {error}"))?;
    // SAFETY: the task has one thread, so the child has no lock stranded that the task does not. One stranded by
    // slurmstepd's fork can only make the child miss its time.
    match unsafe { fork() }.map_err(|error| format!("cannot start a process: {error}"))? {
        ForkResult::Child => {
            // If it is left behind, it must not keep the task's output open.
            if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
                let _ = (
                    nix::unistd::dup2_stdin(&null),
                    nix::unistd::dup2_stdout(&null),
                    nix::unistd::dup2_stderr(&null),
                );
            }
            let _ = File::from(writer).write_all(&work().unwrap_or_default());
            // SAFETY: `_exit` is always safe to call, and runs none of slurmstepd's exit handlers.
            unsafe { libc::_exit(0) }
        }
        ForkResult::Parent { child } => {
            drop(writer);
            let bytes = read_until(File::from(reader), Instant::now() + limit);
            reap(child, bytes.is_some());
            bytes.ok_or_else(|| format!("the deadline of {} ms passed", limit.as_millis()))
        }
    }
}

fn read_until(mut pipe: File, end: Instant) -> Option<Vec<u8>> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 4096]);
    loop {
        let left = PollTimeout::try_from(end.checked_duration_since(Instant::now())?)
            .unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], left) {
            Err(Errno::EINTR) => continue,
            Ok(0) | Err(_) => return None,
            Ok(_) => {}
        }
        match pipe.read(&mut chunk).ok()? {
            0 => return Some(bytes),
            length => bytes.extend(chunk.get(..length)?),
        }
    }
}

/// The program must not find a child that it did not start.
fn reap(child: Pid, finished: bool) {
    if finished {
        while waitpid(child, None) == Err(Errno::EINTR) {}
        return;
    }
    let _ = kill(child, Signal::SIGKILL);
    for _ in 0..20 {
        if waitpid(child, Some(WaitPidFlag::WNOHANG)) != Ok(WaitStatus::StillAlive) {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
