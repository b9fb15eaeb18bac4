//! When `ucx-check run` refuses just one rank, that rank says why, and the others are not left
//! waiting for it.

use lab::{Cluster, OK, Plan, assert_has, assert_lacks};

/// `./rank N` runs MPICH, and names a device that does not exist if it is rank N.
const RANK: &str = "script rank '[[ $PMI_RANK != $1 ]] || export UCX_NET_DEVICES=eth9
    exec $LAB/bin/ucx-check run $MPICH'";
const REASON: &str = "refused [bad-device-selection]: UCX_NET_DEVICES=eth9";

fn cluster() -> Cluster {
    let cluster = Plan::default().start();
    cluster.setup(RANK);
    cluster
}

#[track_caller]
fn assert_ends(cluster: &Cluster, job: &str, reason: &str) {
    let output = cluster.run_refused(job);
    cluster.settle();
    assert_eq!(output.text.matches(reason).count(), 1, "{output}");
    assert_lacks(&output.text, "ALLREDUCE");
    assert_ne!(output.status, Some(0), "{output}");
}

#[test]
fn any_rank_of_srun() {
    let cluster = cluster();
    let job = |rank| format!("srun -N2 --ntasks-per-node=2 --mpi=pmi2 ./rank {rank}");
    assert_has(&cluster.run("srun -N2 --mpi=pmi2 ./rank none").text, &[OK]);
    for rank in [1, 3] {
        assert_ends(&cluster, &job(rank), REASON);
    }
}

#[test]
fn any_rank_of_mpiexec() {
    let cluster = cluster();
    for rank in [1, 3] {
        let job = format!("batch -N2 -n4 '$MPIEXEC -n 4 -ppn 2 ./rank {rank}'");
        assert_ends(&cluster, &job, REASON);
    }
}

#[test]
fn a_rank_whose_path_has_no_scancel() {
    let job = "srun -N2 --mpi=pmi2 env PATH=/nowhere ./rank 1";
    assert_ends(&cluster(), job, REASON);
}

#[test]
fn a_rank_in_a_container_that_has_none() {
    let cluster = cluster();
    cluster.setup("on n2 'mount --bind /dev/null $(command -v scancel)'");
    assert_ends(&cluster, "srun -N2 --mpi=pmi2 ./rank 1", REASON);
}

#[test]
fn a_rank_in_either_component_of_a_heterogeneous_step() {
    let cluster = cluster();
    for rank in [0, 1] {
        let job = format!("srun --mpi=pmi2 -w n1 ./rank {rank} : -w n2 ./rank {rank}");
        assert_ends(&cluster, &job, REASON);
    }
    let in_one_job = "batch -N2 'srun --mpi=pmi2 -N1 -n1 ./rank 1 : -N1 -n1 ./rank 1'";
    assert_ends(&cluster, in_one_job, REASON);
}

#[test]
fn the_rank_that_probes_for_its_node() {
    let job = "UCX_MM_SEG_SIZE=junk OMPI_MCA_pml=ob1 srun -N1 -n2 --mpi=pmix \
        ucx-check run --mode strict --probe $OMPI";
    assert_ends(&cluster(), job, "refused [rdma-stack-mismatch]");
}

/// A scancel that signals the nodes itself can be killed before it has reached them all. The
/// firewall makes that certain.
#[test]
fn the_step_ends_on_a_node_that_the_refused_rank_does_not_reach() {
    let cluster = Plan::default().start();
    cluster.setup("fill n2 /dev/shm; drop n1 'ip saddr 10.77.0.12 tcp dport 6818'");
    let output =
        cluster.run_refused("srun -N2 --ntasks-per-node=2 --mpi=pmi2 ucx-check run $MPICH");
    assert_has(&output.text, &["n2: refused [shm-too-small]"]);
}
