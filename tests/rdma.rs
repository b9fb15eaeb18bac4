//! `make test-rdma`: a real kernel, real verbs (Soft-RoCE), real Slurm and MPICH over `rc_verbs`, as a plain user.

use lab::{OK, Sections, assert_has, assert_lacks, assert_told_only, explain, fault, in_guest};

/// A two-node job sends several hundred packets; one that fell back to TCP sends none.
const ON_VERBS: u64 = 100;

fn guest(script: &str) -> Sections {
    let prelude = r#"JOB='srun -N2 --mpi=pmi2 $MPICH' LIMITS='srun -w n1 bash -c "echo \$(ulimit -Sl)/\$(ulimit -Hl)"'"#;
    let run = in_guest(&format!("{prelude}\n{script}"), |_| ());
    // Shown when the test fails.
    println!("{}", run.0);
    run
}

#[track_caller]
fn assert_works_on_verbs(run: &Sections, name: &str) {
    assert_has(run.get(name), &[OK]);
    assert_lacks(run.get(name), "ucx-check:");
    assert_lacks(run.get(name), "UCX  ");
    assert!(
        run.packets(name) > ON_VERBS,
        "{name} did not use the adapter"
    );
}

// An emulated job may take seconds to fail, so either later look can be the one that tells. Those
// faults are asserted without their verb.

#[test]
fn memlock() {
    let run = guest(
        r#"rdma_up; slurm_up
        HYDRA='ulimit -l 64; batch -N2 "ulimit -Sl; ulimit -Hl; \$MPIEXEC -n 2 -ppn 1 \$MPICH"'
        try bare "$HYDRA" 'max locked'
        plugin; try fixed "$HYDRA"
        start_nodes 64; try fixed-low-slurmd "$HYDRA"
        try declined "SLURM_UCX_CHECK=off $LIMITS"
        for mode in off warn audit; do plugin mode=$mode; try site-$mode "SLURM_UCX_CHECK=fix $LIMITS"; done
        plugin memlock=1GiB; try sized "$LIMITS"
        plugin; start_nodes 64 setpriv --bounding-set -sys_resource
        try hopeless "$JOB"; try over-tcp "UCX_TLS=tcp,self,sm $JOB" OK
        for kib in 8192 16384; do start_nodes $kib setpriv --bounding-set -sys_resource; try short-$kib "$JOB" LimitMEMLOCK; done"#,
    );
    assert_has(
        run.get("bare"),
        &["Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)"],
    );
    assert_eq!(explain(run.get("bare")).as_deref(), Some("memlock-limit"));
    for name in ["fixed", "fixed-low-slurmd"] {
        assert_works_on_verbs(&run, name);
        assert_has(run.get(name), &["unlimited\nunlimited\n"]);
    }
    for name in ["declined", "site-off", "site-warn", "site-audit"] {
        assert_has(run.get(name), &["64/64\n"]);
    }
    assert_has(run.get("sized"), &["1048576/1048576\n"]);
    assert_has(
        run.get("hopeless"),
        &["refused [memlock-limit]", "rxe0:1", "LimitMEMLOCK=infinity"],
    );
    assert_has(run.get("over-tcp"), &[OK]);
    assert_lacks(run.get("over-tcp"), "ucx-check:");
    for name in ["short-8192", "short-16384"] {
        assert_has(
            run.get(name),
            &[" [memlock-limit]: ", "LimitMEMLOCK=infinity"],
        );
    }
}

