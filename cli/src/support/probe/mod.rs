//! `--probe`: what the environment's own UCX really gets. It runs in a child, since it may crash or hang.

pub mod ucp;

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use ucx_check_core::internal::text::{escape, quote};
use ucx_check_core::{FaultId, Finding, Remedy, Severity};

use crate::Failure;
use crate::support::{child, logs, this_node};

/// Starts the child's own lines, among UCX's.
const MARK: &str = "ucx-check-probe: ";
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Probed {
    version: Option<String>,
    /// Each transport, with its device.
    resources: Vec<(String, String)>,
    state: State,
}

enum State {
    Absent,
    Works,
    Broken(FaultId, String),
}

pub fn run() -> Result<Probed, Failure> {
    run_with(&[])
}

/// With these variables set or removed.
pub fn run_with(changes: &[(&OsStr, Option<&OsStr>)]) -> Result<Probed, Failure> {
    let mut command = Command::new("/proc/self/exe");
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let finished = child::run(command.arg("probe-child"), None, PATIENCE)?;
    let said = |what: &str| {
        finished
            .stdout
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(MARK)?.strip_prefix(what))
    };
    let stage = said("stage ").unwrap_or("starting");
    let broken = |what: String| {
        let log = format!("{}\n{}", finished.stdout, finished.stderr);
        let error = log
            .lines()
            .find_map(|line| line.split_once(" ERROR "))
            .map(|(_, text)| escape(text.trim().as_bytes(), 200));
        let fault = logs::likely_fault(log.as_bytes()).unwrap_or(FaultId::RdmaStackMismatch);
        State::Broken(
            fault,
            format!(
                "UCX {what}{}",
                error.map(|error| format!(": {error}")).unwrap_or_default()
            ),
        )
    };
    let state = match (finished.status, said("failed ")) {
        _ if said("done").is_some() => State::Works,
        _ if said("absent").is_some() => State::Absent,
        (_, Some(why)) => broken(format!("failed while {stage} ({})", quote(why))),
        (None, _) => broken(format!("hung for {} s while {stage}", PATIENCE.as_secs())),
        (Some(status), _) => match status.signal() {
            Some(signal) => broken(format!("crashed with signal {signal} while {stage}")),
            None => broken(format!("ended the process while {stage}")),
        },
    };
    let resource = |line: &str| {
        let (transport, device) = line
            .contains(" resource ")
            .then(|| line.split_whitespace().last())??
            .split_once('/')?;
        Some((quote(transport), quote(device)))
    };
    let resources = finished
        .stdout
        .lines()
        .filter(|line| line.starts_with('#'))
        .filter_map(resource)
        .collect();
    Ok(Probed {
        version: said("version ").map(quote),
        resources,
        state,
    })
}

impl Probed {
    pub fn finding(&self) -> Option<Finding> {
        let State::Broken(fault, message) = &self.state else {
            return None;
        };
        let manual = fault.manual();
        let mut finding = Finding::new(
            *fault,
            Severity::Error,
            manual.scope,
            message.clone(),
            Remedy::new(manual.user, manual.admin),
        );
        finding.node = Some(this_node::name());
        Some(finding)
    }

    /// What there is to say when nothing is wrong.
    pub fn summary(&self) -> Option<String> {
        let resources: Vec<_> = self
            .resources
            .iter()
            .map(|(transport, device)| format!("{transport}/{device}"))
            .collect();
        match self.state {
            State::Absent => Some(
                "no UCX is installed here (libucp.so.0 is not found), so there is nothing to probe"
                    .into(),
            ),
            State::Works => Some(format!(
                "UCX {} opened a worker and registered memory, with {}",
                self.version.as_deref().unwrap_or_default(),
                resources.join(" ")
            )),
            State::Broken(..) => None,
        }
    }

    pub fn as_json(&self) -> Value {
        let state = match self.state {
            State::Absent => "absent",
            State::Works => "ok",
            State::Broken(..) => "failed",
        };
        let transports: Vec<_> = self
            .resources
            .iter()
            .map(|(name, device)| json!({"name": name, "device": device}))
            .collect();
        json!({"state": state, "ucx": self.version, "transports": transports})
    }
}
