//! One node's part of a sweep: its findings, and what it should have in common with its peers.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use ucx_check_core::internal::{quote, size, within};
use ucx_check_core::{Host, Resource};

use crate::args;
use crate::support::output::{self, Item};
use crate::support::{config, this_node};

/// Starts a node's line, among whatever else srun prints.
pub const MARK: &str = "ucx-check-survey ";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub node: String,
    /// Why it could not be checked.
    #[serde(default)]
    pub failure: Option<String>,
    #[serde(default)]
    pub findings: Vec<Item>,
    #[serde(default)]
    pub traits: BTreeMap<String, String>,
}

pub fn main(options: &args::SiteOptions) -> ExitCode {
    let survey = config::site(&options.arguments).and_then(|site| {
        let findings = this_node::look(&site, false)?
            .iter()
            .map(Item::from)
            .collect();
        Ok(Survey {
            findings,
            traits: within(site.deadline, traits)?,
            ..Survey::default()
        })
    });
    let survey = survey.unwrap_or_else(|why| Survey {
        failure: Some(why),
        ..Survey::default()
    });
    let line = serde_json::to_string(&Survey {
        node: this_node::name(),
        ..survey
    })
    .unwrap_or_default();
    // srun passes output on in pieces of about 1 KiB, between which another node's can come. So each is labelled.
    let chunks: Vec<char> = line.chars().collect();
    for chunk in chunks.chunks(200) {
        output::print(&format!(
            "{MARK}{} {}\n",
            this_node::name(),
            chunk.iter().collect::<String>()
        ));
    }
    ExitCode::SUCCESS
}

fn traits() -> BTreeMap<String, String> {
    let (host, mut traits) = (Host::local(), BTreeMap::new());
    let mut note = |name: String, value: Option<String>| {
        traits.extend(value.map(|value| (quote(name), quote(value))))
    };
    note(
        "hard memlock limit".into(),
        host.limit(Resource::Memlock).map(|limit| size(limit.hard)),
    );
    note(
        "hard open-file limit".into(),
        host.limit(Resource::OpenFiles)
            .map(|limit| limit.hard.to_string()),
    );
    for interface in host
        .interfaces()
        .unwrap_or_default()
        .iter()
        .filter(|interface| !interface.is_loopback())
    {
        note(
            format!("MTU of {}", interface.name),
            host.mtu(&interface.name),
        );
    }
    let mut active = 0;
    for adapter in host.adapters().unwrap_or_default() {
        note(
            format!("firmware of {}", adapter.name),
            host.adapter_attribute(&adapter, "fw_ver"),
        );
        for port in host.ports(&adapter).iter().filter(|port| port.is_active()) {
            note(
                format!("link rate of {}", port.name()),
                host.port_attribute(port, "rate"),
            );
            active += 1;
        }
    }
    note(
        "number of active RDMA ports".into(),
        Some(active.to_string()),
    );
    traits
}
