//! What core needs of the plugin for a later look, in slurmstepd and in srun alike.

use std::time::Instant;

use ucx_check_core::Policy;
use ucx_check_core::internal::after::{Aftermath, Examiner};

use crate::slurm::{command, helper};

/// A look after a failure, whose time starts now.
pub fn aftermath(policy: &Policy) -> Aftermath<'_> {
    Aftermath {
        policy,
        end: Instant::now() + policy.later_deadline(),
        examiner: examiner(),
    }
}

fn examiner() -> Examiner {
    Examiner {
        plugin: command::plugin_file(),
        detach: helper::detach,
        execute: command::execute,
    }
}
