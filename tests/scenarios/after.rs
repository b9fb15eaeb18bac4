//! A job that fails is told the likely cause, in its own output.

use lab::{Cluster, assert_has, assert_lacks, assert_told_once, common, fault};

const PATH: &str = "path-unusable";
const TRANSPORT: &str = "bad-transport-selection";
/// The fault comes about after every hook has run, and UCX prints it on standard output.
const LATE: &str = "script late 'export UCX_TLS=dc; exec $MPICH'";

#[track_caller]
fn assert_ends_with_the_cause(text: &str) {
    assert_told_once(text, TRANSPORT);
    let last = text.lines().last().unwrap();
    assert!(last.starts_with("ucx-check: "), "{text}");
}

fn with_a_late_fault(arguments: &str) -> Cluster {
    let cluster = Cluster::with(arguments);
    cluster.setup(LATE);
    cluster
}

#[test]
fn a_failed_step_is_explained_from_its_output() {
    common::a_failed_step_is_explained_from_its_output(None);
}

#[test]
fn a_held_finding_is_told_once_a_task_fails() {
    common::a_held_finding_is_told_once_a_task_fails(None);
}

#[test]
fn a_task_that_cannot_start_is_told_why_while_the_others_wait() {
    common::a_task_that_cannot_start_is_told_why_while_the_others_wait(None);
}

#[test]
fn the_output_is_explained_under_each_launcher() {
    let cluster = with_a_late_fault("");
    for job in [
        "srun -n2 --mpi=pmi2 ./late",
        "batch -n2 'srun --mpi=pmi2 ./late'",
        "batch -n2 '$MPIEXEC -n 2 ./late'",
        "batch -N2 '$MPIRUN -n 2 env OMPI_MCA_btl=self $OMPI'",
        "batch ./late",
    ] {
        let output = cluster.run(job);
        assert_ne!(output.status, Some(0), "{job}");
        assert_told_once(&output.text, TRANSPORT);
    }
    assert_has(&cluster.log("n1"), &["step=batch", "look=after"]);
}

#[test]
fn a_script_that_ends_well_is_still_told() {
    let cluster = with_a_late_fault("");
    for launcher in ["srun --mpi=pmi2", "$MPIEXEC -n 2"] {
        let output = cluster.run(&format!("batch -n2 '{launcher} ./late; echo done; date'"));
        assert_eq!(output.status, Some(0));
        assert_told_once(&output.text, TRANSPORT);
    }
}

#[test]
fn a_script_that_goes_on_after_mpiexec_could_not_start_its_program_is_told() {
    let cluster = Cluster::with("");
    let output = cluster.run("batch -N2 '$MPIEXEC ./absent; date'");
    assert_eq!(output.status, Some(0));
    assert_told_once(&output.text, "path-unusable");
    let retry = "batch -N2 '$MPIEXEC ./absent || $MPIEXEC $MPICH'";
    cluster.assert_works_untold(retry, "OK n=2");
}

#[test]
fn the_cause_follows_the_output_wherever_that_goes() {
    // A rank that takes a second to fail would be told while it runs, before its own last words.
    let cluster = with_a_late_fault("watch=off");
    for (job, file) in [
        ("sbatch -QW -o a.out -e a.err --wrap ./late", "a.err"),
        (
            "echo old >b; srun -n2 --mpi=pmi2 -o b --open-mode=append ./late 2>b.err",
            "b.err",
        ),
        (
            "echo old >f; sbatch -QW -o f --open-mode=append --wrap ./late",
            "f",
        ),
        ("sbatch -QW -a 1-2 -o c.%a --wrap ./late", "c.1"),
        ("true", "c.2"),
        ("srun -n2 --mpi=pmi2 -o d.%J.%t ./late 2>d", "d"),
        (
            "srun -n2 --mpi=pmi2 -J fit -o %x.%u ./late 2>named",
            "named",
        ),
        ("srun -n2 --mpi=pmi2 ./late >e.out 2>e", "e"),
    ] {
        assert_ends_with_the_cause(&cluster.run(&format!("{job}; cat {file}")).text);
    }
}

#[test]
fn a_job_that_is_cancelled_while_it_hangs_is_told() {
    let cluster = with_a_late_fault("");
    let job = "id=$(sbatch --parsable -o out --wrap './late; sleep 600')
        until grep -qs 'Fatal error' out; do sleep 0.05; done; scancel $id; drain; cat out";
    assert_ends_with_the_cause(&cluster.run(job).text);
}

#[test]
fn the_ends_of_a_huge_output_are_read() {
    let cluster = with_a_late_fault("");
    let noise = "yes a line of progress | head -c 100M";
    for script in [
        format!("./late; {noise}; echo; false"),
        format!("{noise}; echo; ./late"),
    ] {
        let job = format!("sbatch -QW -o out --wrap '{script}'; tail -n 5 out; rm out");
        assert_ends_with_the_cause(&cluster.run(&job).text);
    }
}

#[test]
fn what_an_earlier_step_printed_is_not_blamed() {
    let cluster = with_a_late_fault("");
    let text = cluster
        .run("./late; srun false; srun sh -c 'echo my own error; exit 1'")
        .text;
    assert_has(&text, &["Fatal error", "my own error"]);
    assert_lacks(&text, "ucx-check:");
}

#[test]
fn on_a_pipe_a_held_finding_is_a_warning() {
    let job = "UCX_TLS=dc srun -n2 --mpi=pmi2 $MPICH 2>&1 | cat";
    fault(TRANSPORT, job).is_warned(&["UCX_TLS=dc"]);
}

