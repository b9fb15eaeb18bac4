//! Work that may block, given up on when its time is over.
//!
//! A thread that is stuck in a file system holds up its process's exec and its exit. So a thread
//! serves only for name services and Slurm's own calls, and files are read by a detached process.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};

use crate::host::Host;

/// Why work gave no result.
#[derive(Debug, thiserror::Error)]
pub enum GaveUp {
    /// It took too long.
    #[error("the deadline of {} ms passed", .0.as_millis())]
    Deadline(Duration),
    /// Its thread panicked.
    #[error("the check panicked")]
    Panicked,
    /// Its process ended without an answer.
    #[error("the process that was looking died")]
    Died,
    /// The command is missing, or has failed.
    #[error("the command gave no answer")]
    NoAnswer,
    /// The system had no thread for it.
    #[error("cannot start a thread: {0}")]
    NoThread(io::Error),
    /// The system had no process for it.
    #[error("cannot start a process: {0}")]
    NoProcess(io::Error),
}

/// Runs work in a process that nothing waits for past a limit, and returns the bytes that it made.
pub type Detach = fn(Duration, &dyn Fn() -> Vec<u8>) -> Result<Vec<u8>, GaveUp>;

/// Has `work` glance at this host. If that is not enough, has it look again in a detached process,
/// from which its result comes back as bytes.
pub(super) fn look<T>(
    limit: Duration,
    detach: Detach,
    work: impl Fn(Host) -> T,
    encode: fn(&T) -> Vec<u8>,
    decode: fn(&[u8]) -> Option<T>,
) -> Result<T, GaveUp> {
    let glance = Host::local().glancing();
    let result = work(glance.clone());
    if !glance.wanted_more() {
        return Ok(result);
    }
    let host = Host::local().for_process(Host::own_process());
    let bytes = detach(limit, &|| encode(&work(host.clone())))?;
    decode(&bytes).ok_or(GaveUp::Died)
}

/// Runs `work` on a thread of its own and waits at most `limit` for it. A thread that is late is
/// left behind.
///
/// # Errors
/// Why there is no result.
pub fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, GaveUp> {
    let mailbox = Arc::new(Mailbox {
        result: Mutex::new(None),
        has_come: Condvar::new(),
    });
    let same = Arc::clone(&mailbox);
    // It is not joined: once it has answered it only exits, and waiting for that would cost a
    // second wake-up.
    in_background(Box::new(move || {
        same.put(catch_unwind(AssertUnwindSafe(work)));
    }))?;
    let result = mailbox.take(limit).ok_or(GaveUp::Deadline(limit))?;
    result.map_err(|_| GaveUp::Panicked)
}

/// Where a thread leaves its result. A channel would add 20 KiB to the plugin.
struct Mailbox<T> {
    result: Mutex<Option<T>>,
    has_come: Condvar,
}

impl<T> Mailbox<T> {
    fn put(&self, value: T) {
        if let Ok(mut result) = self.result.lock() {
            *result = Some(value);
        }
        self.has_come.notify_one();
    }

    fn take(&self, limit: Duration) -> Option<T> {
        let result = self.result.lock().ok()?;
        let waited = self
            .has_come
            .wait_timeout_while(result, limit, |result| result.is_none());
        waited.ok()?.0.take()
    }
}

/// Starts a thread that nobody joins, and that takes none of its process's signals.
///
/// # Errors
/// The system had none.
pub fn in_background(work: Box<dyn FnOnce() + Send>) -> Result<(), GaveUp> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let spawned = thread::Builder::new().stack_size(1 << 20).spawn(work);
    if let Ok(mask) = mask {
        let _ = mask.thread_set_mask();
    }
    spawned.map(drop).map_err(GaveUp::NoThread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_answers_panics_or_is_left_behind() {
        let long = Duration::from_secs(60);
        assert!(matches!(within(long, || 7), Ok(7)));
        assert!(matches!(within(long, || panic!()), Err(GaveUp::Panicked)));
        let late = within(Duration::from_millis(10), move || thread::sleep(long));
        assert!(matches!(late, Err(GaveUp::Deadline(_))));
    }
}
