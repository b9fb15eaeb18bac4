//! A dead FUSE mount that the job never touches. Whatever waits on one cannot be killed, so a single
//! request of ours would hang the step or drain the node.

use lab::{Cluster, OK, Plan, Scenario, all_healthy, assert_has, fault, healthy};

/// Every variable that leads us to a path, and every list that makes us want a parameter file.
const DEAD_PATHS: &str = "export HOME=/tmp/dead UCX_CONFIG_DIR=/tmp/dead UCX_POSIX_DIR=/tmp/dead \
    XDG_RUNTIME_DIR=/tmp/dead TEMP=/tmp/dead NCCL_CONF_FILE=/tmp/dead/nccl OPAL_PREFIX=/tmp/dead \
    OMPI_MCA_mca_base_param_files=/tmp/dead/mca PATH=$PATH:/tmp/dead UCX_NET_DEVICES=eth0 \
    UCX_TLS=tcp,sm,self NCCL_SOCKET_IFNAME=eth0 NCCL_IB_HCA=mlx5 OMPI_MCA_btl=self,tcp";

/// The jobs work, and nothing has asked a dead mount for anything.
fn unasked(jobs: &[&str]) -> Scenario {
    all_healthy(&[jobs, &["! grep . asked"]].concat())
}

fn programs_without_mpi() -> Scenario {
    unasked(&[
        "./dead srun -N2 echo ran",
        "./dead srun -N2 ./say",
        "./dead salloc -Q -N2 -n4 srun sh say",
        "./dead sbatch -Q -W -N2 -o out --wrap 'srun ./say' && cat out",
        // mpiexec reads a file in its own home.
        "batch -N2 './dead env HOME=/tmp $MPIEXEC -n 2 -ppn 1 ./say'",
    ])
    .setup("stuck 'ctl n1 n2' /tmp/dead; script say 'echo ran'")
    .setup(&format!("script dead '{DEAD_PATHS}; exec \"$@\"'"))
    // Under this, a process that cannot be killed drains the node.
    .conf("ProctrackType=proctrack/pgid")
    .proof("ran\n")
    .times(12)
}

#[test]
fn a_program_without_mpi_in_audit() {
    programs_without_mpi().site("mode=audit").is_untouched();
}

#[test]
fn a_program_without_mpi_in_fix() {
    programs_without_mpi().is_untouched();
}

#[test]
fn a_program_without_mpi_in_strict() {
    programs_without_mpi().site("mode=strict").still_works();
}

#[test]
fn a_job_that_fails_for_a_reason_of_its_own() {
    unasked(&[
        "! ./dead srun -N2 ./fail",
        "! ./dead srun -N2 sh -c 'test -n /tmp/dead/app && exit 3'",
        "! ./dead sbatch -Q -W -N2 -o out --wrap 'srun ./fail' && cat out",
    ])
    .setup("stuck 'ctl n1 n2' /tmp/dead")
    .setup("script fail 'echo failing; exit 3; /tmp/dead/app; no-such-program'")
    .setup(&format!("script dead '{DEAD_PATHS}; exec \"$@\"'"))
    .conf("ProctrackType=proctrack/pgid")
    .proof("failing\n")
    .times(4)
    .is_untouched();
}

/// Only the tasks' nodes have touched these files.
#[test]
fn an_output_that_is_dead_only_on_the_submitting_host() {
    unasked(&[
        "! srun -N2 -o /tmp/logs/%j.%t sh -c 'echo failing; exit 3'",
        "echo ran",
    ])
    .setup("stuck ctl /tmp/logs; on 'n1 n2' 'install -d -m 1777 /tmp/logs'")
    .proof("ran\n")
    .is_untouched();
}

#[test]
fn a_program_that_is_linked_to_a_stack_and_never_starts_it() {
    unasked(&[
        "HOME=/tmp/dead srun -N2 --mpi=pmix $OMPI --help",
        "OMPI_MCA_mca_base_param_files=/tmp/dead/mca srun -N2 --mpi=pmix $OMPI --help",
        "OPAL_SYSCONFDIR=/tmp/dead srun -N2 --mpi=pmix $OMPI --help",
        "UCX_POSIX_DIR=/tmp/dead srun -N2 --mpi=pmi2 $MPICH --help",
        "HOME=/tmp/dead srun -N2 ./linked",
    ])
    .setup("stuck 'ctl n1 n2' /tmp/dead; bridge 'n1 n2' virbr0 192.168.122.1/24")
    .setup("stand_in linked libnccl.so.2")
    .site("mode=strict")
    .proof("usage\n")
    .times(8)
    .still_works();
}

#[test]
fn a_home_that_the_ranks_do_not_get() {
    unasked(&[
        "batch -N2 'HOME=/tmp/dead srun --export=HOME=/tmp --mpi=pmi2 $MPICH'",
        "batch -N2 'UCX_CONFIG_DIR=/tmp/dead $MPIEXEC -genv UCX_CONFIG_DIR /tmp -ppn 1 $MPICH'",
    ])
    .setup("stuck 'n1 n2' /tmp/dead")
    .site("mode=audit")
    .times(2)
    .is_untouched();
}

