//! The daily failures of a cluster, and jobs that outlive the same errors.

use lab::{Cluster, Plan, assert_has, assert_lacks, assert_told_once};

const SOFTWARE: &str = "software-environment";
const FULL: &str = "disk-full";
/// Task 2 raises an exception, and the others then find it gone.
const BURIED: &str = r#"cat >$LAB/work/train.py <<'END'
import os, sys, time
if os.environ["SLURM_PROCID"] == "2":
    {}["label"]
while "KeyError" not in open("out").read():
    time.sleep(0.05)
print("stack frame\n" * 30, file=sys.stderr)
raise RuntimeError("Connection closed by peer [10.77.0.12]:4011")
END"#;
const PYTHON: &str = "/usr/bin/python3";

#[test]
fn a_failed_set_up_is_told_in_a_script_with_no_launcher() {
    let cluster = Cluster::with("");
    for (script, words) in [
        (
            "module load solver; solver in.dat",
            "no working `module` command",
        ),
        (
            "conda activate a; seq 300; python3 -c \"import einops\"",
            "python3 is $LAB/work/first/python3",
        ),
        (
            "python3 -c \"import einops\"",
            "cannot find einops; on the PATH that it started with",
        ),
        (
            "srun -n2 python3 -c \"import einops\"",
            "python3 is $LAB/work/first/python3",
        ),
    ] {
        let text = cluster
            .run(&format!(
                "mkdir -p first; ln -sf {PYTHON} first; PATH=$PWD/first:$PATH batch -n2 '{script}'"
            ))
            .text;
        assert_told_once(&text, SOFTWARE);
        assert_has(&text, &[words]);
    }
    let text = cluster
        .run("batch 'PATH=/usr/bin; python3 -c \"import einops\"'")
        .text;
    assert_told_once(&text, SOFTWARE);
    assert_lacks(&text, "python3 is");
}

#[test]
fn a_job_that_outlives_its_errors_is_told_nothing() {
    let cluster = Cluster::with("");
    cluster.setup(
        "program libgone.so cc '' -shared -Wl,-soname,libgone.so
        program profiler cc 'int main(void) {}' -Wl,--no-as-needed $LAB/work/libgone.so",
    );
    for (script, sign) in [
        ("module load solver; echo solved", "solved"),
        (
            &format!("module load solver; {PYTHON} -c \"1/0\""),
            "ZeroDivisionError",
        ),
        (
            "./profiler; echo the mesh is not closed, so there is nothing to solve; exit 1",
            "mesh",
        ),
        (
            "./profiler; echo epoch 1; scancel $SLURM_JOB_ID; sleep 60",
            "CANCELLED",
        ),
        (
            "until $MPIRUN -n 2 ./app; do cp $OMPI app; done",
            "ALLREDUCE OK",
        ),
    ] {
        cluster.assert_untold(&format!("batch -n2 '{script}'"), sign);
    }
}

#[test]
fn a_buried_error_is_pointed_to_once_and_a_plain_one_is_not() {
    let cluster = Cluster::with("");
    cluster.setup(BURIED);
    let job =
        format!("sbatch -QW -N2 -n4 -o out --wrap 'seq 100; srun -l {PYTHON} train.py'; cat out");
    let text = cluster.run(&job).text;
    let line = 1 + text
        .lines()
        .position(|line| line.contains("KeyError"))
        .unwrap();
    assert_eq!(text.matches("first error").count(), 1, "{text}");
    assert_has(
        &text,
        &[
            "ucx-check: first error: rank 2 on n",
            &format!(
                ", line {line} of out: KeyError: 'label'\nucx-check:   3 other ranks failed only because it had gone\n"
            ),
        ],
    );
    cluster.assert_untold(
        &format!("batch -n4 'srun {PYTHON} -c 1/0'"),
        "ZeroDivisionError",
    );
    cluster.plug("optional", "mode=audit");
    cluster.assert_untold(&job, "KeyError");
}