/// srun stops reading once all tasks have ended and one was killed. On a pipe it cannot tell the
/// cause itself. A line that is printed just before that end is lost in about one try of seven.
#[test]
fn a_nodes_line_is_not_lost_when_another_task_was_killed() {
    let cluster = Cluster::with("");
    cluster.setup(
        r"program app cc 'int main(void) { raise(9); }'; printf '#!/opt/gone/python\n' >$LAB/venv
        chmod 755 $LAB/venv; on n2 'mount --bind $LAB/venv $LAB/work/app'",
    );
    for _ in 0..30 {
        let text = cluster.run("srun -N2 ./app 2>&1 | cat").text;
        assert_has(
            &text,
            &["task 0: Killed", "n2: likely cause [path-unusable]"],
        );
    }
}

#[test]
fn what_keeps_a_task_from_starting_is_named() {
    let cluster = Cluster::with("");
    cluster.setup(
        r"cd $LAB/work; printf '#!/bin/sh\r\ntrue\r\n' >crlf; printf '#!/opt/gone/python\n' >venv
        chmod 755 crlf venv; echo true >plain; chmod 644 plain; on 'ctl n1' 'mkdir /run/project'",
    );
    for (job, words) in [
        ("srun -N2 ./crlf", "Windows"),
        ("srun -N2 ./venv", "/opt/gone/python"),
        ("srun -N2 ./plain", "chmod"),
        ("srun -N2 ./absent", "absent"),
        ("srun -N2 bash absent.sh", "absent.sh"),
        ("cd /run/project; srun -w n2 cat input", "/run/project"),
    ] {
        let text = cluster.run(job).text;
        let causes: Vec<_> = text
            .lines()
            .filter(|line| line.starts_with("ucx-check:"))
            .collect();
        assert_eq!(text.matches("likely cause [").count(), 1, "{job}: {text}");
        assert_has(&causes.join("\n"), &[PATH, words]);
    }
}

#[test]
fn a_step_that_is_larger_than_its_job_is_told_both_sizes() {
    let text = Cluster::with("")
        .run("batch -N2 -n2 'srun -n2 -c4 true; srun -N3 -n3 true'")
        .text;
    let cause = "likely cause [step-exceeds-allocation]";
    assert_eq!(text.matches(cause).count(), 2, "{text}");
    assert_has(&text, &["2 tasks of 4 CPUs", "holds 2 CPUs", "3 nodes"]);
}

#[test]
fn a_job_with_no_fault_of_the_launch_gets_no_line() {
    let cluster = Cluster::with("");
    let cancelled =
        "id=$(sbatch --parsable -N2 -o out --wrap \"srun sh -c 'echo up; exec sleep 600'\")
        until grep -qs up out; do sleep 0.05; done; scancel $id; drain; cat out";
    for (job, sign) in [
        ("srun -N2 sh -c 'echo my own error; exit 1'", "my own error"),
        ("srun sh -c 'exit 127'", "exit code 127"),
        ("srun ls /absent", "exit code 2"),
        ("srun sh -c 'kill -SEGV $$'", "Segmentation fault"),
        ("batch 'echo my own error; exit 3'", "my own error"),
        (cancelled, "CANCELLED"),
    ] {
        // A held finding is no cause unless something points to it.
        let text = cluster
            .run(&format!("export UCX_NET_DEVICES=mlx5_0:1; {job}"))
            .text;
        assert_has(&text, &[sign]);
        assert_lacks(&text, "ucx-check:");
    }
}

#[test]
fn the_other_tasks_of_a_farm_go_on() {
    let cluster = Cluster::with("");
    cluster.setup("script work 'sleep 3; echo finished'; on 'ctl n1' 'cp $LAB/work/work /run'");
    let output = cluster.run("srun -N2 /run/work");
    assert_has(
        &output.text,
        &["n2: likely cause [path-unusable]", "finished"],
    );
    assert_eq!(output.status, Some(2));
}

#[test]
fn a_site_or_a_job_can_do_without() {
    for (site, option) in [
        ("after=off", ""),
        ("", "--ucx-check=off"),
        ("mode=audit", ""),
    ] {
        let cluster = with_a_late_fault(site);
        let job = format!("batch {option} ./late; srun {option} ./late; srun {option} ./absent");
        let text = cluster.run(&job).text;
        assert_has(&text, &["Fatal error"]);
        assert_lacks(&text, "ucx-check:");
        let is_logged = cluster.log("n1").contains("look=after");
        assert_eq!(is_logged, site == "mode=audit", "{site}{option}");
    }
}

#[test]
fn a_bus_error_is_put_down_to_shared_memory_only_where_that_is_full() {
    let cluster = Cluster::with("");
    cluster.setup(r#"fill n2 /dev/shm; script wrap '. /dev/null; "$@"'"#);
    let cause = "n2: likely cause [shm-too-small]";
    for job in [
        "srun -w n2 -n2 --mpi=pmi2 ./wrap $MPICH",
        "batch -N2 -n4 --ntasks-per-node=2 '$MPIEXEC $MPICH'",
    ] {
        assert_has(
            &cluster.run_until(job, &|text| text.contains(cause)).text,
            &[cause],
        );
        cluster.settle();
    }
    assert_lacks(
        &cluster.run("srun -w n1 sh -c 'kill -BUS $$'").text,
        "ucx-check:",
    );
}
