//! The looks at a running step, beside other plugins, other daemons and slurmstepd itself.

use lab::{Cluster, assert_has};

#[test]
fn a_daemons_stuck_connection_is_not_that_of_a_step_which_is_slow_to_start() {
    let cluster = Cluster::with_a_neighbour("NEIGHBOUR wait-in-user-init 11\nOURS");
    cluster.setup(
        "drop n2 'tcp dport 9100'; on n1 'setsid -f bash -c \": </dev/tcp/n2/9100\" &>/dev/null'",
    );
    assert_eq!(cluster.run("srun -N2 echo ran").text, "ran\nran\n");
}

#[test]
fn the_time_of_the_looks_starts_at_the_exec() {
    let (ours, import) = ("OURS watch=5s", "NEIGHBOUR wait-in-task-init 7");
    for lines in [[ours, import], [import, ours]] {
        let cluster = Cluster::with_a_neighbour(&lines.join("\n"));
        let job = "LINGER=20 srun -N2 sh -c '. /dev/null; $MPICH'";
        let output = cluster.run_until(job, &|text| text.contains("warning ["));
        assert_has(&output.text, &["warning [pmi-mismatch]"]);
    }
}

/// The lab's Slurm may be too old for the option, so the neighbour says what srun would.
#[test]
fn no_child_of_ours_is_made_under_wait_for_children() {
    for (flags, calls) in [("", "examine-failure examine-running\n"), ("w", "\n")] {
        let lines = format!(
            "OURS command=$LAB/work/command\nNEIGHBOUR set SLURM_UCX_CHECK_HANDOFF={flags}:"
        );
        let cluster = Cluster::with_a_neighbour(&lines);
        cluster.setup(
            "script command 'echo $1 >>/tmp/calls'; on n1 'install -m 666 /dev/null /tmp/calls'",
        );
        cluster.run("srun -w n1 -n2 sh -c 'sleep 3; exit 78'");
        assert_eq!(cluster.root("n1", "sort -u /tmp/calls | xargs").text, calls);
    }
}

/// The lab's root may not lower its score, so 500 stands for slurmstepd's -1000.
#[test]
fn a_look_has_the_oom_score_of_a_task_and_holds_no_tasks_input() {
    let cluster = Cluster::with("command=$LAB/work/command deadline=10s");
    cluster.setup(
        "script command 'cat /proc/self/oom_score_adj >/tmp/score; touch /tmp/looking; sleep 4; rm /tmp/looking'
        on n1 'echo 500 >/proc/$(</run/slurmd.pid)/oom_score_adj'",
    );
    let task = "until [ -e /tmp/looking ]; do sleep 0.1; done; touch ready; cat; ls /tmp/looking";
    let job = format!("until [[ -e ready ]]; do sleep 0.1; done | srun -w n1 -n2 sh -c '{task}'");
    assert_eq!(cluster.run(&job).text, "/tmp/looking\n".repeat(2));
    assert_eq!(cluster.root("n1", "cat /tmp/score").text, "0\n");
}

#[test]
fn a_look_ends_with_the_last_task() {
    let cluster = Cluster::with_a_neighbour(
        "OURS command=$LAB/work/command deadline=10s\nNEIGHBOUR at-task-exit $LAB/work/count",
    );
    cluster.setup(
        "script command 'touch /tmp/looking; sleep 601'
        script count 'sleep 0.5; pgrep -cf \"sleep 60[1]\" >/tmp/left'",
    );
    cluster.run("srun -w n1 -n2 sh -c 'until [ -e /tmp/looking ]; do sleep 0.1; done'");
    assert_eq!(cluster.root("n1", "cat /tmp/left").text, "0\n");
}
