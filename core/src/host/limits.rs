//! This process's resource limits.

use std::io;

use nix::sys::resource::{self, getrlimit, setrlimit};

use super::Host;
use crate::model::resource::{Limit, Resource};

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
        if hard >= value {
            return Ok(false);
        }
        setrlimit(self.system(), soft, value)?;
        Ok(true)
    }

    fn system(self) -> resource::Resource {
        match self {
            Self::Memlock => resource::Resource::RLIMIT_MEMLOCK,
            Self::OpenFiles => resource::Resource::RLIMIT_NOFILE,
        }
    }
}

impl Host {
    pub(crate) fn limit(&self, resource: Resource) -> Option<Limit> {
        for (given, limit) in &self.limits {
            if *given == resource {
                return Some(*limit);
            }
        }
        let (soft, hard) = getrlimit(resource.system()).ok()?;
        Some(Limit::new(soft, hard))
    }
}
