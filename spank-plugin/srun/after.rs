//! srun's look after its step has failed, or could not be created.

use std::os::unix::process::parent_id;
use std::path::Path;
use std::time::Instant;

use ucx_check_core::internal::after::{Ending, Failure, Subject, Trail};
use ucx_check_core::internal::{Environment, Look, Origin, Outcome, Step};
use ucx_check_core::{Host, Policy};

use super::{Start, addresses};
use crate::later;
use crate::slurm::{outputs, process};

/// A step that srun has launched.
pub(super) struct Launched {
    pub step: Step,
    pub began: Instant,
    /// That of the nodes that it has got.
    pub policy: Policy,
    pub trail: Trail,
}

impl Launched {
    /// With `-o` or `-e`, what a node tells does not come out of srun, and no other could see it there.
    pub fn trail_for_nodes(&self, start: &Start) -> Trail {
        let mut trail = self.trail.clone();
        let patterns = start.srun.line().output_patterns(start.srun.environment());
        if !patterns.is_empty() {
            trail.outputs.clear();
        }
        trail
    }
}

/// Where the step's tasks will work and print.
pub(super) fn trail(start: &Start) -> Trail {
    // What the daemons of mpirun or mpiexec print comes out of that launcher.
    let printer = match start.launcher() {
        Some(_) => start.parent.to_string(),
        None => "self".into(),
    };
    let mut trail = outputs::trail_of(&printer);
    if let Some(directory) = start.srun.line().directory(start.srun.environment()) {
        let here = trail.directory.as_deref().unwrap_or(Path::new("/"));
        trail.directory = Some(here.join(directory));
    }
    trail
}

pub(super) fn look(
    start: &'static Start,
    launched: Option<&Launched>,
    policy: &Policy,
    status: i32,
) {
    // A batch script that was cancelled is explained by its own node.
    let is_orphan = parent_id() != start.parent && start.srun.environment().has("SLURMD_NODENAME");
    if is_orphan || !policy.looks_after() {
        return;
    }
    let mut origin = Origin {
        job: start.srun.environment().parse("SLURM_JOB_ID"),
        step: None,
        uid: process::uid(),
        program: start.program(),
        mode: policy.mode().as_str(),
        look: Look::After,
    };
    let mut failure = Failure {
        subject: Subject::UncreatedStep,
        ending: Ending::Exit(status),
        age: std::time::Duration::ZERO,
        node: Host::local().short_name(),
        command: std::env::args_os().skip(1).collect(),
        environment: start.srun.environment().clone(),
        trail: Trail::default(),
        held: Vec::new(),
    };
    let outcome = match launched {
        Some(launched) => {
            (origin.job, origin.step) = (Some(launched.step.job), Some(launched.step.name()));
            failure.subject = Subject::Step;
            failure.age = launched.began.elapsed();
            failure.environment = Environment::current();
            failure.trail = launched.trail.clone();
            look_at_step(start, launched.step, policy, failure)
        }
        // Outside a job, what was refused is an allocation.
        None if origin.job.is_none() => return,
        None => later::aftermath(policy).look(failure, None),
    };
    outcome.log(&origin);
    process::tell(&outcome.likely_causes());
}

fn look_at_step(start: &'static Start, step: Step, policy: &Policy, failure: Failure) -> Outcome {
    let aftermath = later::aftermath(policy);
    if failure.is_early() {
        let outcome = addresses::look_again(start, &failure.environment, step, policy);
        if !outcome.notices.is_empty() {
            return outcome;
        }
    }
    // A launcher has yet to say its last words, which the end of its batch script explains.
    if start.launcher().is_some() {
        return Outcome::default();
    }
    aftermath.look(failure, None)
}
