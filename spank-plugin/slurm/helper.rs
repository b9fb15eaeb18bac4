//! Work in a detached process, which can be given up on whatever it is stuck in.
//!
//! It is nobody's child, so no program finds one that it did not start. It has a session of its own
//! and none of its starter's descriptors, so it holds up no step and no pipe. It kills itself when
//! its time is over.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::killpg;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use nix::unistd::{ForkResult, alarm, fork, pipe2, setsid};
use ucx_check_core::internal::GaveUp;

use super::log;
use crate::boundary::guard;

/// Comes after the lines for the log, and before the answer.
const ANSWER: u8 = 0;
/// No answer is as long.
const MAX_BYTES: usize = 16 << 20;

/// Returns the bytes that `work` made. In a process with several threads, `work` must not call Slurm.
pub fn detach(limit: Duration, work: &dyn Fn() -> Vec<u8>) -> Result<Vec<u8>, GaveUp> {
    let end = Instant::now() + limit;
    let (reader, writer) = pipe2(OFlag::O_CLOEXEC).map_err(no_process)?;
    // SAFETY: glibc hands over the locks of malloc. Any other that a thread has left stranded only
    // makes the child miss its time.
    match unsafe { fork() }.map_err(no_process)? {
        ForkResult::Child => {
            // SAFETY: as above.
            if matches!(unsafe { fork() }, Ok(ForkResult::Child)) {
                guard("the look", || serve(writer.into(), limit, work));
                end_own_group();
            }
            // SAFETY: `_exit` is always safe to call, and runs none of Slurm's exit handlers.
            unsafe { libc::_exit(0) }
        }
        ForkResult::Parent { child } => {
            drop(writer);
            let received = read_until(reader.into(), end);
            while waitpid(child, None) == Err(Errno::EINTR) {}
            let mut parts = received.bytes.splitn(2, |&byte| byte == ANSWER);
            log::replay(parts.next().unwrap_or_default());
            if received.is_cut_short {
                return Err(GaveUp::Deadline(limit));
            }
            parts.next().map(<[u8]>::to_vec).ok_or(GaveUp::Died)
        }
    }
}

pub(super) fn no_process(error: Errno) -> GaveUp {
    GaveUp::NoProcess(error.into())
}

fn serve(mut pipe: File, limit: Duration, work: &dyn Fn() -> Vec<u8>) -> io::Result<()> {
    setsid()?;
    die_after(limit)?;
    let_go_of_all_but(pipe.as_raw_fd())?;
    log::divert_to(pipe.as_raw_fd());
    let answer = work();
    pipe.write_all(&[&[ANSWER], answer.as_slice()].concat())
}

/// Ends this process and whatever it has started, if it leads a process group.
pub(super) fn end_own_group() {
    let _ = killpg(Pid::this(), Signal::SIGKILL);
}

pub(super) fn die_after(limit: Duration) -> nix::Result<()> {
    // SAFETY: the default action runs no code of this process.
    unsafe { signal(Signal::SIGALRM, SigHandler::SigDfl) }?;
    SigSet::all().thread_unblock()?;
    alarm::set(u32::try_from(limit.as_secs() + 1).unwrap_or(u32::MAX));
    Ok(())
}

fn let_go_of_all_but(kept: RawFd) -> io::Result<()> {
    let mut descriptors = open_descriptors()?;
    descriptors.retain(|&descriptor| descriptor != kept);
    let_go_of(&descriptors)
}

/// Points each descriptor at /dev/null. Were they closed, Slurm's code might write its log into
/// whatever took their numbers.
pub(super) fn let_go_of(descriptors: &[RawFd]) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for &descriptor in descriptors {
        // SAFETY: the number stays open, so whatever owns it still has a valid descriptor.
        unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
    }
    Ok(())
}

pub(super) fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let listing = fs::read_dir("/proc/self/fd")?;
    let numbers = listing.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(numbers.collect())
}

/// What came through a pipe.
pub(super) struct Received {
    pub bytes: Vec<u8>,
    /// It was still open when the time or the room ran out.
    pub is_cut_short: bool,
}

pub(super) fn read_until(mut pipe: File, end: Instant) -> Received {
    let mut received = Received {
        bytes: Vec::new(),
        is_cut_short: true,
    };
    let mut chunk = [0; 4096];
    while received.bytes.len() < MAX_BYTES && is_ready_by(&pipe, end) {
        let Ok(length) = pipe.read(&mut chunk) else {
            break;
        };
        if length == 0 {
            received.is_cut_short = false;
            break;
        }
        received.bytes.extend(chunk.iter().take(length));
    }
    received
}

fn is_ready_by(pipe: &File, end: Instant) -> bool {
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        let left = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], left) {
            Err(Errno::EINTR) => {}
            result => return result == Ok(1),
        }
    }
    false
}
