//! Options, variables, site arguments and modes.

use lab::{Cluster, Plan, assert_has, assert_lacks, common};

const BROKEN: &str = "on n2 'chmod 755 /dev/shm'";
const SHOW: &str = "sh -c 'echo $(hostname) dir=$UCX_POSIX_DIR limit=$(ulimit -Sl)'";

#[test]
fn options_beat_variables_and_are_the_defaults_of_steps() {
    common::options_beat_variables_and_are_the_defaults_of_steps(None);
}

#[test]
fn slips_get_hints_and_the_job_runs() {
    let cluster = Cluster::with("");
    assert_has(
        &cluster.run("srun --ucx-check off true").text,
        &["write --ucx-check=off"],
    );
    assert_lacks(&cluster.run("srun echo --ucx-check off").text, "ucx-check:");
    let output = cluster.run("srun --ucx-check-skip=memlock echo ran");
    assert_has(&output.text, &["did you mean 'memlock-limit'?", "ran"]);
    assert_has(
        &cluster.run("SLURM_UCX_CHECK=of srun echo ran").text,
        &["SLURM_UCX_CHECK is ignored", "ran"],
    );
    assert_has(
        &cluster.run("sbatch --help; salloc --help").text,
        &["--ucx-check-skip=ID,...", "[ucx-check]"],
    );
}

#[test]
fn a_bad_site_argument_is_logged_and_the_rest_holds() {
    let cluster = Cluster::with("mdoe=strict MODE=Off deadline=%n%n");
    assert_eq!(
        cluster
            .run("ulimit -l 64; srun -w n1 sh -c 'ulimit -Sl'")
            .text,
        "64\n"
    );
    assert_has(
        &cluster.log("n1"),
        &[
            "'mdoe=strict'",
            "did you mean 'mode=strict'?",
            "'deadline=%n%n'",
        ],
    );
}

#[test]
fn warn_tells_each_finding_once_and_changes_nothing() {
    let cluster = Cluster::with("mode=warn");
    cluster.setup(BROKEN);
    let text = cluster
        .run(&format!(
            "ulimit -l 64; srun -N2 --ntasks-per-node=3 {SHOW}"
        ))
        .text;
    assert_eq!(text.matches("dir= limit=64").count(), 6, "{text}");
    assert_eq!(text.matches("warning [").count(), 2, "{text}");
    assert_has(
        &text,
        &[
            "n1: warning [memlock-limit]",
            "n2: warning [shm-unusable]: /dev/shm is not writable (mode 755)",
        ],
    );
}

#[test]
fn a_site_can_hold_one_fault_to_warnings() {
    let cluster = Cluster::with("warn=shm-unusable");
    cluster.setup(BROKEN);
    let text = cluster
        .run(&format!("ulimit -l 64; srun -w n2 {SHOW}"))
        .text;
    assert_has(&text, &["warning [shm-unusable]", "n2 dir= limit="]);
    assert_lacks(&text, "limit=64\n");
}

#[test]
fn strict_tells_its_repairs_and_sums_up_once() {
    let cluster = Cluster::with("");
    cluster.setup(BROKEN);
    let text = cluster
        .run(&format!("srun --ucx-check -N2 --ntasks-per-node=2 {SHOW}"))
        .text;
    assert_has(
        &text,
        &[
            "n2: fixed [shm-unusable]",
            "n1: cannot see what sh will run",
            "n2 dir=/tmp",
            "n1 dir= ",
        ],
    );
    assert_eq!(text.matches("ucx-check:").count(), 2, "{text}");
    let of_a_binary = cluster
        .run("srun --ucx-check -N2 --ntasks-per-node=2 true")
        .text;
    assert_eq!(
        of_a_binary,
        "ucx-check: n1: checked 4 tasks on 2 nodes: 0 fixed, 0 warnings here\n"
    );
    assert_has(
        &cluster.run("batch --ucx-check -N2 -n4 true").text,
        &["n1: checked the start of the job: "],
    );
}

#[test]
fn audit_only_logs_and_explain_sums_it_up() {
    let cluster = Cluster::with("mode=audit");
    cluster.setup("on n1 'chmod 755 /dev/shm'; fill n2 /dev/shm");
    let text = cluster
        .run(&format!(
            "ulimit -l 64; srun -N2 {SHOW}; srun -w n1 env | grep UCX"
        ))
        .text;
    assert_eq!(text.matches("dir= limit=64\n").count(), 2, "{text}");
    assert_eq!(text.lines().count(), 2, "{text}");
    assert_lacks(
        &cluster.run("srun -K -w n2 -n2 --mpi=pmi2 $MPICH").text,
        "ucx-check:",
    );
    assert_has(
        &cluster.log("n2"),
        &["mode=audit fault=shm-too-small severity=error scope=node action=none would=refused"],
    );
    let summary = cluster
        .root("ctl", "ucx-check explain $LAB/n?/slurmd.log")
        .text;
    assert_has(
        &summary,
        &[
            "in 3 jobs on n[1-2]",
            "shm-unusable on n1: 2 jobs",
            "1 would be refused",
            "memlock-limit on n[1-2]: ",
        ],
    );
}

#[test]
fn job_text_reaches_the_task_whole_and_the_log_escaped() {
    let cluster = Cluster::with("mode=warn");
    let text = cluster
        .run(
            r#"export UCX_TLS=$(printf '\377\376%%n\nforged\033[2J') UCX_NET_DEVICES=$(printf %0102400d 0)
            export SLURM_UCX_CHECK_SKIP=$UCX_TLS UCX_POSIX_DIR=/$UCX_TLS
            sum='printenv UCX_TLS UCX_NET_DEVICES UCX_POSIX_DIR | cksum'
            sh -c "$sum"; srun -N2 sh -c "$sum"; srun --ucx-check=fix -N2 sh -c "$sum""#,
        )
        .text;
    let sums: Vec<_> = text
        .lines()
        .filter(|line| !line.starts_with("ucx-check:"))
        .collect();
    assert!(
        sums.len() == 5 && sums.iter().all(|sum| *sum == sums[0]),
        "{text}"
    );
    for seen in [text, cluster.log("n1")] {
        assert!(
            seen.contains("%n\\nforged") || seen.contains("%n\\\\nforged"),
            "{seen}"
        );
        assert!(
            !seen.contains("\nforged")
                && !seen.contains('\x1b')
                && seen.lines().all(|line| line.len() < 2000),
            "{seen}"
        );
    }
}

#[test]
fn the_example_files_start_a_cluster_and_satisfy_the_doctor() {
    let cluster = Plan {
        example: true,
        ..Plan::default()
    }
    .start();
    let example = std::fs::read_to_string(lab::project().join("plugstack.conf.example")).unwrap();
    cluster.stack(&example.replace("/usr/lib/x86_64-linux-gnu/slurm", "$LAB"));
    cluster.setup(BROKEN);
    assert_has(
        &cluster.run("env $OVER_UCX srun -N2 $OMPI").text,
        &["ALLREDUCE OK n=2 "],
    );
    let doctor = cluster.root("ctl", "ucx-check doctor");
    assert_eq!(
        (doctor.text.as_str(), doctor.status),
        (
            "ucx-check: nothing is wrong with $LAB/etc/slurm.conf\n",
            Some(0)
        )
    );
}
