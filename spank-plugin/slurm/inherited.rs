//! What a child of slurmstepd has inherited, and must not keep.

use std::fs;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::path::Path;

use nix::sys::socket::{SockType, getsockopt, sockopt};
use ucx_check_core::internal::socket_inode;

use super::helper::{let_go_of, open_descriptors};

/// slurmstepd hides from the kernel's OOM killer, which would take a rank in the place of its child.
/// It has to be done as root.
pub(super) fn give_up_oom_score() {
    if let Err(error) = fs::write("/proc/self/oom_score_adj", "0") {
        log::debug!("cannot reset the OOM score: {error}");
    }
}

/// Lets go of the pipes, terminals and connections whose other end waits for them to close, such as
/// each task's input. Standard error stays, and so does the log, which is a file or syslog's socket.
/// Returns the inodes of the connections.
pub(super) fn let_go_of_streams_but(kept: RawFd) -> io::Result<Vec<u64>> {
    let (mut streams, mut sockets) = (Vec::new(), Vec::new());
    for descriptor in open_descriptors()? {
        let target = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
        let socket = socket_inode(&target).filter(|_| is_a_connection(descriptor));
        let is_needed = descriptor == kept || descriptor == libc::STDERR_FILENO;
        if !is_needed && (socket.is_some() || is_a_pipe_or_terminal(&target)) {
            streams.push(descriptor);
            sockets.extend(socket);
        }
    }
    let_go_of(&streams)?;
    Ok(sockets)
}

fn is_a_pipe_or_terminal(target: &Path) -> bool {
    let name = target.to_string_lossy();
    name.starts_with("pipe:") || name.starts_with("/dev/pt")
}

fn is_a_connection(descriptor: RawFd) -> bool {
    // SAFETY: it was open a moment ago, and this process has no other thread that could close it.
    let socket = unsafe { BorrowedFd::borrow_raw(descriptor) };
    getsockopt(&socket, sockopt::SockType) == Ok(SockType::Stream)
}
