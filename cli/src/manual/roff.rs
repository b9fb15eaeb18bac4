//! The three manual pages.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use ucx_check_core::FaultId;

use crate::args::Cli;
use crate::faults::LOG_ONLY;

const SOURCE: &str = concat!("ucx-check ", env!("CARGO_PKG_VERSION"));

/// One page for the command and all of its subcommands.
pub fn command() -> io::Result<Vec<u8>> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (man, mut page) = (Man::new(cli.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for command in cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let (man, mut part) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        writeln!(
            page,
            ".SH \"UCX-CHECK {}\"",
            command.get_name().to_uppercase()
        )?;
        for line in String::from_utf8_lossy(&part).lines() {
            writeln!(
                page,
                "{}",
                if line.starts_with(".SH") { ".sp" } else { line }
            )?;
        }
    }
    let mut end = Roff::new();
    end.control("SH", ["EXIT STATUS"]).text([roman(
        cli.get_after_help()
            .map(ToString::to_string)
            .unwrap_or_default(),
    )]);
    end.control("SH", ["SEE ALSO"])
        .text([roman("ucx-check-faults(7), spank_ucx_check(8)")]);
    end.to_writer(&mut page)?;
    Ok(page)
}

pub fn faults() -> String {
    let mut page = Roff::new();
    page.control("TH", ["ucx-check-faults", "7", "\"\"", SOURCE]);
    page.control("SH", ["NAME"]).text([roman(
        "ucx-check-faults - what kills MPI jobs at launch, and the cures",
    )]);
    page.control("SH", ["FAULTS"]);
    for fault in FaultId::ALL {
        let manual = fault.manual();
        page.control("SS", [fault.as_str()])
            .text([bold(manual.title)]);
        for paragraph in [manual.cause, manual.check.unwrap_or(LOG_ONLY)] {
            page.control("PP", [])
                .text([roman(paragraph.replace('`', ""))]);
        }
        for (label, text) in [
            ("You", manual.user),
            ("Administrator", manual.admin),
            ("Confirm", manual.confirm),
        ] {
            page.control("TP", [])
                .text([bold(label)])
                .text([roman(text)]);
        }
    }
    page.control("SH", ["SEE ALSO"])
        .text([roman("ucx-check(1), spank_ucx_check(8)")]);
    page.render()
}

pub fn plugin() -> String {
    let checked: Vec<_> = FaultId::ALL
        .iter()
        .filter(|fault| fault.manual().check.is_some())
        .map(|fault| fault.as_str())
        .collect();
    include_str!("spank_ucx_check.8")
        .replace("@SOURCE@", SOURCE)
        .replace("@FAULTS@", &checked.join(",\n").replace('-', "\\-"))
}
