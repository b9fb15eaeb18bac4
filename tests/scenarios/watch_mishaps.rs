//! A look at a running step meets trouble of its own. The job does not notice, and nothing is left.

use lab::{Cluster, Plan, assert_has};

const JOB: &str = "srun -w n1 -n2 sh -c 'sleep 1.5; echo ran'";

/// A look ends with the last task. These tasks outlast a sign of it.
fn job_that_waits_for(sign: &str) -> String {
    format!("srun -w n1 -n2 sh -c 'until {sign}; do sleep 0.05; done; sleep 0.5; echo ran'")
}

fn assert_is_unharmed(cluster: &Cluster, job: &str) {
    let output = cluster.run(job);
    assert_eq!(
        (output.text.as_str(), output.status),
        ("ran\nran\n", Some(0))
    );
    cluster.assert_nothing_is_left();
}

#[test]
fn a_command_that_hangs_crashes_or_is_missing() {
    let cluster = Plan::default().start();
    cluster.setup("rm $LAB/ucx-check; on n1 'mount -t tmpfs tmpfs /usr/local/bin'");
    cluster.plug("required", "command=$LAB/work/command");
    assert_is_unharmed(&cluster, JOB);
    for command in ["sleep 600 & sleep 600", "kill -SEGV $$", "exec yes"] {
        cluster.setup(&format!("script command 'touch /tmp/ran; {command}'"));
        assert_is_unharmed(&cluster, &job_that_waits_for("[ -e /tmp/ran ]"));
        assert_eq!(cluster.root("n1", "rm /tmp/ran").status, Some(0));
    }
}

/// Looks come at 1, 2, 4 and 8 s, though nothing changes: that is just how a stuck rank looks. A serial
/// step has none.
#[test]
fn the_command_is_run_for_each_look_and_never_for_a_serial_step() {
    let cluster = Cluster::with("command=$LAB/work/command");
    cluster.setup(r#"script command "echo >>/tmp/runs; exec $LAB/ucx-check \"\$@\"""#);
    let runs = || cluster.root("n1", "cat /tmp/runs 2>/dev/null").text.len();
    assert_eq!(
        (cluster.run("srun -w n1 sleep 2.5").text.len(), runs()),
        (0, 0)
    );
    let job = "srun -w n1 -n2 bash -c 'until [[ -e /tmp/runs ]] && (($(wc -l </tmp/runs) >= 4)); do sleep 0.2; done'";
    assert_eq!((cluster.run(job).text.len(), runs()), (0, 4));
}

#[test]
fn a_look_that_panics_stalls_or_is_killed() {
    let plan = Plan {
        injectable: true,
        ..Plan::default()
    };
    let cluster = plan.start();
    // Were the step's end to wait for a look, this would outlast the test's patience.
    cluster.plug("required", "deadline=10m");
    cluster.setup("chmod a+r $LAB/n1/slurmd.log");
    let until_logged = job_that_waits_for("grep -q injected.in.watch $LAB/n1/slurmd.log");
    for (mishap, job) in [("panic", &*until_logged), ("stall", JOB), ("die", JOB)] {
        assert_is_unharmed(
            &cluster,
            &format!("SLURM_UCX_CHECK_INJECT={mishap}:watch {job}"),
        );
    }
    assert_has(&cluster.log("n1"), &["injected in watch"]);
}
