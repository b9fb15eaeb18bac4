//! Jobs that exit 0 at a fraction of their speed. The watch's seconds pass 16 times as fast.

use lab::{Cluster, GPUS, Plan, assert_has, assert_told_only};

const CROWDING: &str = "cpu-crowding";
const IDLE: &str = "idle-allocation";
const HURRY: &str = "export SLURM_UCX_CHECK_INJECT=hurry:16 OMP_NUM_THREADS=1
    FIRST_CPU=$(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) MANY=$((4 * $(nproc --all)))";

fn cluster(site: &str) -> Cluster {
    let plan = Plan {
        injectable: true,
        conf: GPUS.into(),
        ..Plan::default()
    };
    let cluster = plan.start().plugged(site);
    cluster.setup("busy");
    cluster
}

#[track_caller]
fn assert_told(cluster: &Cluster, job: &str, fault: &str, words: &[&str]) {
    let output = cluster.run(&format!("{HURRY}\n{job}"));
    assert_eq!(output.status, Some(0), "{output}");
    assert_told_only(&output.text, fault, words);
}

#[track_caller]
fn assert_untold(cluster: &Cluster, job: &str) {
    cluster.assert_works_untold(&format!("{HURRY}\n{job}"), "SOLVED");
}

#[test]
fn ranks_that_taskset_or_numactl_puts_on_one_cpu() {
    let cluster = cluster("");
    for (program, option) in [("taskset", "-c"), ("numactl", "-C")] {
        let cure = format!("take {program} out");
        assert_told(
            &cluster,
            &format!("srun -N1 -n2 {program} {option} $FIRST_CPU ./busy 9"),
            CROWDING,
            &["2 busy threads have shared 1 CPU of the 2", &cure],
        );
    }
    assert_untold(&cluster, "srun -N1 -n2 ./busy 8");
}

#[test]
fn ranks_that_openmp_binds_to_one_cpu() {
    let words = ["OMP_PROC_BIND=true binds them", "unset OMP_PROC_BIND"];
    assert_told(
        &cluster(""),
        "OMP_PROC_BIND=true srun -N1 -n2 ./busy 9",
        CROWDING,
        &words,
    );
}

#[test]
fn more_threads_than_cpus() {
    let cluster = cluster("");
    let cure = "export OMP_NUM_THREADS=1";
    assert_told(
        &cluster,
        "OMP_NUM_THREADS=$MANY batch './busy 9'",
        CROWDING,
        &["each process has OMP_NUM_THREADS=", cure],
    );
    assert_untold(
        &cluster,
        &format!("OMP_NUM_THREADS=$MANY batch '{cure}; ./busy 8'"),
    );
}

#[test]
fn a_rank_that_mpirun_binds_to_one_core() {
    let cluster = cluster("");
    let job = |option: &str| {
        format!(
            "unset OMP_NUM_THREADS; batch -n1 -c2 'mpirun.openmpi --use-hwthread-cpus {option} ./busy 9'"
        )
    };
    assert_told(
        &cluster,
        &job("--bind-to hwthread"),
        CROWDING,
        &["kept to 1 CPU of the 2", "--bind-to none"],
    );
    assert_untold(
        &cluster,
        &job("--bind-to none").replace("./busy", "env OMP_THREAD_LIMIT=2 ./busy"),
    );
}

#[test]
fn crowds_that_are_meant_or_are_another_jobs() {
    let cluster = cluster("");
    assert_untold(
        &cluster,
        "pinned=\"taskset -c $FIRST_CPU ./busy 9\"
        srun -w n1 -n1 $pinned & srun -w n1 -n1 $pinned & srun -w n1 -n2 -O $pinned &
        srun -w n2 -n2 --ucx-check-skip=cpu-crowding $pinned &
        batch -w n2 -n1 \"mpirun.openmpi --oversubscribe -n 2 $pinned\"; wait",
    );
}

#[test]
fn nodes_on_which_nothing_is_started() {
    let cluster = cluster("");
    assert_told(
        &cluster,
        "batch -N2 './busy 7'",
        IDLE,
        &["started nothing on n2", "put srun before it"],
    );
    assert_untold(&cluster, "batch -N2 'srun ./busy 6'");
}

#[test]
fn an_mpi_program_on_the_first_node_alone_is_told_its_mpi_type() {
    let cluster = cluster("");
    for (program, srun) in [("$MPICH", "srun --mpi=pmi2"), ("$OMPI", "srun --mpi=pmix")] {
        let job = format!("LINGER=7 batch -N2 {program}");
        assert_told(&cluster, &job, IDLE, &[&format!("put {srun} before it")]);
        let cured = format!("batch -N2 \"{srun} {program}\"");
        cluster.assert_works_untold(&cured, "ALLREDUCE OK n=2");
    }
}

