//! slurmstepd, and the tasks that it forks.
//!
//! Root reads the site's arguments and the job's choice of mode, maps a page, and calls `setrlimit`.
//! Everything else happens as the user: in `task_init`, or in the child of a later look.

mod after;
mod speak;
mod view;
mod watch;

use std::cell::LazyCell;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;
use ucx_check_core::internal::after::TaskStart;
use ucx_check_core::internal::after::Trail;
use ucx_check_core::internal::client::Handoff;
use ucx_check_core::internal::{
    Choice, Environment, FaultSet, Look, Origin, Outcome, Pilot, Place, Session, Site, Step,
    Target, program_name,
};
use ucx_check_core::internal::{PMIX_DIRECTORY, pmix_directory};
use ucx_check_core::{FaultId, Launch, Mode, Policy, Resource};

use crate::options;
use crate::site::Arguments;
use crate::slurm::board::{Board, Turn};
use crate::slurm::{self, Spank, helper, outputs, process};
use view::View;

/// What the tasks inherit from slurmstepd.
struct Shared {
    policy: Policy,
    /// Present unless the mode is `off`, or there is no memory for it.
    board: Option<&'static Board>,
    has_siblings: bool,
    site_prolog: bool,
    began: Instant,
    /// The job's variables, as srun or sbatch sent them.
    environment: Environment,
    /// The site's arguments, where the step's nodes may have different modes.
    pilot: Option<&'static [String]>,
    /// slurmstepd's own.
    view: View,
    /// What srun has seen of the step.
    handoff: Handoff,
    /// We have told Slurm's pmix plugin where to make its directory.
    has_moved_pmix: bool,
}

/// Only for a process that has become the user.
impl Shared {
    /// What was found before the exec, if that is of use later.
    fn verdict(&self) -> Outcome {
        let bytes = self.board.and_then(Board::verdict);
        bytes
            .and_then(|bytes| Outcome::decode(&bytes))
            .unwrap_or_default()
    }

    fn trail(&self, step: Step) -> Trail {
        match self.board {
            Some(board) if step.is_batch() => {
                Trail::from_text(&String::from_utf8_lossy(&board.trail.read()))
            }
            _ => Trail::read(&self.environment),
        }
    }

    /// The node's place among those that may speak.
    fn among_speakers(&self, mut place: Place) -> Place {
        if let Some(arguments) = self.pilot {
            let partition = self.environment.text(Site::PARTITION_VARIABLE);
            let pilot = Pilot::new(arguments, partition.as_deref());
            let earlier = usize::try_from(place.index).unwrap_or(usize::MAX);
            place.index -= pilot.silent_among(&Place::nodes(&self.environment), earlier);
        }
        place
    }

    fn origin(&self, step: Step, command: &[OsString], look: Look) -> Origin {
        Origin {
            job: Some(step.job),
            step: Some(step.name()),
            uid: process::uid(),
            program: program_name(step.role(), command, &self.environment),
            mode: self.policy.mode().as_str(),
            look,
        }
    }
}

/// One task of a step, on its node.
struct Task {
    session: Session,
    origin: Origin,
    place: Place,
}

static SHARED: OnceBox<Shared> = OnceBox::new();
/// These two are set after the fork, so each task has its own.
static RAISED: AtomicBool = AtomicBool::new(false);
static DONE: AtomicBool = AtomicBool::new(false);

pub fn init_post_opt(spank: &Spank<'_>, site: &'static Arguments) {
    if SHARED.get().is_none() {
        watch::start(spank, SHARED.get_or_init(|| Box::new(share(spank, site))));
    }
}

pub fn task_exit(spank: &Spank<'_>) {
    watch::task_exit();
    after::task_exit(spank);
}

fn share(spank: &Spank<'_>, site: &'static Arguments) -> Shared {
    let environment = spank.environment();
    let (defaults, complaints) = Choice::from_variables(&environment);
    // The values are the job's, and may be anything that was pasted by mistake.
    if !complaints.is_empty() {
        log::info!(
            "the job's {} or {} has a word that is not known",
            Choice::MODE_VARIABLE,
            Choice::SKIP_VARIABLE
        );
    }
    let choice = options::given().over(defaults);
    let policy = Policy::resolve(&site.on_this_node(&environment), choice);
    let has_pilot = site.everywhere.is_divided && choice.mode.is_none();
    let config = slurm::config();
    let mut has_moved_pmix = false;
    if let Some(directory) = pmix_directory(&environment, &config.tmp_fs) {
        let mut job = spank;
        has_moved_pmix = job.set_variable(PMIX_DIRECTORY, directory);
    }
    let mut board = None;
    let has_siblings = spank.local_tasks() > 1;
    if policy.mode() != Mode::Off {
        board = Board::new();
    }
    Shared {
        policy,
        board,
        has_siblings,
        began: Instant::now(),
        handoff: Handoff::read(&environment),
        has_moved_pmix,
        environment,
        pilot: has_pilot.then_some(&site.words),
        view: View::own(),
        site_prolog: config.mpi.has_task_prolog,
    }
}

