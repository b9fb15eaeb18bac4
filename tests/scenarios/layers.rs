//! Faults behind wrappers, and the working jobs that a repair there would break.

use lab::{Cluster, all_healthy, assert_has, fault, healthy};

const DOCKER: &str = "bridge 'n1 n2' docker0 172.17.0.1/16";
const BIND: &str = r#"script bind 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID
exec "$@"'"#;
const PYTHON: &str = "/usr/bin/python3 $LAB/allreduce_mpi.py";
const CHAIN: &str = "env A=1 nice -n 1 timeout 80 stdbuf -oL time -o /dev/null numactl -l";

#[test]
fn open_mpi_gets_its_type_behind_each_kind_of_layer() {
    let launches = [
        &format!("{CHAIN} $OMPI"),
        "./bind $OMPI",
        r#"bash -c "cd $LAB/bin && exec ./allreduce.openmpi""#,
        PYTHON,
        "./program",
        "venv/bin/python -m program",
        "--multi-prog programs",
    ];
    let jobs = launches.map(|launch| format!("srun -N2 {launch}"));
    fault("pmi-mismatch", &jobs.join(" && "))
        .setup(BIND)
        .setup(
            r#"cd $LAB/work; { echo '#!/usr/bin/env python3'; cat ../allreduce_mpi.py; } >program.py
            install program.py program; /usr/bin/python3 -m venv --without-pip --system-site-packages venv
            printf '0 %s\n1 env A=%%t %s\n' $LAB/bin/allreduce.openmpi{,} >programs"#,
        )
        .times(launches.len())
        .is_fixed();
}

#[test]
fn a_bridge_is_avoided_behind_each_kind_of_layer() {
    let job = format!(
        r#"for launch in "{CHAIN} $OMPI" "./bind $OMPI" "{PYTHON}" "--multi-prog programs"; do
            srun -N2 -n2 --mpi=pmix $launch || exit; done
        LINGER=3 batch -N2 '$MPIRUN -n 2 ./bind $OMPI'"#
    );
    fault("unroutable-interface", &job)
        .setup(DOCKER)
        .setup(BIND)
        .setup(r#"echo "* ./bind $LAB/bin/allreduce.openmpi" >$LAB/work/programs"#)
        .times(5)
        .is_fixed();
}

#[test]
fn a_compiled_wrapper_is_not_taken_for_the_program() {
    fault("shm-unusable", "srun -N2 --mpi=pmi2 ./pin $MPICH")
        .setup("on n2 'chmod 755 /dev/shm'")
        .setup("echo 'int execvp(); int main(int n, char **v) { return execvp(v[1], v + 1); }' | cc -w -x c -o $LAB/work/pin -")
        .is_fixed();
}

#[test]
fn a_node_that_cannot_run_the_program_behind_a_script_refuses() {
    let job = "srun -N2 -n4 --ntasks-per-node=2 --mpi=pmi2 ./bind $MPICH";
    fault("shm-too-small", job)
        .setup(BIND)
        .setup("fill n2 /dev/shm")
        .is_refused(&["n2: refused"]);
}

#[test]
fn a_variable_that_env_sets_is_checked() {
    let job = "srun -N2 --mpi=pmi2 env UCX_TLS=rc,sm,self $MPICH";
    fault("bad-transport-selection", job).is_explained(&["UCX_TLS=rc,sm,self", " has eth0"]);
}

#[test]
fn run_sees_through_the_same_layers() {
    let cluster = lab::Plan::default().start();
    cluster.setup(r#"script narrow 'export UCX_TLS=rc,sm,self; exec "$@"'"#);
    let output = cluster.run_refused("srun -N2 --mpi=pmi2 ucx-check run nice ./narrow $MPICH");
    assert_has(&output.text, &["refused [bad-transport-selection]"]);
    cluster.settle();
}

#[test]
fn worlds_of_one_behind_a_script_are_told_once_and_left_alone() {
    let text = healthy("LINGER=3 srun -N2 ./bind $MPICH")
        .setup(BIND)
        .proof("OK n=1 ")
        .times(2)
        .still_works();
    assert_eq!(text.matches("warning [pmi-mismatch]").count(), 1, "{text}");
}

#[test]
fn a_layers_own_settings_stand() {
    let include = "OMPI_MCA_btl_tcp_if_include";
    all_healthy(&[
        &format!("srun -N2 --mpi=pmix env {include}=eth0 $OMPI"),
        "srun -N2 --mpi=pmix ./default $OMPI",
        "srun -N2 --mpi=pmix ./each_task $OMPI",
        "srun -N2 --mpi=pmix ./sources $OMPI",
        "srun -N2 --mpi=pmix ./env $OMPI",
        "srun -N2 --mpi=pmix /usr/bin/python3 imports_settings.py",
        "srun -N2 -n2 --mpi=pmix --multi-prog programs",
        "batch -N2 '$MPIRUN -n 2 ./default $OMPI'",
        "UCX_TLS=rc,sm,self srun -N2 --mpi=pmi2 env -u UCX_TLS UCX_NET_DEVICES=eth0 $MPICH",
    ])
    .setup(DOCKER)
    .setup(&format!(
        r#"script default 'export {include}=${{{include}:-eth0}}; exec "$@"'
        script each_task 'export {include}=eth$SLURM_LOCALID; exec "$@"'
        script sources '. ./site; exec "$@"'; cd $LAB/work; cp -p sources env
        echo 'export {include}=eth0' >site
        echo 'import os; os.environ["{include}"] = "eth0"' >settings.py
        {{ echo 'import settings'; cat ../allreduce_mpi.py; }} >imports_settings.py
        echo "* env {include}=eth0 $LAB/bin/allreduce.openmpi" >programs"#
    ))
    .times(9)
    .is_untouched();
}

/// Open MPI runs alone where it does not find Slurm's variables.
#[test]
fn a_layer_that_hides_slurm_keeps_its_worlds_of_one() {
    all_healthy(&[
        "srun -N2 env -i PATH=$PATH $OMPI",
        "srun -N2 ./alone $OMPI",
    ])
    .setup(r#"script alone 'unset SLURM_JOBID SLURM_JOB_ID SLURM_STEPID SLURM_STEP_ID SLURM_NODELIST; exec "$@"'"#)
    .proof("OK n=1 ")
    .times(4)
    .is_untouched();
}

#[test]
fn python_that_may_not_start_its_mpi_is_not_refused() {
    let job = "srun -N2 -n4 --ntasks-per-node=2 /usr/bin/python3 shard.py";
    let script = r#"printf '%s\r\n' 'import sys, mpi4py' 'if "--mpi" in sys.argv:' '    from mpi4py import MPI' \
        'import os; print("type", os.environ.get("PMIX_RANK"))' >$LAB/work/shard.py"#;
    healthy(job)
        .setup("fill n2 /dev/shm")
        .setup(script)
        .proof("type None\n")
        .times(4)
        .is_untouched();
}

/// The task never opens the path, so a process of ours that did would never end.
#[test]
fn an_argument_on_a_dead_mount_is_not_opened() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup("stuck 'ctl n1' /run/dead");
    let output = cluster.run("srun -w n1 basename /run/dead/program");
    assert_has(&output.text, &["program\n"]);
    assert_eq!(cluster.run("wc -l <asked").text, "0\n");
    cluster.assert_nothing_is_left();
}
