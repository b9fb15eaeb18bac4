//! A fault of the job that the step's first node does not have is told by a node that does.

use lab::{Plan, assert_has, assert_lacks};

#[test]
fn only_the_last_node_lacks_what_the_job_names() {
    let plan = Plan {
        nodes: Some(5),
        ..Plan::default()
    };
    let cluster = plan.start().plugged("mode=warn");
    cluster.setup(
        "on 'n1 n2 n3 n4' 'ip link add fast0 link eth0 type macvlan; ip addr add 10.78.0.1/24 dev fast0; ip link set fast0 up'
        on n5 'mkdir /tmp/own'",
    );
    for (job, fault) in [
        (
            "UCX_NET_DEVICES=fast0 srun -N5 --mpi=pmi2 $MPICH --help",
            "bad-device-selection",
        ),
        (
            "OMPI_MCA_btl_tcp_if_include=fast0 srun -N5 --mpi=pmix $OMPI --help",
            "bad-device-selection",
        ),
        (
            "UCX_POSIX_DIR=/tmp/own srun -N5 --mpi=pmi2 $MPICH --help",
            "shm-unusable",
        ),
        (
            "UCX_NET_DEVICES=fast0 srun -N5 --ucx-check=off --mpi=pmi2 ucx-check run --mode warn $MPICH --help",
            "bad-device-selection",
        ),
    ] {
        let text = cluster.run(job).text;
        assert_has(&text, &[&format!("n5: warning [{fault}]")]);
        assert_lacks(&text, &format!("n1: warning [{fault}]"));
    }
    cluster.settle();
}
