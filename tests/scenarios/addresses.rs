//! `slurm-node-address`.

use lab::common::{self, cloud_job};
use lab::{Cluster, assert_has, fault, healthy};

const FAULT: &str = "slurm-node-address";
const NAMES: &str = "'10.77.0.11 ec0' '10.77.0.12 ec1'";
const UP: &str = "sh -c 'echo $(hostname) is up'";

#[test]
fn a_healthy_cloud_launch_is_untouched() {
    common::a_healthy_cloud_launch_is_untouched(None);
}

#[test]
fn unresolved_names_get_the_controllers_addresses() {
    common::unresolved_names_get_the_controllers_addresses(None);
}

#[test]
fn family_0_from_another_cluster_name() {
    let setup = format!(
        "touch $LAB/etc/no-nodeaddr; hosts 'ec0 ec1' {NAMES}; hosts ctl '10.77.0.11 ec0'; other_cluster_name"
    );
    let job = cloud_job("srun hostname | sed s/^/up:/");
    let on_the_cloud = |scenario: lab::Scenario| {
        scenario
            .cloud("cloud_dns")
            .conf("MessageTimeout=60")
            .setup(&setup)
            .proof("up:ec1")
    };
    // From then on a node's address is taken from its registration.
    if lab::slurm_is_at_least("23.11") {
        on_the_cloud(lab::healthy(&job)).is_untouched();
    } else {
        on_the_cloud(fault(FAULT, &job)).is_fixed();
    }
}

#[test]
fn a_name_with_only_an_ipv6_address() {
    let setup = "forget n1 n2; hosts n1 'fd77::12 n2'";
    fault(FAULT, "batch -N2 'srun ./up || echo launcher failed'")
        .setup("script up 'echo $(hostname) is up'")
        .setup(setup)
        .proof("n2 is up")
        .is_refused(&["n2: refused", "IPv6", "EnableIPv6"]);
}

#[test]
fn a_later_component_of_a_heterogeneous_step() {
    let job = "batch -w n1 : -w n2 'srun ./up : ./up || echo launcher failed'";
    let setup = "script up 'echo $(hostname) is up'; forget n1 n2";
    fault(FAULT, job)
        .setup(setup)
        .proof("n2 is up")
        .is_refused(&["n2: refused", "does not resolve on n1"]);
}

#[test]
fn sruns_refusal_ends_the_launcher_that_started_it() {
    let cluster = Cluster::with("");
    cluster.setup("forget n1 n2");
    for launch in ["$MPIEXEC -n 2 -ppn 1 $MPICH", "$MPIRUN -n 2 $OMPI"] {
        let text = cluster
            .run_refused(&format!("batch -N2 '{launch} || echo launcher failed'"))
            .text;
        assert_has(
            &text,
            &["n2: refused [slurm-node-address]", "launcher failed"],
        );
    }
    cluster.settle();
}

#[test]
fn a_step_that_avoids_the_bad_node_is_untouched() {
    healthy("batch -N2 'srun -N1 -n1 -w n1 hostname'")
        .setup("forget n1 n2")
        .proof("n1\n")
        .is_untouched();
}

#[test]
fn a_node_that_srun_reaches_through_another_is_untouched() {
    let job = format!("salloc -Q -N2 srun {UP}");
    // The controller keeps the address that it has already looked up.
    healthy(&job)
        .conf("TreeWidth=1")
        .setup("forget ctl n2")
        .proof("n2 is up")
        .is_untouched();
}

#[test]
fn a_healthy_launch_makes_no_request_of_its_own() {
    let cluster = Cluster::with("");
    let requests = || {
        cluster.root("ctl", "sdiag -r");
        cluster.run("srun -N2 true; srun -N2 --mpi=pmix $OMPI; salloc -Q -N2 srun -N1 -n1 true");
        let listing = cluster.root("ctl", "sdiag").text;
        let kinds = listing
            .lines()
            .filter(|line| line.contains("count:"))
            .filter_map(|line| line.split_whitespace().next());
        kinds
            .filter(|kind| {
                ["LAYOUT", "NODE_INFO", "CANCEL", "NOTIFY"]
                    .iter()
                    .any(|part| kind.contains(part))
            })
            .map(String::from)
            .collect::<Vec<_>>()
    };
    assert_eq!(requests(), [""; 0]);
    // The count does see ours.
    cluster.setup("forget ctl n2");
    assert_ne!(requests(), [""; 0]);
}
