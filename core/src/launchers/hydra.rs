//! MPICH's mpiexec, and its daemon `hydra_pmi_proxy`.
//!
//! mpiexec waits for every proxy to call it back, and never looks whether srun is still there. Only
//! a proxy that dies in mid-run ends it. After a refusal there may be none, and the job would idle
//! until its time limit. So it has to be told.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::time::Duration;

use nix::sys::socket::{MsgFlags, send};

use super::options::Grammar;
use super::rank_command::past_the_options;
use super::ranks::RankVariables;
use super::{EndedThrough, Launcher, Rank, RankCommand, is_mpi_launcher, of_daemon};
use crate::host::Host;
use crate::model::environment::Environment;

pub(crate) const HYDRA: &dyn Launcher = &Hydra;

const RANK: RankVariables = RankVariables {
    ranks: "PMI_SIZE",
    local_ranks: "MPI_LOCALNRANKS",
    global: "PMI_RANK",
    local: "MPI_LOCALRANKID",
};

/// `-hosts` and `-f` are here since they show in srun's own list of nodes.
const OPTIONS: Grammar = Grammar {
    bare: "disable-auto-cleanup envall genvall l prepend-rank print-all-exitcodes v verbose",
    with_value: "bind-to bootstrap errfile-pattern f hostfile hosts iface launcher localhost \
        machinefile map-by membind n np outfile-pattern ppn prepend-pattern rmk usize",
    with_two_values: "env genv",
    has_only_whole_names: true,
};

/// The greeting of a proxy that does not exist, on which mpiexec gives up. MPICH up to 4.0.2 reads
/// the first four bytes as the proxy's number. Later releases ignore a call without them, and read
/// numbers after them.
const NO_SUCH_PROXY: &[u8] = b"HYD\0\xff\xff\xff\xff\xff\xff\xff\xff";
const CONNECT: Duration = Duration::from_millis(500);

struct Hydra;

impl Launcher for Hydra {
    /// The ranks of Intel's mpiexec have the same variables, so a message cannot tell the two apart.
    fn name(&self) -> &'static str {
        "the mpiexec of MPICH or Intel MPI"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["mpiexec", "mpirun"]
    }

    fn daemons(&self) -> &'static [&'static str] {
        &["hydra_pmi_proxy"]
    }

    fn process_names(&self) -> &'static [&'static str] {
        &["mpiexec", "mpirun", "hydra_"]
    }

    fn mpi_type(&self) -> Option<&'static str> {
        Some("pmi2")
    }

    fn rank(&self, env: &Environment, _: Option<u32>) -> Option<Rank> {
        RANK.read(env, HYDRA)
    }

    fn read_command<'a>(&self, words: &'a [OsString]) -> RankCommand<'a> {
        read_command(words)
    }

    fn failure_messages(&self) -> &'static [&'static str] {
        &[
            "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
            "Fatal error in ",
            "[mpiexec@",
            "): execvp error on file ",
        ]
    }

    fn ended_through(&self) -> EndedThrough {
        EndedThrough::Abort
    }
}

/// Whether a launcher's name shows it to be Hydra, as `mpiexec.hydra` does.
pub(crate) fn is_named_as_hydra(program: &str) -> bool {
    program.ends_with(".hydra") || program.ends_with(".mpich")
}

fn read_command(words: &[OsString]) -> RankCommand<'_> {
    // `-genv NAME=VALUE` takes one word where `-genv NAME VALUE` takes two.
    let joined = words.windows(2).any(|pair| match pair {
        [option, value] => {
            option.as_encoded_bytes().ends_with(b"env") && value.as_encoded_bytes().contains(&b'=')
        }
        _ => false,
    });
    if joined {
        return RankCommand::default();
    }
    RankCommand {
        words: past_the_options(OPTIONS, words),
        chooses_interfaces: false,
    }
}

/// Where a proxy is to call its mpiexec back.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Callback<'a> {
    /// Which word of the command says so.
    pub index: usize,
    pub host: &'a str,
    pub port: u16,
}

impl<'a> Callback<'a> {
    /// `None` for any other command.
    pub fn of(command: &'a [OsString]) -> Option<Self> {
        if of_daemon(command.first()?) != Some(HYDRA) {
            return None;
        }
        let index = command.iter().position(|word| word == "--control-port")? + 1;
        let (host, port) = command.get(index)?.to_str()?.rsplit_once(':')?;
        Some(Self {
            index,
            host,
            port: port.parse().ok()?,
        })
    }
}

/// From srun: ends its parent, if that is an mpiexec which still waits for the proxy `command`.
///
/// # Errors
/// The system's, if the call was taken and then broke.
pub fn end_from_srun(command: &[OsString]) -> io::Result<()> {
    let Some(callback) = Callback::of(command) else {
        return Ok(());
    };
    let parent = Host::local().parent_command().unwrap_or_default();
    if !parent
        .first()
        .is_some_and(|program| is_mpi_launcher(program))
    {
        return Ok(());
    }
    for address in [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ] {
        // An mpiexec that has heard from all its proxies has stopped listening.
        if let Ok(mut call) = TcpStream::connect_timeout(&(address, callback.port).into(), CONNECT)
        {
            return call.write_all(NO_SUCH_PROXY);
        }
    }
    Ok(())
}

/// From a rank: sends what `MPI_Abort` would. mpiexec then ends every rank, and exits with
/// `status`. Says whether it was sent.
pub fn end_from_rank(environment: &Environment, status: u8) -> bool {
    let Some(socket) = environment.parse("PMI_FD") else {
        return false;
    };
    let abort = format!("cmd=abort exitcode={status}\n");
    let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
    send(socket, abort.as_bytes(), flags).is_ok()
}
