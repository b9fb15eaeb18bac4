//! srun's looks: at the program before srun reads its options, and at the step once it exists.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::deadline::{self, Detach, GaveUp};
use super::examination::examine_in_client;
use crate::faults::pmi_mismatch::check::{self as pmi, Chooser};
use crate::faults::pmi_mismatch::plugins;
use crate::host::{Host, Node};
use crate::launchers::srun::{MPI_NONE, MPI_TYPE, SrunLine};
use crate::launchers::{Hints, Launcher, mpirun};
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::fault_set::FaultSet;
use crate::model::repair::Repair;
use crate::model::role::{Role, Shape};
use crate::model::site_facts::Effort;
use crate::model::text::quote;
use crate::policy::{Choice, Policy};
use crate::stacks::{Protocol, Scene, Sight, WithoutProtocol};
use crate::step::wire::{Reader, Writer};
use crate::step::{Handoff, Outcome};
use crate::workload::{Launch, Program, Workload};

/// What Slurm's configuration says about MPI.
#[derive(Clone, Debug, Default)]
pub struct SrunConfig {
    /// `MpiDefault`.
    pub mpi_default: Option<String>,
    /// `PluginDir`, colon-separated.
    pub plugin_dir: OsString,
    /// There are `CliFilterPlugins`, which may choose a type that we cannot see yet.
    pub has_cli_filter: bool,
}

/// srun as it was started.
#[derive(Clone, Debug)]
pub struct Srun {
    line: SrunLine,
    environment: Environment,
    config: SrunConfig,
}

/// What srun has seen of its program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sighting {
    /// What the nodes need to know.
    pub hints: Hints,
    /// What every component's MPI needs.
    protocol: Option<Protocol>,
    /// The best type that suits it, of those that this Slurm can load.
    usable: Option<String>,
}

impl Srun {
    /// From the words after `srun`.
    pub fn new(words: &[OsString], environment: Environment, config: SrunConfig) -> Self {
        Self {
            line: SrunLine::parse(words),
            environment,
            config,
        }
    }

    /// Its command line.
    pub fn line(&self) -> &SrunLine {
        &self.line
    }

    /// Its variables.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// What our own options on that line ask for. Slurm reports them only later.
    pub fn choice(&self) -> Choice {
        let mut choice = Choice::default();
        if let Some(word) = self.line.value("ucx-check") {
            choice.mode = Choice::option_mode(Some(&word)).ok();
        }
        for list in self.line.values("ucx-check-skip") {
            choice.skip = choice
                .skip
                .union(FaultSet::parse(&list.to_string_lossy()).0);
        }
        choice
    }

    /// What the line and the variables alone tell.
    pub fn without_a_look(&self) -> Sighting {
        let mut sighting = Sighting::default();
        sighting.hints.prolog = self.line.has_task_prolog(&self.environment);
        sighting.hints.container = self.line.uses_container(&self.environment);
        sighting.hints.hidden = self.line.hides_programs();
        sighting
    }

    /// Looks at the program within the deadline.
    ///
    /// # Errors
    /// Why there is no result.
    pub fn look(&self, policy: &Policy, detach: Detach) -> Result<Sighting, GaveUp> {
        let work = |host| self.look_at(host, policy);
        deadline::look(
            policy.deadline(),
            detach,
            work,
            Sighting::encode,
            Sighting::decode,
        )
    }

    fn look_at(&self, host: Host, policy: &Policy) -> Sighting {
        let mut sighting = self.without_a_look();
        let Some(first) = self.line.programs.first() else {
            return sighting;
        };
        if sighting.hints.container || self.line.hides_programs() {
            return sighting;
        }
        match Program::by_name(first) {
            None => self.look_at_programs(&self.cautious(host), policy, &mut sighting),
            Some(Program::Daemon(launcher)) => {
                self.look_behind(&self.cautious(host), launcher, &mut sighting.hints);
            }
            Some(_) => {}
        }
        sighting
    }

    /// Inside a job, a process that cannot be killed drains the node, and no task need ever open
    /// the program on this one.
    fn cautious(&self, host: Host) -> Host {
        match self.environment.text("SLURMD_NODENAME") {
            Some(node) if self.line.may_avoid(&node) && host.may_block() => host.avoiding_fuse(),
            _ => host,
        }
    }

