//! The documents that are made from the code: manual pages, shell completions and the fault
//! reference.

mod markdown;
mod roff;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use ucx_check_core::internal::text::quote;

use crate::args::Cli;

#[derive(Debug, thiserror::Error)]
#[error("cannot write to {}: {source}", quote(directory))]
pub struct GenerateError {
    directory: PathBuf,
    source: io::Error,
}

pub fn generate(directory: &Path) -> Result<ExitCode, GenerateError> {
    write_all(directory).map_err(|source| GenerateError {
        directory: directory.into(),
        source,
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_all(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    fs::write(directory.join("ucx-check.1"), roff::command()?)?;
    fs::write(directory.join("ucx-check-faults.7"), roff::faults())?;
    fs::write(directory.join("spank_ucx_check.8"), roff::plugin())?;
    fs::write(directory.join("ucx-check.bash"), completion(Shell::Bash))?;
    fs::write(directory.join("_ucx-check"), completion(Shell::Zsh))?;
    fs::write(directory.join("ucx-check.fish"), completion(Shell::Fish))?;
    fs::write(directory.join("faults.md"), markdown::faults())
}

fn completion(shell: Shell) -> Vec<u8> {
    // The generators would offer the hidden commands too.
    let whole = Cli::command();
    let mut visible = Command::new("ucx-check")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(visible_commands(&whole));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible, "ucx-check", &mut script);
    script
}

fn visible_commands(cli: &Command) -> impl Iterator<Item = Command> {
    cli.get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned()
}
