//! Which rank of what this process is, from its launcher's variables.

use super::Launcher;
use crate::model::environment::Environment;
use crate::model::role::Shape;

/// Slurm's step ids from here up are the batch script, salloc's shell and the like.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// One process of a parallel job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// How many there are.
    pub shape: Shape,
    /// Its number among all.
    pub global: u32,
    /// Its number on its node.
    pub local: u32,
    /// What started it; `None` for a process on its own.
    pub launcher: Option<Launcher>,
}

/// The variables in which a launcher describes a rank.
pub(super) struct RankVariables {
    pub ranks: &'static str,
    pub local_ranks: &'static str,
    pub global: &'static str,
    pub local: &'static str,
}

impl Rank {
    const ALONE: Self = Self {
        shape: Shape::SINGLE,
        global: 0,
        local: 0,
        launcher: None,
    };

    /// mpirun and mpiexec come first: under them Slurm's variables describe the step of their
    /// daemons.
    pub fn of(env: &Environment) -> Self {
        Self::of_process(env, Some(std::process::id()))
    }

    /// The same for another process, which has these variables.
    pub fn of_process(env: &Environment, pid: Option<u32>) -> Self {
        Self::of_launcher(env, Launcher::Mpirun, &super::mpirun::RANK)
            .or_else(|| Self::of_launcher(env, Launcher::Hydra, &super::hydra::RANK))
            .or_else(|| Self::of_srun(env, pid))
            .unwrap_or(Self::ALONE)
    }

    /// Which of the job's nodes it is on, counting from 0, as far as that can be told.
    pub fn node_index(&self, env: &Environment) -> u32 {
        match self.launcher {
            Some(Launcher::Srun) => env.parse("SLURM_NODEID").unwrap_or(0),
            _ => self.global.div_ceil(self.shape.local_ranks.max(1)),
        }
    }

    fn of_launcher(env: &Environment, launcher: Launcher, names: &RankVariables) -> Option<Self> {
        let local_ranks = env.parse::<u32>(names.local_ranks)?.max(1);
        let ranks = env.parse(names.ranks).unwrap_or(0).max(local_ranks);
        let local = env.parse(names.local).unwrap_or(0);
        Some(Self {
            shape: Shape {
                nodes: ranks.div_ceil(local_ranks),
                ranks,
                local_ranks,
            },
            global: env.parse(names.global).unwrap_or(local),
            local,
            launcher: Some(launcher),
        })
    }

    fn of_srun(env: &Environment, pid: Option<u32>) -> Option<Self> {
        // What is typed at the shell of `srun --pty` is no task of its step.
        if env.has("SLURM_PTY_PORT") && env.parse("SLURM_TASK_PID") != pid {
            return None;
        }
        if env.parse("SLURM_STEP_ID").unwrap_or(0) >= FIRST_SPECIAL_STEP {
            return None;
        }
        let ranks: u32 = env.parse("SLURM_STEP_NUM_TASKS")?;
        let nodes: u32 = env.parse("SLURM_STEP_NUM_NODES")?;
        let listed = env
            .text("SLURM_STEP_TASKS_PER_NODE")
            .and_then(|list| tasks_on(&list, env.parse("SLURM_NODEID")?));
        Some(Self {
            shape: Shape {
                nodes,
                ranks,
                local_ranks: listed.unwrap_or(ranks.div_ceil(nodes.max(1))),
            },
            global: env.parse("SLURM_PROCID").unwrap_or(0),
            local: env.parse("SLURM_LOCALID").unwrap_or(0),
            launcher: Some(Launcher::Srun),
        })
    }
}

/// One node's entry in a list such as `4(x2),3`.
pub(crate) fn tasks_on(list: &str, mut node: u32) -> Option<u32> {
    for item in list.split(',') {
        let (tasks, nodes) = item
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(variables: &str) -> (u32, u32, u32, u32, Option<Launcher>) {
        let rank = Rank::of(&Environment::from_entries(
            variables.split(' ').map(str::as_bytes),
        ));
        (
            rank.shape.nodes,
            rank.shape.ranks,
            rank.shape.local_ranks,
            rank.local,
            rank.launcher,
        )
    }

    #[test]
    fn each_launcher_gives_the_shape() {
        let srun = "SLURM_STEP_NUM_TASKS=11 SLURM_STEP_NUM_NODES=3 SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=2";
        assert_eq!(
            rank(&format!("{srun} SLURM_LOCALID=1")),
            (3, 11, 3, 1, Some(Launcher::Srun))
        );
        assert_eq!(
            rank(&format!("{srun} SLURM_STEP_ID=4294967290")),
            (1, 1, 1, 0, None)
        );
        assert_eq!(
            rank(&format!("{srun} SLURM_PTY_PORT=9 SLURM_TASK_PID=0")),
            (1, 1, 1, 0, None)
        );
        let ompi = "OMPI_COMM_WORLD_SIZE=10000 OMPI_COMM_WORLD_LOCAL_SIZE=2500 OMPI_COMM_WORLD_LOCAL_RANK=7";
        assert_eq!(
            rank(&format!("{srun} {ompi}")),
            (4, 10000, 2500, 7, Some(Launcher::Mpirun))
        );
        assert_eq!(
            rank("PMI_SIZE=3 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=1"),
            (2, 3, 2, 1, Some(Launcher::Hydra))
        );
        assert_eq!(rank("MPI_LOCALNRANKS=banana"), (1, 1, 1, 0, None));
    }
}
