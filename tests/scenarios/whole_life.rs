//! A job that hangs long after its start is told which rank the others wait for. A job that only looks
//! so is told nothing.

use lab::{Cluster, Plan, assert_has, assert_lacks};

/// Each real second is 16 of the watch's. So the 12 s for which the healthy jobs look odd are three minutes.
const HURRY: &str = "export SLURM_UCX_CHECK_INJECT=hurry:16";
/// The ranks reduce ten times a second. After 3 s the last of them does what its arguments say. A waiting
/// rank spins, so they all step back for the other tests.
const SOLVER: &str = r#"#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#define IS(word) (!strcmp(v[1], word))
static void compute(int seconds) { for (long end = time(0) + seconds; time(0) < end;); }
int main(int n, char **v) {
    int rank, ranks;
    MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    nice(19);
    for (int step = 0; step < 40; step++) {
        if (step == 30 && rank == ranks - 1) {
            close(creat("started", 0600));
            if (IS("stops")) raise(SIGSTOP);
            if (IS("dies")) raise(SIGKILL);
            if (IS("exits")) _exit(0);
            if (IS("opens")) open(v[2], O_WRONLY | O_CREAT, 0600);
            if (IS("computes")) compute(12);
            if (IS("sleeps")) sleep(12);
            if (IS("vforks") && !vfork()) sleep(12), _exit(0);
        }
        usleep(100000); MPI_Barrier(MPI_COMM_WORLD);
    }
#ifndef CARELESS
    usleep(500000); /* allreduce.c says why. */
    MPI_Finalize();
#endif
    if (!rank && IS("outlasts")) compute(12);
    if (!rank) puts("solved");
    return rank && n > 2; }"#;
const LOST: &str = "warning [rank-lost]";
const STALLED: &str = "warning [rank-stalled]";
const PYTHON: &str = "/usr/bin/python3";

fn cluster(arguments: &str) -> Cluster {
    let plan = Plan {
        injectable: true,
        ..Plan::default()
    };
    let cluster = plan.start().plugged(arguments);
    for mpi in ["mpich", "openmpi"] {
        cluster.setup(&format!(
            "program {mpi} mpicc.{mpi} '{SOLVER}' -include time.h"
        ));
    }
    cluster
}

/// The job hangs, is told once, and is then cancelled.
#[track_caller]
fn assert_is_told(cluster: &Cluster, job: &str, words: &[&str]) -> String {
    let output = cluster.run_until(&format!("{HURRY}; {job}"), &|text| text.contains("you:"));
    assert_eq!(output.status, None, "{job}: {output}");
    assert_eq!(
        output.text.matches("warning [").count(),
        1,
        "{job}: {output}"
    );
    assert_has(&output.text, words);
    output.text
}

#[track_caller]
fn assert_is_quiet(cluster: &Cluster, job: &str, sign: &str) {
    cluster.assert_untold(&format!("{HURRY}; {job}"), sign);
}

#[test]
fn a_stopped_rank_is_named_under_each_launcher() {
    let cluster = cluster("");
    for (job, who) in [
        ("srun -N2 --mpi=pmi2 ./mpich stops", "rank 1 (mpich) on n2"),
        (
            "srun -N2 -n4 --mpi=pmix sh -c './openmpi stops; true'",
            "rank 3 (openmpi) on n2",
        ),
        (
            "batch -N2 '$MPIRUN -n 2 ./openmpi stops'",
            "rank 1 (openmpi) on n2",
        ),
        (
            "batch -w n1 -n2 '$MPIEXEC -n 2 ./mpich stops'",
            "rank 1 (mpich) on n1",
        ),
    ] {
        assert_is_told(
            &cluster,
            job,
            &[STALLED, who, "stopped by a signal", "kill -CONT"],
        );
        cluster.settle();
    }
    assert_has(&cluster.log("n2"), &["fault=rank-stalled", "look=while"]);
}

#[test]
fn a_stopped_rank_goes_on_after_the_command_that_it_is_told() {
    let cluster = cluster("");
    for launch in ["srun --mpi=pmi2 ./mpich", "$MPIRUN -n 2 ./openmpi"] {
        let output = cluster.run(&format!(
            r#"{HURRY}; : >out; sbatch -Q -N2 -o out --wrap '{launch} stops'
            until grep -q you: out; do sleep 0.1; done
            eval "$(grep -oP 'continue it with `\K[^`]+' out)" 2>&1 | sed 's/^/the cure said: /'
            drain; cat out"#
        ));
        assert_has(&output.text, &[STALLED, "solved"]);
        assert_lacks(&output.text, "the cure said");
    }
}

