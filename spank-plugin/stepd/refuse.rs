//! Telling the user from a node, and ending a step that must not run.

use std::ffi::OsString;
use std::thread::sleep;
use std::time::Duration;

use ucx_check_core::Scope;
use ucx_check_core::internal::{Environment, Outcome, Role};

use crate::launcher::{self, RELAY};
use crate::slurm::{Step, controller, process};

/// For a message to pass through slurmstepd, before the step is killed.
const FLUSH: Duration = Duration::from_millis(100);

/// Where a task is in its step.
pub(super) struct Place {
    step: Step,
    /// The job whose step is killed: in a step of several components, the first.
    leader: u32,
    pub index: u32,
    pub nodes: u32,
    pub spans_components: bool,
    /// The job has other components, which this step is not in.
    has_bystanders: bool,
    /// mpirun throws away what its daemons print.
    swallowed: bool,
}

impl Place {
    /// The variables used here are set by Slurm just before `task_init`, and count across components.
    pub fn of(step: Step, role: Role, command: &[OsString], environment: &Environment) -> Self {
        let number = |name| {
            environment
                .parse::<u32>(name)
                .filter(|_| role == Role::Step)
        };
        let all_nodes = number("SLURM_NNODES").filter(|_| environment.has("SLURM_HET_SIZE"));
        let spans_components =
            all_nodes.is_some() && number("SLURM_NTASKS").is_some_and(|all| all > step.tasks);
        Self {
            step,
            leader: number("SLURM_JOB_ID")
                .filter(|_| spans_components)
                .unwrap_or(step.job),
            index: number("SLURM_NODEID").unwrap_or(0),
            nodes: all_nodes
                .filter(|_| spans_components)
                .unwrap_or(0)
                .max(step.nodes),
            spans_components,
            has_bystanders: all_nodes.is_some() && !spans_components,
            swallowed: role == Role::Step && launcher::swallows_output(command.first()),
        }
    }

    /// Prints what is no refusal. Under mpirun the first node speaks for all, since each message is a request.
    pub fn warn(&self, outcome: &Outcome) {
        if !self.swallowed {
            return process::tell(&outcome.told);
        }
        if self.index == 0 && outcome.told.contains("]: ") {
            controller::notify_from_task(self.step.job, &outcome.told);
        }
    }

    /// How long this node gives the earlier ones to end the step. Each kill takes the controller's write locks, so
    /// the first few nodes are far apart, and the many after them come late.
    fn turn(&self) -> Duration {
        match self.index {
            0 => Duration::ZERO,
            index => Duration::from_millis(
                400 + 600 * u64::from(index.ilog2())
                    / u64::from(self.nodes.max(index).ilog2().max(1)),
            ),
        }
    }
}

/// Says why, lets this node's other tasks go, and ends the step: its ranks elsewhere would wait in `MPI_Init`.
pub(super) fn refuse(place: &Place, scope: Scope, reason: &str, release: impl FnOnce()) -> ! {
    // A fault of the job is the first node's to tell. If that node does not have it, nobody kills us meanwhile.
    let (before, after) = if scope == Scope::Node {
        (Duration::ZERO, place.turn())
    } else {
        (place.turn(), Duration::ZERO)
    };
    sleep(before);
    if !place.swallowed {
        process::tell(reason);
    }
    release();
    if place.nodes > 1 || place.swallowed {
        sleep(after.max(FLUSH));
        if place.swallowed {
            controller::notify_from_task(place.step.job, reason);
            sleep(RELAY);
        }
        if place.nodes > 1 {
            let kill = if place.has_bystanders {
                controller::kill_tasks
            } else {
                controller::kill_step
            };
            kill(place.leader, place.step.id);
        }
    }
    process::exit_refused()
}
