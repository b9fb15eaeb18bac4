//! A batch script's own mistakes with its steps.

use lab::{Cluster, OK, assert_has, assert_lacks, assert_told_only};

const KILLED: &str = "background-steps-killed";
const WAITS: &str = "step-exceeds-allocation";

#[test]
fn steps_that_nothing_waits_for() {
    let cluster = Cluster::with("");
    let steps = r#"for i in 1 2; do srun -N1 -n1 --exact sh -c "sleep 4 && echo SOLVED" & done"#;
    for end in ["", "; sleep 1; echo submitted"] {
        let output = cluster.run(&format!("batch -N2 -n2 '{steps}{end}'"));
        assert_eq!(output.status, Some(0), "{output}");
        assert_told_only(&output.text, KILLED, &["2 steps", "`wait`"]);
        assert_lacks(&output.text, "SOLVED");
    }
    cluster.assert_works_untold(&format!("batch -N2 -n2 '{steps}; wait'"), "SOLVED\nSOLVED");
}

#[test]
fn a_step_that_nothing_waits_for_beside_a_monitor() {
    let cluster = Cluster::with("");
    let script = "srun --overlap sleep 600 &\nsrun --overlap sh -c \"sleep 2; echo SOLVED\" &";
    let text = cluster.run(&format!("batch '{script}'")).text;
    assert_told_only(&text, KILLED, &["`wait $!`"]);
    cluster.assert_works_untold(&format!("batch '{script} wait $!'"), "SOLVED");
}

#[test]
fn a_step_that_starts_after_its_job_has_ended_does_not_blame_the_node() {
    let cluster = Cluster::with("");
    cluster.setup("script pause 'touch paused; until [ -e ended ]; do sleep 0.1; done'; script late 'sleep 0.5; srun --prolog=./pause true; touch over'");
    let text = cluster
        .run(
            "batch 'setsid -f ./late; until [ -e paused ]; do sleep 0.1; done' >/dev/null
            touch ended; until [ -e over ]; do sleep 0.1; done; cat tmp.*",
        )
        .text;
    assert_has(&text, &["credential"]);
    assert_lacks(&text, "ucx-check:");
}

#[test]
fn steps_that_are_left_in_the_background_on_purpose() {
    let cluster = Cluster::with("");
    for script in [
        "srun --overlap sleep 600 & srun --overlap echo SOLVED",
        "srun sleep 600 & sleep 1; $MPICH >/dev/null; echo SOLVED",
        "sleep 600 & echo SOLVED",
        "srun sh -c \"touch done; sleep 600\" & while [ ! -e done ]; do sleep 1; done; echo SOLVED",
        "srun echo SOLVED & until grep -q SOLVED $OUT; do sleep 1; done",
    ] {
        cluster.assert_works_untold(&format!("batch -n1 '{script}'"), "SOLVED");
    }
}

#[test]
fn a_step_behind_a_monitor() {
    let cluster = Cluster::with("");
    let job = |option: &str| {
        format!(
            "batch -N2 --ntasks-per-node=1 'srun {option} sh -c \"touch up; exec sleep 600\" & until [ -e up ]; do sleep 0.1; done; rm up; srun {option} --mpi=pmi2 $MPICH'"
        )
    };
    assert_told_only(
        &cluster.run_until_advised(&job("")),
        WAITS,
        &["step 0 (sleep)", "--overlap to both"],
    );
    cluster.assert_works_untold(&job("--overlap"), OK);
}

#[test]
fn an_srun_in_the_shell_of_another() {
    let cluster = Cluster::with("");
    let job = |option: &str| {
        format!(
            "script -qec \"srun -n1 --pty bash -c 'srun {option} echo SOLVED; true'\" /dev/null"
        )
    };
    assert_told_only(
        &cluster.run_until_advised(&job("")),
        WAITS,
        &["the step that it was started in", "--overlap"],
    );
    cluster.assert_works_untold(&job("--overlap"), "SOLVED");
}

/// A process with no variables stands for another job's. It takes nearly all of the step's CPU.
#[test]
fn a_step_that_computes_on_a_crowded_cpu_does_not_idle() {
    let cluster = Cluster::with("");
    cluster.setup(
        r#"busy; script crowded 'taskset -pc $(grep -oP "Cpus_allowed_list:\s+\K\d+" /proc/self/status) $$ >/dev/null
            env -i ./busy 13 >/dev/null & exec nice -n 19 ./busy 13'"#,
    );
    let job = "batch -N1 -n2 'srun -n1 ./crowded & sleep 1; srun true'";
    cluster.assert_works_untold(job, "SOLVED");
}

#[test]
fn steps_that_queue_for_their_turn() {
    let cluster = Cluster::with("");
    cluster.setup("busy");
    let jobs = [
        "for i in 1 2; do srun -n1 sleep 10 & done; wait",
        "srun sleep 18 & sleep 1; srun true; wait",
        "OMP_NUM_THREADS=1 srun -n1 ./busy 18 & sleep 1; srun true",
    ];
    let submit = jobs
        .map(|job| format!("sbatch -Q -n2 -N1 -o queued.%j --wrap '{job}; echo over'"))
        .join("; ");
    cluster.assert_works_untold(
        &format!("{submit}; drain; cat queued.*; [[ $(cat queued.* | grep -c over) == 3 ]]"),
        "over",
    );
}