#[test]
fn a_rank_or_a_script_on_a_dead_mount_is_named_with_the_mount() {
    for (job, who) in [
        (
            "srun -N2 --mpi=pmi2 ./mpich opens /run/scratch/state",
            "rank 1 (mpich) on n2",
        ),
        (
            "batch -w n2 'cat /run/scratch/input | wc; echo counted'",
            "cat on n2",
        ),
    ] {
        let cluster = cluster("");
        cluster.setup("stuck n2 /run/scratch");
        assert_is_told(
            &cluster,
            job,
            &[STALLED, who, "a FUSE file system, probably /run/scratch"],
        );
    }
}

#[test]
fn a_rank_that_has_ended_is_named_while_the_others_wait() {
    let cluster = cluster("");
    for (job, words) in [
        (
            "srun -w n1 -n2 --mpi=pmi2 ./mpich dies",
            "rank 1 on n1 died of signal 9",
        ),
        (
            "batch -N2 'srun --mpi=pmi2 ./mpich dies'",
            "rank 1 on n2 ended (Killed)",
        ),
        (
            "srun -w n1 -n2 --mpi=pmi2 ./mpich exits",
            "rank 1 on n1 ended over",
        ),
    ] {
        let text = assert_is_told(&cluster, job, &[LOST, words]);
        let limit = "*** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n";
        assert_eq!(lab::explain(&(text + limit)).as_deref(), Some("rank-lost"));
        cluster.settle();
    }
}

#[test]
fn a_step_that_loses_a_rank_ends_with_the_option_that_it_is_told() {
    let cluster = cluster("");
    let job = |option: &str| format!("srun -w n1 -n2 {option} --mpi=pmi2 ./mpich dies");
    assert_is_told(&cluster, &job(""), &[LOST, "srun --kill-on-bad-exit"]);
    cluster.settle();
    let cured = cluster.run(&job("--kill-on-bad-exit"));
    assert_ne!(cured.status, Some(0), "{cured}");
    assert_lacks(&cured.text, LOST);
}

