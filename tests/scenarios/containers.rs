//! Beside a plugin that moves the task into a container, as pyxis does.

use lab::{Cluster, Plan, assert_has, assert_lacks};

const THEIRS: &str = "required $LAB/spank_pyxis.so";
/// The program is in the image alone. Two ranks share its memory only over TCP.
const JOB: &str = "UCX_TLS=tcp,self srun -N2 -n4 --ntasks-per-node=2 --mpi=pmi2 --container-image=/run/image /opt/app";

fn cluster() -> Cluster {
    let cluster = Plan::default().start();
    cluster.build_plugin("container.c", "spank_pyxis.so");
    cluster.setup(
        "on 'n1 n2' 'mkdir -p /run/image/{usr,etc,dev,proc,sys,tmp,opt}; cd /run/image
            for d in bin lib lib64; do ln -s usr/$d $d; done; cp $LAB/bin/allreduce.mpich opt/app'",
    );
    cluster
}

fn ours(arguments: &str) -> String {
    format!("optional $LAB/spank_ucx_check.so {arguments}")
}

#[test]
fn a_job_that_works_is_untouched_in_either_order_and_doctor_tells_which() {
    let cluster = cluster();
    cluster.stack(THEIRS);
    let bare = cluster.run(JOB).text;
    assert_has(&bare, &["OK n=4 "]);
    for (lines, order) in [
        ([THEIRS, &ours("")], "before"),
        ([&ours(""), THEIRS], "after"),
    ] {
        cluster.stack(&lines.join("\n"));
        assert_eq!(cluster.run(JOB).text, bare);
        let doctor = cluster.root("ctl", "ucx-check doctor").text;
        assert_has(&doctor, &[&format!("comes {order} the plugin")]);
    }
    cluster.settle();
}

/// `fix` refuses only a program that it sees.
#[test]
fn inside_the_container_its_program_is_seen_and_a_refusal_ends_the_step() {
    let cluster = cluster();
    cluster.setup("fill n2 /dev/shm");
    for site in ["", "after=off watch=off"] {
        cluster.stack(&format!("{THEIRS}\n{}", ours(site)));
        let output = cluster.run_refused(JOB);
        assert_has(&output.text, &["n2: refused [shm-too-small]", "MPICH"]);
        assert_lacks(&output.text, "munge");
        cluster.settle();
    }
}
