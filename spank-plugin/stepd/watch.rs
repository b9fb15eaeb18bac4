//! The looks at a step while it runs.
//!
//! Root's thread only sleeps and forks. One child looks, as the user, and holds nothing that the
//! step's end would wait for. If it has found something, a second tells it.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;
use std::time::Instant;

use ucx_check_core::Host;
use ucx_check_core::internal::watch::{Answer, Running, Schedule, Watch};
use ucx_check_core::internal::{FaultSet, GaveUp, Look, Outcome, Place, in_background, trip};

use super::{Shared, speak};
use crate::boundary::guard;
use crate::later;
use crate::options::SKIP_HINT;
use crate::slurm::user::Child;
use crate::slurm::user::User;
use crate::slurm::{Spank, board::Board, controller, outputs, process};

/// Beyond the look's own time, for its child to finish.
const SLACK: Duration = Duration::from_millis(250);
/// For a message to pass through slurmstepd, before the step is killed.
const FLUSH: Duration = Duration::from_millis(100);

/// What a look reports to root, which by that only starts or leaves out another of the user's looks.
const NOTHING: u8 = 0;
const NEWS: u8 = 1;
const SUSPECTS: u8 = 2;
const SERIAL: u8 = 3;
const BEFORE_THE_EXEC: u8 = 4;
const PAST_THE_EXEC: u8 = 5;

/// How many of the node's tasks have yet to end.
static TASKS_LEFT: AtomicU32 = AtomicU32::new(0);

/// The child that is looking.
static LOOKING: Child = Child::none();

/// What the thread needs. Slurm's handle is valid only during a hook.
struct Watcher {
    shared: &'static Shared,
    board: &'static Board,
    user: User,
    place: Place,
    command: Vec<OsString>,
    /// The step as the command is told of it, less what only the user's child works out.
    step: Running,
}

/// Starts the thread, unless the step is serial.
pub(super) fn start(spank: &Spank<'_>, shared: &'static Shared) {
    let (Some(step), Some(board)) = (spank.step(), shared.board) else {
        return;
    };
    if shared.handoff.hints.waits_for_children {
        return;
    }
    let command = spank.command();
    let mut place = Place::of(step, spank.local_tasks(), &command, &shared.environment);
    place.index = spank.node_index();
    if shared.policy.watch_time().is_zero() || !place.may_be_parallel(&command, &shared.environment)
    {
        return;
    }
    let Some(user) = spank.user() else { return };
    let step = Running {
        stepd: std::process::id(),
        is_batch: step.is_batch(),
        program: command
            .first()
            .map(|word| word.to_string_lossy().into())
            .unwrap_or_default(),
        arguments: spank.site_arguments(),
        ..Running::default()
    };
    let watcher = Watcher {
        shared,
        board,
        user,
        place,
        command,
        step,
    };
    TASKS_LEFT.store(spank.local_tasks(), Relaxed);
    let work = move || guard("the watch", || watcher.run()).unwrap_or_default();
    if let Err(why) = in_background(Box::new(work)) {
        log::warn!("the step is not watched: {why}");
    }
}

/// Slurm counts a look among the step's processes, and would wait for it and then sleep. So it ends
/// with the node's last task.
pub(super) fn task_exit() {
    if TASKS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
        LOOKING.end();
    }
}

/// The faults that the user has been told of while the step ran.
pub(super) fn told(board: &Board) -> FaultSet {
    FaultSet::parse(&String::from_utf8_lossy(&board.told.read())).0
}

impl Watcher {
    fn run(&self) {
        let mut schedule = Schedule::until(self.shared.policy.watch_time());
        let mut began = self.shared.began;
        while let Some(age) = schedule.next() {
            sleep(age.saturating_sub(began.elapsed()));
            if TASKS_LEFT.load(Relaxed) == 0 {
                return;
            }
            match self.look_and_tell(age, schedule.is_waiting()) {
                Ok(Some(BEFORE_THE_EXEC)) => schedule.wait_for_the_exec(),
                Ok(Some(PAST_THE_EXEC)) => {
                    began = Instant::now();
                    schedule = Schedule::until(self.shared.policy.watch_time());
                }
                Ok(Some(SUSPECTS)) => schedule.add_one_soon(),
                Ok(Some(SERIAL)) => return,
                Ok(_) => {}
                // What has held up one look would hold up the next.
                Err(why) => {
                    let (job, step) = (self.place.step.job, self.place.step.name());
                    return log::warn!("job={job} step={step} is watched no more: {why}");
                }
            }
        }
    }