#[test]
fn paths_that_a_task_prolog_replaces() {
    let srun = "UCX_TLS=tcp,self srun -N2 --mpi=pmi2 --task-prolog=$PWD/prolog";
    unasked(&[
        &format!("HOME=/tmp/dead {srun} $MPICH"),
        &format!("HOME=/tmp/dead UCX_NET_DEVICES=none {srun} $MPICH"),
    ])
    .setup("stuck 'n1 n2' /tmp/dead")
    .setup("script prolog 'echo export HOME=/tmp; echo unset UCX_NET_DEVICES'")
    .site("mode=warn")
    .times(2)
    .still_works();
}

#[test]
fn a_temporary_directory_that_a_task_prolog_replaces() {
    unasked(&["TMPDIR=/tmp/dead sbatch -Q -W -o out --wrap 'echo ran in $TMPDIR' && cat out"])
        .setup("stuck n1 /tmp/dead")
        .setup(r##"on n1 'printf "#!/bin/sh\necho export TMPDIR=/tmp\n" >/run/prolog; chmod 755 /run/prolog'"##)
        .conf("TaskProlog=/run/prolog")
        .proof("ran in /tmp\n")
        .is_untouched();
}

#[test]
fn a_spare_directory_is_not_sought_there() {
    let job = "XDG_RUNTIME_DIR=/tmp/dead srun -w n1 sh -c 'echo ran'";
    unasked(&[job])
        .setup("stuck n1 /tmp/dead; stuck n1 /var/tmp; on n1 'chmod 755 /dev/shm; chmod 1755 /tmp'")
        .setup("install -d -m 1777 $LAB/work/tmp")
        .proof("ran\n")
        .is_untouched();
}

#[test]
fn a_program_that_is_dead_only_on_the_submitting_host() {
    healthy("srun -N2 /tmp/apps/echo ran | cat")
        .setup("stuck ctl /tmp/apps; on 'n1 n2' 'mkdir /tmp/apps; cp /bin/echo /tmp/apps'")
        .proof("ran\n")
        .times(2)
        .is_untouched();
}

#[test]
fn a_program_that_is_dead_only_on_the_batch_node() {
    unasked(&[
        "batch -N2 'srun -N1 -n1 -w n2 /tmp/apps/echo ran'",
        "batch -N2 '$MPIEXEC -hosts n2 -n 1 /tmp/apps/echo ran'",
    ])
    .setup("stuck n1 /tmp/apps; on n2 'mkdir /tmp/apps; cp /bin/echo /tmp/apps'")
    .proof("ran\n")
    .times(2)
    .is_untouched();
}

#[test]
fn a_home_that_is_dead_only_on_the_submitting_host_costs_no_repair() {
    fault("pmi-mismatch", "HOME=/tmp/home srun -N2 $OMPI")
        .setup("stuck ctl /tmp/home")
        .proof(OK)
        .is_fixed();
}

#[test]
fn run_leaves_a_program_without_mpi_alone() {
    let cluster = Plan::default().start();
    cluster.setup("stuck 'ctl n1 n2' /tmp/dead; script say 'echo ran'");
    let output = cluster.run(&format!(
        "{DEAD_PATHS}; ucx-check run ./say; ucx-check run sh say; srun -N2 ucx-check run echo ran
        SLURM_CONF=/tmp/dead/slurm.conf ucx-check run echo ran; cat asked"
    ));
    assert_eq!(output.text, "ran\n".repeat(5));
    cluster.settle();
}

/// The program is linked to an empty UCX, so only the look waits for `~/ucx.conf`.
#[test]
fn a_look_that_is_given_up_leaves_the_program_no_child() {
    let cluster = Cluster::with("mode=warn deadline=300ms");
    cluster.setup("stuck n1 /tmp/home; stand_in app libucp.so.0");
    cluster.setup(
        r#"cd $LAB/work; echo 'int main(void) { execlp("wc", "wc", "-w", "/proc/thread-self/children", NULL); }' |
        cc -include unistd.h -o children -x c - -Wl,--no-as-needed,-rpath,$PWD/app.d/lib -Lapp.d/lib -l:libucp.so.0"#,
    );
    for (home, launch) in [
        ("a", ""),
        ("b", "--ucx-check=off ucx-check run --mode warn"),
    ] {
        let job = format!("HOME=/tmp/home/{home} UCX_TLS=tcp srun -w n1 {launch} ./children");
        assert_has(&cluster.run(&job).text, &["0 /proc/thread-self/children"]);
        assert_has(
            &cluster.run("cat asked").text,
            &[&format!("/tmp/home/{home}")],
        );
    }
}

#[test]
fn a_script_whose_interpreter_is_missing() {
    healthy("srun -w n1 /opt/gone/python /tmp/dead/train.py 2>/dev/null; echo status $?; ! grep . asked")
.setup("stuck n1 /tmp/dead").proof("status 2\n").is_untouched();
}
