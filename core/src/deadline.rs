//! Work that may block, given up on when its time is over.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};

/// Runs `work` on a thread of its own and waits at most `limit` for it. A thread that is late is left behind.
///
/// # Errors
/// Says why there is no result: the time-out, a panic, or no thread to be had.
pub fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (sender, receiver) = mpsc::channel();
    // The thread inherits this mask, so that one left behind takes none of its process's signals.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let spawned = thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(move || drop(sender.send(work())));
    if let Ok(mask) = mask {
        let _ = mask.thread_set_mask();
    }
    // It is not joined: once it has answered it only exits, and waiting for that would cost a second wake-up.
    spawned.map_err(|error| format!("cannot start a thread: {error}"))?;
    match receiver.recv_timeout(limit) {
        Ok(result) => Ok(result),
        Err(RecvTimeoutError::Timeout) => {
            Err(format!("the deadline of {} ms passed", limit.as_millis()))
        }
        Err(RecvTimeoutError::Disconnected) => Err("the check panicked".into()),
    }
}
