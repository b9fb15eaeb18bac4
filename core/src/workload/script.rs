//! The text of what a task runs. It is searched for words, and not understood.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Launch;
use super::program::{Program, is_shell_or_python};
use crate::host::Host;
use crate::launchers::is_launcher;
use crate::model::role::Role;

/// The command line, and then the script that it is certain to read.
pub(super) fn text(host: &Host, launch: &Launch) -> String {
    let mut text = String::new();
    for word in &launch.command {
        text += &word.to_string_lossy();
        text.push('\n');
    }
    let script = file(host, launch).and_then(|file| host.read_text(&file));
    if let Some(script) = script.filter(|script| !script.starts_with("\x7fELF")) {
        text += &script;
    }
    text
}

fn file(host: &Host, launch: &Launch) -> Option<PathBuf> {
    let (program, arguments) = launch.command.split_first()?;
    if launch.role == Role::Batch {
        return Some(program.into());
    }
    if launch.hints.container {
        return None;
    }
    if is_shell_or_python(program) {
        let first = arguments.first()?;
        if first.as_encoded_bytes().starts_with(b"-") {
            return None;
        }
        return Some(Path::new(first).to_owned());
    }
    if Program::by_name(program).is_some() {
        return None;
    }
    host.find_program(program, &launch.environment)
}

/// The words outside comments that name an mpirun or an mpiexec.
pub(super) fn launchers_in(script: &str) -> Vec<&str> {
    let commands = script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let words =
        commands.flat_map(|line| line.split([' ', '\t', '\'', '"', ';', '=', '(', ')', '`']));
    words.filter(|word| is_launcher(OsStr::new(word))).collect()
}
