//! The administrator's log: slurmd's on a node, and syslog from a client. Nothing here reaches the
//! user.

use std::ffi::CString;
use std::os::fd::RawFd;
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use log::{Level, LevelFilter, Log, Metadata};

use super::{Context, context, process, sys};

/// In a detached process, the pipe to its starter, which logs on its behalf.
static DIVERSION: AtomicI32 = AtomicI32::new(-1);

struct Logger;

/// Says whether this was the first call.
pub fn install() -> bool {
    if log::set_logger(&Logger).is_err() {
        return false;
    }
    log::set_max_level(LevelFilter::Debug);
    true
}

/// From now on each line goes to this descriptor, after its level and a blank.
pub(super) fn divert_to(pipe: RawFd) {
    DIVERSION.store(pipe, Relaxed);
}

/// Logs what a detached process has diverted.
pub(super) fn replay(lines: &[u8]) {
    for line in String::from_utf8_lossy(lines).lines() {
        let Some((level, text)) = line.split_once(' ') else {
            continue;
        };
        log::log!(level.parse().unwrap_or(Level::Info), "{text}");
    }
}

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let pipe = DIVERSION.load(Relaxed);
        if pipe >= 0 {
            return process::write_to(pipe, &format!("{} {}\n", record.level(), record.args()));
        }
        let line = format!("ucx-check: {}", record.args());
        // Slurm copies errors to the user once a task has its output, so only `init` may use that
        // level.
        let level = match (context(), record.level()) {
            (_, Level::Debug | Level::Trace) => sys::UCX_SHIM_DEBUG,
            (Context::Srun | Context::Allocator, level) => {
                syslog(level, &line);
                sys::UCX_SHIM_VERBOSE
            }
            (_, Level::Error) => sys::UCX_SHIM_ERROR,
            _ => sys::UCX_SHIM_INFO,
        };
        if let Ok(line) = CString::new(line) {
            // SAFETY: the string outlives the call, and the shim passes it as an argument, never as
            // a format.
            unsafe { sys::ucx_shim_log(level, line.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// libc's `syslog` would block on a stuck daemon, and share its settings with the program that
/// loaded us.
fn syslog(level: Level, line: &str) {
    let mut priority = libc::LOG_USER | libc::LOG_INFO;
    if level <= Level::Warn {
        priority = libc::LOG_USER | libc::LOG_WARNING;
    }
    let Ok(socket) = UnixDatagram::unbound() else {
        return;
    };
    if socket.set_nonblocking(true).is_ok() {
        let _ = socket.send_to(format!("<{priority}>{line}").as_bytes(), "/dev/log");
    }
}
