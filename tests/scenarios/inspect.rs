//! `inspect` on real jobs, with no plugin.

use lab::{Cluster, Output, Plan, assert_has, assert_lacks};

/// Starts a job, and inspects it once each of `tasks` has started.
fn inspect(cluster: &Cluster, submit: &str, tasks: u32, arguments: &str) -> Output {
    cluster.setup(r#"rm -f $LAB/work/up.*; script up 'touch up.${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}; exec "$@"'"#);
    let output = cluster.run(&format!(
        "{submit}
        until [[ $(ls up.* 2>/dev/null | wc -l) == {tasks} ]]; do sleep 0.1; done
        id=$(squeue -h -o %A); ucx-check inspect {arguments}; status=$?; scancel $id; exit $status"
    ));
    cluster.settle();
    output
}

#[test]
fn a_firewall_between_the_ranks() {
    let cluster = Plan::default().start();
    cluster.setup("firewall 'n1 n2'");
    let job = "srun -N2 --mpi=pmi2 ./up $MPICH &>/dev/null &";
    let output = inspect(&cluster, job, 2, "--json $id.0");
    assert_eq!(output.status, Some(1), "{output}");
    let answer: serde_json::Value = serde_json::from_str(&output.text).unwrap();
    assert_eq!(answer["version"], 1);
    assert_eq!(answer["findings"][0]["id"], "network-unavailable");
}

#[test]
fn a_firewall_between_srun_and_a_node() {
    let cluster = Plan::default().start();
    cluster.setup("firewall 'n1 n2'");
    let job = "sbatch -Q -N2 --wrap 'srun --mpi=pmi2 ./up $MPICH'";
    let output = inspect(&cluster, job, 1, "$id");
    assert_eq!(output.status, Some(1), "{output}");
    assert_has(&output.text, &["n2: network-unavailable", "n1 (10.77.0.11"]);
}

#[test]
fn the_site_can_skip_a_fault_or_only_be_warned_of_it() {
    let cluster = Plan::default().start();
    let job = "LINGER=600 sbatch -Q -N2 --wrap '$MPIRUN -n 2 ./up $MPICH'";
    let fault = "mpi-install-mismatch";
    let twice = format!("--site skip={fault} $id && ucx-check inspect --site warn={fault} $id");
    let output = inspect(&cluster, job, 2, &twice);
    assert_eq!(output.status, Some(0), "{output}");
    assert_has(&output.text, &["0 faults", &format!("{fault} (warning)")]);
}

#[test]
fn a_healthy_job_has_no_fault_and_goes_on() {
    let cluster = Plan::default().start();
    let job = "LINGER=600 sbatch -Q -N2 -n8 --wrap 'srun --mpi=pmi2 ./up $MPICH'";
    let output = inspect(&cluster, job, 8, "$id && squeue -h -s -o %i");
    assert_eq!(output.status, Some(0), "{output}");
    assert_has(&output.text, &["0 faults", "1.0\n"]);
    assert_lacks(&output.text, "gone");
}

#[test]
fn worlds_of_one_are_folded_and_ranks_that_are_gone_are_named() {
    let plan = Plan {
        nodes: Some(3),
        ..Plan::default()
    };
    let cluster = plan.start();
    let job = "LINGER=600 srun -N3 ./up sh -c '[ $SLURM_PROCID = 2 ] || $MPICH' &>/dev/null &";
    let output = inspect(&cluster, job, 3, "$id");
    assert_eq!(output.status, Some(1), "{output}");
    assert_has(
        &output.text,
        &["n[1-2]: pmi-mismatch", "n3: all ranks of step 0 are gone"],
    );
}

#[test]
fn a_job_that_cannot_be_inspected_is_told_why() {
    let cluster = Plan::default().start();
    cluster.run("sbatch -QW --wrap true; sbatch -QH --wrap true; sbatch -Q --wrap 'sleep 600'");
    cluster.root("ctl", "sbatch -Q -o /dev/null --wrap 'sleep 600'");
    cluster.run("until [[ $(squeue -h -t R | wc -l) == 2 ]]; do sleep 0.1; done");
    for (job, words) in [
        ("1", "explain --job 1"),
        ("2", "it is pending"),
        ("3.7", "step 3.7 has no process"),
        ("4", "belongs to root"),
        ("99", "knows no job 99"),
        ("mine", "is no job or step"),
    ] {
        let output = cluster.run(&format!("ucx-check inspect {job}"));
        assert_eq!(output.status, Some(2), "{output}");
        assert_has(&output.text, &[words]);
    }
}
