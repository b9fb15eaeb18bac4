//! srun: what must hold for the whole step, and the addresses of its nodes.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;
use ucx_check_core::internal::{
    Environment, Handoff, Hostlist, Launcher, Mismatch, Origin, REFUSED, Site, SrunConfig,
    SrunLine, StepFacts, examine_addresses, examine_pmi, find_pmi_mismatch, within,
};
use ucx_check_core::{Host, Mode, Policy, Repair, Verdict};

use crate::options::SKIP_HINT;
use crate::slurm::table::Table;
use crate::slurm::{self, Config, Spank, Step, controller, process};
use crate::{client, launcher};

/// srun as it was started.
struct Start {
    line: SrunLine,
    environment: Environment,
    config: Config,
    handoff: Handoff,
}

impl Start {
    fn mpi_config(&self) -> SrunConfig {
        SrunConfig {
            mpi_default: self.config.mpi_default.clone(),
            plugin_dir: self.config.plugin_dir.clone(),
        }
    }
}

/// What `init` found out about the program.
struct Program {
    mismatch: Option<Mismatch>,
    launcher: Launcher,
}

static START: OnceBox<Start> = OnceBox::new();
static PROGRAM: OnceBox<Program> = OnceBox::new();
/// The job and step that were last checked.
static CHECKED: AtomicU64 = AtomicU64::new(u64::MAX);

pub fn init(site: &Site) {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (mut line, environment) = (SrunLine::parse(&words), Environment::current());
    let options = words
        .split(|word| Some(word) == line.programs.first())
        .next()
        .map_or(0, <[_]>::len);
    let defaults = client::init(site, words.get(..=options).unwrap_or(&words), &environment);
    client::apply(&Handoff::default().write());

    let by_pyxis = environment
        .names("SLURM_SPANK_")
        .any(|name| name.contains("pyxis_container"));
    line.container |= by_pyxis
        || ["SRUN_CONTAINER", "SLURM_CONTAINER", "PYXIS_CONTAINER_IMAGE"]
            .iter()
            .any(|name| environment.has(name));
    let prolog = line.task_prolog || environment.has("SLURM_TASK_PROLOG");
    let handoff = Handoff {
        prolog,
        container: line.container,
        ..Handoff::default()
    };
    let policy = Policy::resolve(site, line.choice.over(defaults));
    let start = START.get_or_init(|| {
        Box::new(Start {
            line,
            environment,
            config: slurm::config(),
            handoff,
        })
    });
    if policy.mode() == Mode::Off {
        return;
    }
    let looked = client::look(site, move |host| {
        let launcher = start
            .line
            .programs
            .first()
            .map(|program| Launcher::behind(host, program, &start.environment));
        let mismatch = find_pmi_mismatch(
            host,
            &start.line,
            &start.environment,
            &start.mpi_config(),
            &policy,
        );
        let verdict = examine_pmi(host, mismatch.as_ref(), &policy, None);
        (
            verdict,
            Program {
                mismatch,
                launcher: launcher.unwrap_or_default(),
            },
        )
    });
    match looked {
        Ok((verdict, program)) => {
            verdict.repairs().iter().for_each(client::apply);
            PROGRAM.get_or_init(|| Box::new(program));
        }
        Err(why) => log::warn!("the program is not checked: {why}"),
    }
}