    fn look_and_tell(&self, age: Duration, is_waiting: bool) -> Result<Option<u8>, GaveUp> {
        let limit = self.shared.policy.later_deadline() + SLACK;
        let report = self.user.run(&LOOKING, limit, &|sockets| {
            self.look(age, is_waiting, sockets)
        })?;
        if report == Some(NEWS) {
            return self.user.run(&Child::none(), limit, &|_| self.tell());
        }
        Ok(report)
    }

    /// As the user.
    fn look(&self, age: Duration, is_waiting: bool, sockets: &[u64]) -> u8 {
        process::let_go_of_errors();
        // Only the first look, and those that wait, have to ask.
        let is_in_doubt = is_waiting || age.as_secs() <= 1;
        if is_in_doubt && !self.step.has_started(&Host::local()) {
            self.board.note_before_the_exec(self.shared.began.elapsed());
            // slurmstepd itself may be unable to reach srun.
            return if self.examine(age, sockets) == NEWS {
                NEWS
            } else {
                BEFORE_THE_EXEC
            };
        }
        if is_waiting {
            self.board.answer.write(&[]);
            return PAST_THE_EXEC;
        }
        self.examine(age, sockets)
    }

    fn examine(&self, age: Duration, sockets: &[u64]) -> u8 {
        let environment = &self.shared.environment;
        trip("watch", || environment);
        let last = Answer::decode(&self.board.answer.read()).unwrap_or_default();
        let mut step = Running {
            age,
            node: self.place.node_name(environment),
            peers: self.place.peers(environment),
            memory: last.memory.clone(),
            sockets_of_stepd: Some(sockets.to_vec()),
            ..self.step.clone()
        };
        step.learn_from(environment);
        let watch = Watch {
            policy: &self.shared.policy,
            examiner: later::examiner_in_place(),
            place: &self.shared.among_speakers(self.place),
            trail: self.shared.trail(self.place.step),
        };
        step.is_first_node = watch.place.index == 0;
        step.trail = watch.trail.clone();
        if watch.is_of_a_serial_script(&self.command, environment) {
            return SERIAL;
        }
        let mut told = told(self.board);
        let at_launch = self.shared.verdict().told();
        let answer = match watch.look(&step, last, told.union(at_launch)) {
            Ok(answer) => answer,
            Err(why) => {
                log::debug!("the running step is not examined: {why}");
                return NOTHING;
            }
        };
        answer.outcome.log(
            &self
                .shared
                .origin(self.place.step, &self.command, Look::While),
        );
        for finding in answer.outcome.findings() {
            told.insert(finding.id);
        }
        self.board.told.write(told.to_string().as_bytes());
        if self.board.answer.write(&answer.encode()) && answer.outcome.told() != FaultSet::default()
        {
            return NEWS;
        }
        if answer.has_suspects {
            return SUSPECTS;
        }
        NOTHING
    }

    /// As the user.
    fn tell(&self) -> u8 {
        let answer = Answer::decode(&self.board.answer.read()).unwrap_or_default();
        let outcome: Outcome = answer.outcome;
        let trail = self.shared.trail(self.place.step);
        let mut place = self.place;
        // Until its tasks have started, a step has no way to srun.
        place.is_muted |= place.step.is_numbered() && outputs::errors_are_dropped("self");
        speak::tell_later(&place, &trail, &outcome.text_for(0, SKIP_HINT));
        if outcome.refusal().is_some() {
            sleep(FLUSH);
            controller::end_step(&self.place);
        }
        NOTHING
    }
}
