//! Ending the other ranks when `run` refuses. Those on healthy nodes would wait in `MPI_Init` for good.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::socket::{MsgFlags, send};
use ucx_check_core::internal::{Environment, REFUSED};

use crate::run::ranks::{Rank, Starter};
use crate::support::child;

/// Called once the reason is printed.
pub fn end_the_others(rank: Rank, environment: &Environment) {
    let end = match rank.starter {
        // The first exit makes mpirun kill the rest, so the rank that speaks has to be that one.
        _ if rank.local > 0 => return sleep(Duration::from_secs(1)),
        _ if rank.shape.nodes == 1 => return,
        Starter::Nobody | Starter::Mpirun => return,
        Starter::Srun => kill_step,
        Starter::Mpiexec => abort_through_pmi,
    };
    // For the reason to reach the job's output. The first rank goes first, so that a fault of the job costs one kill.
    sleep(Duration::from_millis(if rank.global == 0 {
        200
    } else {
        600
    }));
    end(environment);
}

/// Inside a container there may be no scancel.
fn kill_step(environment: &Environment) {
    let step = environment
        .parse::<u32>("SLURM_JOB_ID")
        .zip(environment.parse::<u32>("SLURM_STEP_ID"));
    let Some((job, step)) = step else { return };
    // In a heterogeneous job, KILL would also end the other components' steps of the same number.
    let signal = if environment.has("SLURM_HET_SIZE") {
        "--signal=TERM"
    } else {
        "--signal=KILL"
    };
    let _ = child::run(
        Command::new("scancel").args([signal, &format!("{job}.{step}")]),
        None,
        Duration::from_secs(1),
    );
}

/// What `MPI_Abort` would send. mpiexec then ends every rank, and exits with our status.
fn abort_through_pmi(environment: &Environment) {
    let Some(socket) = environment.parse("PMI_FD") else {
        return;
    };
    let abort = format!("cmd=abort exitcode={REFUSED}\n");
    if send(
        socket,
        abort.as_bytes(),
        MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT,
    )
    .is_ok()
    {
        // A proxy whose ranks have all gone reads nothing more from them.
        sleep(Duration::from_secs(1));
    }
}
