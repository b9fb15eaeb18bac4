//! Open MPI 5, MPICH 5, Intel MPI, PyTorch and Apptainer, as conda-forge builds them.

use lab::{Scenario, assert_has, assert_lacks};

const MPI_TYPE: &str = "pmi-mismatch";
const TRANSPORT: &str = "bad-transport-selection";
const RENDEZVOUS: &str = "rendezvous-failure";
const OMPI: &str = "/run/stacks/ompi5/bin/python $LAB/allreduce_mpi.py";
const MPICH: &str = "/run/stacks/mpich5/bin/python $LAB/allreduce_mpi.py";
const INTEL: &str = "/run/stacks/impi/bin/python $LAB/allreduce_mpi.py";
const TORCH: &str = "/run/stacks/torch/bin/python $LAB/allreduce_torch.py";
const TORCHRUN: &str = "/run/stacks/torch/bin/torchrun";
const APPTAINER: &str =
    "/run/stacks/apptainer/bin/apptainer exec -B /usr,/etc/alternatives,/run/stacks,$LAB";
const IMAGE: &str = "mkdir -p $LAB/work/box/{usr,etc,tmp,var/tmp,proc,sys,dev,run/stacks}; cd $LAB/work/box
    touch etc/{passwd,group,hosts,resolv.conf}; for d in bin sbin lib lib64; do ln -s usr/$d $d; done";
/// Printed once a job has hung for longer than it takes to start.
const HANGS: &str = "still waiting";

fn fault(id: &'static str, job: &str) -> Scenario {
    lab::fault(id, job).stacks()
}

fn healthy(job: &str) -> Scenario {
    lab::healthy(job).stacks()
}

fn all_healthy(jobs: &[&str]) -> Scenario {
    lab::all_healthy(jobs).stacks()
}

fn hangs(id: &'static str, job: &str) -> Scenario {
    fault(id, &format!("(sleep 10; echo {HANGS}) & {job}")).silently(HANGS)
}

#[test]
fn mpich_5_gets_pmi2_in_place_of_the_sites_pmix() {
    let job = format!(
        "srun -N2 {MPICH} && PATH=/run/stacks/mpich5/bin:$PATH srun -n1 env python $LAB/allreduce_mpi.py"
    );
    fault(MPI_TYPE, &job)
        .conf("MpiDefault=pmix")
        .prints("OK n=1 ", 1)
        .is_fixed();
}

#[test]
fn the_sites_pmix_stays_for_whatever_runs_under_it() {
    all_healthy(&[
        &format!("PMIX_MCA_psec=native srun -N2 {OMPI}"),
        &format!("srun -N2 {INTEL}"),
        "srun -N2 /run/stacks/mpich5/bin/python -c 'import os, mpi4py; os.environ[\"PMIX_RANK\"]'",
    ])
    .conf("MpiDefault=pmix")
    .times(2)
    .is_untouched();
}

#[test]
fn a_script_of_open_mpi_5_keeps_its_worlds_of_one_and_is_told() {
    let job = format!("srun -N2 {OMPI}");
    let text = healthy(&job).proof("OK n=1 ").times(2).still_works();
    assert_has(
        &text,
        &[
            "allreduce_mpi.py uses Open MPI",
            "--mpi=pmix, with PMIX_MCA_psec=native",
        ],
    );
}

#[test]
fn strict_joins_them_behind_micromamba_without_a_word_about_munge() {
    let job = "srun --ucx-check=strict -N2 /run/stacks/micromamba run -p /run/stacks/ompi5 python $LAB/allreduce_mpi.py";
    let text = fault(MPI_TYPE, job).silently("OK n=1 ").works();
    assert_has(&text, &["chose --mpi=pmix"]);
    assert_lacks(&text, "munge");
}

#[test]
fn prrtes_daemons_avoid_a_bridge() {
    let mpirun = "/run/stacks/ompi5/bin/mpirun --bind-to none --map-by node -n 2";
    let job = format!("LINGER=3 batch -N2 '{mpirun} {OMPI}'");
    let cluster = lab::Plan::with_stacks().start().plugged("");
    cluster.setup("bridge 'n1 n2' docker0 172.17.0.1/16");
    let output = cluster.run(&job);
    assert_has(&output.text, &[lab::OK]);
    assert_lacks(&output.text, "ucx-check:");
    assert_has(
        &cluster.log("n2"),
        &["fault=unroutable-interface", "action=fixed"],
    );
}

