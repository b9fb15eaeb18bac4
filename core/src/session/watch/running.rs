//! A step that is running, as the plugin hands it to the command, and the command's look at it.

use std::time::Duration;

use super::memory::Memory;
use super::waiting_launcher;
use super::{network, ranks, rendezvous};

use crate::host::Host;
use crate::launchers::Launcher;
use crate::launchers::srun::MPI_TYPE;
use crate::model::environment::Environment;
use crate::model::fault::FaultId;
use crate::model::hostlist::Hostlist;
use crate::model::notice::Notice;
use crate::model::observation::{Observation, Outlook};
use crate::model::site_facts::Effort;
use crate::policy::{Choice, Policy, Site, Spot};
use crate::step::wire::{Reader, Writer};
use crate::step::{Handoff, Outcome, Trail};
use crate::workload::Family;

/// A command that does not know this first word answers nothing.
const VERSION: &str = "running-2";

/// One step on one node.
#[derive(Clone, Debug, Default)]
pub struct Running {
    /// The process whose children its tasks are.
    pub stepd: u32,
    /// How long ago it was launched.
    pub age: Duration,
    /// The host, by Slurm's name for it.
    pub node: String,
    /// The nodes that its processes may talk to, as a hostlist.
    pub peers: String,
    /// It is a batch script, whose launcher may rightly wait for another step.
    pub is_batch: bool,
    /// The first word of its tasks' command. srun has judged that program's MPI type already.
    pub program: String,
    /// srun has seen the MPI behind that word, and has told of its type.
    pub is_judged: bool,
    /// Its tasks are given a launcher's protocol.
    pub has_protocol: bool,
    /// The plugin's site arguments.
    pub arguments: Vec<String>,
    /// Its job's partition, as the job has it.
    pub partition: Option<String>,
    /// It keeps no other step from its CPUs.
    pub overlaps: bool,
    /// This is the first of its nodes that may speak.
    pub is_first_node: bool,
    /// The inodes of slurmstepd's sockets, which only the plugin can know.
    pub sockets_of_stepd: Option<Vec<u64>>,
    /// Where it prints.
    pub trail: Trail,
    /// What the last look has left.
    pub memory: String,
}

/// What a look has found, and what it leaves for the next.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// A notice is conclusive if the step cannot go on.
    pub outcome: Outcome,
    /// See [`Memory`].
    pub memory: String,
    /// Something waits, which one more look would settle.
    pub has_suspects: bool,
    /// The step's pulse before the look, or nothing.
    pub pulse: String,
}

/// A step's processes on this node.
pub(super) struct Processes<'a> {
    /// Enough of them to stand for the rest.
    pub some: &'a Family,
    /// It reads all of /proc.
    pub all: &'a dyn Fn() -> Family,
}

/// What the parts of a look share.
pub(super) struct Look<'a> {
    pub host: &'a Host,
    pub step: &'a Running,
    pub family: &'a Family,
    pub everyone: &'a dyn Fn() -> Family,
    pub peers: Hostlist,
    pub policy: &'a Policy,
    pub effort: Effort,
}

/// A fault, and what was seen of it.
pub(super) type Seen = (FaultId, Observation);

impl Running {
    /// Takes in what srun has left in the job's variables.
    pub fn learn_from(&mut self, env: &Environment) {
        let hints = Handoff::read(env).hints;
        (self.is_judged, self.overlaps) = (hints.judged, hints.overlaps);
        self.partition = env.parse(Site::PARTITION_VARIABLE);
        let has_a_type = env
            .text(MPI_TYPE)
            .is_some_and(|name| !name.ends_with("none"));
        let is_of_daemons = Launcher::of_daemon(self.program.as_ref()).is_some();
        self.has_protocol = !self.is_batch && (has_a_type || is_of_daemons);
    }

    /// Looks at the step's processes. It runs in the command, as the user.
    pub fn examine(&self, host: &Host) -> Answer {
        let everyone = || self.everyone(host);
        let family = self.sample(host).unwrap_or_else(everyone);
        let processes = Processes {
            some: &family,
            all: &everyone,
        };
        let spot = Spot {
            node: Some(&self.node),
            partition: self.partition.as_deref(),
        };
        let policy = Policy::resolve(&Site::parse_at(&self.arguments, spot).0, Choice::default());
        let mut memory = Memory::from_text(&self.memory);
        let outcome = self.look(host, &processes, &policy, Effort::Cheap, &mut memory);
        Answer {
            outcome,
            memory: memory.to_text(),
            has_suspects: memory.has_suspects(),
            pulse: String::new(),
        }
    }

