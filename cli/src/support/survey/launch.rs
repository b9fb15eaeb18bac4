//! The srun that runs this program once on each node.

use std::fs::File;
use std::process::Command;

use ucx_check_core::FaultId;
use ucx_check_core::internal::{Choice, FaultSet};

/// Starts the line of a node that lacks this program; the node's name follows.
pub(super) const ABSENT: &str = "ucx-check-absent ";

/// How this program gets to the nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// They run it by its own path. A node that lacks it says so.
    ByPath,
    /// They take it from standard input, and leave nothing behind.
    ByCopy,
}

impl Delivery {
    /// Ends srun's command line with this program.
    pub fn add_to(self, srun: &mut Command) {
        srun.args(["/bin/sh", "-c", &self.script()]);
        srun.arg(std::env::current_exe().unwrap_or_default());
    }

    /// srun's standard input.
    pub fn input(self) -> Option<File> {
        match self {
            Self::ByPath => None,
            Self::ByCopy => File::open("/proc/self/exe").ok(),
        }
    }

    fn script(self) -> String {
        match self {
            Self::ByPath => {
                format!(r#"[ -x "$0" ] && exec "$0" "$@"; echo "{ABSENT}$SLURMD_NODENAME""#)
            }
            Self::ByCopy => concat!(
                r#"f=$(mktemp) || exit; trap 'rm -f "$f"' EXIT; "#,
                r#"cat >"$f" && chmod +x "$f" && "$f" "$@""#
            )
            .into(),
        }
    }
}

/// With no nodes and no program yet.
pub fn srun() -> Command {
    let mut srun = Command::new("srun");
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(misleads_srun) {
            srun.env_remove(name);
        }
    }
    srun.env(Choice::SKIP_VARIABLE, skipped_faults().to_string());
    srun.args([
        "--mpi=none",
        "--chdir=/",
        "--ntasks-per-node=1",
        "--kill-on-bad-exit=0",
        "--wait=0",
    ]);
    srun
}

/// Inside a job, Slurm's variables would make the survey a step of that job. And `SLURM_JWT`
/// switches srun to tokens, which slurmd does not take.
fn misleads_srun(variable: &str) -> bool {
    let is_needed = variable.starts_with("SLURM_CONF")
        || matches!(
            variable,
            "SLURM_ACCOUNT" | "SLURM_QOS" | "SLURM_RESERVATION"
        );
    variable.starts_with("SLURM_") && !is_needed
}

/// The plugin must not refuse the survey for the very faults that it is sent to find.
fn skipped_faults() -> FaultSet {
    let helpful = [FaultId::MemlockLimit, FaultId::SlurmNodeAddress];
    FaultId::ALL
        .iter()
        .copied()
        .filter(|fault| !helpful.contains(fault))
        .collect()
}
