//! `ucx-check run` obeys what the user and the site have told the plugin and srun.

use lab::{Cluster, Plan, assert_has, assert_lacks};

const SHOW: &str = "sh -c 'echo dir=$UCX_POSIX_DIR.'";

#[test]
fn mpi_none_means_worlds_of_one() {
    let cluster = Cluster::with("");
    for job in [
        "srun -n2 --mpi=none ucx-check run $MPICH",
        "SLURM_MPI_TYPE=none srun -n2 ucx-check run $MPICH",
        "batch -n2 'srun --mpi none ucx-check run $MPICH'",
    ] {
        let text = cluster.run(job).text;
        assert_eq!(text.matches("OK n=1 ").count(), 2, "{job}: {text}");
        assert_lacks(&text, "ucx-check:");
    }
    assert_has(
        &cluster.run("srun -n2 ucx-check run $MPICH").text,
        &["warning [pmi-mismatch]"],
    );
}

#[test]
fn with_no_plugin_to_tell_it_of_mpi_none_its_advice_still_works() {
    let cluster = Plan::default().start();
    let (job, cure) = (
        "srun -n2 --mpi=none ucx-check run $MPICH",
        "SLURM_UCX_CHECK_SKIP=pmi-mismatch",
    );
    assert_has(&cluster.run(job).text, &[&format!("or set {cure}")]);
    let text = cluster.run(&format!("{cure} {job}")).text;
    assert_eq!(text.matches("OK n=1 ").count(), 2, "{text}");
    assert_lacks(&text, "ucx-check:");
}

#[test]
fn a_skipped_fault_is_not_repaired() {
    let cluster = Cluster::with("");
    cluster.setup("on n1 'chmod 755 /dev/shm'");
    let run = |options: &str| cluster.run(&format!("srun -w n1 {options} {SHOW}")).text;
    assert_eq!(
        run("--ucx-check=off ucx-check run --mode fix"),
        "dir=/tmp.\n"
    );
    for options in [
        "--ucx-check-skip=shm-unusable ucx-check run",
        "--ucx-check=off ucx-check run --mode fix --site skip=shm-unusable",
    ] {
        assert_eq!(run(options), "dir=.\n", "{options}");
    }
    cluster.plug("optional", "skip=shm-unusable");
    assert_eq!(run("ucx-check run"), "dir=.\n");
}

#[test]
fn a_skipped_fault_is_not_refused_on_the_probes_word() {
    let cluster = Plan::default().start();
    let probe = "export UCX_MM_SEG_SIZE=junk; ucx-check run --mode strict --probe";
    let refused = cluster.run(&format!("{probe} echo ran"));
    assert_has(&refused.text, &["refused [rdma-stack-mismatch]"]);
    for job in [
        format!("{probe} --site skip=rdma-stack-mismatch echo ran"),
        format!("export SLURM_UCX_CHECK_SKIP=rdma-stack-mismatch; {probe} echo ran"),
    ] {
        let output = cluster.run(&job);
        assert_has(&output.text, &["ran\n"]);
        assert_eq!(output.status, Some(0), "{output}");
    }
}