    /// Whether a task is past its exec. Another plugin may hold them for minutes, as pyxis does while
    /// it imports an image.
    pub fn has_started(&self, host: &Host) -> bool {
        let family = self.sample(host).unwrap_or_else(|| self.everyone(host));
        family
            .members
            .iter()
            .any(|process| process.parent == self.stepd && !process.is_before_its_exec)
    }

    fn sample(&self, host: &Host) -> Option<Family> {
        Family::sample(host, self.stepd, &lookers())
    }

    fn everyone(&self, host: &Host) -> Family {
        let processes = host.own_processes();
        let mut tasks = processes.clone();
        tasks.retain(|process| process.parent == self.stepd && !lookers().contains(&process.pid));
        Family::of(&processes, &tasks)
    }

    /// What a look rests on, and is far cheaper to read. While it stays the same, another look
    /// would find nothing new. `None` where that cannot be said.
    pub(super) fn pulse(&self, host: &Host) -> Option<String> {
        let family = self.sample(host)?;
        if family.waiting_srun().is_some() && !self.is_batch {
            return None;
        }
        let mut pulse = format!("ranks={}", family.fingerprint(host));
        if self.peers.parse::<Hostlist>().ok()?.len() > 1 {
            let timeouts = host.tcp_timeouts()?;
            pulse += &format!(" timeouts={} {}", timeouts.all, timeouts.connecting);
        }
        Some(pulse)
    }

    pub(super) fn look(
        &self,
        host: &Host,
        processes: &Processes<'_>,
        policy: &Policy,
        effort: Effort,
        memory: &mut Memory,
    ) -> Outcome {
        let family = processes.some;
        let peers = self.peers.parse().unwrap_or_default();
        let look = Look {
            host,
            step: self,
            family,
            everyone: processes.all,
            peers,
            policy,
            effort,
        };
        let mut all = ranks::examine(&look, memory);
        all.extend(network::examine(&look, memory));
        all.extend(rendezvous::examine(&look, memory));
        all.extend(waiting_launcher::examine(&look, memory));
        let mut outcome = Outcome::default();
        for (fault, seen) in all {
            let cannot_go_on = seen.outlook == Outlook::Certain;
            let mut notice = Notice::of_observation(fault, seen, &self.node);
            notice.conclusive = cannot_go_on;
            outcome.add(notice);
        }
        outcome
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(&[
            VERSION,
            &self.stepd.to_string(),
            &self.age.as_secs().to_string(),
            &self.node,
            &self.peers,
            &self.is_batch.to_string(),
            &self.program,
            &self.arguments.join("\n"),
            &self.memory,
        ]);
        writer.put(&[&self.is_judged.to_string(), &self.has_protocol.to_string()]);
        let sockets: Vec<_> = self
            .sockets_of_stepd
            .iter()
            .flatten()
            .map(u64::to_string)
            .collect();
        writer.put(&[
            &self.trail.to_text(),
            self.partition.as_deref().unwrap_or_default(),
            &self.overlaps.to_string(),
            &self.is_first_node.to_string(),
            &sockets.join(" "),
        ]);
        writer.finish()
    }

    /// `None` for bytes that are cut short or are something else.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes)?;
        let [
            VERSION,
            stepd,
            age,
            node,
            peers,
            is_batch,
            program,
            arguments,
            memory,
        ] = reader.take()?
        else {
            return None;
        };
        let [is_judged, has_protocol] = reader.take()?;
        let [trail, partition, overlaps, is_first_node, sockets] = reader.take()?;
        Some(Self {
            partition: Some(partition.to_owned()).filter(|name| !name.is_empty()),
            overlaps: overlaps.parse().ok()?,
            is_first_node: is_first_node.parse().ok()?,
            sockets_of_stepd: Some(sockets.split(' ').flat_map(str::parse).collect()),
            trail: Trail::from_text(trail),
            stepd: stepd.parse().ok()?,
            age: Duration::from_secs(age.parse().ok()?),
            node: node.into(),
            peers: peers.into(),
            is_batch: is_batch.parse().ok()?,
            program: program.into(),
            is_judged: is_judged == "true",
            has_protocol: has_protocol == "true",
            arguments: arguments.lines().map(String::from).collect(),
            memory: memory.into(),
        })
    }
}

/// This process and its parent. One of them is slurmstepd's child, and no task.
fn lookers() -> [u32; 2] {
    [std::process::id(), std::os::unix::process::parent_id()]
}

impl Answer {
    /// As bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(&[&self.memory, &self.has_suspects.to_string(), &self.pulse]);
        self.outcome.put(&mut writer);
        writer.finish()
    }

    /// The inverse of [`Answer::encode`].
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes)?;
        let [memory, has_suspects, pulse] = reader.take()?;
        Some(Self {
            memory: memory.into(),
            has_suspects: has_suspects.parse().ok()?,
            pulse: pulse.into(),
            outcome: Outcome::take(&mut reader)?,
        })
    }
}
