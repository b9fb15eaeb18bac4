//! `ucx-check doctor`. It reads, and changes nothing.

mod addresses;
mod installation;
mod plugin_file;
mod settings;

use std::process::{Command, ExitCode};
use std::time::Duration;

use serde_json::json;
use ucx_check_core::internal::text::escape;
use ucx_check_core::{Scope, Severity};

use crate::support::child;
use crate::support::config::slurm_conf::SlurmConf;
use crate::support::config::{self, Place};
use crate::support::output::{self, Item, bold};
use crate::{Failure, args};

/// One thing to put right.
struct Advice {
    id: &'static str,
    severity: Severity,
    place: Place,
    message: String,
    cure: Cure,
}

enum Cure {
    /// The exact line for that place.
    Write(String),
    Do(String),
}

impl Advice {
    fn error(id: &'static str, place: Place, message: String, cure: Cure) -> Self {
        Self {
            id,
            severity: Severity::Error,
            place,
            message,
            cure,
        }
    }

    fn warning(id: &'static str, place: Place, message: String, cure: Cure) -> Self {
        Self {
            id,
            severity: Severity::Warning,
            place,
            message,
            cure,
        }
    }

    fn line(&self) -> Option<String> {
        let Cure::Write(line) = &self.cure else {
            return None;
        };
        Some(escape(line.as_bytes(), 4096))
    }

    fn remedy(&self) -> String {
        match &self.cure {
            Cure::Write(_) => format!(
                "{} {}",
                if self.place.line == 0 {
                    "add:  "
                } else {
                    "write:"
                },
                self.line().unwrap_or_default()
            ),
            Cure::Do(what) => format!("do:    {what}"),
        }
    }

    fn item(&self) -> Item {
        let message = format!("{}: {}", self.place, self.message);
        Item::new(
            self.id,
            self.severity,
            Scope::Site,
            message,
            ("", &self.remedy()),
        )
        .with("file", Place::end_of(&self.place.file).to_string())
        .with("line", (self.place.line > 0).then_some(self.place.line))
        .with("write", self.line())
    }
}

/// What the controller is running with.
fn ask_controller(conf: Option<&SlurmConf>) -> Result<SlurmConf, Failure> {
    let mut scontrol = Command::new("scontrol");
    scontrol
        .args(["show", "config"])
        .envs(conf.map(|conf| ("SLURM_CONF", &conf.path)));
    let listing = child::output(&mut scontrol, Duration::from_secs(3))?;
    Ok(SlurmConf::from_listing(&listing))
}

/// For the packages' version.
pub fn print_series(plugin: &std::path::Path) -> Result<ExitCode, Failure> {
    let identity = plugin_file::identify(plugin)
        .ok_or_else(|| format!("{} is not a Slurm plugin", Place::end_of(plugin)))?;
    output::print(&format!("{}\n", identity.series)).map_err(|error| error.to_string())?;
    Ok(ExitCode::SUCCESS)
}

pub fn main(options: &args::Doctor, json: bool) -> Result<ExitCode, Failure> {
    let (conf, local) = match options.config.clone().or_else(config::locate) {
        Some(path) => (SlurmConf::read(&path)?, true),
        None if std::env::var_os("SLURM_CONF_SERVER").is_some() => (ask_controller(None)?, false),
        None => {
            return Err("found no slurm.conf: give --config or set SLURM_CONF; in a configless cluster, run this on \
                the controller or on a node with slurmd"
                .into());
        }
    };
    let slurm = plugin_file::Installation::find(&conf);
    let mut advice = match local {
        true => installation::check(&conf, &slurm)?,
        false => {
            output::complain(
                "this host has no plugstack.conf of its own, so the plugin's installation is not checked",
            );
            vec![]
        }
    };
    advice.extend(settings::check(&conf, &slurm));
    advice.extend(addresses::check(&conf, &slurm, local));
    advice.sort_by_key(|advice| advice.severity != Severity::Error);

    let items: Vec<_> = advice.iter().map(Advice::item).collect();
    let more = json!({"config": Place::end_of(&conf.path).to_string(), "slurm": slurm.series.map(|series| series.to_string())});
    Ok(output::finish(json, &items, more, || {
        let entry = |advice: &Advice| {
            let head = bold(&format!("{} [{}]", advice.severity.as_str(), advice.id));
            format!(
                "{}: {head}: {}\n  {}\n",
                advice.place,
                advice.message,
                advice.remedy()
            )
        };
        match advice.is_empty() {
            true => format!(
                "ucx-check: nothing is wrong with {}\n",
                Place::end_of(&conf.path)
            ),
            false => advice.iter().map(entry).collect(),
        }
    }))
}
