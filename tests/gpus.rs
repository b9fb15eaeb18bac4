//! NVIDIA's real runtime, stub and driver library, on nodes whose GPUs and kernel module are only described.

use lab::{Cluster, GPUS, Plan, assert_has, assert_lacks, assert_told_only};

const VISIBILITY: &str = "gpu-visibility";
const SOFTWARE: &str = "gpu-software-mismatch";
const UNHEALTHY: &str = "gpu-unhealthy";
const TORCH: &str = "/run/stacks/torch/bin/python";

/// `./train12` and `./train13` print CUDA's error as most programs do. `driver` and `stubs` hold a `libcuda.so.1`.
const PROGRAMS: &str = r#"cd $LAB/work; mkdir driver stubs
    for release in 12 13; do
        lib=/run/stacks/cuda$release/lib
        echo 'int main(void) { int n, e = cudaGetDeviceCount(&n); char *cudaGetErrorString(int);
            return e ? printf("CUDA error: %s\n", cudaGetErrorString(e)), 1 : !puts("TRAINED"); }' >train.c
        on n1 "cc -w -Wno-implicit-function-declaration -include stdio.h -o train$release train.c $lib/libcudart.so.$release -Wl,-rpath,$lib"
    done
    ln -s /run/stacks/driver575/cuda-compat/libcuda.so.1 driver/
    ln -s /run/stacks/cuda12/lib/stubs/libcuda.so stubs/libcuda.so.1"#;

fn cluster(setup: &str) -> Cluster {
    let plan = Plan {
        conf: GPUS.into(),
        ..Plan::with_stacks()
    };
    let cluster = plan.start().plugged("");
    cluster.setup(&format!("{PROGRAMS}\n{setup}"));
    cluster
}

#[track_caller]
fn assert_cause(cluster: &Cluster, job: &str, fault: &str, words: &[&str]) {
    let output = cluster.run(job);
    assert_ne!(output.status, Some(0), "{output}");
    assert_told_only(&output.text, fault, words);
    assert_has(&output.text, &["likely cause"]);
}

#[test]
fn one_message_of_cuda_has_three_causes() {
    let cluster = cluster("gpu_driver n2 575.57.08 1");
    let said = "driver version is insufficient";
    assert_cause(
        &cluster,
        "batch -w n1 ./train12",
        VISIBILITY,
        &[said, "--gres=gpu:1"],
    );
    assert_cause(
        &cluster,
        "srun -w n1 --gres=gpu:1 ./train12",
        UNHEALTHY,
        &[said, "no GPU driver is loaded", "--exclude=n1"],
    );
    assert_cause(
        &cluster,
        "LD_LIBRARY_PATH=$PWD/driver srun -w n2 --gres=gpu:1 ./train13",
        SOFTWARE,
        &[said, "CUDA 13, which needs driver 580", "575.57.08"],
    );
}

#[test]
fn ranks_of_mpiexec_or_mpirun_find_no_driver_after_an_error_that_the_script_outlived() {
    let cluster = cluster("");
    let no_library = "echo prep: error while loading shared libraries: libold.so.1: cannot open shared object file";
    for script in [
        format!("{no_library}; $MPIEXEC ./train12"),
        format!("{no_library}; $MPIRUN ./train12"),
        "srun false; $MPIRUN ./train12".into(),
        // A busy mpirun often leaves out the second of its two messages.
        "srun false; $MPIRUN ./train12 2>&1 | grep -v detected; exit 1".into(),
    ] {
        let job = format!("batch -w n1 --gres=gpu:1 '{script}'");
        assert_cause(&cluster, &job, UNHEALTHY, &["no GPU driver is loaded"]);
    }
}

#[test]
fn the_toolkits_stub_comes_first() {
    let cluster = cluster("gpu_driver 'n1 n2' 575.57.08 1");
    let job = "LD_LIBRARY_PATH=$PWD/stubs:$PWD/driver srun --gres=gpu:1 ./train12";
    assert_cause(&cluster, job, SOFTWARE, &["stubs/libcuda.so.1 first"]);
    assert_told_only(
        &cluster.run(&format!("{job} |& cat")).text,
        SOFTWARE,
        &["warning [", "stubs/libcuda.so.1"],
    );
    assert_lacks(&cluster.run(&job.replace("$PWD/stubs:", "")).text, "stub");
}

#[test]
fn the_module_is_of_another_release_or_lacks_a_gpu() {
    let cluster = cluster("gpu_driver n1 550.54.15 1; gpu_driver n2 575.57.08 0");
    let job =
        |node: &str| format!("LD_LIBRARY_PATH=$PWD/driver batch -w {node} --gres=gpu:1 ./train12");
    assert_cause(
        &cluster,
        &job("n1"),
        SOFTWARE,
        &["release 575.57.08", "is of 550.54.15"],
    );
    assert_cause(&cluster, &job("n2"), UNHEALTHY, &["its driver has 0"]);
}

#[test]
fn a_stale_list_hides_the_jobs_gpu() {
    let cluster = cluster("gpu_driver 'n1 n2' 575.57.08 1");
    let job =
        "LD_LIBRARY_PATH=$PWD/driver batch --gres=gpu:1 'export CUDA_VISIBLE_DEVICES=3; ./train12'";
    assert_cause(
        &cluster,
        job,
        VISIBILITY,
        &["CUDA_VISIBLE_DEVICES=3, in place of Slurm's 0"],
    );
}

#[test]
fn a_cpu_build_of_pytorch() {
    let cluster = cluster(
        "gpu_driver 'n1 n2' 575.57.08 1; echo 'import torch; torch.ones(1).cuda()' >train.py",
    );
    assert_cause(
        &cluster,
        &format!("batch --gres=gpu:1 '{TORCH} train.py'"),
        SOFTWARE,
        &["site-packages/torch was built for the CPU alone"],
    );
}

#[test]
fn a_cpu_build_that_quietly_leaves_its_gpu_unused() {
    let plan = Plan {
        conf: GPUS.into(),
        injectable: true,
        ..Plan::with_stacks()
    };
    let cluster = plan.start().plugged("");
    cluster.setup("gpu_driver 'n1 n2' 575.57.08 1; echo 'import time, torch; time.sleep(9)' >$LAB/work/quiet.py");
    let output = cluster.run(&format!(
        "SLURM_UCX_CHECK_INJECT=hurry:16 batch --gres=gpu:1 '{TORCH} quiet.py'"
    ));
    assert_eq!(output.status, Some(0), "{output}");
    assert_told_only(
        &output.text,
        SOFTWARE,
        &["warning [", "never seen to open", "built for the CPU alone"],
    );
}

#[test]
fn programs_that_do_without_a_gpu_or_fail_of_something_else() {
    let cluster = cluster("");
    for job in [
        "batch 'srun bash -c \"./train12 || echo ON THE CPU\"'",
        "LD_LIBRARY_PATH=$PWD/stubs batch --gres=gpu:1 './train12; echo ON THE CPU'",
        "batch './train12 >/dev/null; echo ON THE CPU; echo error: bad input; exit 1'; true",
        "srun bash -c './train12 >/dev/null; echo ON THE CPU; exit 1' |& cat",
    ] {
        cluster.assert_works_untold(job, "ON THE CPU");
    }
}
