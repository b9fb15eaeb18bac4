//! `ucx-check run`, with no plugin at all.

use std::time::Duration;

use lab::{Cluster, OK, Plan, assert_has, assert_lacks, common, explain};

/// Runs a job with an empty `$RUN`, where it must fail of `fault`.
fn fails_without(cluster: &Cluster, fault: &str, job: &str) {
    let output = cluster.run_until(job, &|text| explain(text).is_some());
    cluster.settle();
    assert_lacks(&output.text, OK);
    assert_eq!(explain(&output.text).as_deref(), Some(fault), "{output}");
}

fn wrapped(job: &str) -> String {
    format!("export RUN='ucx-check run --'; {job}")
}

/// The output of a job that fails of `fault` without `$RUN`, and succeeds with it.
fn with_and_without(cluster: &Cluster, fault: &str, job: &str) -> String {
    fails_without(cluster, fault, job);
    let output = cluster.run(&wrapped(job));
    cluster.settle();
    assert_eq!(output.status, Some(0), "{output}");
    output.text
}

#[test]
fn it_repairs_each_rank_under_srun() {
    let cluster = Plan::default().start();
    cluster.setup("on n2 'chmod 755 /dev/shm'; bridge 'n1 n2' docker0 172.17.0.1/16");
    let text = with_and_without(&cluster, "shm-unusable", "srun -N2 --mpi=pmi2 $RUN $MPICH");
    assert_has(&text, &[OK]);
    assert_lacks(&text, "ucx-check:");
}

#[test]
fn it_sees_what_a_script_exported() {
    let cluster = Plan::default().start();
    let job =
        "batch -N2 'export UCX_TLS=rc,sm,self; $MPIEXEC -n 4 -ppn 2 $RUN $MPICH; echo status $?'";
    fails_without(&cluster, "bad-transport-selection", job);
    let text = cluster.run_refused(&wrapped(job)).text;
    cluster.settle();
    assert!(
        (1..=2).contains(&text.matches("refused [bad-transport-selection]").count()),
        "{text}"
    );
    assert_lacks(&text, "status 0");
}

#[test]
fn its_refusal_ends_a_step_of_srun() {
    let cluster = Plan::default().start();
    cluster.setup("fill n2 /dev/shm");
    let output =
        cluster.run_refused("srun -N2 --ntasks-per-node=2 --mpi=pmi2 ucx-check run $MPICH");
    assert!(output.status.is_some_and(|status| status != 0));
    assert_eq!(
        output.text.matches("refused [shm-too-small]").count(),
        1,
        "{}",
        output.text
    );
}

#[test]
fn its_refusal_ends_mpiexec() {
    common::a_wrapped_rank_that_refuses_ends_mpiexec(None);
}

#[test]
fn it_moves_the_session_directory_that_a_script_broke() {
    let job = "batch -N2 'export TMPDIR=/usr/no/job; $RUN $MPIRUN -n 2 $OMPI'";
    assert_has(
        &with_and_without(&Plan::default().start(), "tmpdir-unusable", job),
        &[OK],
    );
}

#[test]
fn ranks_in_user_namespaces_of_their_own() {
    let job = "srun -N1 -n2 --mpi=pmi2 unshare --user --map-current-user $RUN $MPICH";
    assert_has(
        &with_and_without(&Plan::default().start(), "peer-memory-denied", job),
        &[OK],
    );
}

#[test]
fn ranks_in_pid_namespaces_of_their_own() {
    let job = "batch -n2 '$MPIRUN -n 2 unshare --map-current-user --pid --fork $RUN $OMPI'";
    let cluster = Plan::default().start();
    assert_lacks(&cluster.run_for(job, Duration::from_secs(5)).text, OK);
    let text = cluster
        .run(&format!("export RUN='ucx-check run'; {job}"))
        .text;
    assert!(text.starts_with(OK) && text.lines().count() == 1, "{text}");
}

#[test]
fn ranks_that_share_their_launchers_namespaces_keep_cross_memory_attach() {
    let text = Plan::default()
        .start()
        .run("srun -N1 -n2 ucx-check run sh -c 'echo $SLURM_UCX_CHECK_REPAIRED'")
        .text;
    assert_eq!(text, "rdma-cm-missing\n".repeat(2));
}

#[test]
fn too_many_ranks_under_mpirun_get_one_message_a_node() {
    let cluster = Plan::default().start();
    cluster.setup("adapter 'n1 n2' mlx4_0");
    let job =
        "batch -N2 -n8 '$MPIRUN -n 8 ucx-check run --site max-contexts=3 -- sh -c \"true; true\"'";
    let text = cluster
        .run(&format!(
            "export OMPI_MCA_pml=ucx SLURM_UCX_CHECK_SKIP=rdma-device-inaccessible,bad-transport-selection; {job}"
        ))
        .text;
    assert_eq!(
        text.matches(
            "warning [nic-contexts-exhausted]: 4 ranks on this node, and mlx4_0 can serve 3"
        )
        .count(),
        2,
        "{text}"
    );
    assert_has(&text, &["ucx-check: n1:", "ucx-check: n2:"]);
}
