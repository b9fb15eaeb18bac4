//! `cpu-crowding`: the step's own busy threads have too few CPUs. No other job's threads are counted.

use super::{RunningCheck, RunningContext, waste};
use crate::checks::Check;
use crate::host::Linkage;
use crate::launchers::{self, Rank};
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::observation::Observation;
use crate::model::text::{count, duration, quote};
use crate::sample::{BusyThread, Crowd, History};
use crate::workload::NamedFiles;

const THREADS: &str = "OMP_NUM_THREADS";
/// Each makes OpenMP bind its threads.
const BINDINGS: [&str; 4] = [
    "OMP_PROC_BIND",
    "OMP_PLACES",
    "GOMP_CPU_AFFINITY",
    "KMP_AFFINITY",
];

pub(super) const CHECK: RunningCheck = Check {
    faults: &[FaultId::CpuCrowding],
    about: "While a step runs, it is told if for a minute it has had half as many busy threads again as CPUs \
        to run them on, and they wait; or if mpirun has bound its OpenMP ranks to half their CPUs or less. A \
        step under `--overcommit` or mpirun's `--oversubscribe` is not.",
    run: |context, history| examine(context, history).into_iter().collect(),
};

/// The process of a busy thread.
struct Busy<'a> {
    context: &'a RunningContext<'a>,
    history: &'a History,
    thread: BusyThread,
    env: Environment,
    rank: Rank,
    /// The CPUs that Slurm has given the step here, and those of them that it could run on.
    given: usize,
    available: usize,
}

/// What follows the measurement, and the cure.
struct Cause {
    why: String,
    cure: String,
}

impl Cause {
    fn new(why: impl Into<String>, cure: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            cure: cure.into(),
        }
    }
}

fn examine(context: &RunningContext<'_>, history: &History) -> Option<Observation> {
    let (host, step) = (context.host, context.step);
    let (thread, crowd) = (history.crowding.busy?, history.crowding.crowd);
    let seconds = step
        .age
        .saturating_sub(crowd.map_or(thread.since, |it| it.since));
    let may_be_bound = thread.cpus * 2 <= usize::try_from(step.allocation.cpus_per_task).ok()?;
    if seconds < waste::LONG
        || !(crowd.is_some() || may_be_bound)
        || !history.used.is_due(FaultId::CpuCrowding)
    {
        return None;
    }
    let env = host.starting_environment(thread.pid)?;
    let rank = Rank::of_process(&env, Some(thread.pid));
    if step.allocation.overcommits
        || env.has("SLURM_OVERCOMMIT")
        || rank.launcher.is_some_and(|it| it.oversubscribes(&env))
    {
        return None;
    }
    let given = usize::try_from(step.allocation.step_cpus)
        .ok()
        .filter(|&it| it > 0)?;
    let available = given.min(host.cpus_of(0).len());
    let busy = Busy {
        context,
        history,
        thread,
        env,
        rank,
        given,
        available,
    };
    let (measured, cause) = match crowd {
        Some(crowd) => (measurement(&crowd, given), busy.cause_of(&crowd)?),
        None => busy.bound_with_one_thread()?,
    };
    let message = format!("for {}, {measured}: {}", duration(seconds), cause.why);
    let seen = waste::of_the_step(step, FaultId::CpuCrowding, message, seconds);
    Some(seen.advise(cause.cure, ""))
}

fn measurement(crowd: &Crowd, given: usize) -> String {
    let mut cpus = count(crowd.cpus, "CPU");
    if crowd.cpus < given {
        cpus += &format!(" of the {given} that the job has here");
    }
    format!(
        "{} busy threads have shared {cpus}, and waited {}% of the time",
        crowd.threads, crowd.waited
    )
}

