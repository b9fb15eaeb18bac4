//! A step that is running, as the plugin or `inspect` describes it.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::StepProcesses;
use crate::host::Host;
use crate::launchers::srun::MPI_TYPE;
use crate::launchers::{self, SrunFacts};
use crate::model::environment::Environment;
use crate::model::hostlist::Hostlist;
use crate::model::task_status::TaskStatus;
use crate::step::{Allocation, OutputFiles};
use crate::workload::BatchScript;

/// One step on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunningStep {
    /// The process whose children its tasks are.
    pub stepd: u32,
    /// All its processes, where the caller has found them and does not know `stepd`.
    pub(crate) processes: Option<StepProcesses>,
    /// The seconds since its launch.
    pub age: u64,
    /// How many of those passed before its tasks' exec.
    pub age_at_the_exec: u64,
    /// The host, by Slurm's name for it.
    pub node: String,
    /// The nodes that its processes may talk to, as a hostlist.
    pub peers: String,
    /// It is a batch script, whose launcher may rightly wait for another step.
    pub is_batch: bool,
    /// The first word of its tasks' command.
    pub program: String,
    /// The start of that command. Of a batch script, the first word is Slurm's copy of it.
    pub(crate) command: Vec<OsString>,
    /// What Slurm has given it.
    pub(crate) allocation: Allocation,
    /// What srun has seen of it.
    pub srun_facts: SrunFacts,
    /// Its tasks are given a launcher's protocol.
    pub has_protocol: bool,
    /// This node's place among those that may speak, from 0.
    pub index: u32,
    /// It has one task, which starts no MPI launcher.
    pub is_serial: bool,
    /// The first of this node's tasks to have failed, and how it did.
    pub failed_task: Option<(u32, TaskStatus)>,
    /// The inodes of slurmstepd's sockets, which only the plugin can know.
    pub sockets_of_stepd: Option<Vec<u64>>,
    /// Where it prints.
    pub output_files: OutputFiles,
}

impl RunningStep {
    /// Whether a step of srun's, with this program and these variables, gives its tasks a protocol.
    pub(crate) fn offers_a_protocol(program: &str, env: &Environment) -> bool {
        let has_a_type = env
            .text(MPI_TYPE)
            .is_some_and(|name| !name.ends_with("none"));
        has_a_type || launchers::of_daemon(program.as_ref()).is_some()
    }

    /// The seconds for which its tasks have run.
    pub(crate) fn seconds_run(&self) -> u64 {
        self.age.saturating_sub(self.age_at_the_exec)
    }

    /// `None` for a step of srun's.
    pub(crate) fn script(&self, host: &Host) -> Option<BatchScript> {
        if !self.is_batch {
            return None;
        }
        BatchScript::of_command(host, &self.command)
    }

    pub(crate) fn peer_list(&self) -> Hostlist {
        self.peers.parse().unwrap_or_default()
    }

    /// Enough of its processes to stand for the rest.
    pub(super) fn some_processes(&self, host: &Host) -> StepProcesses {
        let sampled = || StepProcesses::sample(host, self.stepd, &lookers());
        let known = self.processes.clone().or_else(sampled);
        known.unwrap_or_else(|| self.all_processes(host))
    }

    /// The processes that all its others descend from.
    pub(super) fn heads(&self, host: &Host) -> Vec<u32> {
        if let Some(StepProcesses { members }) = &self.processes {
            let heads = members
                .iter()
                .filter(|it| members.iter().all(|other| other.pid != it.parent));
            return heads.map(|it| it.pid).collect();
        }
        let mut heads = host.children_of(self.stepd).unwrap_or_default();
        heads.retain(|pid| !lookers().contains(pid));
        heads
    }

    /// It reads all of /proc, so it is only for a step that is under suspicion.
    pub(crate) fn all_processes(&self, host: &Host) -> StepProcesses {
        if let Some(known) = &self.processes {
            return known.clone();
        }
        let processes = host.own_processes();
        let mut tasks = processes.clone();
        tasks.retain(|process| process.parent == self.stepd && !lookers().contains(&process.pid));
        StepProcesses::of(&processes, &tasks)
    }

    pub(super) fn has_a_task_past_its_exec(&self, processes: &StepProcesses) -> bool {
        let mut tasks = processes
            .members
            .iter()
            .filter(|process| process.parent == self.stepd);
        tasks.any(|task| !task.is_before_its_exec)
    }
}

/// This process and its parent. One of them is slurmstepd's child, and no task.
fn lookers() -> [u32; 2] {
    [std::process::id(), std::os::unix::process::parent_id()]
}
