//! The documents that are made from the code: manual pages, shell completions and the fault reference.

mod roff;

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use ucx_check_core::FaultId;
use ucx_check_core::internal::quote;

use crate::Failure;
use crate::args::Cli;
use crate::faults::{LOG_ONLY, wrap};

pub fn generate(directory: &Path) -> Result<ExitCode, Failure> {
    // The generators would offer the hidden commands too.
    let completion = |shell| {
        let (whole, mut script) = (Cli::command(), Vec::new());
        let visible = whole
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .cloned();
        let mut command = clap::Command::new("ucx-check")
            .version(env!("CARGO_PKG_VERSION"))
            .args(whole.get_arguments())
            .subcommands(visible);
        clap_complete::generate(shell, &mut command, "ucx-check", &mut script);
        script
    };
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(directory)?;
        let files = [
            ("ucx-check.1", roff::command()?),
            ("ucx-check-faults.7", roff::faults().into_bytes()),
            ("spank_ucx_check.8", roff::plugin().into_bytes()),
            ("ucx-check.bash", completion(Shell::Bash)),
            ("_ucx-check", completion(Shell::Zsh)),
            ("ucx-check.fish", completion(Shell::Fish)),
            ("faults.md", reference().into_bytes()),
        ];
        files
            .into_iter()
            .try_for_each(|(name, bytes)| std::fs::write(directory.join(name), bytes))
    };
    write()
        .map(|()| ExitCode::SUCCESS)
        .map_err(|error| format!("cannot write to {}: {error}", quote(directory)))
}

fn reference() -> String {
    let row = |fault: &FaultId| {
        let manual = fault.manual();
        format!(
            "| [`{fault}`](#{fault}) | {} | {} |\n",
            manual.title,
            if manual.check.is_some() { "yes" } else { "no" }
        )
    };
    let entry = |fault: &FaultId| {
        let manual = fault.manual();
        let plain = |text: &str| text.replace('*', "\\*");
        format!(
            "\n## {fault}\n\n{}\n\n{}\n\n- You: {}\n- Administrator: {}\n- Confirm: `{}`\n",
            wrap(manual.cause, 118),
            wrap(manual.check.unwrap_or(LOG_ONLY), 118),
            plain(manual.user),
            plain(manual.admin),
            manual.confirm,
        )
    };
    format!(
        "# Faults\n\n<!-- Made by `make docs` from core/src/faults. -->\n\n`ucx-check explain` finds all of these in a log. \
         `ucx-check faults ID` prints one entry.\n\n| Id | Fault | Checked before a launch |\n|---|---|---|\n{}{}",
        FaultId::ALL.iter().map(row).collect::<String>(),
        FaultId::ALL.iter().map(entry).collect::<String>(),
    )
}
