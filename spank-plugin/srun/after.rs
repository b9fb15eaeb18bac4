//! srun's look after its step has failed, or could not be created.

use std::os::unix::process::parent_id;
use std::path::Path;
use std::time::{Instant, SystemTime};

use ucx_check_core::internal::after::{
    Failure, Output, OutputFiles, StepFiles, Subject, TaskStart, TaskStatus, UseSoFar,
};
use ucx_check_core::internal::{Environment, Look, Observation, Origin, Outcome, Step, detached};
use ucx_check_core::{FaultId, Host, Policy};

use super::{Start, addresses};
use crate::slurm::{controller, helper, outputs, process};
use crate::{client, later};

/// A step that srun has launched.
pub(super) struct Launched {
    pub step: Step,
    pub began: Instant,
    /// That of the nodes that it has got.
    pub policy: Policy,
    pub output_files: OutputFiles,
    /// The files of `-o` and `-e`.
    pub step_files: Vec<Output>,
    /// What srun has held of the MPI type.
    pub held: Vec<Observation>,
    /// That type is our choice.
    pub has_our_mpi_type: bool,
}

impl Launched {
    /// With `-o` or `-e`, what a node tells does not come out of srun. The nodes can follow those
    /// files only where all tasks share them.
    pub fn output_files_for_nodes(&self, start: &Start) -> OutputFiles {
        let mut output_files = self.output_files.clone();
        let (line, environment) = (start.srun.line(), start.srun.environment());
        let patterns = line.output_patterns(environment);
        if patterns.is_empty() {
            return output_files;
        }
        output_files.discards_errors = line.discards_errors(environment);
        output_files.files.clear();
        if self.step_files.len() <= patterns.len() {
            output_files.files.clone_from(&self.step_files);
        }
        output_files
    }
}

/// The files of `-o` and `-e`. What they hold already is an earlier run's, where Slurm appends to them.
pub(super) fn step_files(
    start: &Start,
    step: Step,
    output_files: &OutputFiles,
    policy: &Policy,
) -> Vec<Output> {
    let (line, now) = (start.srun.line(), Environment::current());
    let patterns = line.output_patterns(start.srun.environment());
    if patterns.is_empty() || !policy.looks_later() {
        return Vec::new();
    }
    let files = StepFiles {
        step,
        nodes: &start.srun.nodes(&now),
        environment: &now,
        directory: output_files.directory.as_deref().unwrap_or(Path::new("/")),
    };
    let files = files.named_by(&patterns);
    if !line.appends(start.srun.environment(), start.config.appends) {
        return files;
    }
    let measure = || StepFiles::from_their_ends(files.clone(), &Host::local().avoiding_fuse());
    detached(helper::detach, policy.deadline(), measure).unwrap_or_else(|why| {
        log::warn!("the step's files will not be read: {why}");
        Vec::new()
    })
}

/// Where the step's tasks will work and print.
pub(super) fn output_files(start: &Start) -> OutputFiles {
    // What the daemons of mpirun or mpiexec print comes out of that launcher.
    let printer = match start.launcher() {
        Some(_) => start.parent.to_string(),
        None => "self".into(),
    };
    let mut output_files = outputs::output_files_of(&printer);
    if let Some(directory) = start.srun.line().directory(start.srun.environment()) {
        let here = output_files.directory.as_deref().unwrap_or(Path::new("/"));
        output_files.directory = Some(here.join(directory));
    }
    output_files
}

pub(super) fn look(
    start: &'static Start,
    launched: Option<&Launched>,
    policy: &Policy,
    status: i32,
) {
    // A batch script that was cancelled is explained by its own node.
    let is_orphan = parent_id() != start.parent && start.srun.environment().has("SLURMD_NODENAME");
    if is_orphan {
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
        ending: TaskStatus::Exit(status),
        task: None,
        outlived_kills: 0,
        used: UseSoFar::default(),
        began: SystemTime::now(),
        node: Host::local().short_name(),
        command: std::env::args_os().skip(1).collect(),
        environment: start.srun.environment().clone(),
        output_files: OutputFiles::default(),
        step_files: Vec::new(),
        start: TaskStart::default(),
        held: Vec::new(),
        may_end_the_step: false,
    };
    let outcome = match launched {
        Some(launched) => {
            (origin.job, origin.step) = (Some(launched.step.job), Some(launched.step.name()));
            failure.subject = Subject::Step;
            failure.began -= launched.began.elapsed();
            failure.environment = Environment::current();
            failure.output_files = launched.output_files.clone();
            failure.step_files.clone_from(&launched.step_files);
            failure.held.clone_from(&launched.held);
            if launched.has_our_mpi_type {
                own_up(start, &failure, launched.step, &origin);
            }
            if status == 0 || !policy.looks_after() {
                return;
            }
            look_at_step(start, launched.step, policy, failure)
        }
        // Outside a job, what was refused is an allocation.
        None if origin.job.is_none() || !policy.looks_after() => return,
        None => later::after_failure(policy).look(failure, 0),
    };
    client::report(&outcome, &origin);
}

/// If the launch has failed under the MPI type that we chose, says so and ends srun with a failure.
fn own_up(start: &Start, failure: &Failure, step: Step, origin: &Origin) {
    // The type was chosen before the step's nodes were known, and under the policy of that time.
    let outcome = later::after_failure(&start.policy).look_at_our_mpi_type(failure, step);
    if !client::report(&outcome, origin).is_empty() {
        process::exit_refused();
    }
}

fn look_at_step(start: &'static Start, step: Step, policy: &Policy, failure: Failure) -> Outcome {
    let after = later::after_failure(policy);
    if failure.is_early() {
        let outcome = addresses::look_again(start, &failure, step, policy);
        if !outcome.decisions.is_empty() {
            return outcome;
        }
    }
    // A launcher has yet to say its last words, which the end of its batch script explains.
    if start.launcher().is_some() {
        return Outcome::default();
    }
    let outcome = after.look(failure, 0);
    // A node also rejects the credential of a job that has ended, as when a script has not waited for
    // this srun. Outside a job, the allocation is srun's own and always ends with it.
    let blames_a_credential = outcome.findings().any(|it| it.id == FaultId::NodeMismatch);
    let is_in_a_job = start.srun.environment().has("SLURM_JOB_ID");
    if blames_a_credential && is_in_a_job && !controller::is_running(step.job) {
        return Outcome::default();
    }
    outcome
}