#[test]
fn contexts() {
    let run = guest(
        r#"rdma_up; echo +rdma >/sys/fs/cgroup/cgroup.subtree_control
        jobs=/sys/fs/cgroup/jobs; mkdir $jobs; echo $$ >$jobs/cgroup.procs; slurm_up
        echo 'rxe0 hca_handle=2' >$jobs/rdma.max
        SIX='srun -N2 --ntasks-per-node=3 --mpi=pmi2 $MPICH'
        try bare "UCX_TLS=rc,self,sm $SIX" 'no active messages'
        plugin; try stranded "UCX_TLS=rc,self,sm $SIX"; try with-tcp "LINGER=600 $SIX" 'can serve'
        try fits "$JOB"
        try wrapped 'UCX_TLS=rc,self,sm batch -N2 -n6 "\$MPIEXEC -n 6 -ppn 3 ucx-check run --site deadline=20s \$MPICH"'"#,
    );
    assert_has(run.get("bare"), &["no active messages transport"]);
    // UCX says only that it has no such transport, so its log cannot tell this fault from a wrong UCX_TLS.
    assert_eq!(
        explain(run.get("bare")).as_deref(),
        Some("bad-transport-selection")
    );
    let numbers = "3 ranks on this node, and rxe0 can serve 2";
    assert_has(
        run.get("stranded"),
        &[
            "refused [nic-contexts-exhausted]",
            numbers,
            "--ntasks-per-node=2",
        ],
    );
    assert_has(
        run.get("with-tcp"),
        &[" [nic-contexts-exhausted]: ", numbers],
    );
    assert_works_on_verbs(&run, "fits");
    assert!(
        (1..=2).contains(
            &run.get("wrapped")
                .matches("refused [nic-contexts-exhausted]")
                .count()
        )
    );
}

