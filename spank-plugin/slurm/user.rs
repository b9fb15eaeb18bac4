//! How root has work done by the job's user: in a child that has wholly become that user.

use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{
    ForkResult, Gid, Pid, Uid, fork, pipe2, seteuid, setgroups, setresgid, setresuid, write,
};
use ucx_check_core::internal::GaveUp;

use super::helper::{die_after, no_process, read_until};
use crate::boundary::guard;

/// How often, a millisecond apart, a child that is ending is asked for. One that takes longer is
/// reaped by slurmstepd, which passes over children that are not its tasks.
const TRIES_TO_REAP: u32 = 50;

/// A job's owner, as the controller has signed it.
pub struct User {
    pub(super) uid: Uid,
    pub(super) gid: Gid,
    pub(super) groups: Vec<Gid>,
}

impl User {
    /// Waits until `work` is done, or kills it at `limit`. The child keeps slurmstepd's descriptors,
    /// for the log and the job's standard error. The kernel lets no user trace a process that was
    /// root's, or open its descriptors. All that comes back is one byte, if it lives to give one.
    pub fn run(&self, limit: Duration, work: &dyn Fn() -> u8) -> Result<Option<u8>, GaveUp> {
        let end = Instant::now() + limit;
        let (reader, writer) = pipe2(OFlag::O_CLOEXEC).map_err(no_process)?;
        // SAFETY: slurmstepd forks its tasks in the same way. glibc and Slurm hand over the locks of
        // malloc and of the log, and any other stranded lock only makes the child miss its time.
        match unsafe { fork() }.map_err(no_process)? {
            ForkResult::Child => {
                if let Some(Some(byte)) = guard("a later look", || self.take_over_for(limit, work))
                {
                    let _ = write(&writer, &[byte]);
                }
                // SAFETY: `_exit` is always safe to call, and runs none of Slurm's exit handlers.
                unsafe { libc::_exit(0) }
            }
            ForkResult::Parent { child } => {
                drop(writer);
                let received = read_until(reader.into(), end);
                // A child that is not reaped yet still has its number.
                if received.is_cut_short && is_alive(child) {
                    let _ = kill(child, Signal::SIGKILL);
                }
                reap(child);
                if received.is_cut_short {
                    return Err(GaveUp::Deadline(limit));
                }
                Ok(received.bytes.first().copied())
            }
        }
    }

    fn take_over_for(&self, limit: Duration, work: &dyn Fn() -> u8) -> Option<u8> {
        if let Err(error) = self.take_over(limit) {
            log::warn!("cannot become the job's user: {error}");
            return None;
        }
        Some(work())
    }

    /// All three ids change, so there is no way back.
    fn take_over(&self, limit: Duration) -> nix::Result<()> {
        die_after(limit)?;
        // Another thread of slurmstepd may just have put its rights aside.
        seteuid(Uid::current())?;
        match setgroups(&self.groups) {
            // A slurmd that is not root runs only its own user's jobs.
            Err(Errno::EPERM) if Uid::current() == self.uid => return Ok(()),
            result => result?,
        }
        setresgid(self.gid, self.gid, self.gid)?;
        setresuid(self.uid, self.uid, self.uid)?;
        // The kernel has done this, unless the site has set fs.suid_dumpable.
        prctl::set_dumpable(false)?;
        prctl::set_pdeathsig(Signal::SIGKILL)
    }
}

fn reap(child: Pid) {
    for _ in 0..TRIES_TO_REAP {
        if !is_alive(child) {
            return;
        }
        sleep(Duration::from_millis(1));
    }
}

/// It reaps one that is not.
fn is_alive(child: Pid) -> bool {
    waitpid(child, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive)
}
