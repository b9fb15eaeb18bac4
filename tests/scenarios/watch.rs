//! A job that hangs, or runs as worlds of one rank, is told why while it runs.

use lab::{Cluster, Output, Plan, assert_has, assert_lacks, common};

const NETWORK: &str = "warning [network-unavailable]";
const ALLREDUCE: &str = "srun -N2 --mpi=pmi2 $MPICH";
/// No look before the exec can see through it.
const WRAPPER: &str = r#"script wrapper '. /dev/null; "$@"'"#;

/// The job is told once, and goes on.
#[track_caller]
fn told_once(cluster: &Cluster, job: &str, warning: &str) -> Output {
    let output = cluster.run_until(job, &|text| text.contains(warning));
    assert_eq!(output.status, None, "{output}");
    assert_eq!(output.text.matches(warning).count(), 1, "{output}");
    assert_eq!(output.text.matches("warning [").count(), 1, "{output}");
    cluster.settle();
    output
}

#[test]
fn a_firewalled_job_is_told_why_while_it_hangs() {
    common::a_firewalled_job_is_told_why_while_it_hangs(None);
}

/// Slurm's pmix aborts the step before the wait is long enough to tell. srun then stays for `KillWait`,
/// which is 30 s by default and 1 s in the lab.
#[test]
fn a_firewall_that_pmix_meets_first_is_told_while_srun_waits() {
    let plan = Plan {
        conf: "KillWait=30".into(),
        ..Plan::default()
    };
    let cluster = plan.start().plugged("");
    cluster.setup("firewall 'n1 n2'");
    let job = "batch -N2 'srun --mpi=pmix $OMPI'";
    let output = cluster.run_until(job, &|text| text.contains("admin:"));
    assert_has(&output.text, &[NETWORK, "to connect to n1", "firewall"]);
}

#[test]
fn worlds_of_one_behind_a_wrapper_are_told() {
    common::worlds_of_one_behind_a_wrapper_are_told(None);
}

#[test]
fn large_packets_that_are_lost_are_put_down_to_the_mtu() {
    let cluster = Cluster::with("");
    cluster.setup(
        "on 'n1 n2' 'ip link set eth0 mtu 9000'
        drop 'n1 n2' 'iif eth0 ip saddr != 10.77.0.10 ip length > 1500'",
    );
    let text = told_once(&cluster, ALLREDUCE, NETWORK).text;
    assert_has(&text, &["large packets are lost", "eth0 has MTU 9000"]);
}

/// The looks are 16 s apart by then, and the program uses another socket each second.
#[test]
fn a_program_that_starts_to_connect_late_and_keeps_trying() {
    let cluster = Cluster::with("");
    cluster.setup("firewall 'n1 n2'");
    let tries = "sleep 10; while :; do timeout 1.5 bash -c ': </dev/tcp/n1/29500'; done";
    let job = format!("srun -N2 bash -c \"{tries}\" 2> >(grep ucx-check --line-buffered)");
    let text = told_once(&cluster, &job, NETWORK).text;
    // A look that comes late has seen the attempts for longer, and says so.
    let words = |seconds| format!("for over {seconds} s to connect to n1 (10.77.0.11, port 29500)");
    assert!((4..=10).any(|it| text.contains(&words(it))), "{text}");
}

#[test]
fn a_bridge_behind_a_wrapper_is_named() {
    let cluster = Cluster::with("");
    cluster.setup(&format!("{WRAPPER}; bridge 'n1 n2' docker0 172.17.0.1/16"));
    let job = "srun -N2 --mpi=pmix ./wrapper $OMPI";
    let text = told_once(&cluster, job, "warning [unroutable-interface]").text;
    assert_has(&text, &["docker0"]);
}

#[test]
fn the_launcher_of_another_mpi_is_named() {
    let cluster = Cluster::with("");
    for launch in [
        "batch -N2 '$MPIRUN -n 2 $MPICH'",
        "batch -c2 '$MPIEXEC -launcher fork -n 2 $OMPI'",
        "salloc -N2 $MPIRUN -n 2 $MPICH 2>&1 | cat",
    ] {
        let job = format!("LINGER=600 {launch}");
        let text = told_once(&cluster, &job, "warning [mpi-install-mismatch]").text;
        assert_has(&text, &["separate copies, each of which is rank 0 of 1"]);
    }
}

