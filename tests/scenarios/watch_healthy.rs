//! Working jobs that look, while they run, like the ones that hang.

use lab::{Cluster, assert_has, common, healthy};

/// Long enough for the look at 8 s, which is the first that can call a connection stuck.
const SECONDS: &str = "10";

#[test]
fn a_healthy_job_that_is_watched_is_untouched() {
    common::a_healthy_job_that_is_watched_is_untouched(None);
}

#[test]
fn a_stuck_connection_to_the_outside() {
    let job = format!(
        "srun -N2 bash -c 'timeout {SECONDS} bash -c \": </dev/tcp/10.77.0.10/27000\"; echo status $?'"
    );
    healthy(&job)
        .setup("drop ctl 'tcp dport 27000'")
        .site("mode=fix")
        .proof("status 124\n")
        .times(2)
        .is_untouched();
}

#[test]
fn a_stuck_connection_of_another_job() {
    let job = format!(
        "srun -w n1 timeout {SECONDS} bash -c ': </dev/tcp/n2/27000' 2>/dev/null &
        LINGER={SECONDS} srun -N2 --mpi=pmi2 $MPICH; wait"
    );
    healthy(&job)
        .setup("drop n2 'tcp dport 27000'")
        .is_untouched();
}

#[test]
fn a_slow_reader() {
    let program = format!(
        r#"cat >$LAB/work/slow <<'END'
use IO::Socket::INET;
if ($ENV{{SLURM_PROCID}} == 0) {{
    my $peer = IO::Socket::INET->new(LocalPort => 27000, Listen => 1, ReuseAddr => 1)->accept;
    sleep {SECONDS};
    local $/;
    print "read ", length(<$peer>), "\n";
}} else {{
    my $peer;
    sleep 1 until $peer = IO::Socket::INET->new("n1:27000");
    print $peer "x" x 50_000_000;
}}
END"#
    );
    healthy("srun -N2 perl slow")
        .setup(&program)
        .proof("read 50000000\n")
        .is_untouched();
}

/// The kernel drops the requests that do not fit the queue, just as a firewall would.
#[test]
fn a_listener_that_is_slow_to_accept() {
    let program = format!(
        r#"cat >$LAB/work/slow <<'END'
use IO::Socket::INET;
if ($ENV{{SLURM_PROCID}} == 0) {{
    my $listener = IO::Socket::INET->new(LocalPort => 27000, Listen => 1, ReuseAddr => 1);
    sleep {SECONDS};
    print "accepted\n" for map scalar $listener->accept, 1 .. 3;
}} else {{
    my @peers;
    while (@peers < 3) {{ push @peers, IO::Socket::INET->new("n1:27000") || () }}
}}
END"#
    );
    healthy("srun -N2 perl slow")
        .setup(&program)
        .proof("accepted\n")
        .times(3)
        .is_untouched();
}

#[test]
fn programs_that_have_an_mpi_and_never_start_it() {
    healthy("srun -N2 sh -c '. /dev/null; ./tool'")
        .setup(
            "echo 'int sleep(), puts(); int main(void) { sleep(3); puts(\"ran\"); }' |
                mpicc.openmpi -Wl,--no-as-needed -o $LAB/work/tool -x c -",
        )
        .proof("ran\n")
        .times(2)
        .is_untouched();
}

#[test]
fn worlds_of_one_that_are_meant() {
    healthy("LINGER=3 srun -N2 --mpi=none sh -c '. /dev/null; $MPICH'")
        .proof("ALLREDUCE OK n=1 ")
        .times(2)
        .is_untouched();
}

#[test]
fn a_launcher_that_waits_for_another_step_of_a_script() {
    healthy("batch -N2 -n2 'srun sleep 6 & sleep 0.5; $MPIEXEC -n 2 -ppn 1 $MPICH; wait'")
        .is_untouched();
}

#[test]
fn strict_does_not_refuse_what_a_wrapper_puts_right() {
    let job = "UCX_TLS=dc LINGER=3 srun -N2 --mpi=pmi2 sh -c '. /dev/null; unset UCX_TLS; $MPICH'";
    healthy(job).site("mode=strict").still_works();
}

/// The command stands in for the look, and notes each call.
#[test]
fn only_a_parallel_step_that_lasts_is_looked_at_and_never_by_its_child() {
    let cluster = Cluster::with("command=$LAB/work/command after=off");
    cluster.setup("script command 'echo $1 >>/tmp/calls'");
    let calls = || cluster.root("n1", "cat /tmp/calls 2>/dev/null").text;
    cluster.run("srun -w n1 sleep 3; batch -w n1 'sleep 3'; batch -w n1 -c4 'sleep 3'");
    assert_eq!(calls(), "");
    let children = "srun -w n1 -n2 perl -e 'sleep 3; print wait, qq(\n)'";
    assert_eq!(cluster.run(children).text, "-1\n-1\n");
    assert_has(&calls(), &["examine-running\n"]);
}