#[test]
fn intel_mpi_with_a_pmi_library_that_is_not_there() {
    let job = format!("I_MPI_PMI_LIBRARY=/no/libpmi.so batch -N2 'srun --mpi=pmix {INTEL}'");
    let words = ["Intel MPI", "/no/libpmi.so is not there", "--mpi=pmi2"];
    fault(MPI_TYPE, &job).silently("OK n=1 ").is_warned(&words);
}

#[test]
fn intel_mpi_kept_to_shared_memory_on_two_nodes() {
    fault(
        TRANSPORT,
        &format!("I_MPI_FABRICS=shm srun -N2 --mpi=pmi2 {INTEL}"),
    )
    .silently("Segmentation fault")
    .is_explained(&["I_MPI_FABRICS=shm", "shm:ofi"]);
}

#[test]
fn a_provider_of_libfabric_that_needs_an_adapter() {
    for job in [
        format!("FI_PROVIDER=verbs srun -N2 --mpi=pmi2 {INTEL}"),
        format!("MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=verbs srun -N2 --mpi=pmi2 {MPICH}"),
    ] {
        fault(TRANSPORT, &job)
            .silently("Fatal error")
            .is_explained(&["FI_PROVIDER=verbs", " has eth0"]);
    }
}

#[test]
fn settings_that_a_stack_ignores_do_not_stop_even_strict() {
    all_healthy(&[
        &format!("UCX_NET_DEVICES=mlx5_0:1 I_MPI_FABRICS=shm:ofi srun -N2 --mpi=pmi2 {INTEL}"),
        &format!("I_MPI_FABRICS=shm FI_PROVIDER=verbs srun -N1 -n2 --mpi=pmi2 {INTEL}"),
        &format!("FI_PROVIDER=verbs I_MPI_FABRICS=shm srun -N2 --mpi=pmi2 {MPICH}"),
        &format!("FI_PROVIDER=verbs PMIX_MCA_psec=native srun -N2 --mpi=pmix {OMPI}"),
        &format!("PATH=/run/stacks/impi/bin:$PATH batch -N2 'mpiexec -n 2 -ppn 1 {INTEL}'"),
    ])
    .site("mode=strict")
    .times(5)
    .still_works();
}

#[test]
fn a_node_list_as_the_master_address() {
    let job = format!("batch -N2 'MASTER_ADDR=$SLURM_JOB_NODELIST MASTER_PORT=29500 srun {TORCH}'");
    fault(RENDEZVOUS, &job).is_fixed();
}

#[test]
fn loopback_as_the_master_address() {
    let job = format!("MASTER_ADDR=localhost MASTER_PORT=29500 srun -N2 {TORCH}");
    hangs(RENDEZVOUS, &job).is_warned(&["n1: warning", "MASTER_ADDR=localhost"]);
}

