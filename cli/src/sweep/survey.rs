//! One node's part of a sweep: its findings, and what it should have in common with its peers.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use ucx_check_core::Host;
use ucx_check_core::internal::cure::{Cure, Cures};
use ucx_check_core::internal::{Asker, NodeFacts, Notice, within};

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
    pub findings: Vec<Found>,
    #[serde(default)]
    pub traits: BTreeMap<String, String>,
}

/// A finding, with cures that can be put for many nodes at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// The user's and the administrator's. A node with an older command sends none.
    #[serde(default)]
    pub cures: Option<[[String; 3]; 2]>,
    #[serde(flatten)]
    pub item: Item,
}

impl From<&Notice> for Found {
    fn from(notice: &Notice) -> Self {
        let cures = [&notice.cures.user, &notice.cures.admin];
        Self {
            cures: Some(cures.map(|cure| cure.to_words().map(String::from))),
            item: Item::from(&notice.finding),
        }
    }
}

impl Found {
    pub fn cures(&self) -> Option<Cures> {
        let [user, admin] = self.cures.as_ref()?;
        Some(Cures {
            user: Cure::from_words(user.each_ref().map(String::as_str)),
            admin: Cure::from_words(admin.each_ref().map(String::as_str)),
        })
    }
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
        Err(why) => return Survey::unchecked(node, &why.to_string()),
    };
    let outcome = match Asker::Task.look(node.into(), &site) {
        Ok(outcome) => outcome,
        Err(why) => return Survey::unchecked(node, &why.to_string()),
    };
    match within(site.deadline, || NodeFacts::of(&Host::local())) {
        Ok(facts) => Survey {
            node: node.into(),
            failure: None,
            findings: outcome.notices.iter().map(Found::from).collect(),
            traits: facts.values,
        },
        Err(why) => Survey::unchecked(node, &why.to_string()),
    }
}