#[test]
fn the_node_names_the_file_system_that_is_full() {
    let cluster = Cluster::with("");
    cluster.setup("on n1 'mkdir -m 1777 /run/local'; fill n2 /run/local");
    let write = format!("{PYTHON} -c \"import os; os.write(os.open(\\\"f\\\", 65), b\\\"x\\\")\"");
    for job in [
        format!("batch -N2 'srun -D /run/local {write}'"),
        format!("batch -w n2 'cd /run/local; {write}'"),
        "batch -w n2 'cd /run/local; echo ERROR: could not write the restart file; exit 1'".into(),
    ] {
        let text = cluster.run(&job).text;
        assert_told_once(&text, FULL);
        assert_has(
            &text,
            &[
                "n2: likely cause",
                "/run/local is on a file system with 0 B free of 16 MiB",
            ],
        );
    }
    assert_lacks(&cluster.root("n2", "ls -A /run/local").text, "ucx-check");
    // A job may only read there, or fail at a write to another place.
    cluster.assert_untold(
        &format!("batch -w n2 'cd /run/local; {PYTHON} -c 1/0'"),
        "ZeroDivisionError",
    );
    let job = "batch -w n1 'cd /run/local; echo ERROR: could not write the restart file; exit 1'";
    cluster.assert_untold(job, "restart file");
}

#[test]
fn a_failed_download_is_told_only_on_a_node_with_no_way_out() {
    let cluster = Cluster::with("");
    cluster.setup(
        r#"cat >$LAB/work/fetch.py <<'END'
import sys, traceback, urllib.request
def fetch():
    try:
        urllib.request.urlopen("https://data.invalid/mesh")
    except OSError:
        if len(sys.argv) == 1:
            raise
        traceback.print_exc()
fetch()
sys.exit(3)
END"#,
    );
    let job = format!("batch -w n1 '{PYTHON} fetch.py'");
    for job in [&job, &format!("batch -N2 'srun {PYTHON} fetch.py'")] {
        let text = cluster.run(job).text;
        assert_told_once(&text, "no-internet");
        assert_has(&text, &["no default route"]);
    }
    let caught = job.replace("fetch.py", "fetch.py optional");
    cluster.assert_untold(&caught, "URLError");
    for job in [
        format!("http_proxy=http://gate.invalid {job}"),
        job.replace(PYTHON, &format!("HTTPS_PROXY=http://gate.invalid {PYTHON}")),
    ] {
        cluster.assert_untold(&job, "URLError");
    }
    for family in ["-4", "-6"] {
        cluster.root("n1", &format!("ip {family} route add default dev eth0"));
        cluster.assert_untold(&job, "URLError");
        cluster.root("n1", &format!("ip {family} route del default"));
    }
}

#[test]
fn an_error_that_was_caught_is_not_told_when_the_work_went_to_another_file() {
    let cluster = Cluster::with("");
    let opening = "echo RuntimeError: CUDA out of memory. >&2; seq -f \"step %g done\" 40";
    let job = |end: &str| format!("sbatch -QW -o out -e err --wrap '{opening}; {end}'; cat err");
    cluster.assert_untold(&job("srun false"), "Exited with exit code 1");
    let text = cluster
        .run(&job(&format!("{PYTHON} -c \"import einops\"")))
        .text;
    assert_told_once(&text, SOFTWARE);
}

#[test]
fn explain_uses_the_state_of_a_job() {
    let cluster = Plan::default().start();
    for (options, outcome, words) in [
        (
            "-H --wrap true",
            "no-failure-seen",
            "is pending (JobHeldUser), and has no output yet",
        ),
        (
            "-W --wrap 'exit 3'",
            "failed",
            "ended as FAILED, with exit code 3:0, and left no output",
        ),
        (
            "-W -o /absent/out --wrap true",
            "failed",
            "/absent/out is not there",
        ),
        (
            "-W --wrap 'echo 5; exit 3'",
            "failed",
            "the job failed, and its output does not show why",
        ),
        (
            "-W --wrap 'module load a; true'",
            "no-failure-seen",
            "ended as COMPLETED\nno failure seen",
        ),
    ] {
        let output = cluster.run(&format!(
            "id=$(sbatch --parsable {options}); ucx-check explain --json --job $id | tr -d ' '; ucx-check explain --job $id"
        ));
        assert_has(
            &output.text,
            &[words, &format!("\"outcome\":\"{outcome}\"")],
        );
        let has_a_fault = options.contains("/absent");
        assert_eq!(output.status, Some(has_a_fault.into()), "{output}");
    }
}
