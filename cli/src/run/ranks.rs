//! Which rank of what this process is, from its launcher's variables.

use ucx_check_core::internal::{Environment, Shape};

/// Slurm's step ids from here up are the batch script, salloc's shell and the like.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub shape: Shape,
    pub global: u32,
    pub local: u32,
    pub starter: Starter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starter {
    Nobody,
    Srun,
    /// Open MPI's. It alone ends the other ranks when one exits before `MPI_Init`.
    Mpirun,
    /// Hydra's.
    Mpiexec,
}

impl Rank {
    /// mpirun and mpiexec come first: under them Slurm's variables describe the step of their daemons.
    pub fn of(env: &Environment) -> Self {
        let ompi = [
            "OMPI_COMM_WORLD_SIZE",
            "OMPI_COMM_WORLD_LOCAL_SIZE",
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_LOCAL_RANK",
        ];
        let hydra = ["PMI_SIZE", "MPI_LOCALNRANKS", "PMI_RANK", "MPI_LOCALRANKID"];
        let alone = Self {
            shape: Shape::SINGLE,
            global: 0,
            local: 0,
            starter: Starter::Nobody,
        };
        Self::of_launcher(env, Starter::Mpirun, ompi)
            .or_else(|| Self::of_launcher(env, Starter::Mpiexec, hydra))
            .or_else(|| Self::of_srun(env))
            .unwrap_or(alone)
    }

    fn of_launcher(env: &Environment, starter: Starter, names: [&str; 4]) -> Option<Self> {
        let [ranks, local_ranks, global, local] = names.map(|name| env.parse::<u32>(name));
        let local_ranks = local_ranks?.max(1);
        let ranks = ranks.unwrap_or(local_ranks).max(local_ranks);
        let shape = Shape {
            nodes: ranks.div_ceil(local_ranks),
            ranks,
            local_ranks,
        };
        Some(Self {
            shape,
            global: global.or(local).unwrap_or(0),
            local: local.unwrap_or(0),
            starter,
        })
    }

    fn of_srun(env: &Environment) -> Option<Self> {
        // What is typed at the shell of `srun --pty` is no task of its step.
        let typed =
            env.has("SLURM_PTY_PORT") && env.parse("SLURM_TASK_PID") != Some(std::process::id());
        if typed
            || env
                .parse::<u32>("SLURM_STEP_ID")
                .is_some_and(|step| step >= FIRST_SPECIAL_STEP)
        {
            return None;
        }
        let (ranks, nodes): (u32, u32) = (
            env.parse("SLURM_STEP_NUM_TASKS")?,
            env.parse("SLURM_STEP_NUM_NODES")?,
        );
        let listed = env
            .text("SLURM_STEP_TASKS_PER_NODE")
            .and_then(|list| tasks_on(&list, env.parse("SLURM_NODEID")?));
        let shape = Shape {
            nodes,
            ranks,
            local_ranks: listed.unwrap_or(ranks.div_ceil(nodes.max(1))),
        };
        let number = |name| env.parse(name).unwrap_or(0);
        Some(Self {
            shape,
            global: number("SLURM_PROCID"),
            local: number("SLURM_LOCALID"),
            starter: Starter::Srun,
        })
    }
}

/// One node's entry in a list such as `4(x2),3`.
fn tasks_on(list: &str, mut node: u32) -> Option<u32> {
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

    fn rank(variables: &str) -> (u32, u32, u32, u32, Starter) {
        let rank = Rank::of(&Environment::from_entries(
            variables.split(' ').map(str::as_bytes),
        ));
        (
            rank.shape.nodes,
            rank.shape.ranks,
            rank.shape.local_ranks,
            rank.local,
            rank.starter,
        )
    }

    #[test]
    fn each_launcher_gives_the_shape() {
        let srun = "SLURM_STEP_NUM_TASKS=11 SLURM_STEP_NUM_NODES=3 SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=2";
        assert_eq!(
            rank(&format!("{srun} SLURM_LOCALID=1")),
            (3, 11, 3, 1, Starter::Srun)
        );
        assert_eq!(
            rank(&format!("{srun} SLURM_STEP_ID=4294967290")),
            (1, 1, 1, 0, Starter::Nobody)
        );
        assert_eq!(
            rank(&format!("{srun} SLURM_PTY_PORT=9 SLURM_TASK_PID=0")),
            (1, 1, 1, 0, Starter::Nobody)
        );
        let ompi = "OMPI_COMM_WORLD_SIZE=10000 OMPI_COMM_WORLD_LOCAL_SIZE=2500 OMPI_COMM_WORLD_LOCAL_RANK=7";
        assert_eq!(
            rank(&format!("{srun} {ompi}")),
            (4, 10000, 2500, 7, Starter::Mpirun)
        );
        assert_eq!(
            rank("PMI_SIZE=3 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=1"),
            (2, 3, 2, 1, Starter::Mpiexec)
        );
        assert_eq!(
            rank("MPI_LOCALNRANKS=banana"),
            (1, 1, 1, 0, Starter::Nobody)
        );
    }
}
