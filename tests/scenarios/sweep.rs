//! `ucx-check sweep`, and the hostlists that it prints.

use lab::{Plan, assert_has, assert_lacks};
use ucx_check_core::internal::hostlist::{Hostlist, fold};

#[test]
fn eighteen_nodes_are_folded_and_none_is_waited_for_or_woken() {
    let cluster = Plan {
        nodes: Some(18),
        cloud: Some(""),
        ..Plan::default()
    }
    .start();
    cluster.setup(
        "on 'n4 n5 n6 n9' 'chmod 755 /dev/shm'; on n7 'ip link set eth0 mtu 1400'
        on ctl 'scontrol update nodename=n2 state=down reason=test; sbatch -Q -o /dev/null -w n3 --exclusive --wrap \"sleep 600\"
            until sinfo -h -n n3 -o %t | grep -q alloc; do sleep 0.1; done'
        on n18 'kill -STOP $(</run/slurmd.pid)'",
    );
    let asleep = if lab::slurm_is_at_least("23.02") {
        "ec[0-1]: not checked: powered off"
    } else {
        "ec[0-1]: not checked: sinfo does not list it (unknown, or powered off and hidden)"
    };
    // A copy in the submitting host's own /tmp, which the nodes do not have.
    let output = cluster
        .run("cp $LAB/bin/ucx-check /tmp; /tmp/ucx-check sweep -w 'n[1-17],ec[0-1]' --timeout 60");
    assert_has(
        &output.text,
        &[
            "n[4-6,9]: shm-unusable (error): /dev/shm is not writable",
            "n7: odd one out: MTU of eth0 is 1400; 14 other nodes have 1500",
            "n2: not checked: down",
            "n3: not checked: busy",
            asleep,
            "checked 15 of 19 nodes: 1 fault",
        ],
    );
    assert_eq!(output.status, Some(1));
    assert_eq!(
        cluster.root("n4", "ls -A /tmp --ignore=${LAB##*/}").text,
        ""
    );

    // A plugin that would refuse on the broken nodes must not hide them.
    let cluster = cluster.plugged("mode=strict fabric=n4");
    cluster.run("while squeue -h -n ucx-check-sweep | grep -q .; do sleep 0.1; done");
    let text = cluster.run("ucx-check sweep -p main -w 'n[4,17-18]'").text;
    assert_has(
        &text,
        &[
            "n4: shm-unusable",
            "n4: fabric-port-down",
            "n18: not checked: silent for 8 s",
            "checked 2 of 3",
        ],
    );
    assert_lacks(&cluster.root("ctl", "sinfo -h -p cloud -o %T").text, "#");
    assert_eq!(cluster.run("ucx-check sweep -p nowhere").status, Some(2));
}

#[test]
fn hostlists_mean_what_they_mean_to_slurm() {
    let cluster = Plan::default().start();
    let by_slurm = |list: &str| {
        cluster
            .run(&format!("scontrol show hostnames '{list}'"))
            .text
            .lines()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for list in [
        "n1",
        "n[1-3,7],login,gpu[08-11]",
        "r[1-2]n[01-02]",
        "n[9-11],n[098-101],n0",
        "a-b[0-1],7,x.y1",
    ] {
        let mut names = by_slurm(list);
        assert_eq!(
            list.parse::<Hostlist>().unwrap().iter().collect::<Vec<_>>(),
            names,
            "{list}"
        );
        let mut again = by_slurm(&fold(&names));
        names.sort();
        again.sort();
        assert_eq!(again, names, "{list} as {}", fold(&names));
    }
}

#[test]
fn a_token_in_the_environment_does_not_reach_srun() {
    let cluster = Plan::default().start();
    // The lab issues no tokens, so sinfo, which a real one would serve, is run without it.
    cluster.setup("script sinfo 'exec env -u SLURM_JWT PATH=${PATH#*:} sinfo \"$@\"'");
    let output = cluster.run("PATH=$LAB/work:$PATH SLURM_JWT=a.b.c ucx-check sweep --timeout 60");
    assert_has(&output.text, &["checked 2 of 2 nodes"]);
}

#[test]
fn a_busy_cluster_gets_no_all_clear_and_can_be_queued_for() {
    let cluster = Plan::default().start();
    cluster.setup("on 'n1 n2' 'chmod 755 /dev/shm'");
    cluster.run(
        "sbatch -Q -w n1 --exclusive -t 60 --wrap 'until [ -e go ]; do sleep 0.1; done'
        sbatch -Q -N2 --exclusive -t 60 --wrap true
        until [[ $(sinfo -h -n n2 -o %T) == planned ]]; do sleep 0.1; done",
    );
    let none = cluster.run("ucx-check sweep -w n1");
    assert_has(
        &none.text,
        &["n1: not checked: busy", "no node was checked"],
    );
    assert_eq!(none.status, Some(2));
    let all = cluster.run(
        "(until squeue -h -t PD -n ucx-check-sweep -o %n | grep -q n1
        do sleep 0.1; done; touch go) &
        ucx-check sweep --queue 60 --timeout 30",
    );
    assert_has(&all.text, &["n[1-2]: shm-unusable", "checked 2 of 2"]);
    cluster.settle();
}

#[test]
fn a_node_is_compared_only_with_those_of_its_own_partitions() {
    let plan = Plan {
        nodes: Some(3),
        ..Plan::default()
    };
    let cluster = plan.start();
    cluster.setup("on n3 'ip link set eth0 mtu 1400'");
    let sweep = || cluster.run("ucx-check sweep --timeout 60").text;
    assert_has(&sweep(), &["n3: odd one out"]);
    cluster.settle();
    cluster.setup("on ctl 'scontrol create PartitionName=gpu Nodes=n3'");
    assert_eq!(sweep(), "checked 3 of 3 nodes: 0 faults\n");
}
