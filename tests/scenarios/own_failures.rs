//! A job that fails for a reason of its own is given no other, and its other tasks go on.

use lab::{Cluster, assert_has, assert_lacks};

/// The first task's input is bad, or with an argument its MPI. The others finish their work.
const FARM: &str = r#"program farm mpicc.mpich 'int main(int n) {
    if (atoi(getenv("SLURM_PROCID"))) return sleep(4), puts("converted") < 0;
    return n > 1 ? MPI_Init(0, 0) : (puts("bad input"), 1); }'"#;
/// A program that lacks a library.
const BROKEN: &str = "program libgone.so cc '' -shared -Wl,-soname,libgone.so
    program broken cc 'int main(void) {}' -Wl,--no-as-needed $LAB/work/libgone.so";

#[test]
fn a_farm_with_a_stale_setting_outlives_one_task() {
    let cluster = Cluster::with("");
    cluster.setup(FARM);
    let run = |rest: &str| {
        let output = cluster.run(&format!("set -o pipefail; UCX_TLS=dc srun -N2 -n3 {rest}"));
        assert_eq!(
            output.text.matches("converted").count(),
            2,
            "{rest}: {output}"
        );
        output
    };
    let own = run("--mpi=pmi2 ./farm");
    assert_eq!(own.status, Some(1));
    assert_lacks(&own.text, "ucx-check:");
    assert_lacks(&run("--mpi=pmi2 ./farm 2>&1 | cat").text, "likely cause");
    // Here the finding is the cause, and no other task waits for that one.
    assert_has(
        &run("./farm mpi").text,
        &["likely cause [bad-transport-selection]"],
    );
}

#[test]
fn a_task_whose_stack_has_failed_ends_its_step_unless_the_user_forbids_it() {
    let cluster = Cluster::with("");
    cluster.setup(
        r#"program fails mpicc.mpich 'int main(int n) {
            if (!n) MPI_Init(0, 0);
            if (atoi(getenv("SLURM_PROCID"))) return sleep(6), puts("waited") < 0;
            return puts("UCX ERROR no usable transports/devices (asked dc on all devices)"), 1; }'"#,
    );
    for (option, waits) in [("", 0), ("--kill-on-bad-exit=0", 1), ("-K0", 1)] {
        let output = cluster.run(&format!("UCX_TLS=dc srun -N2 --mpi=pmi2 {option} ./fails"));
        assert_has(&output.text, &["likely cause [bad-transport-selection]"]);
        assert_eq!(
            output.text.matches("waited").count(),
            waits,
            "{option}: {output}"
        );
    }
}

#[test]
fn what_the_task_itself_has_removed_was_there_at_its_start() {
    let cluster = Cluster::with("");
    for job in [
        "mkdir scratch; srun -D $PWD/scratch sh -c 'rm -r $PWD; echo failed; exit 1'",
        "mkdir scratch; cp /bin/sh scratch; srun -D $PWD/scratch ./sh -c 'rm -r $PWD; echo failed; exit 2'",
        "echo 'rm $0; echo $0 failed; exit 2' >once; srun bash once",
        "printf '#!/bin/sh\nrm $0; echo failed; exit 127' >once; chmod +x once; srun ./once 2>&1 | cat",
    ] {
        cluster.assert_untold(job, "failed");
    }
}

#[test]
fn a_missing_directory_is_no_cause_of_another_error() {
    let cluster = Cluster::with("");
    cluster.setup("on ctl 'mkdir /run/login'");
    for (code, sign) in [
        ("{}['lr']", "KeyError"),
        ("open('/etc/absent')", "/etc/absent"),
    ] {
        let job = format!("cd /run/login; srun /usr/bin/python3 -c \"{code}\"");
        cluster.assert_untold(&job, sign);
    }
}

#[test]
fn a_binary_is_blamed_only_if_it_was_run() {
    let cluster = Cluster::with("");
    cluster.setup(&format!(
        "{BROKEN}\nscript wrapper 'if [[ -e /dev/nvidia0 ]]; then ./broken; fi; pyhton3 plot.py'"
    ));
    let text = cluster.run("srun ./wrapper").text;
    assert_has(&text, &["exit code 127", "found no command pyhton3"]);
    assert_lacks(&text, "missing-library");
    let text = cluster.run("srun env ./broken 2>&1 | cat").text;
    assert_has(&text, &["likely cause [missing-library]", "libgone.so"]);
}

#[test]
fn paths_among_the_jobs_own_mounts_are_not_sought_outside_them() {
    let cluster = Cluster::with_a_neighbour("NEIGHBOUR private /tmp\nOURS");
    cluster.assert_untold(
        "srun /tmp/private-sh -c 'echo bad input; exit 2'",
        "bad input",
    );
}

