//! What kind of thing is started, and how many of it.

/// What kind of thing is being started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The tasks of an ordinary Slurm step.
    Step,
    /// A batch script or salloc's shell. Its variables travel to the job's other nodes.
    Batch,
    /// A command that is executed in place, with nothing between the check and the program.
    Wrapped,
    /// A whole step or job, as srun, sbatch or salloc sees it before anything reaches a node.
    Client,
    /// No program: the node is checked for whatever job may come.
    Node,
}

impl Role {
    pub(crate) fn can_be_refused(self) -> bool {
        matches!(self, Self::Step | Self::Wrapped | Self::Client)
    }

    /// Whether the look is taken in a hook of the plugin, with Slurm's last steps still to come.
    pub(crate) fn is_in_hook(self) -> bool {
        matches!(self, Self::Step | Self::Batch)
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