impl Busy<'_> {
    /// `None` where the node has fewer CPUs than Slurm believes.
    fn cause_of(&self, crowd: &Crowd) -> Option<Cause> {
        if crowd.cpus < self.available {
            return Some(self.of_binding());
        }
        (crowd.threads * 2 >= self.given * 3).then(|| self.of_numbers(crowd))
    }

    fn of_binding(&self) -> Cause {
        let host = self.context.host.in_directory_of(self.thread.pid);
        let named = NamedFiles::of(&host, &self.context.step.command, &self.env);
        if let Some(program) = pinning_program(&named.text) {
            return Cause::new(
                format!("{program} pins them there"),
                format!("take {program} out of the command"),
            );
        }
        if let Some((launcher, cure)) = self.binding_launcher() {
            let why = format!("{launcher} binds its ranks by default");
            return match self.binding() {
                Some((name, value)) => Cause::new(
                    format!("{why}, and {name}={value} binds their threads"),
                    format!("{cure}, and unset {name}"),
                ),
                None => Cause::new(why, cure),
            };
        }
        if let Some((name, value)) = self.binding() {
            return Cause::new(
                format!("{name}={value} binds them there"),
                format!(
                    "unset {name}, or give each task CPUs of its own with srun --cpus-per-task and --cpu-bind"
                ),
            );
        }
        self.of_srun().unwrap_or_else(|| {
            Cause::new(
                "they are bound there",
                "check srun's --cpu-bind, and any pinning of the program's own",
            )
        })
    }

    fn of_numbers(&self, crowd: &Crowd) -> Cause {
        let (step, members) = (self.context.step, &self.history.roster.members);
        let own = members.iter().find(|it| it.pid == self.thread.pid);
        if let Some(cure) = own.and_then(|own| launchers::ask(|it| it.fewer_workers(&own.name))) {
            return Cause::new("the workers are more than the job's CPUs", cure);
        }
        if let Some(cause) = self
            .of_srun()
            .filter(|_| step.allocation.step_cpus < step.allocation.cpus)
        {
            return cause;
        }
        if self.history.used.may_leave_nodes_idle(&step.allocation) {
            return Cause::new(
                "without srun, all of it runs on the job's first node",
                "put srun before each program, or ask for all the CPUs on one node",
            );
        }
        if crowd.threads <= crowd.processes {
            return Cause::new(
                "each is a process of its own",
                "start no more at a time than the job has CPUs, or ask for more",
            );
        }
        let each = crowd.threads.div_ceil(crowd.processes.max(1));
        let why = match self.env.parse::<usize>(THREADS) {
            Some(threads) if threads >= each => format!("each process has {THREADS}={threads}"),
            _ => "the program starts more threads than it has CPUs".into(),
        };
        let fitting = (self.given / crowd.processes.max(1)).max(1);
        Cause::new(
            why,
            format!(
                "export {THREADS}={fitting}, or give the program that number of threads; for more, ask for more CPUs"
            ),
        )
    }

    /// From 22.05 to 23.02, srun leaves out the job's `--cpus-per-task`, whose variable its tasks still have.
    fn of_srun(&self) -> Option<Cause> {
        let asked: usize = self
            .env
            .parse("SLURM_CPUS_PER_TASK")
            .filter(|_| self.rank.is_of_srun())?;
        (self.thread.cpus < asked).then(|| {
            Cause::new(
                format!("the task has not got the job's --cpus-per-task={asked}"),
                "give srun --cpus-per-task=$SLURM_CPUS_PER_TASK",
            )
        })
    }

    /// OpenMP starts a thread for each CPU that it may use, so nothing waits.
    fn bound_with_one_thread(&self) -> Option<(String, Cause)> {
        let (launcher, cure) = self.binding_launcher()?;
        let used = self.thread.cpus * usize::try_from(self.rank.shape.local_ranks).ok()?;
        if used == 0
            || used * 2 > self.available
            || self.env.has(THREADS)
            || self.binding().is_some()
        {
            return None;
        }
        let linkage = Linkage::of_mapped(&self.context.host.mapped_files(self.thread.pid));
        linkage
            .needs_any(&["libgomp", "libomp", "libiomp5"])
            .then(|| {
                let measured = format!(
                    "the ranks have been kept to {} of the {} that the job has here",
                    count(used, "CPU"),
                    self.given
                );
                (
                    measured,
                    Cause::new(
                        format!(
                            "{launcher} has bound them, so OpenMP starts no threads for the rest"
                        ),
                        cure,
                    ),
                )
            })
    }

    fn binding_launcher(&self) -> Option<(&'static str, &'static str)> {
        let launcher = self.rank.launcher?;
        Some((launcher.name(), launcher.without_binding()?))
    }

    fn binding(&self) -> Option<(&'static str, String)> {
        let mut set = BINDINGS
            .iter()
            .filter_map(|&name| Some((name, quote(self.env.get(name)?))));
        set.find(|(_, value)| {
            !["false", "disabled", "none"].contains(&value.to_ascii_lowercase().as_str())
        })
    }
}

/// A program of a command or a script that sets the CPUs of another, and does not merely show them.
fn pinning_program(text: &str) -> Option<&'static str> {
    let after = |program: &'static str| {
        text.lines()
            .filter_map(move |line| Some(line.split_once(program)?.1))
    };
    let names_cpus = |word: &str| {
        ["-C", "-N", "--physcpubind", "--cpunodebind"]
            .iter()
            .any(|it| word.starts_with(it))
    };
    if after("numactl ").any(|rest| rest.split_whitespace().take(3).any(names_cpus)) {
        return Some("numactl");
    }
    let pins =
        |rest: &str| !rest.starts_with("-p") && !rest.starts_with("-cp") && !rest.contains(" -p ");
    after("taskset ").any(pins).then_some("taskset")
}

#[cfg(test)]
mod tests {
    use super::pinning_program;

    #[test]
    fn a_program_that_only_shows_a_binding_is_not_blamed() {
        for (text, expected) in [
            ("/usr/bin/taskset -c 0 ./app", Some("taskset")),
            (
                "numactl --localalloc --physcpubind=0 ./app",
                Some("numactl"),
            ),
            ("taskset -cp $$\nnumactl -H", None),
            ("numactl --interleave=all ./app", None),
        ] {
            assert_eq!(pinning_program(text), expected, "{text}");
        }
    }
}