#[test]
fn the_output_of_another_run_job_or_array_task_is_no_cause() {
    let cluster = Cluster::with("");
    cluster.setup(&format!(
        "{BROKEN}
        script probes 'until [[ -e second ]]; do sleep 0.1; done; ./broken; rm second'
        script fails 'touch second; while [[ -e second ]]; do sleep 0.1; done; echo bad input; exit 1'"
    ));
    let append = "--open-mode=append";
    for job in [
        format!("./broken 2>a; srun -o a {append} sh -c 'echo bad input; exit 1'; cat a"),
        "srun -w n1 -o %N.out sh -c './broken 2>slurm-1.out; echo bad input; exit 1'; cat n1.out"
            .into(),
        format!(
            "sbatch -Q -a 1-2 -o b {append} --wrap '[ $SLURM_ARRAY_TASK_ID = 1 ] && exec ./probes; ./fails'; drain; cat b"
        ),
        format!("sbatch -Q -o c {append} probes; sbatch -Q -o c {append} fails; drain; cat c"),
"sbatch -Q -o d probes; sbatch -Q -o d fails; drain; cat d".into(),
        // The other job ends in the very second in which this one starts.
        "sbatch -Q -o f probes; sleep 1; until [[ $(date +%1N) == 0 ]]; do sleep 0.02; done; sbatch -Q -o f fails; drain; cat f".into(),
"sbatch -Q -o e probes; sbatch -Q -o e --wrap 'srun sh -c \"./fails; exit 127\"'; drain; cat e".into(),
"srun -N2 -o %N.log sh -c './broken; true'; salloc -Q -N2 srun -N1 -o %N.log sh -c 'echo bad input; exit 1'; cat n1.log".into(),
    ] {
        cluster.assert_untold(&job, "bad input");
    }
}

#[test]
fn a_line_that_only_looks_like_ours_hides_no_cause() {
    let job = "srun sh -c 'echo \"metrics: connection refused [Errno 111]\"; . /dev/null; UCX_TLS=dc $MPICH'";
    assert_has(
        &Cluster::with("").run(job).text,
        &["likely cause [bad-transport-selection]"],
    );
}

#[test]
fn a_misquoted_command_keeps_its_arguments_out_of_the_log() {
    let cluster = Cluster::with("");
    let text = cluster
        .run("SLURM_UCX_CHECK=s3cret srun -w n1 'curl -u me:s3cret'")
        .text;
    assert_has(&text, &["leave out the quotes"]);
    let log = cluster.log("n1");
    let ours: String = log
        .lines()
        .filter(|line| line.contains("ucx-check:"))
        .collect();
    assert_has(&ours, &["program=curl "]);
    assert_lacks(&ours, "s3cret");
}

#[test]
fn a_file_that_is_the_jobs_own_is_read_whatever_its_name() {
    let cluster = Cluster::with("");
    cluster.setup(&format!("{BROKEN}\nscript step 'srun sh -c \"./broken; exit 1\" >sample-$(tr 12 ab <<<$SLURM_ARRAY_TASK_ID) 2>&1'"));
    for job in [
        "sbatch -Q -a 11-12 -o %x-%j.out --wrap ./broken; drain; cat wrap-*",
        "sbatch -Q -a 1-2 -o /dev/null step; drain; cat sample-*",
        // Slurm keeps whole seconds, so a job that starts in the one in which another ends may share its file.
        "for run in 1 2; do sbatch -QW -o same --wrap ./broken; cat same; sleep 1; done",
    ] {
        let text = cluster.run(job).text;
        assert_eq!(
            text.matches("likely cause [missing-library]").count(),
            2,
            "{job}: {text}"
        );
    }
}

#[test]
fn a_tasks_own_network_error_or_a_cancel_confirms_no_stale_setting() {
    let cluster = Cluster::with("");
    cluster.setup(
        r#"program tool mpicc.openmpi 'int main(int n, char **v) {
            if (n > 3) MPI_Init(0, 0);
            puts(v[1]); fflush(stdout); sleep(atoi(v[2])); return 1; }'"#,
    );
    let srun = "OMPI_MCA_btl_tcp_if_include=ib0 srun -N2 --mpi=pmix ./tool";
    let job = format!("{srun} 'ssh: connect to host archive port 22: No route to host' 0");
    assert_lacks(&cluster.run(&job).text, "[bad-device-selection]");
    let srun = "UCX_NET_DEVICES=mlx5_0:1 OMPI_MCA_pml=ucx srun -N2 --mpi=pmix ./tool";
    let complaint = "UCX  WARN  network device 'mlx5_0:1' is not available, please use one or more of: 'eth0'(tcp)";
    let job = format!(
        "{srun} \"{complaint}\" 60 >out 2>&1 & until grep -qs WARN out; do sleep 0.1; done; scancel -u $UID; wait; cat out"
    );
    cluster.assert_untold(&job, "Job step aborted");
}
