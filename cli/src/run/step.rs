//! Ending a step of srun from one of its ranks.

use std::os::fd::RawFd;
use std::process::Command;
use std::str::FromStr;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use ucx_check_core::internal::hostlist::Hostlist;
use ucx_check_core::internal::{Environment, REFUSED, hydra};

use crate::support::child;

/// The job's `PATH` need not lead to it.
const SCANCELS: [&str; 3] = ["scancel", "/usr/bin/scancel", "/usr/local/bin/scancel"];
/// Slurm's own limit.
const MAX_COMPONENTS: u32 = 128;
/// For slurmstepd to read a message before the rank has gone.
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub fn end(environment: &Environment) {
    if !cancel(environment) {
        abort(environment);
    }
}

/// Says whether Slurm took the requests. Inside a container there may be no scancel that works.
fn cancel(environment: &Environment) -> bool {
    let mut signal = "--signal=KILL";
    // In a heterogeneous job, KILL would also end the other components' steps of the same number.
    if environment.has("SLURM_HET_SIZE") {
        signal = "--signal=TERM";
    }
    let mut taken = false;
    for step in steps(environment) {
        taken = scancel(signal, &step);
    }
    taken
}

/// Without `--ctld`, scancel would signal the nodes itself, and might die with the step on this one
/// before it has reached the others.
fn scancel(signal: &str, step: &str) -> bool {
    let finished = SCANCELS.iter().find_map(|program| {
        let mut scancel = Command::new(program);
        scancel.args(["--ctld", signal, step]);
        child::run(&mut scancel, None, Duration::from_secs(1)).ok()
    });
    finished.is_some_and(|finished| finished.status.is_some_and(|status| status.success()))
}

/// The step's name in each job that it is in. This node's comes last, since its end is ours too.
fn steps(environment: &Environment) -> Vec<String> {
    let Some(step) = environment.parse::<u32>("SLURM_STEP_ID") else {
        return Vec::new();
    };
    let mut jobs = components(environment);
    if jobs.is_empty() {
        jobs.extend(environment.parse::<u32>("SLURM_JOB_ID"));
    }
    jobs.iter().map(|job| format!("{job}.{step}")).collect()
}

/// The components of a heterogeneous job that the step is in. `SLURM_JOB_ID` always names the
/// first, but `SLURM_JOB_NODELIST` has the nodes of just these.
fn components(environment: &Environment) -> Vec<u32> {
    let count: u32 = environment.parse("SLURM_HET_SIZE").unwrap_or(0);
    let in_step: Hostlist = environment.parse("SLURM_JOB_NODELIST").unwrap_or_default();
    let here: String = environment.parse("SLURMD_NODENAME").unwrap_or_default();
    let (mut elsewhere, mut own) = (Vec::new(), Vec::new());
    for index in 0..count.min(MAX_COMPONENTS) {
        let nodes: Option<Hostlist> = of_component(environment, "SLURM_JOB_NODELIST", index);
        let Some(nodes) = nodes else { continue };
        if !nodes.sample(3).all(|node| in_step.contains(&node)) {
            continue;
        }
        let job: Option<u32> = of_component(environment, "SLURM_JOB_ID", index);
        if nodes.contains(&here) {
            own.extend(job);
        } else {
            elsewhere.extend(job);
        }
    }
    [elsewhere, own].concat()
}

fn of_component<T: FromStr>(env: &Environment, name: &str, index: u32) -> Option<T> {
    env.parse(&format!("{name}_HET_GROUP_{index}"))
        .or_else(|| env.parse(&format!("{name}_PACK_GROUP_{index}")))
}

/// Under `--mpi=pmi2`, sends what `MPI_Abort` would. Slurm's server has to be greeted first.
fn abort(environment: &Environment) {
    let Some(socket) = environment.parse("PMI_FD") else {
        return;
    };
    let greeting = b"cmd=init pmi_version=1 pmi_subversion=1\n";
    let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
    if send(socket, greeting, flags).is_err() || !is_answered(socket) {
        return;
    }
    if hydra::end_from_rank(environment, REFUSED) {
        sleep(PAUSE);
    }
}

fn is_answered(socket: RawFd) -> bool {
    let end = Instant::now() + LONGEST_WAIT;
    while Instant::now() < end {
        match recv(socket, &mut [0; 256], MsgFlags::MSG_DONTWAIT) {
            Err(Errno::EAGAIN | Errno::EINTR) => sleep(Duration::from_millis(5)),
            result => return result.is_ok_and(|length| length > 0),
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_components_that_the_step_is_in_are_signalled() {
        let job = "SLURM_JOB_ID=3 SLURM_STEP_ID=1 SLURM_HET_SIZE=2 SLURMD_NODENAME=n1 \
            SLURM_JOB_ID_HET_GROUP_0=3 SLURM_JOB_NODELIST_HET_GROUP_0=n1 \
            SLURM_JOB_ID_PACK_GROUP_1=4 SLURM_JOB_NODELIST_PACK_GROUP_1=n[2-3]";
        for (nodes, expected) in [("n1", "3.1"), ("n[2-3]", "4.1"), ("n[1-3]", "4.1 3.1")] {
            let words = format!("{job} SLURM_JOB_NODELIST={nodes}");
            let environment = Environment::from_entries(words.split(' ').map(str::as_bytes));
            assert_eq!(steps(&environment).join(" "), expected);
        }
    }
}
