//! All that root decides in slurmstepd: whether to raise the limit on locked memory, to map the shared
//! memory, to sleep, and to fork a child that becomes the job's user.
//!
//! Root opens no file of the job's and never reads the shared memory. Of a child it learns one byte.
//! Everything in `stepd/` runs as the user.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use nix::sys::statvfs::{FsFlags, statvfs};
use once_cell::race::OnceBox;
use ucx_check_core::internal::after::TaskStatus;
use ucx_check_core::internal::client::{MPI_TYPE, SrunFacts};
use ucx_check_core::internal::{Choice, Environment, REFUSED, Step, Target, in_background};
use ucx_check_core::{FaultId, Mode, Policy, Resource};

use crate::boundary::guard;
use crate::site::Arguments;
use crate::slurm::shared_memory::SharedMemory;
use crate::slurm::user::{Child, User};
use crate::slurm::{self, Spank};
use crate::view::View;
use crate::{options, stepd};

/// The variable that moves the directory of Slurm's pmix plugin, and the only values that root gives it.
pub const PMIX_DIRECTORY: &str = "SLURM_PMIX_TMPDIR";
pub const SPARE_DIRECTORIES: [&str; 2] = ["/dev/shm", "/var/tmp"];
/// Beyond a look's own time, for its child to speak.
const SLACK: Duration = Duration::from_millis(250);
/// For a node's turn, a message through the controller, and the kill.
const ENDING_A_STEP: Duration = Duration::from_secs(4);

/// What root notes of a step before it has any task. The tasks and root's children inherit it.
pub struct StepState {
    pub step: Step,
    pub node_index: u32,
    pub local_tasks: u32,
    /// Copies of what srun or sbatch sent.
    pub command: Vec<OsString>,
    pub environment: Environment,
    pub arguments: &'static Arguments,
    pub choice: Choice,
    pub policy: Policy,
    /// Present unless the mode is `off`, or there is no memory for it.
    pub memory: Option<&'static SharedMemory>,
    pub began: Instant,
    /// slurmstepd's own.
    pub view: View,
    pub has_moved_pmix: bool,
    /// Under `--wait-for-children`, slurmstepd would take a child of ours for a task's.
    pub may_fork: bool,
}

static STATE: OnceBox<StepState> = OnceBox::new();
/// It is set after the fork, so each task has its own.
static RAISED: AtomicBool = AtomicBool::new(false);
/// How many of the node's tasks have ended.
static ENDED: AtomicU32 = AtomicU32::new(0);
/// The child that is looking at the running step.
static WATCHING: Child = Child::none();
/// The thread that sleeps between the looks. A task's failure wakes it.
static WATCHER: OnceBox<Thread> = OnceBox::new();
/// The times of all tasks in `task_exit` add up, so only one failure is looked at.
static HAS_LOOKED_AFTER: AtomicBool = AtomicBool::new(false);

pub fn state() -> Option<&'static StepState> {
    STATE.get()
}

pub fn has_raised_memlock() -> bool {
    RAISED.load(Relaxed)
}

pub fn init_post_opt(spank: &Spank<'_>, arguments: &'static Arguments) {
    let (None, Some(step)) = (STATE.get(), spank.step()) else {
        return;
    };
    let environment = spank.environment();
    let choice = options::given().over(Choice::from_variables(&environment));
    let policy = Policy::resolve(&arguments.on_this_node(&environment), choice);
    let srun_facts = SrunFacts::read(&environment);
    let may_move_pmix = !environment.has(PMIX_DIRECTORY)
        && (srun_facts.has_our_mpi_type() || is_pmix_in_doubt(&environment, &srun_facts, &policy));
    let state = StepState {
        step,
        node_index: spank.node_index(),
        local_tasks: spank.local_tasks(),
        command: spank.command(),
        environment,
        arguments,
        choice,
        memory: (policy.mode() != Mode::Off)
            .then(SharedMemory::new)
            .flatten(),
        began: Instant::now(),
        view: View::own(),
        has_moved_pmix: may_move_pmix && move_pmix_directory(spank, &policy).is_some(),
        may_fork: !srun_facts.waits_for_children,
        policy,
    };
    start_watching(spank, STATE.get_or_init(|| Box::new(state)));
}

