//! Limits and MPI defaults that invite a known fault.

use std::fs;

use ucx_check_core::internal::text::size;
use ucx_check_core::{FaultId, Host};

use super::plugin_file::Installation;
use super::{Advice, Cure};
use crate::support::config::Place;
use crate::support::config::slurm_conf::SlurmConf;

const ONLY: &str = "PropagateResourceLimits";
const EXCEPT: &str = "PropagateResourceLimitsExcept";

pub(super) fn check(conf: &SlurmConf, slurm: &Installation) -> Vec<Advice> {
    [
        propagation(conf),
        slurmd_limit(conf),
        mpi_default(conf, slurm),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn propagation(conf: &SlurmConf) -> Option<Advice> {
    let is_memlock = |item: &&str| item.to_uppercase().trim_start_matches("RLIMIT_") == "MEMLOCK";
    let covers = |key| conf.has_item(key, "ALL") || conf.items(key).iter().any(is_memlock);
    let (key, line) = match (conf.value(EXCEPT), conf.value(ONLY)) {
        (Some(_), _) if covers(EXCEPT) => return None,
        (Some(_), _) => {
            let others = conf
                .items(EXCEPT)
                .into_iter()
                .filter(|item| !item.eq_ignore_ascii_case("none"));
            (
                EXCEPT,
                format!(
                    "{EXCEPT}={}",
                    others.chain(["MEMLOCK"]).collect::<Vec<_>>().join(",")
                ),
            )
        }
        (None, Some(_)) if !covers(ONLY) => return None,
        (None, Some(_)) if !conf.has_item(ONLY, "ALL") => {
            let others: Vec<_> = conf
                .items(ONLY)
                .into_iter()
                .filter(|item| !is_memlock(item))
                .collect();
            (
                ONLY,
                format!(
                    "{ONLY}={}",
                    if others.is_empty() {
                        "NONE".into()
                    } else {
                        others.join(",")
                    }
                ),
            )
        }
        (None, _) => (ONLY, format!("{EXCEPT}=MEMLOCK")),
    };
    let message = "MEMLOCK is propagated: wherever the plugin does not repair it, a job gets the submitting shell's limit";
    Some(Advice::warning(
        FaultId::MemlockLimit.as_str(),
        conf.place(key),
        message.into(),
        Cure::Write(line),
    ))
}

fn slurmd_limit(conf: &SlurmConf) -> Option<Advice> {
    let (host, name) = (Host::local(), Host::local().short_name());
    let pid_file = conf
        .value("SlurmdPidFile")
        .unwrap_or("/var/run/slurmd.pid")
        .replace("%n", &name)
        .replace("%h", &name);
    let is_slurmd = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|comm| comm.trim() == "slurmd")
    };
    let pid = fs::read_to_string(pid_file)
        .ok()?
        .trim()
        .parse()
        .ok()
        .filter(is_slurmd)?;
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let soft: u64 = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max locked memory"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    // The kernel's default of 8 MiB harms nothing where there is no RDMA.
    let enough = if host.lacks_adapters() {
        8 << 20
    } else {
        u64::MAX
    };
    let place = Place::end_of("/etc/systemd/system/slurmd.service.d/memlock.conf".as_ref());
    let message = format!(
        "slurmd's own limit on locked memory is {}, and jobs inherit it; under [Service]",
        size(soft)
    );
    (soft < enough).then(|| {
        Advice::warning(
            FaultId::MemlockLimit.as_str(),
            place,
            message,
            Cure::Write("LimitMEMLOCK=infinity".into()),
        )
    })
}

fn mpi_default(conf: &SlurmConf, slurm: &Installation) -> Option<Advice> {
    let none = conf
        .value("MpiDefault")
        .is_none_or(|name| name.eq_ignore_ascii_case("none"));
    slurm.locate("mpi_pmix.so").filter(|_| none)?;
    let message = "MpiDefault is none although this Slurm has PMIx, so an Open MPI program behind a script fails under plain srun";
    Some(Advice::warning(
        FaultId::PmiMismatch.as_str(),
        conf.place("MpiDefault"),
        message.into(),
        Cure::Write("MpiDefault=pmix".into()),
    ))
}
