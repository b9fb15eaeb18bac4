//! The `ucx-check` command. This is a library only so that tests can reach its parsers; nothing in it is stable.
#![doc(hidden)]
#![allow(missing_docs)]

mod args;
mod doctor;
pub mod explain;
mod faults;
mod manual;
mod node;
mod run;
pub mod support;
pub mod sweep;

use std::process::ExitCode;

use clap::Parser;

use args::{Cli, Command};
use support::{output, probe};

/// Why a command could not do its work, as a sentence for the user.
pub type Failure = String;

const WRONG_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let in_run = std::env::args_os().nth(1).is_some_and(|word| word == "run");
            let status = if in_run {
                run::OWN_FAILURE
            } else {
                WRONG_USAGE
            };
            return ExitCode::from(if error.use_stderr() { status } else { 0 });
        }
    };
    let result = match cli.command {
        Command::Node(options) => node::main(&options, cli.json),
        Command::Run(options) => Ok(run::main(&options, cli.json)),
        Command::Explain(options) => explain::main(&options, cli.json),
        Command::Faults(options) => Ok(faults::main(options.id, cli.json)),
        Command::Doctor(options) => doctor::main(&options, cli.json),
        Command::Sweep(options) => sweep::main(&options, cli.json),
        Command::Survey(options) => Ok(sweep::survey::main(&options)),
        Command::Series { plugin } => doctor::print_series(&plugin),
        Command::ProbeChild => Ok(probe::ucp::main()),
        Command::Generate { directory } => manual::generate(&directory),
    };
    result.unwrap_or_else(|failure| {
        output::complain(&failure);
        ExitCode::from(WRONG_USAGE)
    })
}
