//! PyTorch processes that wait for peers who will never come. They would do so for 10 to 30 minutes.

use super::memory::{Caller, Memory};
use super::running::{Look, Seen};
use crate::faults::checks::Context;
use crate::faults::rendezvous_failure::check::{ADDRESS, is_loopback};
use crate::host::{Connection, Listing, Node, Process};
use crate::launchers::Rank;
use crate::launchers::torchrun::Torchrun;
use crate::model::fault::FaultId;
use crate::model::observation::{Outlook, Usage};
use crate::model::role::Role;
use crate::stacks::Scene;
use crate::workload::{Launch, Workload};

/// By this age of a step, an agent that has met its peers has started its ranks.
const AGENTS_START: u64 = 4;
/// For how many seconds a rank calls before that is no mere wait for a slow first one.
const LONG_WAIT: u64 = 8;
/// A process that uses less than so many hundredths of a processor is idle.
const IDLE: u64 = 10;

pub(super) fn examine(look: &Look<'_>, memory: &mut Memory) -> Option<Seen> {
    let earlier = memory.caller.take();
    memory.has_waiting_agent = false;
    let process = *look.family.likeliest_ranks().first()?;
    let launch = launch_of(look, process.pid)?;
    if Torchrun::of(&launch.command, &launch.environment).is_some() {
        return of_agent(look, process, &launch, memory);
    }
    let env = &launch.environment;
    // torchrun gives its own ranks an address, which is loopback where all are on one node.
    if !is_loopback(&env.text(ADDRESS)?) || env.has("TORCHELASTIC_RUN_ID") {
        return None;
    }
    // On the first node, loopback does lead to rank 0.
    if env.parse("SLURM_NODEID") == Some(0) {
        return None;
    }
    let caller = caller_of(look, process.pid)?;
    let found = check(look, &launch, FaultId::RendezvousFailure)?;
    let first = earlier.filter(|earlier| calls_in_vain(*earlier, caller));
    memory.caller = first.or(Some(caller));
    (caller.seen.saturating_sub(first?.seen) >= LONG_WAIT).then_some(found)
}

fn launch_of(look: &Look<'_>, pid: u32) -> Option<Launch> {
    let command = look.host.command_of(&pid.to_string())?;
    let is_python = command.first()?.to_string_lossy().contains("python");
    let environment = look.host.starting_environment(pid).filter(|_| is_python)?;
    let shape = Rank::of_process(&environment, Some(pid)).shape;
    let mut launch = Launch::of(Role::Wrapped, command, environment, shape);
    launch.layers.directory = look.host.directory_of(pid);
    Some(launch)
}

/// A flaw of its real command line, while it has started no rank.
fn of_agent(
    look: &Look<'_>,
    agent: &Process,
    launch: &Launch,
    memory: &mut Memory,
) -> Option<Seen> {
    if look
        .family
        .members
        .iter()
        .any(|one| one.parent == agent.pid)
    {
        return None;
    }
    let faults = [FaultId::TaskLayoutMismatch, FaultId::RendezvousFailure];
    let mut found = faults
        .into_iter()
        .filter_map(|fault| check(look, launch, fault));
    let found = found.find(|(_, seen)| seen.outlook >= Outlook::Likely)?;
    memory.has_waiting_agent = look.step.age.as_secs() < AGENTS_START;
    (!memory.has_waiting_agent).then_some(found)
}

/// A process of PyTorch's that has no connection. One that listens has one to itself.
fn caller_of(look: &Look<'_>, pid: u32) -> Option<Caller> {
    let files = look.host.mapped_files(pid);
    files
        .iter()
        .find(|file| file.ends_with("libtorch_cpu.so"))?;
    let own = look.host.sockets_of(pid);
    let is_its_own = |one: &Connection| own.contains(&one.inode);
    if !own.is_empty() && !look.host.connections(Listing::Open, &is_its_own).is_empty() {
        return None;
    }
    Some(Caller {
        pid: pid.into(),
        seen: look.step.age.as_secs(),
        ticks: look.host.ticks_of(pid)?,
        failed_attempts: look.host.failed_attempts()?,
    })
}

/// A refused attempt leaves no socket to be seen. But it is counted, and its process sleeps between two.
fn calls_in_vain(earlier: Caller, now: Caller) -> bool {
    let seconds = now.seen.saturating_sub(earlier.seen);
    earlier.pid == now.pid
        && now.failed_attempts > earlier.failed_attempts
        && now.ticks.saturating_sub(earlier.ticks) < seconds * IDLE
}

fn check(look: &Look<'_>, launch: &Launch, fault: FaultId) -> Option<Seen> {
    let host = look.host.clone().avoiding_fuse();
    let host = &*launch.view_of(&host);
    let (node, workload) = (
        Node::new(host, Some(&look.step.node)),
        Workload::new(host, launch),
    );
    let context = Context {
        node: &node,
        workload: &workload,
        scene: &Scene::new(&node, &workload, look.effort),
        site: look.policy.facts(Role::Wrapped),
    };
    let mut seen = (fault.check()?.run)(&context).pop()?;
    // What was a guess about a script is now seen of its process.
    if seen.usage < Usage::Seen {
        seen.outlook = Outlook::Likely;
    }
    Some((fault, seen))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_idle_process_on_a_node_that_is_refused_calls_in_vain() {
        let caller = |pid, seen, ticks, failed_attempts| Caller {
            pid,
            seen,
            ticks,
            failed_attempts,
        };
        let earlier = caller(9, 4, 200, 5);
        assert!(calls_in_vain(earlier, caller(9, 8, 201, 9)));
        assert!(!calls_in_vain(earlier, caller(9, 8, 201, 5)));
        assert!(!calls_in_vain(earlier, caller(9, 8, 590, 9)));
        assert!(!calls_in_vain(earlier, caller(10, 8, 201, 9)));
    }
}
