//! Resource limits.

use std::io;

use nix::sys::resource::{self, getrlimit, setrlimit};

use super::Host;

/// A limit that can stop a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// Locked memory, in bytes.
    Memlock,
    /// Open files.
    OpenFiles,
}

impl Resource {
    /// Sets this process's soft limit, or as much of it as the hard limit allows.
    ///
    /// # Errors
    /// The system's, if it refuses.
    pub fn set_soft_limit(self, value: u64) -> io::Result<()> {
        let (_, hard) = getrlimit(self.system())?;
        Ok(setrlimit(self.system(), value.min(hard), hard)?)
    }

    /// Raises this process's hard limit, and never lowers it. Says whether it changed.
    #[doc(hidden)]
    pub fn raise_hard_limit(self, value: u64) -> io::Result<bool> {
        let (soft, hard) = getrlimit(self.system())?;
        if hard < value {
            setrlimit(self.system(), soft, value)?;
        }
        Ok(hard < value)
    }

    /// The variable from which Slurm sets a task's soft limit, after every hook.
    pub(crate) fn variable(self) -> &'static str {
        match self {
            Self::Memlock => "SLURM_RLIMIT_MEMLOCK",
            Self::OpenFiles => "SLURM_RLIMIT_NOFILE",
        }
    }

    fn system(self) -> resource::Resource {
        match self {
            Self::Memlock => resource::Resource::RLIMIT_MEMLOCK,
            Self::OpenFiles => resource::Resource::RLIMIT_NOFILE,
        }
    }
}

/// A soft and a hard limit; `u64::MAX` is unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// What the process may use.
    pub soft: u64,
    /// How far the process may raise that.
    pub hard: u64,
}

impl Limit {
    /// A limit with these values.
    pub fn new(soft: u64, hard: u64) -> Self {
        Self { soft, hard }
    }
}

impl Host {
    #[doc(hidden)]
    pub fn limit(&self, resource: Resource) -> Option<Limit> {
        let given = self
            .limits
            .iter()
            .find(|(known, _)| *known == resource)
            .map(|&(_, limit)| limit);
        given.or_else(|| {
            getrlimit(resource.system())
                .ok()
                .map(|(soft, hard)| Limit { soft, hard })
        })
    }
}
