//! `--probe`: what the environment's own UCX really gets. It runs in a child, since it may crash or
//! hang.

mod transcript;
pub mod ucp;

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use ucx_check_core::{FaultId, Finding, Remedy, Severity};

use crate::support::child::{self, ChildError};
use crate::support::this_node;

/// Starts the child's own lines, among UCX's.
const MARK: &str = "ucx-check-probe: ";
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Probed {
    version: Option<String>,
    resources: Vec<Resource>,
    state: State,
}

struct Resource {
    transport: String,
    device: String,
}

enum State {
    Absent,
    Works,
    Broken { fault: FaultId, message: String },
}

pub fn run() -> Result<Probed, ChildError> {
    run_with(&[])
}

/// With these variables set or removed.
pub fn run_with(changes: &[(&OsStr, Option<&OsStr>)]) -> Result<Probed, ChildError> {
    if cfg!(target_feature = "crt-static") {
        return Err(ChildError::Failed {
            program: "--probe".into(),
            complaint: "a static build cannot load UCX".into(),
        });
    }
    let mut command = Command::new("/proc/self/exe");
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let finished = child::run(command.arg("probe-child"), None, PATIENCE)?;
    Ok(transcript::read(&finished))
}

impl Probed {
    pub fn finding(&self) -> Option<Finding> {
        let State::Broken { fault, message } = &self.state else {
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
            .map(|resource| format!("{}/{}", resource.transport, resource.device))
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
            State::Broken { .. } => None,
        }
    }

    pub fn as_json(&self) -> Value {
        let state = match self.state {
            State::Absent => "absent",
            State::Works => "ok",
            State::Broken { .. } => "failed",
        };
        let transports: Vec<_> = self
            .resources
            .iter()
            .map(|resource| json!({"name": resource.transport, "device": resource.device}))
            .collect();
        json!({"state": state, "ucx": self.version, "transports": transports})
    }
}