/// Open MPI pairs the interfaces that both nodes have, so the bridge is never used.
#[test]
fn ranks_that_have_got_round_a_bridge() {
    let job = "LINGER=5 srun -N2 --mpi=pmix bash -c '. /dev/null; $OMPI'";
    healthy(job)
        .setup("bridge n2 docker0 172.17.0.1/16")
        .is_untouched();
}

#[test]
fn python_that_corrects_a_setting_and_gets_over_an_exception() {
    let program = r#"cat >$LAB/work/app.py <<'END'
import os, time
os.environ["OMPI_MCA_btl_tcp_if_include"] = "eth0"
from mpi4py import MPI
time.sleep(3)
size = MPI.COMM_WORLD.allreduce(1)
if MPI.COMM_WORLD.rank == 0:
    print(f"mpi4py.MPI.Exception: caught\nALLREDUCE OK n={size} ", flush=True)
time.sleep(6)
END"#;
    healthy("OMPI_MCA_btl_tcp_if_include=ib0 srun -N2 --mpi=pmix /usr/bin/python3 app.py")
        .setup(program)
        .is_untouched();
}

#[test]
fn ranks_beside_a_bridge_that_compute_before_their_first_message() {
    let program = r#"program late mpicc.openmpi '#include <mpi.h>
        int main(void) { MPI_Init(0, 0); sleep(9); MPI_Barrier(MPI_COMM_WORLD); puts("met"); return MPI_Finalize(); }'"#;
    healthy("srun -N2 --mpi=pmix sh -c '. /dev/null; ./late'")
        .setup("bridge n1 docker0 172.17.0.1/16")
        .setup(program)
        .proof("met\n")
        .is_untouched();
}

#[test]
fn a_launcher_in_a_step_that_waits_its_turn_or_for_a_slow_controller() {
    let behind_another = "batch -N2 --exclusive 'srun -N1 -n4 -w n2 sleep 6 & sleep 1
        srun --exact -N1 -n1 -w n1 $MPIEXEC -hosts n2 -n 2 $MPICH; wait'";
    healthy(behind_another).is_untouched();

    let cluster = Cluster::with("");
    cluster.setup("script prolog 'touch calling; until [[ -e stalled ]]; do sleep 0.1; done'");
    let stall = "until [[ -e calling ]]; do sleep 0.1; done; pid=$(</run/slurmctld.pid)
        kill -STOP $pid; touch stalled; sleep 6; kill -CONT $pid";
    let job = "batch -N2 -n4 --ntasks-per-node=2 'srun --overlap -N1 -n1 --task-prolog=$PWD/prolog $MPIEXEC -hosts n1,n2 -n 2 $MPICH'";
    let text = std::thread::scope(|scope| {
        scope.spawn(|| cluster.root("ctl", stall));
        cluster.run(job).text
    });
    assert_has(&text, &[lab::OK]);
    lab::assert_lacks(&text, "ucx-check:");
}

#[test]
fn the_policy_of_the_jobs_partition_holds_while_it_runs() {
    healthy("LINGER=5 srun -N2 --mpi=pmi2 $MPICH")
        .site("fabric=all fabric@partition:main=none")
        .is_untouched();
}

/// It has long mapped its shared memory when, at the look after 4 s, its directory takes no new file.
#[test]
fn a_job_that_loses_what_it_needed_only_to_start() {
    let job = "install -d -m 777 segments; { until [[ -e up ]]; do sleep 0.1; done; sleep 3; chmod 555 segments; rm up; } &
        UCX_POSIX_DIR=$PWD/segments LINGER=9 srun -N2 --mpi=pmi2 $MPICH | { read -r line; touch up; echo \"$line\"; cat; }; wait";
    lab::healthy(job).is_untouched();
}

/// Slurm's pmix leaves each task a listening socket of slurmstepd's, and Hydra one of mpiexec's.
#[test]
fn a_tool_that_never_starts_its_mpi_may_inherit_a_listener() {
    let tool = r#"'int main(int n) { if (n > 1) MPI_Init(0, 0); sleep(5); puts("converted"); }'"#;
    for job in [
        "OMPI_MCA_pml=ucx srun -N2 --mpi=pmix ./openmpi",
        "OMPI_MCA_pml=ucx srun -N2 --mpi=pmix sh -c './openmpi; true'",
        "UCX_TLS=dc batch -n2 '$MPIEXEC -launcher fork -n 2 ./mpich'",
    ] {
        healthy(job)
            .setup(&format!(
                "for mpi in openmpi mpich; do program $mpi mpicc.$mpi {tool}; done"
            ))
            .proof("converted\n")
            .times(2)
            .is_untouched();
    }
}
