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

/// Whether `name` occurs other than as `$NAME`, as `${NAME}`, or just after a command that prints.
pub(super) fn may_set(script: &str, name: &str) -> bool {
    script.match_indices(name).any(|(at, _)| {
        let (before, after) = script.split_at(at);
        let before = before.trim_end_matches(is_in_a_name);
        let after = after.trim_start_matches(is_in_a_name);
        let is_read = before.ends_with('$') || (before.ends_with("${") && after.starts_with('}'));
        let command = before.trim_end_matches([' ', '\n', '"']);
        let is_shown = ["echo", "printenv", "grep"]
            .iter()
            .any(|word| command.ends_with(word));
        !is_read && !is_shown
    })
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn showing_a_variable_is_not_setting_it() {
        for script in [
            "echo $A_DIR",
            "ls ${A_DIR}/x",
            "echo \"A_DIR=$A_DIR\"",
            "printenv\nA_DIR",
        ] {
            assert!(!may_set(script, "_DIR"), "{script}");
        }
        for script in [
            "echo ${A_DIR:-/x}",
            "[ $A_DIR ] || A_DIR=/x",
            "setdefault('A_DIR', x)",
        ] {
            assert!(may_set(script, "_DIR"), "{script}");
        }
    }
}