#[test]
fn loopback_as_the_master_address_of_ranks_that_are_spawned() {
    let cluster = lab::Plan::with_stacks().start().plugged("");
    cluster.setup(r#"printf '%s\n' 'import runpy, torch.multiprocessing' "def rank(_): runpy.run_path('$LAB/allreduce_torch.py')" \
        'if __name__ == "__main__": torch.multiprocessing.spawn(rank)' >$LAB/work/spawn.py"#);
    let job =
        "MASTER_ADDR=localhost MASTER_PORT=29500 srun -N2 /run/stacks/torch/bin/python spawn.py";
    let output = cluster.run_until(job, &|text| text.contains("warning ["));
    assert_has(&output.text, &["warning [rendezvous-failure]"]);
}

#[test]
fn torchrun_waits_for_more_nodes_than_the_job_has() {
    let job = format!(
        "srun -N2 sh -c '. /dev/null; {TORCHRUN} --nnodes=4 --rdzv-backend=c10d --rdzv-endpoint=n1:29500 $LAB/allreduce_torch.py'"
    );
    hangs("task-layout-mismatch", &job).is_warned(&["--nnodes=4", "has 2 nodes"]);
}

#[test]
fn torchrun_has_one_node_rank_on_every_node() {
    let job = |more: &str| {
        format!(
            "batch -N2 'srun {TORCHRUN} --nnodes 2 --node_rank $SLURM_NODEID --master_addr n1 {more} $LAB/allreduce_torch.py'"
        )
    };
    let cure = "--rdzv-backend=c10d --rdzv-endpoint=n1:29500";
    hangs(RENDEZVOUS, &job("")).is_warned(&["n2: warning", "--node-rank 0", cure]);
    let cluster = lab::Plan::with_stacks().start().plugged("");
    assert_has(&cluster.run(&job(cure)).text, &[lab::OK]);
}

#[test]
fn a_node_whose_own_name_is_loopback_is_told_even_on_a_pipe() {
    let job =
        format!("set -o pipefail; MASTER_ADDR=n1 MASTER_PORT=29500 srun -K -N2 {TORCH} |& cat");
    let cluster = lab::Plan::with_stacks().start().plugged("");
    cluster.setup("for n in n1 n2; do forget $n $n; hosts $n \"127.0.1.1 $n\"; done");
    let output = cluster.run_until(&job, &|text| text.contains("admin:"));
    assert_has(
        &output.text,
        &["warning [hostname-resolution]", "GLOO_SOCKET_IFNAME=eth0"],
    );
    let cured = cluster.run(&format!("export GLOO_SOCKET_IFNAME=eth0; {job}"));
    assert_eq!(cured.text, format!("{}\n", lab::OK));
}

#[test]
fn pytorch_jobs_that_only_look_wrong() {
    let python = "/run/stacks/torch/bin/python";
    let script = "$LAB/allreduce_torch.py";
    all_healthy(&[
        // Each node trains alone, and one rests before it starts.
        &format!("export MASTER_ADDR=localhost MASTER_PORT=29500; RANK=0 WORLD_SIZE=1 srun -N2 {python} rests.py"),
        &format!("MASTER_ADDR='n[1-2]' srun -N2 {python} splits.py"),
        &format!("srun -N2 sh -c 'exec {TORCHRUN} --nnodes 2 --node-rank $SLURM_NODEID --master-addr n1 {script}' 2>/dev/null"),
    ])
    .setup(
        r#"cd $LAB/work
        { echo 'import os, time, torch; time.sleep(9 * int(os.environ["SLURM_PROCID"]))'; cat ../allreduce_torch.py; } >rests.py
        { echo 'import os, torch; os.environ["MASTER_ADDR"] = "n" + os.environ["MASTER_ADDR"].split("[")[1][0]'
          cat ../allreduce_torch.py; } >splits.py"#,
    )
    .times(2)
    .prints("OK n=1 ", 2)
    .is_untouched();
}

#[test]
fn rootless_apptainer_with_two_ranks_on_a_node() {
    let job = format!("srun -N1 -n2 --mpi=pmi2 {APPTAINER} box $MPICH");
    fault("peer-memory-denied", &job).setup(IMAGE).is_fixed();
}

#[test]
fn a_repair_gets_into_a_clean_container() {
    let copy = "for v in FD RANK SIZE; do export APPTAINERENV_PMI_$v=$(printenv PMI_$v); done";
    let job = format!(
        "srun -N2 --mpi=pmi2 sh -c '{copy}; exec ucx-check run {APPTAINER} --cleanenv box $MPICH'"
    );
    let cluster = lab::Plan::with_stacks().start();
    cluster.setup(IMAGE);
    cluster.setup("on n2 'chmod 755 /dev/shm'");
    assert_has(&cluster.run(&job).text, &[lab::OK]);
    let bare = job.replace("ucx-check run ", "");
    let failed = cluster.run_until(&bare, &|text| text.contains("Permission denied"));
    assert_lacks(&failed.text, lab::OK);
}

#[test]
fn a_clean_container_makes_worlds_of_one() {
    let job = format!("srun -N2 --mpi=pmi2 {APPTAINER} --cleanenv --env LINGER=9 box $MPICH");
    fault(MPI_TYPE, &job)
        .setup(IMAGE)
        .silently("OK n=1 ")
        .is_warned(&["--cleanenv", "MPICH"]);
}

#[test]
fn containers_that_work_are_untouched() {
    all_healthy(&[
        &format!("srun -N1 -n2 --mpi=pmi2 {APPTAINER} --env UCX_TLS=tcp,self box $MPICH"),
        &format!("PMIX_MCA_psec=native srun -N1 -n2 --mpi=pmix {APPTAINER} box {OMPI} |& grep -v 'reachable pairing'"),
        &format!("srun -N2 {APPTAINER} --cleanenv --env LINGER=3 box $MPICH"),
        &format!("srun -N1 -n2 {APPTAINER} box sh -c 'echo modules: $UCX_MODULES.'"),
    ])
    .setup(IMAGE)
    .times(2)
    .prints("OK n=1 ", 2)
    .is_untouched();
}

#[test]
fn the_cure_for_a_port_that_is_taken_is_torchruns_own_option() {
    let cluster = lab::Plan::with_stacks().start().plugged("");
    cluster.setup(r#"on n1 'setsid -f /run/stacks/torch/bin/python -c "import socket, time
s = socket.create_server((\"::\", 29500), family=socket.AF_INET6, dualstack_ipv6=True); time.sleep(600)" &>/dev/null
until ss -Hltn | grep -q :29500; do sleep 0.1; done'"#);
    let job = |more: &str| {
        format!(
            "batch -w n1 'MASTER_PORT=23456 srun {TORCHRUN} --master-addr=n1 --node-rank=0 --rdzv-backend=static --master-port=29500 {more} $LAB/allreduce_torch.py'"
        )
    };
    let cure = "--master-port=$((20000 + SLURM_JOB_ID % 10000))";
    assert_has(
        &cluster.run(&job("")).text,
        &["likely cause [rendezvous-failure]", cure],
    );
    assert_has(&cluster.run(&job(cure)).text, &["OK n=1 "]);
}

#[test]
fn pytorch_that_also_imports_mpi4py_or_polls_a_server_of_its_own() {
    let python = "/run/stacks/torch/bin/python";
    all_healthy(&[
&format!("MASTER_ADDR=n1 MASTER_PORT=29500 PYTHONPATH=/run/stacks/mpich5/lib/python3.12/site-packages srun -N2 {python} both.py"),
&format!("MASTER_ADDR=localhost MASTER_PORT=29500 srun -N2 {python} polls.py"),
])
.setup(r#"cd $LAB/work
        { echo 'from mpi4py import MPI'; cat ../allreduce_torch.py; echo 'import time; time.sleep(5)'; } >both.py
        printf '%s\n' 'import socket, time, torch' 'for _ in range(36):' \
            '    socket.socket().connect_ex(("127.0.0.1", 8000)); time.sleep(0.5)' >polls.py"#)
.is_untouched();
}

#[test]
fn intel_mpi_that_crashes_without_a_word_under_its_own_mpiexec() {
    let job = format!(
        "PATH=/run/stacks/impi/bin:$PATH I_MPI_FABRICS=shm batch -N2 'mpiexec -n 2 -ppn 1 {INTEL}'"
    );
    fault(TRANSPORT, &job)
        .silently("KILLED BY SIGNAL")
        .is_explained(&["I_MPI_FABRICS=shm"]);
}

#[test]
fn a_window_of_open_mpi_4_in_rootless_apptainer() {
    let program = r#"mkdir $LAB/work/box/etc/openmpi
        program window mpicc.openmpi '#include <mpi.h>
        int main(void) { int cell; MPI_Win window; MPI_Init(0, 0);
            MPI_Win_create(&cell, 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window); MPI_Win_free(&window);
            puts("window made"); return MPI_Finalize(); }'"#;
    // Left alone, Open MPI prints a warning that the repair takes away.
    healthy(&format!(
        "srun -N1 -n2 --mpi=pmix {APPTAINER} -B /etc/openmpi box $LAB/work/window 2>/dev/null"
    ))
    .setup(IMAGE)
    .setup(program)
    .proof("window made\n")
    .times(2)
    .is_untouched();
}

#[test]
fn ranks_that_wait_for_one_that_could_not_start_are_told_why() {
    let cluster = lab::Plan::with_stacks().start().plugged("");
    cluster.setup("on n2 'chmod 755 /dev/shm'");
    // Behind such a script the launch cannot know of MPICH.
    cluster.setup(&format!("script hides '. /dev/null; exec {MPICH}'"));
    let job = "batch -N2 --ntasks-per-node=2 'srun --mpi=pmi2 ./hides'";
    let text = cluster.run_until_advised(job);
    assert_has(
        &text,
        &[
            " [shm-unusable]: ",
            "rank 2 on n2 ended",
            "exclude the node",
        ],
    );
    assert_lacks(&text, "[rank-lost]");
}

#[test]
fn only_a_setting_that_the_job_has_and_its_stack_reads_is_blamed() {
    let cluster = lab::Plan::with_stacks().start().plugged("");
    let both =
        "OMPI_MCA_btl_tcp_if_include=ib0 GLOO_SOCKET_IFNAME=ib0 MASTER_ADDR=n1 MASTER_PORT=29500";
    let text = cluster.run(&format!("{both} srun -N2 {TORCH}")).text;
    assert_has(&text, &["unset GLOO_SOCKET_IFNAME"]);
    assert_lacks(&text, "OMPI_MCA");
    let text = cluster
        .run(&format!("echo UCX_NET_DEVICES=eth0 >ucx.conf; ulimit -Sn 16; srun -N2 --mpi=pmi2 sh -c '. /dev/null; {MPICH}' 2>&1 >/dev/null"))
        .text;
    assert_has(&text, &["Destination is unreachable"]);
    assert_lacks(&text, "UCX_TLS");
}
