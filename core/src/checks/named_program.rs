//! A program that a job names, and that has not been seen to run.

use std::ffi::OsStr;

use crate::host::{Host, Node};
use crate::model::environment::Environment;
use crate::model::role::{Role, Shape};
use crate::model::site_facts::Effort;
use crate::stacks::Stacks;
use crate::workload::{Launch, Workload};

/// Asks about the stacks that it would have as the one task of a step.
pub(super) fn ask<T>(
    host: &Host,
    program: impl AsRef<OsStr>,
    environment: &Environment,
    question: impl FnOnce(&Stacks<'_>) -> T,
) -> T {
    let command = vec![program.as_ref().into()];
    let launch = Launch::of(Role::Step, command, environment.clone(), Shape::SINGLE);
    let (node, workload) = (Node::new(host, None), Workload::new(host, &launch));
    question(&Stacks::new(&node, &workload, Effort::Cheap))
}
