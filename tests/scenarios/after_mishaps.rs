//! The look after a failure meets trouble of its own. The job keeps its status, and the node stays up.

use lab::{Cluster, Plan, assert_has, assert_lacks};

const HELD: &str = "UCX_TLS=dc srun -w n1 --mpi=pmi2 $MPICH";
/// Only the command could tie it to the failure.
const WARNING: &str = "warning [bad-transport-selection]";

#[test]
fn held_findings_are_told_whatever_becomes_of_the_command() {
    let cluster = Plan::default().start();
    let status = cluster.run(HELD).status;
    cluster.setup("rm $LAB/ucx-check; on 'ctl n1' 'mount -t tmpfs tmpfs /usr/local/bin'");
    cluster.plug("required", "command=$LAB/work/command");
    for command in [
        "sleep 600 & sleep 600",
        "kill -SEGV $$",
        "exec yes",
        "echo junk",
        "",
    ] {
        cluster.setup(&format!("script command '{command}'"));
        if command.is_empty() {
            cluster.setup("rm $LAB/work/command");
        }
        let output = cluster.run(HELD);
        assert_eq!(
            output.text.matches(WARNING).count(),
            1,
            "{command}: {output}"
        );
        assert_eq!(output.status, status);
    }
    assert_has(
        &cluster.log("n1"),
        &["timed out", "the command gave no answer"],
    );
    cluster.assert_nothing_is_left();
}

#[test]
fn the_command_runs_as_the_user_with_no_variables_and_only_if_it_is_roots() {
    let cluster = Cluster::with("command=$LAB/work/command");
    let spy =
        "{ grep -E \"^[UG]id:\" /proc/self/status; wc -c </proc/$$/environ; } | xargs >/tmp/spied";
    cluster.setup(&format!("script command '{spy}'"));
    cluster.run("srun -w n1 false");
    let ids = "65534 65534 65534 65534";
    let spied = cluster.root("n1", "cat /tmp/spied; rm /tmp/spied").text;
    assert_eq!(spied, format!("Uid: {ids} Gid: {ids} 0\n"));
    for spoil in ["chmod 775", "chmod 755 command; chown nobody"] {
        cluster.setup(&format!("cd $LAB/work; {spoil} command"));
        cluster.run("srun -w n1 false");
        assert_ne!(cluster.root("n1", "test -e /tmp/spied").status, Some(0));
    }
    assert_has(&cluster.log("n1"), &["is not run: root must own it"]);
}

#[test]
fn an_output_that_is_a_fifo_deleted_or_on_a_full_disk() {
    let cluster = Cluster::with("");
    cluster.setup("fill n1 /run/full");
    for (prepare, output, script) in [
        ("mkfifo fifo; exec 7<>fifo", "fifo", "true"),
        // Nobody reads it, so our own line cannot be written.
        ("exec 7<>fifo", "fifo", "timeout 1 cat /dev/zero >&2"),
        ("true", "gone", "rm gone"),
        ("true", "swapped", "rm swapped; mkfifo swapped"),
        ("true", "/run/full/out", "true"),
    ] {
        let job = format!(
            "{prepare}; UCX_TLS=dc sbatch -QW -w n1 -o {output} --wrap '{script}; exit 9 # $MPIEXEC'"
        );
        assert_eq!(cluster.run(&job).status, Some(9), "{job}");
    }
    cluster.assert_nothing_is_left();
}

#[test]
fn of_128_tasks_that_fail_at_once_one_is_looked_at() {
    let cluster = Cluster::with("");
    let output = cluster.run("srun -O -w n1 -n128 ./absent");
    assert_eq!(output.text.matches("likely cause [").count(), 1, "{output}");
    assert_eq!(output.status, Some(2));
    assert_eq!(cluster.log("n1").matches("look=after").count(), 1);
    cluster.assert_nothing_is_left();
}

#[test]
fn a_look_that_panics_stalls_or_is_killed() {
    let plan = Plan {
        injectable: true,
        ..Plan::default()
    };
    let cluster = plan.start();
    cluster.plug("required", "deadline=300ms");
    for mishap in ["panic", "stall", "die"] {
        let job =
            format!("export SLURM_UCX_CHECK_INJECT={mishap}:after; batch -w n1 'srun ./absent'");
        let output = cluster.run(&job);
        assert_eq!(output.status, Some(2), "{output}");
        assert_lacks(&output.text, "injected");
    }
    let log = cluster.log("n1");
    assert_has(&log, &["injected in after", "not examined: the deadline"]);
    cluster.assert_nothing_is_left();
}
