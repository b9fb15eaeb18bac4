//! `memlock-limit` and `other-rlimit`. What needs a hard limit raised, or real verbs, is in the guest's tests.

use lab::{Cluster, Plan, common, fault, healthy};

#[test]
fn memlock_reaches_every_task() {
    common::memlock_reaches_every_task(None);
}

#[test]
fn slurmds_own_low_soft_limit_is_raised() {
    let cluster = Plan {
        conf: "PropagateResourceLimitsExcept=MEMLOCK".into(),
        ..Plan::default()
    }
    .start();
    cluster.setup("on 'n1 n2' 'prlimit --pid $(</run/slurmd.pid) --memlock=32768:'");
    let job =
        "srun -N2 -n6 bash -c '[[ $(ulimit -Sl) == $(ulimit -Hl) ]] && echo raised || ulimit -Sl'";
    assert_eq!(cluster.run(job).text, "32\n".repeat(6));
    assert_eq!(cluster.plugged("").run(job).text, "raised\n".repeat(6));
}

#[test]
fn a_task_is_told_its_repairs_and_not_those_of_an_enclosing_step() {
    let show = "printenv SLURM_UCX_CHECK_REPAIRED";
    let output = Cluster::with("skip=rdma-cm-missing,pmi-mismatch").run(&format!(
        "ulimit -Sl 64; batch '{show}; srun {show} || echo none'"
    ));
    assert_eq!(
        output
            .text
            .lines()
            .filter(|line| !line.starts_with("srun:"))
            .collect::<Vec<_>>(),
        ["memlock-limit", "none"]
    );
}

#[test]
fn too_few_open_files_under_srun() {
    fault(
        "other-rlimit",
        "ulimit -Sn 20; srun -N2 -n8 --mpi=pmi2 $MPICH",
    )
    .proof("OK n=8 ")
    .is_fixed();
}

/// Either node can be the first to run out. Unless its session is left attached, the error of the
/// second node's daemon is discarded, and mpirun hangs with no message.
#[test]
fn too_few_open_files_for_mpirun() {
    let job = "ulimit -Sn 32; batch -N2 -n8 'mpirun.openmpi --leave-session-attached --bind-to none $OMPI'";
    fault("other-rlimit", job).proof("OK n=8 ").is_fixed();
}

#[test]
fn a_low_open_file_limit_that_is_enough_or_is_not_mpis_stays() {
    let job = "ulimit -Sn 64; srun -N2 --mpi=pmix $OMPI; ulimit -Sn 24; srun -N2 -n8 sh -c 'ulimit -Sn' | uniq; batch 'ulimit -Sn'";
    healthy(job)
        .proof("OK n=2 files=64\n24\n24\n")
        .is_untouched();
}
