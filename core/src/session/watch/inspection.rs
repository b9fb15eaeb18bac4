//! One node's part of `inspect`: the looks at each of a job's steps, with no plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use super::{Memory, Running};
use crate::host::{Host, Node, Process, stem};
use crate::launchers::Rank;
use crate::model::environment::Environment;
use crate::model::role::Role;
use crate::model::site_facts::Effort;
use crate::policy::{Choice, Policy, Site};
use crate::stacks::Scene;
use crate::step::{NodeFacts, Outcome, Step};
use crate::workload::{Family, RealRank, Workload};

/// The least time for which a connection counts as stuck.
const BETWEEN_LOOKS: Duration = Duration::from_secs(4);

/// What runs of one step on this node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepOnNode {
    /// Its number, or `batch`.
    pub name: String,
    /// The step's nodes, as a hostlist.
    pub nodes: String,
    /// How many ranks were started here, where that is known.
    pub expected: Option<u32>,
    /// How many of them still have a process.
    pub alive: u32,
}

/// What this node has to say about a job.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// The faults.
    pub outcome: Outcome,
    /// The steps that have processes here.
    pub steps: Vec<StepOnNode>,
    /// What the other nodes should have in common with it.
    pub facts: NodeFacts,
}

/// A step's processes, and the variables of its first task.
struct Found {
    family: Family,
    environment: Environment,
}

impl Inspection {
    /// Looks twice at a job's steps, or at the one named. It has to run as the job's owner, in a
    /// step of its own, which is passed over.
    pub fn of(host: &Host, node: &str, site: &Site, job: u32, only: Option<&str>) -> Self {
        let policy = Policy::resolve(site, Choice::default());
        let mut inspection = Self {
            facts: NodeFacts::of(host),
            ..Self::default()
        };
        inspection.facts.note_drivers(host);
        let mut memories: BTreeMap<String, Memory> = BTreeMap::new();
        for pause in [Duration::ZERO, BETWEEN_LOOKS] {
            sleep(pause);
            inspection.steps.clear();
            for (name, found) in steps_of(host, job, only) {
                let step = found.describe(&name, node, pause);
                let memory = memories.entry(name.clone()).or_default();
                memory.tcp_timeouts = None;
                let outcome = step.look(host, &found.family, &policy, Effort::Thorough, memory);
                inspection.add(outcome);
                inspection.note_libraries(host, &name, &found.family);
                inspection.steps.push(found.count_ranks(host, name));
            }
        }
        inspection
    }

    fn add(&mut self, outcome: Outcome) {
        for notice in outcome.notices {
            if self
                .outcome
                .findings()
                .all(|known| known.id != notice.finding.id)
            {
                self.outcome.add(notice);
            }
        }
    }

    /// The real file of each library of a stack.
    fn note_libraries(&mut self, host: &Host, step: &str, family: &Family) {
        let Some(rank) = family
            .largest_worker()
            .and_then(|one| RealRank::of(host, one.pid, ""))
        else {
            return;
        };
        let node = Node::new(host, None);
        let workload = Workload::new(host, &rank.launch);
        let scene = Scene::new(&node, &workload, Effort::Cheap);
        let Some(linkage) = scene.linkage() else {
            return;
        };
        for library in scene.libraries_of_stacks(linkage) {
            let stem = stem(&library);
            if let Some(path) = linkage.path(stem) {
                self.facts
                    .note_library(host, &format!("{stem} of step {step}"), path);
            }
        }
    }
}

/// A step's first processes are those whose parent is not the user's. Their variables name it.
fn steps_of(host: &Host, job: u32, only: Option<&str>) -> BTreeMap<String, Found> {
    let own_step = step_name(&Environment::current());
    let processes = host.own_processes();
    let pids: BTreeSet<u32> = processes.iter().map(|process| process.pid).collect();
    let mut heads: BTreeMap<String, (Environment, Vec<Process>)> = BTreeMap::new();
    for head in processes
        .iter()
        .filter(|process| !pids.contains(&process.parent))
    {
        let environment = host.starting_environment(head.pid).unwrap_or_default();
        let name = step_name(&environment);
        let is_wanted = name != own_step && only.is_none_or(|only| only == name);
        // What salloc or a login shell runs on this node is no task.
        let is_a_task = environment.has("SLURM_TASK_PID");
        if environment.parse("SLURM_JOB_ID") == Some(job) && is_a_task && is_wanted {
            heads
                .entry(name)
                .or_insert((environment, Vec::new()))
                .1
                .push(head.clone());
        }
    }
    let found = heads.into_iter().map(|(name, (environment, heads))| {
        let family = Family::of(&processes, &heads);
        (
            name,
            Found {
                family,
                environment,
            },
        )
    });
    found.collect()
}

fn step_name(environment: &Environment) -> String {
    let id = environment.parse("SLURM_STEP_ID").unwrap_or(u32::MAX);
    match Step::role_of(id) {
        Role::Step => id.to_string(),
        _ => "batch".into(),
    }
}

impl Found {
    fn describe(&self, name: &str, node: &str, age: Duration) -> Running {
        Running {
            age,
            node: node.into(),
            peers: self
                .environment
                .parse("SLURM_JOB_NODELIST")
                .unwrap_or_default(),
            is_batch: name == "batch",
            ..Running::default()
        }
    }

    fn count_ranks(&self, host: &Host, name: String) -> StepOnNode {
        let mut expected = None;
        let mut alive = BTreeSet::new();
        for worker in self.family.workers() {
            let environment = host.starting_environment(worker.pid).unwrap_or_default();
            let rank = Rank::of_process(&environment, Some(worker.pid));
            if rank.launcher.is_some() {
                expected = expected.max(Some(rank.shape.local_ranks));
                alive.insert(rank.global);
            }
        }
        StepOnNode {
            nodes: self
                .environment
                .parse("SLURM_STEP_NODELIST")
                .filter(|_| name != "batch")
                .unwrap_or_default(),
            name,
            expected,
            alive: u32::try_from(alive.len()).unwrap_or(u32::MAX),
        }
    }
}
