//! The mpirun or mpiexec behind a step of daemons. Only srun, its child, can see what it was told to do.

use std::ffi::{OsStr, OsString};

use super::{Family, Program};
use crate::Host;
use crate::model::environment::Environment;

/// Options of mpirun that can bring in settings from a file.
const FROM_FILES: [&str; 4] = ["tune", "am", "app", "mca_base"];
/// Options of mpirun whose value could be taken for a program.
const WITH_WORD: [&str; 8] = [
    "map-by",
    "bind-to",
    "rank-by",
    "x",
    "host",
    "H",
    "hostfile",
    "machinefile",
];

/// What an mpirun says about interfaces. Open MPI rejects a list of ours beside one that a rank brings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Launcher {
    /// There is none, or it starts something that may yet choose.
    #[default]
    Unknown,
    /// It starts one MPI binary, and says nothing.
    Plain,
    /// Its command line, or the script that it starts, has or may have a list.
    Chooses,
}

impl Launcher {
    /// This process's parent, if `daemon` is Open MPI's.
    pub fn behind(host: &Host, daemon: &OsStr, environment: &Environment) -> Self {
        if !matches!(
            Program::by_name(daemon),
            Some(Program::Daemon(Family::OpenMpi))
        ) {
            return Self::Unknown;
        }
        let command = host.parent_command().unwrap_or_default();
        let chooses = |word: &String| {
            word.contains("_if_")
                || word.contains("param_files")
                || FROM_FILES.contains(&word.trim_start_matches('-'))
        };
        if command.iter().any(chooses) {
            return Self::Chooses;
        }
        let Some((word, file)) = program_in(host, &command, environment) else {
            return Self::Unknown;
        };
        match Program::identify(host, word.as_ref(), environment).linkage() {
            Some(_) if command.iter().all(|word| word != ":") => Self::Plain,
            None if host
                .read_text(&file)
                .is_some_and(|script| script.contains("btl_tcp_if_")) =>
            {
                Self::Chooses
            }
            _ => Self::Unknown,
        }
    }
}

/// Where Hydra's proxy is to call its mpiexec back.
pub(crate) struct Callback<'a> {
    /// Which word of the command says so.
    pub index: usize,
    pub host: &'a str,
    pub port: u16,
}

impl<'a> Callback<'a> {
    /// `None` for any other command.
    pub fn of(command: &'a [OsString]) -> Option<Self> {
        matches!(
            Program::by_name(command.first()?),
            Some(Program::Daemon(Family::Mpich))
        )
        .then_some(())?;
        let index = command.iter().position(|word| word == "--control-port")? + 1;
        let (host, port) = command.get(index)?.to_str()?.rsplit_once(':')?;
        Some(Self {
            index,
            host,
            port: port.parse().ok()?,
        })
    }
}

/// The port on which this process's parent waits for `command`, if those are an mpiexec and its proxy.
pub fn mpiexec_port(host: &Host, command: &[OsString]) -> Option<u16> {
    let port = Callback::of(command)?.port;
    matches!(
        Program::by_name(host.parent_command()?.first()?.as_ref()),
        Some(Program::Launcher)
    )
    .then_some(port)
}

/// The first word of mpirun's that is a program, and its file.
fn program_in<'a>(
    host: &Host,
    command: &'a [String],
    env: &Environment,
) -> Option<(&'a str, std::path::PathBuf)> {
    let mut words = command.iter().skip(1);
    loop {
        let word = words.next()?;
        match word
            .strip_prefix('-')
            .map(|option| option.trim_start_matches('-'))
        {
            Some(option) if option.ends_with("mca") => drop(words.nth(1)),
            Some(option) if WITH_WORD.contains(&option) => drop(words.next()),
            Some(_) => {}
            None => {
                if let Some(file) = host.find_program(word.as_ref(), env) {
                    return Some((word, file));
                }
            }
        }
    }
}
