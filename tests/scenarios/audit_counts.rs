//! What the audit of a healthy cluster adds up to.

use lab::{Cluster, assert_has, assert_lacks};

fn summary(cluster: &Cluster) -> String {
    cluster.settle();
    cluster
        .root("ctl", "ucx-check explain $LAB/n?/slurmd.log")
        .text
}

#[test]
fn routine_repairs_are_no_faults() {
    let cluster = Cluster::with("mode=audit");
    let jobs =
        "ulimit -Sl 4096; srun -N2 true && batch -N2 'srun hostname' && srun -N2 --mpi=pmi2 $MPICH";
    assert_eq!(cluster.run(jobs).status, Some(0));
    let healthy = summary(&cluster);
    assert_lacks(&healthy, "rdma-cm-missing");
    assert_lacks(&healthy, "memlock-limit");

    cluster.setup("on n1 'chmod 755 /dev/shm'");
    assert_has(
        &cluster.run("srun -w n1 --mpi=pmi2 $MPICH --help").text,
        &["usage"],
    );
    assert_has(&summary(&cluster), &["shm-unusable on n1: 1 job"]);
}
