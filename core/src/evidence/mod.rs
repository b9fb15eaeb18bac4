//! What the checks know about a launch. Everything is read on first use, so a check asks its cheap questions
//! first and opens the program only once it has found something.

pub(crate) mod launcher;
mod program;
mod settings;
mod usage;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub(crate) use program::{Family, Program};

use crate::grammar::ucx::Release;
use crate::host::{Adapter, Directory, Interface, Port};
use crate::launch::{Role, Shape};
use crate::model::environment::Environment;
use crate::model::text::{list, quote};
use crate::{Host, Launch, Limit, Mode, Policy, Repair, Resource};

/// One look at one launch.
pub(crate) struct Context<'a> {
    pub host: &'a Host,
    pub launch: &'a Launch,
    pub policy: &'a Policy,
    node: OnceCell<String>,
    named: Option<Program>,
    program: OnceCell<Program>,
    shm: OnceCell<Directory>,
    adapters: OnceCell<Option<Vec<Adapter>>>,
    ports: OnceCell<Vec<Port>>,
    interfaces: OnceCell<Option<Vec<Interface>>>,
    ucx_release: OnceCell<Release>,
    mpi_home: OnceCell<Option<PathBuf>>,
    ucx_files: OnceCell<Vec<String>>,
    /// The files that override variables, and those that variables override.
    ompi_files: OnceCell<(Vec<String>, Vec<String>)>,
}

/// The soft limit that the program will start with, which is not the one that a hook can read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expected {
    pub limit: Limit,
    /// It comes from the submitting shell.
    pub propagated: bool,
    /// The user asked for that, with `--propagate`.
    pub chosen: bool,
}

impl<'a> Context<'a> {
    pub fn new(host: &'a Host, launch: &'a Launch, policy: &'a Policy) -> Self {
        let named = match (launch.role, launch.command.first()) {
            _ if launch.handoff.container => Some(Program::Container),
            (Role::Batch | Role::Node, _) | (_, None) => Some(Program::Opaque),
            (_, Some(word)) => Program::by_name(word),
        };
        Self {
            host,
            launch,
            policy,
            named,
            node: OnceCell::new(),
            program: OnceCell::new(),
            shm: OnceCell::new(),
            adapters: OnceCell::new(),
            ports: OnceCell::new(),
            interfaces: OnceCell::new(),
            ucx_release: OnceCell::new(),
            mpi_home: OnceCell::new(),
            ucx_files: OnceCell::new(),
            ompi_files: OnceCell::new(),
        }
    }

    pub fn env(&self) -> &Environment {
        &self.launch.environment
    }

    pub fn node(&self) -> &str {
        self.node.get_or_init(|| {
            quote(
                self.launch
                    .node
                    .clone()
                    .unwrap_or_else(|| self.host.short_name()),
            )
        })
    }

    /// The remedy for any fault of this node.
    pub fn avoid_node(&self) -> String {
        format!("resubmit with --exclude={}", self.node())
    }

    /// Whether the user asked for a closer look than the default mode can afford for every launch.
    pub fn is_thorough(&self) -> bool {
        matches!(self.policy.mode, Mode::Warn | Mode::Strict) || !self.is_in_hook()
    }

    fn is_in_hook(&self) -> bool {
        matches!(self.launch.role, Role::Step | Role::Batch)
    }

    /// What the program's name alone tells.
    pub fn named(&self) -> Option<&Program> {
        self.named.as_ref()
    }

    pub fn program(&self) -> &Program {
        let word = self
            .launch
            .command
            .first()
            .map(AsRef::as_ref)
            .unwrap_or_default();
        self.named().unwrap_or_else(|| {
            self.program
                .get_or_init(|| Program::identify(self.host, word, self.env()))
        })
    }

    /// Whether the ranks are started by what we launch, so that their number is an estimate.
    pub fn hides_ranks(&self) -> bool {
        self.launch.role == Role::Batch
            || matches!(self.named, Some(Program::Daemon(_) | Program::Launcher))
    }

    /// Whether what is set here is copied to other nodes, over their own values.
    pub fn travels(&self) -> bool {
        self.launch.role == Role::Batch || matches!(self.named, Some(Program::Launcher))
    }

    pub fn shape(&self) -> Shape {
        match self.named {
            // Hydra starts a proxy on every node that has ranks, so its step counts them.
            Some(Program::Daemon(Family::Mpich)) => self.launch.allocation(self.launch.shape.nodes),
            _ if self.hides_ranks() => self
                .launch
                .allocation(self.env().parse("SLURM_JOB_NUM_NODES").unwrap_or(1)),
            _ => self.launch.shape,
        }
    }

    pub fn spans_nodes(&self) -> bool {
        self.shape().nodes > 1
    }

    pub fn expected(&self, resource: Resource) -> Option<Expected> {
        let mut limit = self.host.limit(resource)?;
        let text = self
            .env()
            .text(resource.variable())
            .filter(|_| self.is_in_hook())
            .unwrap_or_default();
        let soft = text.trim_start_matches('U').parse::<u64>().ok();
        limit.soft = soft.unwrap_or(limit.soft).min(limit.hard);
        Some(Expected {
            limit,
            propagated: soft.is_some(),
            chosen: text.starts_with('U'),
        })
    }

    /// Sets a soft limit, and keeps Slurm from undoing that.
    pub fn set_limit(&self, resource: Resource, value: u64) -> Vec<Repair> {
        let unset = self
            .env()
            .has(resource.variable())
            .then(|| Repair::unset(resource.variable()));
        std::iter::once(Repair::SetSoftLimit { resource, value })
            .chain(unset)
            .collect()
    }

    pub fn shm(&self) -> &Directory {
        self.shm
            .get_or_init(|| self.host.directory(Path::new("/dev/shm")))
    }

    fn known_adapters(&self) -> Option<&[Adapter]> {
        self.adapters
            .get_or_init(|| self.host.adapters())
            .as_deref()
    }

    pub fn adapters_are_known(&self) -> bool {
        self.known_adapters().is_some()
    }

    pub fn adapters(&self) -> &[Adapter] {
        self.known_adapters().unwrap_or_default()
    }

    /// Every port with its state. Ask only once something is found, or the job or the site names the fabric.
    pub fn ports(&self) -> &[Port] {
        self.ports.get_or_init(|| {
            self.adapters()
                .iter()
                .flat_map(|adapter| self.host.ports(adapter))
                .collect()
        })
    }

    pub fn working_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports().iter().filter(|port| port.may_work())
    }

    pub fn interfaces(&self) -> Option<&[Interface]> {
        self.interfaces
            .get_or_init(|| self.host.interfaces())
            .as_deref()
    }

    /// What this node has that could reach another, for a message.
    pub fn inventory(&self) -> String {
        let port = |port: &Port| match &port.state {
            _ if !port.adapter.is_accessible() => format!("{} (not accessible)", port.name()),
            Some(state) if !port.is_active() => format!("{} ({state})", port.name()),
            _ => port.name(),
        };
        let interfaces = self
            .interfaces()
            .unwrap_or_default()
            .iter()
            .filter(|interface| !interface.is_loopback());
        let names = self
            .ports()
            .iter()
            .map(port)
            .chain(interfaces.map(|interface| interface.name.clone()));
        format!("{} has {}", self.node(), list(names))
    }
}
