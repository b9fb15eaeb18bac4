//! `ucx-check run`: the plugin's verdict, with no plugin.

mod ranks;
mod refusal;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use serde_json::json;
use ucx_check_core::internal::{
    Choice, Environment, Handoff, Origin, REFUSED, REPAIRED, Role, Site, examine_limits, lines,
    quote, within,
};
use ucx_check_core::{Action, Finding, Host, Launch, Mode, Policy, Repair, Verdict, examine};

use crate::run::ranks::{Rank, Starter};
use crate::support::output::{self, Item};
use crate::support::{config, probe};
use crate::{args, support::this_node};

pub const OWN_FAILURE: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const SKIP_HINT: &str = "SLURM_UCX_CHECK_SKIP=";

pub fn main(options: &args::Run, json: bool) -> ExitCode {
    let site = match config::site(&options.site.arguments) {
        Ok(site) => site,
        Err(failure) => {
            output::complain(&failure);
            return ExitCode::from(OWN_FAILURE);
        }
    };
    let environment = Environment::current();
    let rank = Rank::of(&environment);
    let (defaults, complaints) = Choice::from_variables(&environment);
    complaints
        .iter()
        .filter(|_| rank.global == 0)
        .for_each(|complaint| output::complain(complaint));
    // Whoever types this command wants it to act, whatever the site's default.
    let mode = options.mode.or(defaults.mode).unwrap_or(Mode::Fix);
    let verdict = look(
        &site,
        Policy::resolve(
            &site,
            Choice {
                mode: Some(mode),
                ..defaults
            },
        ),
        options,
        &environment,
        rank,
    );
    let mut command = repaired(options.command.clone(), verdict.repairs());

    let wants_probe = options.probe
        && rank.local == 0
        && !verdict.is_refused()
        && !matches!(mode, Mode::Off | Mode::Audit);
    let probed = wants_probe.then(|| probe_for(&command, mode)).flatten();
    let refused = verdict.is_refused()
        || probed
            .as_ref()
            .is_some_and(|finding| finding.action == Action::Refused);
    if rank.local == 0 {
        let text = match json {
            true => output::document(
                &verdict
                    .findings()
                    .chain(&probed)
                    .map(Item::from)
                    .collect::<Vec<_>>(),
                json!({}),
            ),
            false => {
                let told = verdict
                    .outcome(&Origin::default(), rank.global == 0, SKIP_HINT)
                    .told;
                told + &probed
                    .map(|finding| lines(&finding, "leave out --probe, which found "))
                    .unwrap_or_default()
            }
        };
        // Standard output is the command's.
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
    if refused {
        refusal::end_the_others(rank, &environment);
        return ExitCode::from(REFUSED);
    }
    let error = command.exec();
    output::complain(&format!(
        "cannot run {}: {error}",
        quote(command.get_program())
    ));
    ExitCode::from(if error.kind() == ErrorKind::NotFound {
        NOT_FOUND
    } else {
        CANNOT_EXECUTE
    })
}

fn look(
    site: &Site,
    policy: Policy,
    options: &args::Run,
    environment: &Environment,
    rank: Rank,
) -> Verdict {
    let handoff = Handoff {
        repaired: ucx_check_core::internal::FaultSet::parse(
            &environment.text(REPAIRED).unwrap_or_default(),
        )
        .0,
        ..Handoff::default()
    };
    let launch = Launch::of(
        Role::Wrapped,
        options.command.clone(),
        environment.clone(),
        rank.shape,
    );
    // mpirun hands every rank its own node's SLURMD_NODENAME.
    let name = if rank.starter == Starter::Srun {
        this_node::name()
    } else {
        Host::local().short_name()
    };
    let launch = launch.with_node_name(name).with_handoff(handoff);
    let (copy, policy_copy) = (launch.clone(), policy.clone());
    within(site.deadline, move || {
        examine(&Host::local(), &copy, &policy_copy)
    })
    .unwrap_or_else(|why| {
        if rank.local == 0 {
            output::complain(&format!("not checked: {why}"));
        }
        examine_limits(&Host::local(), &launch, &policy)
    })
}

/// The command with its repairs. Limits are set on this process, which will become it.
fn repaired(mut words: Vec<OsString>, repairs: &[Repair]) -> Command {
    for repair in repairs {
        if let Repair::SetArgument { index, value } = repair {
            words
                .get_mut(*index)
                .into_iter()
                .for_each(|word| *word = value.into());
        }
    }
    let mut words = words.into_iter();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    for repair in repairs {
        match repair {
            Repair::SetVariable { name, value } => drop(command.env(name, value)),
            Repair::UnsetVariable { name } => drop(command.env_remove(name)),
            Repair::SetSoftLimit { resource, value } => {
                resource.set_soft_limit(*value).unwrap_or_else(|error| {
                    output::complain(&format!("cannot raise a limit: {error}"))
                });
            }
            _ => {}
        }
    }
    command
}

/// The probe loads the environment's UCX, which need not be the program's; so only `strict` refuses on its word.
fn probe_for(command: &Command, mode: Mode) -> Option<Finding> {
    let changes: Vec<_> = command.get_envs().collect();
    let mut finding = probe::run_with(&changes)
        .inspect_err(|failure| output::complain(failure))
        .ok()?
        .finding()?;
    if mode == Mode::Strict {
        finding.action = Action::Refused;
    }
    Some(finding)
}