/// Once, even for several components: after the step exists, and before anything is sent to a node.
pub fn local_user_init(spank: &Spank<'_>, site: &Site) {
    let policy = client::settle(site);
    let (Some(start), Some(step)) = (START.get(), spank.step()) else {
        return;
    };
    let key = u64::from(step.job) << 32 | u64::from(step.id);
    if policy.mode() == Mode::Off || CHECKED.swap(key, Relaxed) == key {
        return;
    }
    // In no other mode does a node refuse a launcher's daemon.
    if policy.mode() == Mode::Strict {
        process::before_exit(end_mpiexec);
    }
    let now = Environment::current();
    let mut handoff = Handoff {
        repaired: Handoff::read(&now).repaired,
        launcher: PROGRAM
            .get()
            .map(|program| program.launcher)
            .unwrap_or_default(),
        ..start.handoff
    };
    client::apply(&handoff.write());

    let mismatch = PROGRAM.get().and_then(|program| program.mismatch.as_ref());
    let pmi = mismatch
        .map(|mismatch| examine_pmi(&Host::local(), Some(mismatch), &policy, Some(step.tasks)));
    // Slurm's table can itself wait for a lock or the controller, so there is no glance at it.
    let (components, expiry) = (
        components(start, &now, step),
        Instant::now() + site.deadline,
    );
    let addresses = within(site.deadline, move || -> Vec<Verdict> {
        let host = Host::local().until(expiry);
        let examine = |(job, facts)| {
            examine_addresses(&host, &Table::of(job, step.id, expiry), &facts, &policy)
        };
        components.into_iter().map(examine).collect()
    });
    let origin = Origin {
        job: Some(step.job),
        step: Some(step.id.to_string()),
        uid: process::uid(),
    };
    let addresses =
        addresses.inspect_err(|why| log::warn!("{origin} the step is not checked in srun: {why}"));
    let verdicts: Vec<_> = pmi
        .into_iter()
        .chain(addresses.unwrap_or_default())
        .collect();
    let mut told = String::new();
    for verdict in &verdicts {
        let outcome = verdict.outcome(&origin, true, SKIP_HINT);
        client::report(&outcome);
        told += &outcome.told;
        handoff.repaired = handoff.repaired.union(verdict.repaired());
        for repair in verdict.repairs() {
            if let Repair::SetNodeAddress { node, address } = repair {
                Table::set_address(node, address);
            }
        }
    }
    if verdicts.iter().any(Verdict::is_refused) {
        refuse(start, step, told);
    }
    client::apply(&handoff.write());
}

/// An `optional` plugin cannot fail a hook. srun's own watcher process ends the step and the allocation.
fn refuse(start: &Start, step: Step, reason: String) -> ! {
    if launcher::swallows_output(start.line.programs.first()) {
        controller::notify_from_srun(step.job, reason);
        std::thread::sleep(launcher::RELAY);
    }
    end_mpiexec(REFUSED.into());
    process::exit_refused()
}

fn end_mpiexec(status: i32) {
    launcher::end_mpiexec(
        START.get().and_then(|start| start.line.programs.first()),
        status,
    );
}

/// Each job that the step is in: one, unless it is heterogeneous.
fn components(start: &Start, now: &Environment, step: Step) -> Vec<(u32, StepFacts)> {
    let group = |index| -> Option<(u32, Hostlist)> {
        let variable = |name| format!("SLURM_JOB_{name}_HET_GROUP_{index}");
        Some((
            now.parse(&variable("ID"))?,
            now.parse(&variable("NODELIST"))?,
        ))
    };
    let several = start.line.programs.len() > 1;
    let mut jobs: Vec<_> = (0..128).map_while(group).collect();
    let mixed = several || now.has("SLURM_HET_SIZE");
    // An enclosing job may have left these variables behind.
    if jobs.iter().all(|(job, _)| *job != step.job) {
        jobs = vec![(step.job, now.parse("SLURM_NODELIST").unwrap_or_default())];
    }
    let facts = |(job, candidates): (u32, Hostlist)| {
        let uses_all = candidates.len() == u64::from(step.nodes) && !mixed;
        (job, step_facts(start, now, candidates, uses_all))
    };
    jobs.into_iter()
        .filter(|(job, _)| several || *job == step.job)
        .map(facts)
        .collect()
}

fn step_facts(start: &Start, now: &Environment, candidates: Hostlist, uses_all: bool) -> StepFacts {
    let asked = start
        .line
        .tree_width
        .clone()
        .or_else(|| now.parse("SLURM_TREE_WIDTH"));
    let tree_width = asked.map_or(Some(start.config.tree_width.into()), |width| {
        width.parse().ok()
    });
    let mpi = now
        .parse("SLURM_MPI_TYPE")
        .or_else(|| start.line.mpi.clone())
        .or_else(|| start.config.mpi_default.clone());
    StepFacts {
        uses_all,
        candidates,
        // The only other value is `off`.
        tree_width: tree_width.unwrap_or(u64::MAX),
        routed: start.config.routed,
        pmix: mpi.is_some_and(|mpi: String| mpi.contains("pmix")),
        families: start.config.families,
        can_add: slurm::SERIES >= "22.05",
        cluster: start.config.cluster_name.clone(),
    }
}
