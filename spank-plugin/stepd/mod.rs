//! slurmstepd, and the tasks that it forks.
//!
//! Root reads the site's arguments and the job's choice of mode, maps a page, and calls `setrlimit`. Everything
//! else happens in `task_init`, as the user.

mod look;
mod refuse;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;
use ucx_check_core::internal::{
    Choice, Environment, Handoff, Origin, Outcome, Role, Shape, Site, examine_limits, undo,
};
use ucx_check_core::{FaultId, Host, Launch, Mode, Policy, Repair, Resource};

use crate::options::{self, SKIP_HINT};
use crate::slurm::board::{Board, Turn};
use crate::slurm::log::record;
use crate::slurm::{self, Spank, Step, process};

/// What the tasks inherit from slurmstepd.
struct Shared {
    policy: Policy,
    /// Present when the node has several tasks.
    board: Option<&'static Board>,
    site_prolog: bool,
}

static SHARED: OnceBox<Shared> = OnceBox::new();
/// These two are set after the fork, so each task has its own.
static RAISED: AtomicBool = AtomicBool::new(false);
static DONE: AtomicBool = AtomicBool::new(false);

pub fn init_post_opt(spank: &Spank<'_>, site: &Site) {
    SHARED.get_or_init(|| {
        let (defaults, complaints) = Choice::from_variables(&spank.environment());
        complaints
            .iter()
            .for_each(|complaint| log::info!("{complaint}"));
        let policy = Policy::resolve(site, options::given().over(defaults));
        let shares = policy.mode() != Mode::Off && spank.local_tasks() > 1;
        Box::new(Shared {
            policy,
            board: shares.then(Board::new).flatten(),
            site_prolog: slurm::config().task_prolog,
        })
    });
}

pub fn task_init_privileged() {
    let Some(limit) = SHARED.get().and_then(|shared| shared.policy.hard_memlock()) else {
        return;
    };
    match Resource::Memlock.raise_hard_limit(limit) {
        Ok(raised) => drop(RAISED.fetch_or(raised, Relaxed)),
        Err(error) => log::debug!("cannot raise the hard limit on locked memory: {error}"),
    }
}

/// One task of a step, on its node.
struct Task<'a> {
    launch: Launch,
    policy: &'a Policy,
    origin: Origin,
    place: refuse::Place,
}

impl Task<'_> {
    fn outcome(&self, verdict: &ucx_check_core::Verdict) -> Outcome {
        verdict.outcome(&self.origin, self.place.index == 0, SKIP_HINT)
    }
}

pub fn task_init(spank: &Spank<'_>, site: &Site) {
    let (Some(shared), Some(step), false) = (SHARED.get(), spank.step(), DONE.swap(true, Relaxed))
    else {
        return;
    };
    let mut environment = spank.environment();
    let mut handoff = Handoff::read(&environment);
    undo(&mut environment)
        .iter()
        .for_each(|change| apply(spank, change));
    if shared.policy.mode() == Mode::Off {
        return;
    }
    process::become_killable();
    handoff.prolog |= shared.site_prolog;
    if RAISED.load(Relaxed) {
        handoff.repaired.insert(FaultId::MemlockLimit);
    }
    let task = describe(spank, step, environment, handoff, &shared.policy);

    let outcome = match shared
        .board
        .map_or(Turn::Look, |board| board.take_turn(site.deadline))
    {
        Turn::Look => lead(&task, site, shared.board),
        Turn::Follow(bytes) => Outcome::decode(&bytes),
        Turn::GaveUp => {
            log::warn!(
                "{} the task that was looking gave no verdict in time; the job runs",
                task.origin
            );
            None
        }
        Turn::Abandoned => None,
    };
    // Without a verdict the limit is still put right: that needs no look.
    let outcome = outcome.unwrap_or_else(|| {
        task.outcome(&examine_limits(&Host::local(), &task.launch, task.policy))
    });
    if outcome.refusal.is_some() {
        process::exit_refused();
    }
    outcome
        .repairs
        .iter()
        .for_each(|repair| apply(spank, repair));
}

/// Looks for the whole node, reports, and tells the other tasks. It does not return from a refusal.
fn lead(task: &Task<'_>, site: &Site, board: Option<&Board>) -> Option<Outcome> {
    let looked = look::look(task, site.deadline);
    let Ok(outcome) = looked.inspect_err(|why| {
        log::warn!(
            "{} the node is not checked: {why}; the job runs",
            task.origin
        )
    }) else {
        board.inspect(|board| board.abandon());
        return None;
    };
    let for_others = Outcome {
        told: String::new(),
        records: vec![],
        ..outcome.clone()
    }
    .encode();
    if board.is_some_and(|board| !board.prepare(&for_others)) {
        return None;
    }
    outcome.records.iter().for_each(record);
    // The others wait until it is said: their exit could end the step first.
    let release = || board.into_iter().for_each(Board::release);
    match outcome.refusal {
        Some(scope) => refuse::refuse(&task.place, scope, &outcome.told, release),
        None => {
            task.place.warn(&outcome);
            release();
        }
    }
    Some(outcome)
}

fn describe<'a>(
    spank: &Spank<'_>,
    step: Step,
    environment: Environment,
    handoff: Handoff,
    policy: &'a Policy,
) -> Task<'a> {
    let (role, name) = match step.id {
        slurm::BATCH_STEP => (Role::Batch, "batch".into()),
        slurm::INTERACTIVE_STEP => (Role::Batch, "interactive".into()),
        id => (Role::Step, id.to_string()),
    };
    let command = spank.command();
    let place = refuse::Place::of(step, role, &command, &environment);
    let tasks = if place.spans_components {
        environment.parse("SLURM_NTASKS")
    } else {
        None
    };
    let shape = Shape {
        nodes: place.nodes,
        ranks: tasks.unwrap_or(step.tasks),
        local_ranks: spank.local_tasks(),
    };
    let node = environment.text("SLURMD_NODENAME").map(String::from);
    let launch = Launch::of(role, command, environment, shape).with_handoff(handoff);
    Task {
        launch: node.into_iter().fold(launch, Launch::with_node_name),
        policy,
        origin: Origin {
            job: Some(step.job),
            step: Some(name),
            uid: process::uid(),
        },
        place,
    }
}

fn apply(spank: &Spank<'_>, repair: &Repair) {
    let done = match repair {
        Repair::SetVariable { name, value } => spank.set_variable(name, value),
        Repair::UnsetVariable { name } => spank.unset_variable(name),
        Repair::SetSoftLimit { resource, value } => resource.set_soft_limit(*value).is_ok(),
        Repair::SetArgument { index, value } => spank.set_argument(*index, value),
        _ => false,
    };
    if !done {
        log::warn!(
            "could not make this repair: {}",
            ucx_check_core::internal::quote(format!("{repair:?}"))
        );
    }
}