#[test]
fn a_rank_that_could_not_start_is_told_why_while_the_others_wait() {
    let (cluster, cure) = (cluster(""), "unset UCX_TLS");
    cluster.setup(r#"script site '[ $SLURM_PROCID = 0 ] || export UCX_TLS=rc; exec "$@"'"#);
    let job = |program: &str| format!("batch -w n1 -n2 'srun --mpi=pmi2 ./site {program} works'");
    let words = ["[bad-transport-selection]", "rank 1 on n1 exited", cure];
    assert_is_told(&cluster, &job("./mpich"), &words);
    cluster.settle();
    cluster.setup(&format!(r#"script cured '{cure}; exec ./mpich "$@"'"#));
    assert_is_quiet(&cluster, &job("./cured"), "solved");
}

#[test]
fn strict_ends_a_step_that_has_lost_a_rank() {
    let job = format!("{HURRY}; srun -w n1 -n2 --ucx-check=strict --mpi=pmi2 ./mpich dies");
    cluster("").run_told(&job, "refused [rank-lost]");
}

#[test]
fn an_exception_that_leaves_mpi4py_waiting_is_told_and_a_handled_one_is_not() {
    let cluster = cluster("");
    cluster.setup(
        r#"cat >$LAB/work/sim.py <<'END'
import os, sys, time, traceback
from mpi4py import MPI
os.nice(19)
def read():
    try:
        open("absent")
    except OSError:
        traceback.print_exc()
    time.sleep(8)
    print("solved")
if len(sys.argv) == 1:
    if MPI.COMM_WORLD.rank:
        open("absent")
    MPI.COMM_WORLD.barrier()
elif MPI.COMM_WORLD.rank == 0:
    read()
END"#,
    );
    let srun = format!("srun --mpi=pmix {PYTHON} sim.py");
    assert_is_quiet(&cluster, &format!("batch -N2 '{srun} handles'"), "solved");
    let words = [
        LOST,
        "rank 1 (python3) on n2",
        "FileNotFoundError",
        "python -m mpi4py",
    ];
    assert_is_told(&cluster, &format!("batch -N2 '{srun}'"), &words);
    cluster.settle();
    let cured = srun.replace("sim.py", "-m mpi4py sim.py");
    let cured = cluster.run(&format!("batch -N2 '{cured}'"));
    assert_ne!(cured.status, Some(0), "{cured}");
    assert_lacks(&cured.text, LOST);
}

#[test]
fn one_rank_may_compute_sleep_or_wait_for_a_child() {
    let cluster = cluster("");
    for what in ["computes", "sleeps", "vforks"] {
        assert_is_quiet(
            &cluster,
            &format!("srun -N2 --mpi=pmi2 ./mpich {what}"),
            "solved",
        );
    }
}

#[test]
fn ranks_may_finish_early_with_or_without_finalize_or_an_error() {
    let cluster = cluster("");
    cluster.setup(&format!(
        "program careless mpicc.mpich '{SOLVER}' -include time.h -DCARELESS"
    ));
    for job in [
        "srun -w n1 -n2 --mpi=pmi2 ./mpich outlasts failing",
        "srun -w n1 -n2 --mpi=pmix ./openmpi outlasts failing",
        "srun -w n1 -n2 --mpi=pmi2 ./careless outlasts",
    ] {
        assert_is_quiet(&cluster, job, "solved");
    }
}

#[test]
fn a_farm_or_another_step_may_lose_a_task() {
    let cluster = cluster("");
    let farm =
        "srun -N2 -n4 --mpi=pmi2 sh -c '[ $SLURM_PROCID = 0 ] || exit 3; sleep 6; echo solved'";
    assert_is_quiet(&cluster, farm, "solved");
    let other = "sleep 2; srun --overlap -N2 -n2 sh -c \"exit \\$SLURM_PROCID\"";
    let job = format!("batch -N2 '({other}) & srun --overlap --mpi=pmi2 ./mpich sleeps'");
    assert_is_quiet(&cluster, &job, "n2: task 1: Exited with exit code 1");
}

#[test]
fn a_helper_may_be_stopped_or_hang_on_a_mount() {
    let cluster = cluster("");
    cluster.setup("hung n1 /run/scratch");
    let helpers = "ls /run/scratch & sleep 600 & kill -STOP $!";
    assert_is_quiet(
        &cluster,
        &format!("batch -w n1 '{helpers}; sleep 12; echo solved'"),
        "solved",
    );
}

#[test]
fn a_job_may_be_suspended_or_debugged() {
    let cluster = cluster("");
    let job = format!("{HURRY}; srun -N2 --mpi=pmi2 ./mpich sleeps");
    let text = std::thread::scope(|scope| {
        scope.spawn(|| {
            cluster.root("n2", "until pgrep -x mpich; do sleep 0.1; done; sleep 2; scontrol suspend 1; sleep 12; scontrol resume 1")
        });
        cluster.run(&job).text
    });
    assert_has(&text, &["solved"]);
    assert_lacks(&text, "ucx-check:");
    let held = "strace -qq -o /dev/null -e trace=setpriority -e inject=setpriority:delay_enter=9s";
    assert_is_quiet(
        &cluster,
        &format!("srun -N2 --mpi=pmi2 {held} ./mpich works"),
        "solved",
    );
}

#[test]
fn a_link_that_fails_late_is_told_unless_it_comes_back() {
    let job = format!("{HURRY}; srun -N2 --mpi=pmi2 ./mpich sleeps");
    for (outage, is_told) in [("sleep 2; nft flush ruleset", false), ("true", true)] {
        let cluster = cluster("");
        let drop = "nft 'add table inet f; add chain inet f i { type filter hook input priority 0; }; \
            add rule inet f i ip saddr 10.77.0.12 drop; add rule inet f i ip6 saddr fd77::12 drop'";
        let text = std::thread::scope(|scope| {
            // The sleeping rank wakes after 15 s, and then sends.
            let script =
                format!("until pgrep -x mpich; do sleep 0.1; done; sleep 14.5; {drop}; {outage}");
            let cluster = &cluster;
            scope.spawn(move || cluster.root("n1", &script));
            cluster
                .run_until(&job, &|text| text.contains("admin:"))
                .text
        });
        assert_eq!(
            text.contains("warning [network-unavailable]"),
            is_told,
            "{text}"
        );
        assert_eq!(text.contains("solved"), !is_told, "{text}");
    }
}

#[test]
fn the_site_can_limit_the_watch() {
    let cluster = cluster("watch=30s");
    let job = "(sleep 12; srun --overlap -w n2 -N1 -n1 pkill -CONT -x mpich) & srun --overlap --mpi=pmi2 ./mpich stops";
    assert_is_quiet(&cluster, &format!("batch -N2 '{job}'"), "solved");
}

#[test]
fn inspect_shows_what_each_rank_does() {
    let cluster = cluster("mode=off");
    let inspect = |what: &str| {
        let output = cluster.run(&format!(
            "id=$(sbatch --parsable -N2 --ntasks-per-node=2 --wrap 'srun --mpi=pmi2 ./mpich {what}')
            until [[ -e started ]]; do sleep 0.1; done; rm started
            ucx-check inspect $id; status=$?; scancel $id; exit $status"
        ));
        cluster.settle();
        output
    };
    let healthy = inspect("sleeps");
    assert_has(&healthy.text, &["n2: step 0, rank 3: mpich sleeps\n"]);
    assert_has(
        &healthy.text,
        &[
            ": mpich runs",
            "n1: step batch: srun waits",
            "0 faults\nIf the job hangs",
        ],
    );
    let stopped = inspect("stops");
    assert_has(
        &stopped.text,
        &["rank 3: mpich is stopped", "n2: rank-stalled (error)"],
    );
    assert_eq!((healthy.status, stopped.status), (Some(0), Some(1)));
}