#[test]
fn scripts_that_need_their_other_nodes_late_briefly_or_by_hand() {
    let cluster = cluster("");
    cluster.setup("script driver './busy 6; srun true'; cp /bin/sleep $LAB/work/ssh; script remote './ssh 6; echo SOLVED'");
    let submit = ["./driver", "./remote", "sleep 6", "./busy 1"]
        .map(|job| format!("sbatch -Q -N2 -o late.%j --wrap '{job}'"));
    assert_untold(
        &cluster,
        &format!("{}; drain; cat late.*", submit.join("; ")),
    );
}

#[test]
fn a_gpu_that_is_never_opened() {
    let cluster = cluster("");
    assert_told(
        &cluster,
        "batch --gres=gpu:1 'HERE=$(pwd); lscpu >/dev/null; ./busy 7'",
        IDLE,
        &["busy was never seen to open the job's 1 GPU"],
    );
    assert_untold(
        &cluster,
        "batch --gres=gpu:1 './busy 6 3</dev/full' & batch --gres=gpu:1 'srun sh -c \"exec ./busy 6 3</dev/full\"'; wait",
    );
}

#[test]
fn a_stage_of_a_pipeline_and_a_program_with_gpu_code_of_its_own_may_prepare() {
    let cluster = cluster("");
    cluster.setup("gpu_driver 'n1 n2' 575.57.08 1; cd $LAB/work; program driver cc 'int main(void) { return !fork() ? execl(\"./busy\", \"busy\", \"7\", NULL) : wait(0) < 0; }' -include sys/wait.h
        objcopy --add-section .nv_fatbin=driver busy fat");
    assert_untold(
        &cluster,
        "batch --gres=gpu:1 ./driver & batch --gres=gpu:1 './fat 7'; wait",
    );
}

#[test]
fn a_long_job_is_told_once_and_the_log_counts_its_hours() {
    let cluster = cluster("");
    let job = "SLURM_UCX_CHECK_INJECT=hurry:600 batch -N2 --gres=gpu:1 './busy 9'";
    let text = cluster.run(&format!("{HURRY}\n{job}")).text;
    assert_told_only(&text, IDLE, &["min the job has started nothing on n2"]);
    assert!(text.find(IDLE) < text.find("SOLVED"), "{text}");
    let summary = cluster
        .root("n1", "ucx-check explain --json $LAB/n1/slurmd.log")
        .text;
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    let finding = &summary["findings"][0];
    // One CPU and one GPU, for at least an hour of the watch's time, and none of it twice.
    assert_eq!(finding["cpu_hours"], finding["gpu_hours"]);
    assert!(
        (1.0..2.5).contains(&finding["gpu_hours"].as_f64().unwrap()),
        "{finding}"
    );
}

#[test]
fn an_audit_only_counts() {
    let cluster = cluster("mode=audit");
    assert_untold(&cluster, "batch -N2 './busy 7'");
    let summary = cluster
        .root("n1", "ucx-check explain $LAB/n1/slurmd.log")
        .text;
    assert_has(&summary, &[IDLE, "CPU-hours and 0.00 GPU-hours affected"]);
}

#[test]
fn node_and_sweep_know_how_many_gpus_slurm_counts_on() {
    let cluster = cluster("");
    cluster.setup("gpu_driver n1 575.57.08 1; gpu_driver n2 575.57.08 0");
    assert_has(
        &cluster.root("n1", "ucx-check node").text,
        &["no fault found"],
    );
    let as_a_prolog = cluster.root("n2", "ucx-check node");
    assert_eq!(as_a_prolog.status, Some(0), "{as_a_prolog}");
    assert_has(
        &as_a_prolog.text,
        &[
            "warning [gpu-unhealthy]",
            "1 GPU of n2, and its driver has 0",
        ],
    );
    let sweep = cluster.run("ucx-check sweep");
    assert_eq!(sweep.status, Some(1), "{sweep}");
    assert_has(&sweep.text, &["gpu-unhealthy", "n2"]);
}

#[test]
fn a_sweep_names_the_node_whose_gpu_driver_differs() {
    let cluster = Plan {
        nodes: Some(3),
        ..Plan::default()
    }
    .start();
    cluster.setup("gpu_driver 'n1 n3' 575.57.08 1; gpu_driver n2 550.54.15 1");
    assert_has(
        &cluster.run("ucx-check sweep").text,
        &["NVIDIA driver", "550.54.15", "n2"],
    );
}
