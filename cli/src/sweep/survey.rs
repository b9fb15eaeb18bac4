//! One node's part of a sweep: its findings, and what it should have in common with its peers.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use ucx_check_core::internal::{quote, size, within};
use ucx_check_core::{Host, Resource};

use crate::args;
use crate::support::output::{self, Item, WriteError};
use crate::support::{config, this_node};

/// Starts a node's line, among whatever else srun prints.
pub const MARK: &str = "ucx-check-survey ";
/// srun passes output on in pieces of about 1 KiB, between which another node's can come. So a
/// survey is cut into lines of this many characters, each with the node's name.
const PIECE: usize = 200;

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

impl Survey {
    pub fn unchecked(node: &str, why: &str) -> Self {
        Self {
            node: node.into(),
            failure: Some(why.into()),
            ..Self::default()
        }
    }
}

pub fn main(options: &args::SiteOptions) -> Result<ExitCode, WriteError> {
    let node = this_node::name();
    let survey = survey(&node, options);
    let json = serde_json::to_string(&survey).unwrap_or_default();
    let characters: Vec<char> = json.chars().collect();
    for piece in characters.chunks(PIECE) {
        output::print(&format!("{MARK}{node} {}\n", String::from_iter(piece)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn survey(node: &str, options: &args::SiteOptions) -> Survey {
    let site = match config::site(&options.arguments) {
        Ok(site) => site,
        Err(why) => return Survey::unchecked(node, &why),
    };
    let findings = match this_node::look(&site, false) {
        Ok(findings) => findings,
        Err(why) => return Survey::unchecked(node, &why),
    };
    match within(site.deadline, Traits::of_this_node) {
        Ok(traits) => Survey {
            node: node.into(),
            failure: None,
            findings: findings.iter().map(Item::from).collect(),
            traits: traits.values,
        },
        Err(why) => Survey::unchecked(node, &why),
    }
}

/// What should be the same on all nodes of a kind, by name.
#[derive(Default)]
struct Traits {
    values: BTreeMap<String, String>,
}

impl Traits {
    fn of_this_node() -> Self {
        let host = Host::local();
        let mut traits = Self::default();
        traits.note_limits(&host);
        traits.note_interfaces(&host);
        traits.note_adapters(&host);
        traits
    }

    fn note(&mut self, name: &str, value: &str) {
        self.values.insert(quote(name), quote(value));
    }

    fn note_limits(&mut self, host: &Host) {
        if let Some(limit) = host.limit(Resource::Memlock) {
            self.note("hard memlock limit", &size(limit.hard));
        }
        if let Some(limit) = host.limit(Resource::OpenFiles) {
            self.note("hard open-file limit", &limit.hard.to_string());
        }
    }

    fn note_interfaces(&mut self, host: &Host) {
        for interface in host.interfaces().unwrap_or_default() {
            if interface.is_loopback() {
                continue;
            }
            if let Some(mtu) = host.mtu(&interface.name) {
                self.note(&format!("MTU of {}", interface.name), &mtu);
            }
        }
    }

    fn note_adapters(&mut self, host: &Host) {
        let mut active = 0;
        for adapter in host.adapters().unwrap_or_default() {
            if let Some(firmware) = host.adapter_attribute(&adapter, "fw_ver") {
                self.note(&format!("firmware of {}", adapter.name), &firmware);
            }
            for port in host.ports(&adapter).iter().filter(|port| port.is_active()) {
                active += 1;
                if let Some(rate) = host.port_attribute(port, "rate") {
                    self.note(&format!("link rate of {}", port.name()), &rate);
                }
            }
        }
        self.note("number of active RDMA ports", &active.to_string());
    }
}
