//! `idle-allocation`, for a batch script that has run for long or has ended.

use std::ffi::OsString;

use super::{gpus, named_program};
use crate::host::Host;
use crate::launchers;
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::hostlist::fold;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::model::text::{count, duration, quote};
use crate::step::{Allocation, SrunMark, UseSoFar};
use crate::workload::{BatchScript, NamedFiles};

pub(super) const FAULTS: &[FaultId] = &[FaultId::IdleAllocation];
/// A program that could use its GPUs may prepare its data for so many seconds, and need them only briefly.
const PREPARING: u64 = 600;
/// How many of the programs that a script names are opened.
const MAX_PROGRAMS: usize = 16;

/// A job, as its first node knows it.
pub(super) struct Job<'a> {
    pub host: &'a Host,
    pub node: &'a str,
    /// Slurm's copy of its script, and that one's arguments.
    pub command: &'a [OsString],
    pub environment: &'a Environment,
    pub allocation: &'a Allocation,
    pub used: &'a UseSoFar,
    /// Nothing more is to come.
    pub has_ended: bool,
}

pub(super) fn judge(job: &Job<'_>) -> Option<Observation> {
    let file = job.command.first()?.as_ref();
    let script = BatchScript::read(job.host, file)?;
    let is_all_known = job.has_ended || script.has_one_program();
    let has_kept_to_its_node = SrunMark::is_clear(file) && !script.may_use_other_nodes();
    if job.used.may_leave_nodes_idle(job.allocation) && has_kept_to_its_node && is_all_known {
        return Some(of_nodes(job));
    }
    // A program that runs for less than half a minute may have had a GPU between two looks.
    if job.used.may_leave_gpus_idle() && script.has_one_program() {
        return of_gpus(job);
    }
    None
}

fn idle(message: String, cure: String) -> Observation {
    Observation::new(
        FaultId::IdleAllocation,
        Scope::Job,
        Likelihood::Risky,
        Usage::Seen,
        message,
    )
    .advise(cure, "")
}

fn of_nodes(job: &Job<'_>) -> Observation {
    let others: Vec<_> = job
        .allocation
        .node_list()
        .iter()
        .filter(|it| it != job.node)
        .collect();
    let message = format!(
        "in {} the job has started nothing on {}: a batch script runs on the first node alone, and this one has run no srun",
        duration(job.used.age),
        quote(fold(&others))
    );
    let way = way_across_nodes(job);
    let cpus = job
        .allocation
        .cpus_in_all
        .saturating_sub(job.allocation.cpus.into());
    let gpus = u64::from(job.allocation.gpus) * job.allocation.node_list().len().saturating_sub(1);
    idle(message, format!("{way}; else ask for --nodes=1")).wasting(cpus, gpus, job.used.age)
}

fn way_across_nodes(job: &Job<'_>) -> String {
    let host = job.host.clone().avoiding_fuse();
    let named = NamedFiles::of(&host, job.command, job.environment);
    if let Some(way) = launchers::ask(|it| it.across_nodes().filter(|_| named.has_any(it.signs())))
    {
        return way.into();
    }
    // Under a bare srun, each task of an MPI program may run as rank 0 of 1.
    for program in named.binaries.iter().take(MAX_PROGRAMS) {
        let protocol = named_program::ask(&host, program, job.environment, |stacks| {
            stacks.protocol_under("none")
        });
        if let Some(mpi_type) = protocol.as_ref().and_then(|it| it.types.first()) {
            return format!(
                "if {} can use several nodes, put srun --mpi={mpi_type} before it",
                quote(program)
            );
        }
    }
    "if the program can use several nodes, put srun before it".into()
}

fn of_gpus(job: &Job<'_>) -> Option<Observation> {
    let program = job.used.program.as_ref()?;
    let unused = format!(
        "in {}, {} was never seen to open the job's {} on {}",
        duration(job.used.age),
        quote(&program.name),
        count(job.allocation.gpus, "GPU"),
        quote(job.node)
    );
    let facts = gpus::Facts {
        node: job.node,
        allocation: job.allocation,
        driver: job.host.gpu_driver(),
        software: &program.software,
    };
    let seen = match gpus::judge(&facts) {
        _ if !program.software.is_for_gpus && !job.host.has_gpu_code(&program.file) => idle(
            format!("{unused}, and it has loaded no library for one"),
            "if the program is meant to use a GPU, use a build for one; else ask for none".into(),
        ),
        Some(cause) => Observation {
            message: format!("{unused}: {}", cause.message),
            likelihood: Likelihood::Risky,
            ..cause
        },
        None if job.used.age < PREPARING => return None,
        None => idle(
            unused,
            "tell the program to compute on the GPU, or ask for none".into(),
        ),
    };
    Some(seen.wasting(0_u32, job.allocation.gpus, job.used.age))
}