#[test]
fn ranks_that_start_after_some_quiet_looks_are_seen() {
    let cluster = Cluster::with("");
    let job = "LINGER=600 srun -O -w n1 -n12 sh -c 'sleep 5; $MPICH; true'";
    told_once(&cluster, job, "warning [pmi-mismatch]");
}

#[test]
fn a_node_that_hides_other_users_processes() {
    let cluster = Cluster::with("");
    cluster.setup("on 'n1 n2' 'mount -o remount,hidepid=2 /proc'");
    let job = "LINGER=600 srun -N2 sh -c '$MPICH; true'";
    told_once(&cluster, job, "warning [pmi-mismatch]");
}

#[test]
fn a_launcher_that_waits_for_its_own_step() {
    let job = "batch -N2 -n2 'srun $MPIEXEC $MPICH'";
    // From then on a launcher's step needs no CPUs.
    if lab::slurm_is_at_least("23.11") {
        return lab::healthy(job).times(2).is_untouched();
    }
    let cluster = Cluster::with("");
    let text = told_once(&cluster, job, "warning [task-layout-mismatch]").text;
    assert_has(&text, &["drop srun from before mpiexec"]);
    // Its own srun wants the whole node, so one CPU is enough to be in the way.
    cluster.settle();
    let job = "batch --exclusive 'srun --exact -n1 $MPIEXEC -n 2 $MPICH'";
    told_once(&cluster, job, "warning [task-layout-mismatch]");
}

#[test]
fn the_ranks_of_mpirun_are_counted() {
    let cluster = Cluster::with("max-contexts=3 skip=rdma-device-inaccessible");
    cluster.setup("adapter 'n1 n2' mlx4_0");
    let job = "LINGER=600 batch -N2 -n8 '$MPIEXEC -n 8 -ppn 4 $MPICH'";
    let text = told_once(&cluster, job, "warning [nic-contexts-exhausted]").text;
    assert_has(&text, &["4 ranks on this node, and mlx4_0 can serve 3"]);
}

#[test]
fn strict_ends_a_step_that_cannot_go_on() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup("firewall 'n1 n2'");
    let output = cluster.run_refused(ALLREDUCE);
    assert_ne!(output.status, Some(0));
    let refusal = "refused [network-unavailable]";
    assert_eq!(output.text.matches(refusal).count(), 1, "{output}");
    cluster.settle();
}

#[test]
fn audit_only_logs_and_the_looks_can_be_switched_off() {
    let cluster = Cluster::with("");
    cluster.setup(WRAPPER);
    let job = "LINGER=5 srun -N2 ./wrapper $MPICH";
    for site in ["watch=off", "watch=500ms", "skip=pmi-mismatch"] {
        cluster.plug("optional", site);
        assert_lacks(&cluster.run(job).text, "ucx-check:");
    }
    assert_lacks(&cluster.log("n1"), "look=while");
    cluster.plug("optional", "mode=audit");
    assert_lacks(&cluster.run(job).text, "ucx-check:");
    assert_has(&cluster.log("n1"), &["fault=pmi-mismatch", "look=while"]);
}

/// Its ranks raise an exception, and then wait for each other in `MPI_Finalize`.
#[test]
fn python_that_hangs_after_an_exception_is_told_of_its_settings() {
    let cluster = Cluster::with("");
    cluster.setup(r#"script late 'sleep 2.5; "$@"'"#);
    let python = "/usr/bin/python3 $LAB/allreduce_mpi.py";
    for (job, fault) in [
        (
            format!(
                "OMPI_MCA_btl_tcp_if_include=ib0 srun -N2 -n4 --ntasks-per-node=2 --mpi=pmix ./late {python}"
            ),
            "bad-device-selection",
        ),
        (
            format!(
                "mkdir .openmpi; echo 'btl = self,vader' >.openmpi/mca-params.conf
                batch -N2 '$MPIRUN -n 2 {python}'"
            ),
            "bad-transport-selection",
        ),
    ] {
        told_once(&cluster, &job, &format!("warning [{fault}]"));
    }
}

#[test]
fn open_mpi_that_has_fallen_back_on_tcp() {
    let cluster = Cluster::with("fabric@partition:main=all");
    let job = "LINGER=600 OMPI_MCA_pml=^cm srun -N2 --mpi=pmix $OMPI";
    told_once(&cluster, job, "warning [fabric-port-down]");
}
