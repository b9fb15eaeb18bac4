//! The administrator's log: slurmd's on a node, and syslog from a client. Nothing here reaches the user.

use std::ffi::CString;
use std::os::unix::net::UnixDatagram;

use log::{Level, LevelFilter, Log, Metadata};
use ucx_check_core::internal::Record;

use super::{Context, context, sys};

struct Logger;

/// Says whether this was the first call.
pub fn install() -> bool {
    log::set_logger(&Logger)
        .inspect(|()| log::set_max_level(LevelFilter::Debug))
        .is_ok()
}

/// One finding's line.
pub fn record(record: &Record) {
    log::log!(
        if record.routine {
            Level::Debug
        } else {
            Level::Info
        },
        "{}",
        record.line
    );
}

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let line = format!("ucx-check: {}", record.args());
        // Slurm copies errors to the user once a task has its output, so only `init` may use that level.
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
            // SAFETY: the string outlives the call, and the shim passes it as an argument, never as a format.
            unsafe { sys::ucx_shim_log(level, line.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// libc's `syslog` would block on a stuck daemon, and share its settings with the program that loaded us.
fn syslog(level: Level, line: &str) {
    let priority = libc::LOG_USER
        | if level <= Level::Warn {
            libc::LOG_WARNING
        } else {
            libc::LOG_INFO
        };
    if let Ok(socket) = UnixDatagram::unbound() {
        let _ = socket
            .set_nonblocking(true)
            .and_then(|()| socket.send_to(format!("<{priority}>{line}").as_bytes(), "/dev/log"));
    }
}
