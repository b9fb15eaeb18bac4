//! A slip in plugstack.conf must not turn on repairs and refusals for a whole cluster.

use lab::{Cluster, Plan, assert_has};

const JOB: &str = "ulimit -Sl 64; srun -w n1 bash -c 'echo limit=$(ulimit -Sl) dir=$UCX_POSIX_DIR'";
const UNREPAIRED: &str = "limit=64 dir=\n";

fn broken_node() -> Cluster {
    let cluster = Plan::default().start();
    cluster.setup("on n1 'chmod 755 /dev/shm'");
    assert_eq!(cluster.run(JOB).text, UNREPAIRED);
    cluster
}

#[test]
fn with_no_readable_mode_it_audits() {
    let cluster = broken_node();
    for arguments in [
        "mode=audti",
        "mdoe=audit",
        "audit",
        "mode = audit",
        "mode=",
        "mode=audit,skip=shm-unusable",
        "mode=audit\u{a0}deadline=1s",
        "skip=shm-unusabel",
    ] {
        cluster.plug("optional", arguments);
        assert_eq!(cluster.run(JOB).text, UNREPAIRED, "{arguments}");
    }
    assert_has(
        &cluster.log("n1"),
        &[
            "did you mean 'mode=audit'?",
            "mode=audit fault=shm-unusable",
        ],
    );
    cluster.settle();
}

#[test]
fn a_readable_mode_holds() {
    let cluster = broken_node().plugged("mode=fix deadline=soon");
    assert_has(&cluster.run(JOB).text, &["dir=/tmp\n"]);
}
