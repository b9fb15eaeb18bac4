//! The exit status of `ucx-check node`, by which a Prolog drains its node.

use lab::{Cluster, Plan, assert_has, assert_lacks};

/// n1 has the Prolog of the manual, which keeps what it says.
fn with_prolog() -> Cluster {
    let plan = Plan {
        conf: "Prolog=/run/prolog".into(),
        ..Plan::default()
    };
    let cluster = plan.start();
    cluster.setup(
        r##"on 'n1 n2' 'printf "#!/bin/sh\nexec $LAB/bin/ucx-check node >/run/said 2>&1\n" >/run/prolog; chmod 755 /run/prolog'"##,
    );
    cluster
}

/// One job brings about a fault. The next still runs there, and the Prolog warns.
fn costs_no_node(mount: &str, first_job: &str, fault: &str) {
    let cluster = with_prolog();
    cluster.setup(&format!("on n1 'mount -o remount,{mount}'"));
    assert_has(
        &cluster
            .run(&format!("srun -w n1 bash -c '{first_job}'"))
            .text,
        &["No space left"],
    );
    assert_eq!(cluster.run("srun -w n1 echo ran").text, "ran\n");
    let said = cluster.root("n1", "cat /run/said").text;
    assert_has(&said, &[&format!("warning [{fault}]")]);
    let probed = cluster.root("n1", "ucx-check node --probe");
    assert_eq!(probed.status, Some(0), "{probed}");
    cluster.settle();
}

#[test]
fn a_job_fills_dev_shm() {
    let job = "cat /dev/zero >/dev/shm/data";
    costs_no_node("size=16m /dev/shm", job, "shm-too-small");
}

#[test]
fn a_job_takes_the_last_inode_of_dev_shm() {
    let job = "touch /dev/shm/{1..9}";
    costs_no_node("nr_inodes=8 /dev/shm", job, "shm-unusable");
}

#[test]
fn a_job_fills_tmp() {
    let job = "cat /dev/zero >/tmp/data";
    costs_no_node("size=32m /tmp", job, "tmpdir-unusable");
}

#[test]
fn a_job_takes_the_last_inode_of_tmp() {
    let job = "touch /tmp/{1..9}";
    costs_no_node("nr_inodes=8 /tmp", job, "tmpdir-unusable");
}

#[test]
fn roots_own_memlock_limit_is_not_the_nodes() {
    let cluster = Plan::default().start();
    cluster.setup("adapter n1 mlx5_0");
    // A /dev of the node's own, with device files that anyone can open.
    cluster.setup(
        "on n1 'mkdir /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev; cd /run/dev; mkdir shm infiniband
        mount --bind /dev/shm shm
        for file in null infiniband/uverbs0 infiniband/rdma_cm; do touch $file; mount --bind /dev/null $file; done
        mount --rbind /run/dev /dev'",
    );
    for limit in ["64", "8192"] {
        let output = cluster.root("n1", &format!("ulimit -l {limit}; ucx-check node"));
        assert_lacks(&output.text, "memlock-limit");
        assert_eq!(output.status, Some(0), "{output}");
    }
}

#[test]
fn it_says_error_when_it_fails_and_warning_when_it_does_not() {
    let cluster = Plan::default().start();
    cluster.setup("on n1 'chmod 755 /dev/shm'; fill n2 /dev/shm");
    for (node, options, line, status) in [
        ("n1", "", "n1: error [shm-unusable]", 1),
        (
            "n1",
            "--site warn=shm-unusable",
            "n1: warning [shm-unusable]",
            0,
        ),
        ("n2", "", "n2: warning [shm-too-small]", 0),
    ] {
        let output = cluster.root(node, &format!("ucx-check node {options}"));
        assert_has(&output.text, &[line]);
        assert_eq!(output.status, Some(status), "{output}");
    }
}