    /// Asks about a program, as if it were started on this host.
    fn ask<T>(&self, host: &Host, program: &OsStr, question: impl FnOnce(&Scene<'_>) -> T) -> T {
        let environment = self.environment.clone();
        let launch = Launch::of(Role::Step, vec![program.into()], environment, Shape::SINGLE);
        let (node, workload) = (Node::new(host, None), Workload::new(host, &launch));
        question(&Scene::new(&node, &workload, Effort::Cheap))
    }

    /// The step's program is the daemon of srun's parent, whose command line names the ranks' own.
    fn look_behind(&self, host: &Host, launcher: Launcher, hints: &mut Hints) {
        let words = host.parent_command().unwrap_or_default();
        let command = launcher.read_command(&words);
        hints.chooses_interfaces = command.chooses_interfaces;
        let Some(program) = command.program else {
            return;
        };
        self.ask(host, program, |scene| match scene.sight() {
            Sight::Linked(linkage) => {
                hints.rank_libraries = Some(scene.libraries_of_stacks(linkage));
                hints.parameter_files = scene.has_parameter_files();
            }
            Sight::Plain => hints.rank_libraries = Some(Vec::new()),
            Sight::Hidden => {
                hints.chooses_interfaces |= scene.workload.mentions(mpirun::INTERFACE_LISTS)
            }
        });
    }

    fn look_at_programs(&self, host: &Host, policy: &Policy, sighting: &mut Sighting) {
        let wants_protocol = policy.checks(FaultId::PmiMismatch) && !self.asks_for_no_mpi();
        let mut protocols = Vec::new();
        for word in &self.line.programs {
            let Some(program) = self.locate(host, word) else {
                sighting.hints.absent = true;
                return;
            };
            self.ask(host, &program, |scene| {
                sighting.hints.absent |= scene.workload.lacks_a_library();
                sighting.hints.parameter_files |= scene.has_parameter_files();
                if wants_protocol {
                    protocols.push(scene.linkage().and_then(|_| scene.mpi()?.protocol(scene)));
                }
            });
        }
        protocols.dedup();
        let [Some(protocol)] = protocols.as_slice() else {
            return;
        };
        if protocol.is_met_by(&self.offered()) && !self.config.has_cli_filter {
            return;
        }
        let plugin_dir = &self.config.plugin_dir;
        let mut types = protocol.types.iter();
        let usable = types.find(|name| plugins::offers(host, plugin_dir, &self.environment, name));
        sighting.usable = usable.cloned();
        sighting.protocol = Some(protocol.clone());
    }

    /// The file that srun will take a word for. It looks in the working directory too.
    fn locate(&self, host: &Host, word: &OsStr) -> Option<OsString> {
        let mut path = Path::new(word).to_owned();
        if let (true, Some(directory)) = (
            word.as_encoded_bytes().contains(&b'/'),
            self.line.values("chdir").last(),
        ) {
            path = Path::new(directory).join(word);
        }
        let here = Path::new(".");
        let file = host
            .find_program(path.as_os_str(), &self.environment)
            .or_else(|| host.find_program(here.join(&path).as_os_str(), &self.environment))?;
        Some(here.join(file).into())
    }

    fn asks_for_no_mpi(&self) -> bool {
        self.line.mpi_type(&self.environment).as_deref() == Some("none")
    }

    fn site_default(&self) -> Option<&str> {
        let name = self
            .config
            .mpi_default
            .as_deref()?
            .trim_start_matches("mpi/");
        Some(name).filter(|&name| name != "none")
    }

    /// The MPI type, unless we or a cli_filter plugin choose another.
    fn offered(&self) -> String {
        let asked = self.line.mpi_type(&self.environment);
        asked.unwrap_or_else(|| self.site_default().unwrap_or("none").into())
    }

    /// The step's MPI type, where srun's variables are `now` those with which it launches.
    pub fn mpi_type(&self, now: &Environment) -> String {
        now.parse(MPI_TYPE).unwrap_or_else(|| self.offered())
    }

    /// As they are before srun has read its options.
    fn early_facts(&self, sighting: &Sighting) -> Option<pmi::Facts> {
        let mut chooser = Chooser::Nobody;
        if self.site_default().is_some() {
            chooser = Chooser::Site;
        }
        if self.config.has_cli_filter || self.line.mpi_type(&self.environment).is_some() {
            chooser = Chooser::Settled;
        }
        let mut tasks = Some(1);
        if self.line.has_several_tasks(&self.environment) {
            tasks = None;
        }
        Some(pmi::Facts {
            program: quote(self.line.programs.first()?),
            protocol: sighting.protocol.clone()?,
            offered: self.offered(),
            chooser,
            tasks,
            usable: sighting.usable.clone(),
        })
    }

    /// The changes to srun's variables that must come before it reads its options.
    pub fn early_changes(&self, sighting: &Sighting, policy: &Policy) -> Vec<Repair> {
        let mut changes = judge_mpi_type(self.early_facts(sighting), policy).repairs;
        let handoff = Handoff {
            repaired: FaultSet::default(),
            hints: sighting.hints.clone(),
        };
        changes.push(handoff.write());
        if self.asks_for_no_mpi() && !policy.is_silent() {
            changes.push(Repair::set(MPI_NONE, "1"));
        } else {
            changes.push(Repair::unset(MPI_NONE));
        }
        changes
    }

    /// What there is to say about the MPI type, once the step exists and has `tasks`. It is too late
    /// for a repair, but one that was made early is told now.
    pub fn examine_mpi_type(
        &self,
        sighting: &Sighting,
        policy: &Policy,
        now: &Environment,
        tasks: u32,
    ) -> Outcome {
        let Some(mut facts) = self.early_facts(sighting) else {
            return Outcome::default();
        };
        if judge_mpi_type(Some(facts.clone()), policy)
            .repairs
            .is_empty()
            && !policy.is_silent()
        {
            facts.chooser = Chooser::Settled;
        }
        if self.config.has_cli_filter {
            facts.offered = self.mpi_type(now);
        }
        let components = u32::try_from(self.line.programs.len()).unwrap_or(u32::MAX);
        facts.tasks = Some(tasks.max(components));
        let mut outcome = judge_mpi_type(Some(facts), policy);
        outcome.repairs.clear();
        outcome
    }
}

fn judge_mpi_type(facts: Option<pmi::Facts>, policy: &Policy) -> Outcome {
    let Some(facts) = facts else {
        return Outcome::default();
    };
    examine_in_client(
        FaultId::PmiMismatch,
        &Host::local().glancing(),
        policy,
        || pmi::judge(&facts).into_iter().collect(),
    )
}

impl Sighting {
    fn encode(&self) -> Vec<u8> {
        let handoff = Handoff {
            repaired: FaultSet::default(),
            hints: self.hints.clone(),
        };
        let mut writer = Writer::default();
        writer.put(&[
            &handoff.to_text(),
            self.usable.as_deref().unwrap_or_default(),
        ]);
        if let Some(protocol) = &self.protocol {
            writer.put(&[
                &protocol.owner,
                &protocol.types.join(" "),
                protocol.without.as_str(),
            ]);
        }
        writer.finish()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes)?;
        let [handoff, usable] = reader.take()?;
        let mut sighting = Self {
            hints: Handoff::from_text(handoff).hints,
            protocol: None,
            usable: Some(usable.to_owned()).filter(|name| !name.is_empty()),
        };
        if let Some([owner, types, without]) = reader.take() {
            sighting.protocol = Some(Protocol {
                owner: owner.into(),
                types: types.split(' ').map(String::from).collect(),
                without: WithoutProtocol::from_word(without)?,
            });
        }
        Some(sighting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Mode;

    fn sighting(without: WithoutProtocol) -> Sighting {
        Sighting {
            hints: Hints::default(),
            protocol: Some(Protocol {
                owner: "Open MPI".into(),
                types: vec!["pmix".into()],
                without,
            }),
            usable: Some("pmix".into()),
        }
    }

    fn srun(line: &str, has_cli_filter: bool) -> Srun {
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        let config = SrunConfig {
            has_cli_filter,
            ..SrunConfig::default()
        };
        Srun::new(&words, Environment::default(), config)
    }

    #[test]
    fn pmix_is_chosen_only_where_nobody_else_chooses_and_it_is_needed() {
        use WithoutProtocol::{Fails, RunsAlone};
        for (line, has_cli_filter, without, expected) in [
            ("-n2 app", false, RunsAlone, true),
            ("-n1 app", false, RunsAlone, false),
            ("app", false, RunsAlone, false),
            ("-n1 app", false, Fails, true),
            ("-n2 --mpi=pmi2 app", false, Fails, false),
            ("-n2 app", true, Fails, false),
        ] {
            let changes = srun(line, has_cli_filter)
                .early_changes(&sighting(without), &Policy::new(Mode::Fix));
            assert_eq!(
                changes.contains(&Repair::set(MPI_TYPE, "pmix")),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn the_choice_of_a_cli_filter_is_judged_by_what_srun_ends_up_with() {
        let findings = |now| {
            let (sighting, now) = (
                sighting(WithoutProtocol::Fails),
                Environment::from_words(now),
            );
            let policy = Policy::new(Mode::Strict);
            srun("-n2 app", true)
                .examine_mpi_type(&sighting, &policy, &now, 2)
                .findings()
                .count()
        };
        assert_eq!(findings("SLURM_MPI_TYPE=pmix_v4"), 0);
        assert_eq!(findings("SLURM_MPI_TYPE=pmi2"), 1);
    }

    #[test]
    fn a_sighting_crosses_whole() {
        for sighting in [Sighting::default(), sighting(WithoutProtocol::RunsAlone)] {
            assert_eq!(Sighting::decode(&sighting.encode()), Some(sighting));
        }
    }
}