/// For a step that has pmix by its user's or the site's choice. Only a node whose `TmpFS` looks unusable
/// pays for a child.
fn is_pmix_in_doubt(environment: &Environment, srun_facts: &SrunFacts, policy: &Policy) -> bool {
    let mpi_type = environment.text(MPI_TYPE);
    mpi_type.is_some_and(|name| name.starts_with("pmix"))
        && !srun_facts.container
        && policy.repairs(FaultId::TmpdirUnusable)
        && takes_no_new_file(&slurm::config().tmp_fs)
}

fn takes_no_new_file(directory: &Path) -> bool {
    statvfs(directory).is_ok_and(|about| {
        about.flags().contains(FsFlags::ST_RDONLY) || (about.files() > 0 && about.files_free() == 0)
    })
}

/// Slurm's pmix plugin starts no task if it cannot make its directory. The child's byte picks one of
/// the spare ones, or none.
fn move_pmix_directory(mut spank: &Spank<'_>, policy: &Policy) -> Option<()> {
    let choose = |_: &[u64]| stepd::choose_pmix_directory();
    let byte = spank
        .user()?
        .run(&Child::none(), policy.later_deadline(), &choose)
        .ok()??;
    let directory = SPARE_DIRECTORIES.get(usize::from(byte))?;
    log::info!("TmpFS cannot be used, so pmix has its directory in {directory}");
    spank.set_variable(PMIX_DIRECTORY, directory).then_some(())
}

/// The site grants the limit. The job can only decline it.
pub fn task_init_privileged() {
    let Some(limit) = STATE.get().and_then(|state| state.policy.hard_memlock()) else {
        return;
    };
    match Resource::Memlock.raise_hard_limit(limit) {
        Ok(is_raised) => RAISED.store(is_raised, Relaxed),
        Err(error) => log::debug!("cannot raise the hard limit on locked memory: {error}"),
    }
}

fn start_watching(spank: &Spank<'_>, state: &'static StepState) {
    let has_a_program = state.step.is_numbered() || state.step.is_batch();
    if !has_a_program || !state.may_fork || state.policy.watch_time().as_secs() == 0 {
        return;
    }
    let Some(user) = spank.user() else { return };
    let work = move || guard("the watch", || watch(state, &user)).unwrap_or_default();
    if let Err(why) = in_background(Box::new(work)) {
        log::warn!("the step is not watched: {why}");
    }
}

/// The child's byte is the number of seconds until the next look, or 0 for none.
fn watch(state: &StepState, user: &User) {
    let limit = state.policy.later_deadline() + ENDING_A_STEP;
    let mut seconds: u8 = 1;
    WATCHER.get_or_init(|| Box::new(thread::current()));
    while seconds > 0 {
        thread::park_timeout(Duration::from_secs(seconds.into()));
        if WATCHING.is_unwanted() {
            return;
        }
        seconds = match user.run(&WATCHING, limit, &|sockets| {
            stepd::watch::look(state, sockets)
        }) {
            Ok(Some(seconds)) => seconds,
            // A child that has crashed costs one look.
            Ok(None) if state.began.elapsed() < state.policy.watch_time() => {
                seconds.saturating_mul(2)
            }
            Ok(None) => 0,
            // What has held up one look would hold up the next.
            Err(why) => return log::warn!("{} is watched no more: {why}", state.step),
        };
    }
}

pub fn task_exit(spank: &Spank<'_>) {
    let Some(state) = STATE.get() else { return };
    // Slurm counts a look among the step's processes, and would wait for it and then sleep.
    if ENDED.fetch_add(1, Relaxed) + 1 >= state.local_tasks {
        WATCHING.end_for_good();
    }
    let Some(ending) = spank.ending() else { return };
    // A script can end well although its mpirun did not.
    let may_have_failed =
        state.step.is_batch() || (state.step.is_numbered() && !ending.is_success());
    let may_be_refused = ending == TaskStatus::Exit(REFUSED.into()) && !state.policy.is_silent();
    let is_wanted = may_be_refused || (state.may_fork && state.policy.looks_after());
    if !may_have_failed || !is_wanted || HAS_LOOKED_AFTER.swap(true, Relaxed) {
        return;
    }
    let Some(user) = spank.user() else { return };
    let mut limit = state.policy.later_deadline() + SLACK;
    if may_be_refused {
        limit = limit.max(ENDING_A_STEP);
    }
    let look = |_: &[u64]| {
        stepd::after::look(spank, state, ending);
        0
    };
    if let Err(why) = user.run(&Child::none(), limit, &look) {
        log::warn!("{} the failure is not examined: {why}", state.step);
    }
    if let Some(watcher) = WATCHER.get() {
        watcher.unpark();
    }
}
