//! The files that a process prints to.

use std::ffi::CString;
use std::fs;
use std::mem::MaybeUninit;

use ucx_check_core::internal::after::{Output, Trail};

/// The working directory of this process, and the outputs of the one with this name in /proc. It
/// asks no file system, so a dead one does not hold it up.
pub fn trail_of(process: &str) -> Trail {
    let mut trail = Trail {
        directory: std::env::current_dir().ok(),
        outputs: Vec::new(),
    };
    for descriptor in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        if let Some(output) = output_at(&format!("/proc/{process}/fd/{descriptor}")) {
            trail.add(output);
        }
    }
    trail
}

/// Whether what this process prints to its standard error is thrown away.
pub fn errors_are_dropped() -> bool {
    fs::read_link("/proc/self/fd/2").is_ok_and(|path| path.as_os_str() == "/dev/null")
}

fn output_at(link: &str) -> Option<Output> {
    let start = cached_length(link)?;
    let path = fs::read_link(link).ok()?;
    Some(Output { path, start })
}

/// `None` for what is no regular file.
fn cached_length(path: &str) -> Option<u64> {
    let path = CString::new(path).ok()?;
    let mut about = MaybeUninit::<libc::statx>::zeroed();
    let wanted = libc::STATX_TYPE | libc::STATX_SIZE;
    // SAFETY: the path outlives the call, and `about` is valid for writes. All zeros is a valid
    // value, which stays if the call fails, and is no regular file.
    let about = unsafe {
        let flags = libc::AT_STATX_DONT_SYNC;
        libc::statx(
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            wanted,
            about.as_mut_ptr(),
        );
        about.assume_init()
    };
    let is_regular = u32::from(about.stx_mode) & libc::S_IFMT == libc::S_IFREG;
    is_regular.then_some(about.stx_size)
}
