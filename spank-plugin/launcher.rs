//! What a refusal takes when the step is one of mpirun's or mpiexec's daemons.

use std::ffi::OsString;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::path::Path;
use std::time::Duration;

use ucx_check_core::Host;
use ucx_check_core::internal::{REFUSED, mpiexec_port};

/// For a message to pass through the controller, before mpirun ends the job.
pub const RELAY: Duration = Duration::from_millis(400);
/// The greeting of a proxy that does not exist, on which mpiexec gives up. MPICH up to 4.0.2 reads the first four bytes
/// as the proxy's number. Later releases ignore a call without them, and read numbers after them.
const NO_SUCH_PROXY: &[u8] = b"HYD\0\xff\xff\xff\xff\xff\xff\xff\xff";
const CONNECT: Duration = Duration::from_millis(500);
/// srun's status when a refusing task has had the step killed.
const KILLED: i32 = 128 + libc::SIGKILL;

/// mpirun throws away what its daemons print, and what the srun that starts them does.
pub fn swallows_output(daemon: Option<&OsString>) -> bool {
    daemon
        .and_then(|daemon| Path::new(daemon).file_name())
        .is_some_and(|name| name == "orted" || name == "prted")
}

/// Hydra's mpiexec waits for every proxy to call it back, and never looks whether srun is still there. Only a proxy
/// that dies in mid-run ends it. After a refusal there may be none, and the job would idle until its time limit.
///
/// For srun's last moment: by then the reason is in mpiexec's pipe, and is passed on before the call is read.
pub fn end_mpiexec(daemon: Option<&OsString>, status: i32) {
    let Some(daemon) = daemon.filter(|_| [REFUSED.into(), KILLED].contains(&status)) else {
        return;
    };
    let words: Vec<_> = std::env::args_os()
        .skip_while(|word| word != daemon)
        .collect();
    let Some(port) = mpiexec_port(&Host::local(), &words) else {
        return;
    };
    // An mpiexec that has heard from all its proxies has stopped listening.
    let call = [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ]
    .into_iter()
    .find_map(|address| TcpStream::connect_timeout(&(address, port).into(), CONNECT).ok());
    if let Some(Err(error)) = call.map(|mut call| call.write_all(NO_SUCH_PROXY)) {
        log::debug!("cannot tell mpiexec that its step has ended: {error}");
    }
}
