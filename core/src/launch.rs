//! What is about to be started.

use std::ffi::{OsStr, OsString};

use crate::marks::Handoff;
use crate::model::environment::Environment;

/// What kind of thing is being started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The tasks of an ordinary Slurm step.
    Step,
    /// A batch script or salloc's shell. Its variables travel to the job's other nodes.
    Batch,
    /// A command that is executed in place, with nothing between the check and the program.
    Wrapped,
    /// No program: the node is checked for whatever job may come.
    Node,
}

impl Role {
    pub(crate) fn can_be_refused(self) -> bool {
        matches!(self, Self::Step | Self::Wrapped)
    }
}

/// How many ranks there are, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Nodes that the ranks span.
    pub nodes: u32,
    /// Ranks on all nodes.
    pub ranks: u32,
    /// Ranks on this node.
    pub local_ranks: u32,
}

impl Shape {
    /// One process, on its own.
    pub const SINGLE: Self = Self {
        nodes: 1,
        ranks: 1,
        local_ranks: 1,
    };
}

/// A command, its variables and its shape, as one node sees them.
#[derive(Clone, Debug)]
pub struct Launch {
    pub(crate) command: Vec<OsString>,
    pub(crate) environment: Environment,
    pub(crate) shape: Shape,
    pub(crate) role: Role,
    pub(crate) node: Option<String>,
    pub(crate) handoff: Handoff,
}

impl Launch {
    /// One process that runs `command` with this process's variables.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::of(
            Role::Wrapped,
            command.into_iter().map(Into::into).collect(),
            Environment::current(),
            Shape::SINGLE,
        )
    }

    /// Replaces all of its variables.
    #[must_use]
    pub fn with_variables(
        mut self,
        pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.environment = Environment::from_pairs(pairs);
        self
    }

    /// Makes it one of `ranks` processes on `nodes` nodes, `local_ranks` of them on this one.
    #[must_use]
    pub fn with_ranks(mut self, nodes: u32, ranks: u32, local_ranks: u32) -> Self {
        self.shape = Shape {
            nodes,
            ranks,
            local_ranks,
        };
        self
    }

    /// Names the node in findings. The default is its short host name.
    #[must_use]
    pub fn with_node_name(mut self, name: impl Into<String>) -> Self {
        self.node = Some(name.into());
        self
    }

    #[doc(hidden)]
    pub fn of(role: Role, command: Vec<OsString>, environment: Environment, shape: Shape) -> Self {
        Self {
            command,
            environment,
            shape,
            role,
            node: None,
            handoff: Handoff::default(),
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_handoff(mut self, handoff: Handoff) -> Self {
        self.handoff = handoff;
        self
    }

    /// So many nodes of the allocation, filled: an estimate of what a script or a launcher's daemon will start.
    pub(crate) fn allocation(&self, nodes: u32) -> Shape {
        let env = &self.environment;
        let nodes = nodes.max(self.shape.nodes).max(1);
        let local_ranks = env.parse::<u32>("SLURM_CPUS_ON_NODE").unwrap_or(1)
            / env.parse::<u32>("SLURM_CPUS_PER_TASK").unwrap_or(1).max(1);
        let local_ranks = local_ranks.max(self.shape.local_ranks).max(1);
        Shape {
            nodes,
            ranks: nodes.saturating_mul(local_ranks),
            local_ranks,
        }
    }
}
