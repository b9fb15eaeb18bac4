//! The mpirun behind a step of daemons. Only srun, its child, can see what it was told to do.

use std::ffi::OsStr;

use super::Program;
use crate::Host;
use crate::environment::Environment;

/// Options of mpirun that can bring in settings from a file.
const FROM_FILES: [&str; 4] = ["tune", "am", "app", "mca_base"];
/// Options of mpirun whose value could be taken for a program.
const WITH_WORD: [&str; 8] = ["map-by", "bind-to", "rank-by", "x", "host", "H", "hostfile", "machinefile"];

/// Whether this process's parent starts one MPI binary, and says nothing about interfaces. Only then is it certain
/// that no rank brings an interface list of its own, which Open MPI would reject beside ours.
pub fn launcher_is_plain(host: &Host, daemon: &OsStr, environment: &Environment) -> bool {
    if !matches!(Program::by_name(daemon), Some(Program::Daemon(super::Family::OpenMpi))) {
        return false;
    }
    let command = host.parent_command().unwrap_or_default();
    let chooses = |word: &String| {
        word == ":"
            || word.contains("_if_")
            || FROM_FILES.contains(&word.trim_start_matches('-'))
            || word.contains("param_files")
    };
    if command.iter().any(chooses) {
        return false;
    }
    let mut words = command.iter().skip(1);
    while let Some(word) = words.next() {
        match word.strip_prefix('-').map(|option| option.trim_start_matches('-')) {
            Some(option) if option.ends_with("mca") => drop(words.nth(1)),
            Some(option) if WITH_WORD.contains(&option) => drop(words.next()),
            Some(_) => {}
            None if host.find_program(word.as_ref(), environment).is_none() => {}
            None => return Program::identify(host, word.as_ref(), environment).linkage().is_some(),
        }
    }
    false
}