pub fn task_init_privileged() {
    let Some(limit) = SHARED.get().and_then(|shared| shared.policy.hard_memlock()) else {
        return;
    };
    match Resource::Memlock.raise_hard_limit(limit) {
        Ok(true) => RAISED.store(true, Relaxed),
        Ok(false) => {}
        Err(error) => log::debug!("cannot raise the hard limit on locked memory: {error}"),
    }
}

pub fn task_init(spank: &Spank<'_>) {
    let (Some(shared), Some(step)) = (SHARED.get(), spank.step()) else {
        return;
    };
    if DONE.swap(true, Relaxed) {
        return;
    }
    let buffer = keep_slurms_buffer_whole();
    // A task that follows its sibling's verdict needs no description of its own.
    let task = LazyCell::new(|| describe(spank, step, shared));
    let mut outcome = None;
    if shared.policy.mode() != Mode::Off {
        process::become_killable();
        outcome = lead_or_follow(&|| &task, shared);
    }
    if let (true, Some(board)) = (step.is_batch(), shared.board) {
        board
            .trail
            .write(outputs::trail_of("self").to_text().as_bytes());
    }
    let outcome = outcome.unwrap_or_else(|| task.session.without_a_look());
    if outcome.refusal().is_some() {
        process::exit_refused();
    }
    drop(buffer);
    let mut target = spank;
    target.apply(&outcome.repairs);
    if shared.has_moved_pmix {
        target.unset_variable(PMIX_DIRECTORY);
    }
}

/// Slurm clears a buffer of this size for each variable that it sets, and has just freed one. Were our
/// small allocations cut from that, the next would cost the task 64 new pages.
fn keep_slurms_buffer_whole() -> Vec<u8> {
    std::hint::black_box(Vec::with_capacity((256 << 10) + 16))
}

fn describe(spank: &Spank<'_>, step: Step, shared: &Shared) -> Task {
    let (command, environment) = (spank.command(), spank.environment());
    let place = Place::of(step, spank.local_tasks(), &command, &environment);
    let node = environment.text("SLURMD_NODENAME").map(String::from);
    let origin = shared.origin(step, &command, Look::Before);
    let mut launch = Launch::of(step.role(), command, environment, place.shape);
    if let Some(node) = node {
        launch = launch.with_node_name(node);
    }
    let mut session = Session::new(launch, shared.policy.clone());
    if shared.site_prolog {
        session.note_task_prolog();
    }
    if session.is_of_a_container() && View::own().has_another_root_than(shared.view) {
        session.note_inside_the_container();
    }
    if RAISED.load(Relaxed) {
        session.note_repaired(FaultId::MemlockLimit);
    }
    Task {
        session,
        origin,
        place,
    }
}

/// The node's one outcome, from this task's look or a sibling's.
fn lead_or_follow<'a>(task: &dyn Fn() -> &'a Task, shared: &Shared) -> Option<Outcome> {
    let board = shared.board.filter(|_| shared.has_siblings);
    match board.map_or(Turn::Look, |board| {
        board.take_turn(shared.policy.deadline())
    }) {
        Turn::Look => lead(task(), shared),
        Turn::Follow(bytes) => Outcome::decode(&bytes),
        Turn::GaveUp => {
            let origin = &task().origin;
            log::warn!("{origin} the task that was looking gave no verdict in time; the job runs");
            None
        }
        Turn::Abandoned => None,
    }
}

/// Looks for the whole node, reports, and tells the other tasks. It does not return from a refusal.
fn lead(task: &Task, shared: &Shared) -> Option<Outcome> {
    let board = shared.board.filter(|_| shared.has_siblings);
    let has_other_mounts = View::own() != shared.view;
    if let Some(own) = shared.board {
        let is_in_tmp = std::env::current_dir().is_ok_and(|here| here.as_os_str() == "/tmp");
        own.note_start(TaskStart {
            has_other_mounts,
            is_in_tmp,
        });
        own.note_before_the_exec(shared.began.elapsed());
    }
    let outcome = match task.session.look(helper::detach) {
        Ok(outcome) => outcome,
        Err(why) => {
            log::warn!(
                "{} the node is not checked: {why}; the job runs",
                task.origin
            );
            board?.abandon();
            return None;
        }
    };
    if board.is_some_and(|board| !board.prepare(&outcome.encode())) {
        return None;
    }
    // A page that is never written costs a healthy launch nothing.
    let is_needed_later = outcome.holds_any() || outcome.told() != FaultSet::default();
    if let (None, Some(own), true) = (board, shared.board, is_needed_later) {
        own.keep(&outcome.encode());
    }
    outcome.log(&task.origin);
    // The others wait until it is said: their exit could end the step first.
    if let Some(finding) = outcome.refusal() {
        // Among other mounts there may be no way to munge, and so none to the controller.
        let outbox = shared.board.filter(|_| has_other_mounts);
        let place = shared.among_speakers(task.place);
        speak::refuse(
            &place,
            &shared.trail(task.place.step),
            finding.scope,
            &outcome,
            board,
            outbox,
        );
    }
    if outcome.has_something_to_say() {
        speak::warn(
            &shared.among_speakers(task.place),
            &shared.trail(task.place.step),
            &outcome,
        );
    }
    if let Some(board) = board {
        board.release();
    }
    Some(outcome)
}
