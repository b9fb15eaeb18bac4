//! What Slurm has given a job.

use serde::{Deserialize, Serialize};

use crate::host::{GpuSoftware, Host, Process};
use crate::launchers::tasks_on;
use crate::model::environment::Environment;
use crate::model::hostlist::Hostlist;

/// A job or a step, as its variables describe it to one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Allocation {
    pub(crate) job: u32,
    /// The job's, as a hostlist.
    pub(crate) nodes: String,
    /// The job's on this node, and on all.
    pub(crate) cpus: u32,
    pub(crate) cpus_in_all: u64,
    /// Of those on this node, the step's.
    pub(crate) step_cpus: u32,
    pub(crate) cpus_per_task: u32,
    /// The step's on this node.
    pub(crate) gpus: u32,
    /// Slurm's own list of them.
    pub(crate) visible_gpus: Option<String>,
    pub(crate) overcommits: bool,
}

impl Allocation {
    pub(crate) fn of(env: &Environment, node: &str) -> Self {
        let nodes: Hostlist = env.parse("SLURM_JOB_NODELIST").unwrap_or_default();
        let cpus = env.text("SLURM_JOB_CPUS_PER_NODE").unwrap_or_default();
        let on = |index: u32| tasks_on(&cpus, index);
        let here = nodes.iter().zip(0..).find(|(name, _)| name == node);
        let step_cpus = env.parse("SLURM_CPUS_ON_NODE").unwrap_or(0);
        Self {
            job: env.parse("SLURM_JOB_ID").unwrap_or(0),
            nodes: env.parse("SLURM_JOB_NODELIST").unwrap_or_default(),
            cpus: here.and_then(|(_, index)| on(index)).unwrap_or(step_cpus),
            cpus_in_all: nodes
                .iter()
                .zip(0..)
                .filter_map(|(_, it)| on(it))
                .map(u64::from)
                .sum(),
            step_cpus,
            cpus_per_task: env.parse("SLURM_CPUS_PER_TASK").unwrap_or(1),
            gpus: gpus_in(env),
            visible_gpus: GpuSoftware::VISIBLE.iter().find_map(|name| env.parse(name)),
            overcommits: env.has("SLURM_OVERCOMMIT"),
        }
    }

    pub(crate) fn node_list(&self) -> Hostlist {
        self.nodes.parse().unwrap_or_default()
    }

    /// The job's processes on this node, of any step, with their variables. It reads all of /proc.
    pub(crate) fn processes(&self, host: &Host) -> Vec<(Process, Environment)> {
        let with_variables = |it: Process| Some((it.clone(), host.starting_environment(it.pid)?));
        let all = host.own_processes().into_iter().filter_map(with_variables);
        all.filter(|(_, env)| env.parse("SLURM_JOB_ID") == Some(self.job))
            .collect()
    }
}

/// Before 21.08, Slurm only lists them.
fn gpus_in(env: &Environment) -> u32 {
    let list = if env.has("SLURM_STEP_NODELIST") {
        env.text("SLURM_STEP_GPUS")
    } else {
        env.text("SLURM_JOB_GPUS")
    };
    let listed = list.and_then(|it| u32::try_from(it.split(',').count()).ok());
    env.parse("SLURM_GPUS_ON_NODE").or(listed).unwrap_or(0)
}
