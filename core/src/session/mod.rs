//! The one sequence that the plugin, `run` and `node` share: take back what an enclosing step set,
//! look within the deadline, have the policy decide, and apply the repairs. A front end supplies
//! only the way to wait and the place where repairs go.

mod addresses;
pub mod after;
mod apply;
mod batch_submission;
mod command_runner;
mod detached;
mod examination;
mod inject;
mod node;
mod speaker;
mod srun;
mod srun_program;
mod submission;
pub mod watch;

pub use crate::model::time_limit::{GaveUp, in_background, within};
pub use apply::Target;
pub use command_runner::CommandRunner;
pub use detached::{Detach, detached};
pub use examination::{Verdict, examine};
pub use inject::{pace, trip};
pub use node::Asker;
pub use speaker::{Message, Speaker};

/// The looks of srun, sbatch and salloc, at what must hold before anything reaches a node.
pub mod client {
    pub use super::addresses::{examine_addresses, explain_addresses};
    pub use super::batch_submission::BatchSubmission;
    pub use super::srun::{Srun, SrunConfig};
    pub use super::srun_program::SrunProgram;
    pub use super::submission::Submission;
    pub use crate::launchers::srun::{MPI_TYPE, SrunLine};
    pub use crate::launchers::{SbatchLine, SrunFacts};
    pub use crate::step::SrunMark;
}

use crate::checks::launch::{LAUNCH, WITHOUT_A_LOOK, WITHOUT_A_LOOK_UNDER_OUR_MPI_TYPE};
use crate::host::Host;
use crate::launchers::SrunFacts;

use crate::model::fault::FaultId;
use crate::model::fault_set::FaultSet;
use crate::model::repair::Repair;
use crate::policy::{Mode, Policy};
use crate::step::{Outcome, undo};
use crate::workload::Launch;
use examination::examine_these;
use std::path::Path;

/// The exit status of a refusal: `EX_CONFIG`.
pub const REFUSED: u8 = 78;

/// In which of the `spare` ones Slurm's pmix plugin can make its directory, if it cannot in `tmp_fs`, which is Slurm's `TmpFS`.
pub fn pmix_directory(tmp_fs: &Path, spare: &[&str]) -> Option<usize> {
    crate::checks::launch::pmi_mismatch::for_the_tasks::spare_pmix_directory(
        &Host::local().for_anyone(),
        tmp_fs,
        spare,
    )
}

/// One launch on one node, under one policy.
#[derive(Clone, Debug)]
pub struct Session {
    launch: Launch,
    policy: Policy,
    /// The changes that take back an enclosing step's repairs.
    undone: Vec<Repair>,
    /// Faults that were repaired before the look.
    repaired: FaultSet,
}

impl Session {
    /// It reads only the launch's variables.
    pub fn new(mut launch: Launch, policy: Policy) -> Self {
        let mut repaired = undo::repaired(&launch.environment);
        if launch.role.is_in_hook() {
            launch.srun_facts = SrunFacts::read(&launch.environment);
            repaired = launch.srun_facts.repaired;
        }
        let mut undone = Vec::new();
        if policy.takes_back(launch.role) {
            undone = undo::take_back(&mut launch.environment);
        }
        Self {
            launch,
            policy,
            undone,
            repaired,
        }
    }

    /// The site has a task prolog, which may change any variable after the look.
    pub fn note_task_prolog(&mut self) {
        self.launch.srun_facts.prolog = true;
    }

    /// Whether srun was asked for a container, by Slurm's option or by pyxis's.
    pub fn is_of_a_container(&self) -> bool {
        self.launch.srun_facts.container
    }

    /// The task is in its container by now, so what it will run can be seen.
    pub fn note_inside_the_container(&mut self) {
        self.launch.srun_facts.container = false;
    }

    /// Root has repaired this fault for the task.
    pub fn note_repaired(&mut self, fault: FaultId) {
        self.repaired.insert(fault);
    }

    /// Looks at this node. A healthy launch needs only a non-blocking look; anything more is left to a
    /// detached process.
    ///
    /// # Errors
    /// Why that process gave no answer.
    pub fn look(&self, detach: Detach) -> Result<Outcome, GaveUp> {
        detached::look(self.policy.deadline(), detach, |host| self.look_at(&host))
    }

    /// Looks at a host, for as long as that takes.
    pub fn look_at(&self, host: &Host) -> Outcome {
        let mut outcome = examine_these(LAUNCH, host, &self.launch, &self.policy, self.repaired);
        outcome.repairs.splice(..0, self.undone.iter().cloned());
        outcome
    }

    /// What is left to do in `off`, or when a look fails: the part that cannot block, or disagree
    /// between tasks.
    pub fn without_a_look(&self) -> Outcome {
        let mut outcome = Outcome::default();
        if self.policy.mode() != Mode::Off {
            let host = Host::local().without_devices().non_blocking();
            let checks = match self.launch.srun_facts.mpi_repair {
                Some(_) => WITHOUT_A_LOOK_UNDER_OUR_MPI_TYPE,
                None => WITHOUT_A_LOOK,
            };
            outcome = examine_these(checks, &host, &self.launch, &self.policy, self.repaired);
            outcome.summary = None;
        }
        // `run` may be on the node that those repairs were made for, and has no better ones.
        if self.launch.role.is_in_hook() {
            outcome.repairs.splice(..0, self.undone.iter().cloned());
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;
    use crate::model::resource::{Limit, Resource};
    use crate::model::role::Role;

    const TRAVELLED: &str = "UCX_POSIX_DIR=/tmp SLURM_UCX_CHECK_UNDO=UCX_POSIX_DIR=/tmp";

    fn session(role: Role, mode: Mode) -> Session {
        Session::new(Launch::of_words(role, "sh", TRAVELLED), Policy::new(mode))
    }

    fn takes_back(outcome: &Outcome) -> bool {
        outcome.repairs.contains(&Repair::unset("UCX_POSIX_DIR"))
    }

    #[test]
    fn a_healthy_glance_reads_no_port_and_no_program() {
        let tree = Tree::new();
        tree.adapter("mlx5_0", "1: CA");
        tree.shared_directory("/dev/shm");
        tree.shared_directory("/tmp");
        tree.write("/dev/infiniband/rdma_cm", "");
        let wants_more = |variables| {
            let memlock = Limit::new(65536, u64::MAX);
            let host = tree
                .host()
                .with_limit(Resource::Memlock, memlock)
                .non_blocking();
            let launch = Launch::of_words(Role::Step, "/app", variables).with_ranks(2, 4, 2);
            Session::new(launch, Policy::new(Mode::Fix)).look_at(&host);
            host.wanted_more()
        };
        assert!(!wants_more(""));
        assert!(wants_more("UCX_NET_DEVICES=mlx5_0:1"));
    }

    #[test]
    fn a_hook_always_takes_back_a_repair_that_has_travelled() {
        assert!(takes_back(&session(Role::Step, Mode::Off).without_a_look()));
        assert!(takes_back(
            &session(Role::Step, Mode::Warn).look_at(&Host::local())
        ));
    }

    #[test]
    fn run_takes_one_back_only_to_decide_afresh() {
        assert!(takes_back(
            &session(Role::Wrapped, Mode::Fix).look_at(&Host::local())
        ));
        assert!(!takes_back(
            &session(Role::Wrapped, Mode::Fix).without_a_look()
        ));
        assert!(!takes_back(
            &session(Role::Wrapped, Mode::Warn).look_at(&Host::local())
        ));
    }
}