#[test]
fn devices_ports_and_gids() {
    let run = guest(
        r#"rdma_up; slurm_up
        ip link add eth1 type dummy; rdma link add rxe1 type rxe netdev eth1; chmod 666 /dev/infiniband/*
        plugin fabric=all; try uncabled-second-port "$JOB"; rdma link delete rxe1
        try probe 'ucx-check node --probe --site deadline=20s'
        try probe-short 'ulimit -l 64; ucx-check node --probe --site deadline=20s'

        GID='UCX_IB_GID_INDEX=9 UCX_TLS=rc,self,sm'
        no_plugin; try gid-bare "$GID $JOB" 'ERROR'; plugin; try gid "$GID $JOB" "RoCE v2"; try gid-good "UCX_IB_GID_INDEX=1 $JOB"
        try bare-name "UCX_NET_DEVICES=rxe0 $JOB" " has rxe0"; try named "UCX_NET_DEVICES=rxe0:1 UCX_TLS=rc,self,sm $JOB"

        chmod 600 /dev/infiniband/rdma_cm; try no-cm "$JOB; srun printenv UCX_SOCKADDR_TLS_PRIORITY"; chmod 666 /dev/infiniband/rdma_cm
        chmod 600 /dev/infiniband/uverbs*
        no_plugin; try closed-bare "unset UCX_UD_VERBS_ETH_DGID_CHECK; $JOB" OK; plugin; try closed "LINGER=600 $JOB" "has mode"; try closed-strict "SLURM_UCX_CHECK=strict $JOB"
        chmod 666 /dev/infiniband/uverbs*

        rdma link delete rxe0; rdma link add rxe0 type rxe netdev eth1; chmod 666 /dev/infiniband/*
        try down-unlisted "$JOB" OK; plugin fabric=n2; try down "LINGER=600 $JOB" "is DOWN""#,
    );
    for name in ["uncabled-second-port", "gid-good", "named", "no-cm"] {
        assert_works_on_verbs(&run, name);
    }
    assert_has(run.get("no-cm"), &["\ntcp,sockcm\n"]);
    assert_has(run.get("probe"), &["registered memory", "rc_verbs/rxe0:1"]);
    assert_has(run.get("probe-short"), &["[memlock-limit]: UCX "]);
    assert_lacks(run.get("gid-bare"), OK);
    assert_has(
        run.get("gid"),
        &[
            " [roce-gid-index]: ",
            "UCX_IB_GID_INDEX=1 (RoCE v2, 10.0.0.1)",
        ],
    );
    assert_has(
        run.get("bare-name"),
        &[" [bad-device-selection]: ", "has rxe0:1, eth0"],
    );
    assert!(run.get("closed-bare").starts_with(OK) && run.packets("closed-bare") == 0);
    assert_has(
        run.get("closed"),
        &["warning [rdma-device-inaccessible]", "has mode 600"],
    );
    assert_has(
        run.get("closed-strict"),
        &["refused [rdma-device-inaccessible]"],
    );
    assert_lacks(run.get("down-unlisted"), "ucx-check:");
    assert_has(
        run.get("down"),
        &["n2: warning [fabric-port-down]", "rxe0:1 is DOWN"],
    );
}

#[test]
fn under_task_cgroup() {
    let run = guest(
        r#"rdma_up; mkdir -p /etc/slurm /sys/fs/cgroup/system.slice
        for group in /sys/fs/cgroup /sys/fs/cgroup/system.slice; do echo +cpuset +cpu +memory +pids >$group/cgroup.subtree_control; done
        printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes ConstrainRAMSpace=yes >/etc/slurm/cgroup.conf
        slurm_up ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup 'NodeName=DEFAULT RealMemory=1000'
        plugin; try job "ulimit -l 64; srun -N2 cat /proc/self/cgroup; $JOB"; try refused "UCX_TLS=dc SLURM_UCX_CHECK=strict $JOB"
        try failed 'UCX_TLS=dc srun -n2 --mpi=pmi2 sh -c $MPICH'
        try watched 'LINGER=600 srun -N2 sh -c $MPICH' 'rank 0 of 1'
        try healthy 'LINGER=5 srun -N2 --mpi=pmi2 sh -c $MPICH'"#,
    );
    assert_has(run.get("job"), &["/step_0/user/task_0"]);
    assert_works_on_verbs(&run, "job");
    assert_has(run.get("refused"), &["refused [bad-transport-selection]"]);
    assert_has(run.get("failed"), &[" [bad-transport-selection]: "]);
    assert_has(run.get("watched"), &["warning [pmi-mismatch]"]);
    assert_works_on_verbs(&run, "healthy");
}

/// Without its provider, as in many a container, UCX finds no adapter. The four long jobs run side by side.
#[test]
fn tcp_beside_a_working_port() {
    let run = guest(
        r#"rdma_up; slurm_up; plugin
        OPEN='srun -N2 --mpi=pmix $OMPI'
        mv /etc/libibverbs.d /etc/absent
        try all "export TRAFFIC=95; $OPEN &>open-mpi & $JOB &>mpich &
            UCX_TLS=tcp,self $JOB >>chosen 2>&1 & OMPI_MCA_btl=tcp,self $OPEN >>chosen 2>&1; wait"
        for name in open-mpi mpich chosen; do try $name "cat $name"; done
        mv /etc/absent /etc/libibverbs.d
        try open-mpi-cured "env \$OVER_UCX $OPEN"; try mpich-cured "$JOB""#,
    );
    let cure = "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any";
    assert_told_only(
        run.get("open-mpi"),
        "tcp-fallback",
        &[OK, "rxe0:1 is active", cure],
    );
    assert_told_only(
        run.get("mpich"),
        "tcp-fallback",
        &[OK, "provider from rdma-core"],
    );
    assert_eq!(run.get("chosen").matches(OK).count(), 2);
    assert_lacks(run.get("chosen"), "ucx-check:");
    assert_works_on_verbs(&run, "open-mpi-cured");
    assert_works_on_verbs(&run, "mpich-cured");
}

/// This needs no adapter: that is the fault. The nodes write the output, since srun can drop the last
/// lines of a step that is aborted.
#[test]
fn rdmacm_with_the_ucx_of_debian_11() {
    let scenario = fault(
        "rdma-cm-missing",
        "OMPI_MCA_pml=ucx srun -N2 --mpi=pmix -o out.%t $OMPI; status=$?; cat out.*; exit $status",
    )
    .suite("bullseye");
    let text = scenario.works();
    assert_lacks(&text, "UCX  ");
    assert_lacks(&text, "ucx-check:");
}
