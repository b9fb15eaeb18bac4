//! The checks of a launch, held against a rank as it really runs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::memory::Memory;
use super::network;
use super::running::{Look, Seen};
use crate::faults::checks::Context;
use crate::faults::launcher_misuse;
use crate::host::Node;
use crate::launchers::Launcher;
use crate::model::fault::FaultId;
use crate::model::observation::{Observation, Outlook, Usage};
use crate::model::role::Role;
use crate::model::site_facts::SiteFacts;
use crate::stacks::Scene;
use crate::workload::{RealRank, Workload};

/// The checks whose facts a running job leaves as they are. It fills /dev/shm itself, and has long
/// made its temporary files.
const LASTING: [FaultId; 10] = [
    FaultId::MemlockLimit,
    FaultId::ShmUnusable,
    FaultId::NicContextsExhausted,
    FaultId::RdmaDeviceInaccessible,
    FaultId::FabricPortDown,
    FaultId::RoceGidIndex,
    FaultId::PmiMismatch,
    FaultId::UnroutableInterface,
    FaultId::BadDeviceSelection,
    FaultId::BadTransportSelection,
];
/// These rest on variables, and /proc shows only those of the process's exec. The program may have
/// changed them since.
const OF_VARIABLES: [FaultId; 3] = [
    FaultId::RoceGidIndex,
    FaultId::BadDeviceSelection,
    FaultId::BadTransportSelection,
];

/// One process stands for the node's ranks. It is examined again only when it has loaded more.
pub(super) fn examine(look: &Look<'_>, memory: &mut Memory) -> Vec<Seen> {
    let Some(process) = look.family.largest_worker() else {
        return Vec::new();
    };
    let code = look.host.library_size(process.pid).unwrap_or_default();
    let signature = format!("{} {code}", process.name.escape_debug());
    if memory.examined == signature {
        return Vec::new();
    }
    memory.examined = signature;
    let Some(rank) = RealRank::of(look.host, process.pid, &look.step.node) else {
        return Vec::new();
    };
    let mut found = check(look, process.pid, &rank);
    if rank.rank.launcher == Some(Launcher::Srun) && is_the_task_itself(look, &rank) {
        found.retain(|(fault, _)| *fault != FaultId::PmiMismatch);
    }
    let rests_on_variables = |(fault, _): &Seen| OF_VARIABLES.contains(fault);
    if found.iter().any(rests_on_variables) && (rank.is_on_the_fabric || network::ranks_talk(look))
    {
        found.retain(|seen| !rests_on_variables(seen));
    }
    found
}

fn is_the_task_itself(look: &Look<'_>, rank: &RealRank) -> bool {
    rank.launch
        .command
        .first()
        .is_some_and(|word| *word == *look.step.program)
}

fn check(look: &Look<'_>, pid: u32, rank: &RealRank) -> Vec<Seen> {
    let host = look.host.clone().avoiding_fuse().as_seen_by(pid);
    let node = Node::new(&host, Some(&look.step.node));
    let workload = Workload::new(&host, &rank.launch);
    let scene = Scene::new(&node, &workload, look.effort);
    if scene.linkage().is_none() {
        return Vec::new();
    }
    let site = SiteFacts {
        effort: look.effort,
        ..look.policy.facts(Role::Wrapped)
    };
    let context = Context {
        node: &node,
        workload: &workload,
        scene: &scene,
        site,
    };
    let mut found = Vec::new();
    for fault in LASTING
        .into_iter()
        .filter(|&fault| !look.policy.site().skip.contains(fault))
    {
        let Some(check) = fault.check() else { continue };
        let all = catch_unwind(AssertUnwindSafe(|| (check.run)(&context))).unwrap_or_default();
        let sure = all.into_iter().filter(|seen| is_evidence(fault, seen));
        found.extend(sure.map(|seen| (fault, seen)));
    }
    let misuse = launcher_misuse::gather(&scene)
        .as_ref()
        .and_then(launcher_misuse::judge);
    found.extend(misuse.map(|seen| (FaultId::MpiInstallMismatch, seen)));
    found
}

/// A job that runs has got past much, so a mere risk is not worth a line. But a bridge shows only
/// as a hang.
fn is_evidence(fault: FaultId, seen: &Observation) -> bool {
    if fault == FaultId::UnroutableInterface {
        return seen.usage == Usage::Seen;
    }
    if fault == FaultId::NicContextsExhausted {
        return seen.usage >= Usage::Hinted;
    }
    seen.usage == Usage::Seen && seen.outlook >= Outlook::Likely
}
