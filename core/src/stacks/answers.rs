//! What stacks answer, as plain data. A fault judges these without knowing whose they are.

use serde::{Deserialize, Serialize};

use crate::host::{Interface, Port};
use crate::model::observation::{Likelihood, Usage};
use crate::model::repair::Repair;

/// A setting that leaves a stack no way, or a poor one, to its peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flaw {
    /// The setting and what it does, as a clause: `X=y leaves it no interface`.
    pub what: String,
    /// `None` for a setting that may as well come from a file or an option.
    pub variable: Option<String>,
    /// What the user can do.
    pub advice: String,
    pub likelihood: Likelihood,
    pub usage: Usage,
    /// A node with other hardware might be fine.
    pub varies_by_node: bool,
    /// The stack may die of a signal, and print nothing.
    pub may_crash: bool,
}

impl Flaw {
    /// Of a list of devices in the variable `name`.
    pub fn of_devices(
        name: &str,
        value: &str,
        effect: &str,
        likelihood: Likelihood,
        usage: Usage,
    ) -> Self {
        Self {
            what: format!("{name}={} {effect}", crate::model::text::quote(value)),
            variable: Some(name.into()),
            advice: format!("unset {name}, or name a device that every node has"),
            likelihood,
            usage,
            varies_by_node: true,
            may_crash: false,
        }
    }
}

/// The job's choice of an entry in the ports' GID tables.
#[derive(Clone, Debug)]
pub(crate) struct GidChoice {
    pub variable: &'static str,
    pub index: u32,
    /// The working ports that the stack would use.
    pub ports: Vec<Port>,
    pub usage: Usage,
    /// It has nothing to fall back on.
    pub stranded: bool,
}

/// A node's interfaces, parted into those that lead to no other node and the rest.
#[derive(Debug)]
pub(crate) struct Bridges<'a> {
    pub closed: Vec<&'a Interface>,
    /// The others, less loopback. Some may have only a link-local address.
    pub others: Vec<&'a Interface>,
    /// The name of the one that leads to the other nodes, fit to print.
    pub uplink: String,
}

impl Bridges<'_> {
    /// The others that have an address which every stack can use.
    pub fn routable(&self) -> impl Iterator<Item = &Interface> {
        self.others
            .iter()
            .copied()
            .filter(|one| !one.is_link_local_only())
    }

    /// Whether a name, taken as a prefix, would match one of the others.
    pub fn is_prefix_of_another(&self, name: &str) -> bool {
        self.others.iter().any(|one| one.name.starts_with(name))
    }
}

/// A stack would use a bridge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Exposure {
    pub usage: Usage,
    /// The `NAME=value` with which the user would keep it off them.
    pub setting: String,
    /// Present where there is a safe one.
    pub repair: Option<Repair>,
}

/// The files that a stack maps as shared memory.
#[derive(Clone, Debug)]
pub(crate) struct Segments {
    pub owner: &'static str,
    pub usage: Usage,
    /// The directory that the user has chosen in place of /dev/shm.
    pub chosen_directory: Option<String>,
    /// The variable that moves them; `None` where nothing can.
    pub variable: Option<&'static str>,
    pub bytes_per_rank: u64,
    pub when_short: WhenShort,
    pub when_unusable: WhenUnusable,
}

/// What a stack does when its segments do not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenShort {
    /// It does without them.
    Survives,
    MayDie,
    /// It may die, and is certain to with less than this much for each rank.
    DiesBelow(u64),
}

/// What a stack does when it cannot make a file in its segments' directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenUnusable {
    Survives,
    /// It tries this other directory.
    FallsBackTo(&'static str),
    /// It does without a directory that is not there, and dies of one that it cannot write to.
    DiesUnlessMissing,
    Dies,
}

/// A stack keeps its sockets and its job's data in the temporary directory.
#[derive(Clone, Debug)]
pub(crate) struct SessionDirectory {
    pub owner: &'static str,
    pub usage: Usage,
    /// The variables that move it, all of which are to be set.
    pub variables: &'static [&'static str],
}

/// How a stack is kept from the RDMA connection manager.
#[derive(Clone, Debug)]
pub(crate) struct WithoutRdmaCm {
    pub owner: &'static str,
    pub repair: Repair,
    pub advice: &'static str,
    /// Its release is known to be one that can fail without the repair.
    pub exposed: bool,
}

/// What an MPI needs from srun for its ranks to find each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Protocol {
    /// The MPI's name.
    pub owner: String,
    /// The values of `--mpi=` that suit it, the best first.
    pub types: Vec<String>,
    pub without: WithoutProtocol,
    /// Its PMIx cannot use munge, which Slurm offers first, and each rank would print a box about that.
    pub lacks_munge: bool,
}

/// What an MPI program does under an MPI type that does not suit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum WithoutProtocol {
    /// It fails, even as a single task.
    Fails,
    /// It aborts because of the very type that is offered, and would run under none.
    Aborts,
    /// It runs as worlds of one rank, where its earlier releases failed; so hardly anyone means
    /// it.
    RunsAlone,
    /// It runs as worlds of one rank, as it always has; so people count on that.
    RunsAloneByCustom,
}

impl Protocol {
    pub fn new(owner: impl Into<String>, types: Vec<String>, without: WithoutProtocol) -> Self {
        Self {
            owner: owner.into(),
            types,
            without,
            lacks_munge: false,
        }
    }

    /// Whether a single task fails too.
    pub fn is_vital(&self) -> bool {
        matches!(
            self.without,
            WithoutProtocol::Fails | WithoutProtocol::Aborts
        )
    }

    /// A type that is not known, such as a vendor's, is taken to suit.
    pub fn is_met_by(&self, offered: &str) -> bool {
        let known =
            ["none", "pmi2", "cray_shasta"].contains(&offered) || offered.starts_with("pmix");
        !known
            || self
                .types
                .iter()
                .any(|suitable| offered.starts_with(suitable))
    }
}

/// Why a stack does not use the fabric, and how it is made to.
pub(crate) struct OnTcp {
    pub why: &'static str,
    pub advice: &'static str,
}
