//! The look at a node, within the deadline.
//!
//! A healthy launch needs only a glance at things that cannot block. Anything more is done in a child process,
//! because a thread that is stuck in a file system would hold up the task's exec.

use std::time::Duration;

use ucx_check_core::internal::Outcome;
use ucx_check_core::{Host, examine};

use super::Task;
use crate::boundary::guard;
use crate::slurm::helper;

pub(super) fn look(task: &Task<'_>, deadline: Duration) -> Result<Outcome, String> {
    let glance = Host::local().glancing();
    let verdict = examine(&glance, &task.launch, task.policy);
    if !glance.wanted_more() {
        return Ok(task.outcome(&verdict));
    }
    let bytes = helper::run(deadline, || {
        guard("the look", || {
            task.outcome(&examine(&Host::local(), &task.launch, task.policy))
                .encode()
        })
    })?;
    Outcome::decode(&bytes).ok_or_else(|| "the process that was looking died".into())
}
