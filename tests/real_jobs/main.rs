//! `make test-real-jobs`: batch jobs of real programs, from seeds, with faults injected and their cures followed.

mod faults;
mod job;
mod parts;
mod trial;

use std::cmp::Reverse;

use job::Job;
use lab::{Cluster, GPUS, Plan};
use trial::Verdict;

const CLUSTERS: usize = 6;

/// The nodes have no cgroups, so Slurm enforces a limit on memory by sampling.
const MEMORY: &str = "JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
NodeName=DEFAULT RealMemory=16000";

/// So many jobs with the same nodes share a cluster.
fn jobs_a_cluster(job: &Job) -> usize {
    match job.fault.map(|it| it.id) {
        None => 20,
        // In the run without the plugin, Slurm's pmix keeps trying the unknown name, and its slurmstepd
        // cannot end. A minute later that drains the node, under whichever job runs then.
        Some("slurm-node-address") => 1,
        // Each may hang for a minute.
        Some(_) => 6,
    }
}

fn start(job: &Job) -> Cluster {
    // The third is for a job that excludes a node.
    let plan = Plan {
        nodes: Some(3),
        conf: format!("{GPUS}\n{MEMORY}"),
        ..Plan::with_stacks()
    };
    let cluster = plan.start().plugged("");
    cluster.assert_loaded_on("main", "n1");
    let sources = lab::project().join("tests/real_jobs");
    cluster.setup(&format!(
        "SOURCES={0}; . {0}/tools.sh\n{1}",
        sources.display(),
        job.nodes()
    ));
    cluster
}

#[test]
fn what_works_is_untouched_and_what_fails_is_told_a_cure_that_works() {
    let mut jobs: Vec<_> = lab::seeds().map(Job::of).collect();
    // The slow ones go first, so that no cluster is left to work alone at the end.
    let kind = |job: &Job| Reverse((job.fault.is_some(), job.nodes()));
    jobs.sort_by_key(kind);
    let alike = jobs.chunk_by(|one, other| kind(one) == kind(other));
    let batches = alike.flat_map(|jobs| jobs.chunks(jobs_a_cluster(&jobs[0])));
    let counts = lab::count_verdicts(CLUSTERS, batches.collect(), start, trial::run);
    println!("{counts:?}");
    let count =
        |verdicts: &[Verdict]| -> usize { verdicts.iter().filter_map(|it| counts.get(it)).sum() };
    let helped = count(&[
        Verdict::Cured,
        Verdict::Advised,
        Verdict::Told,
        Verdict::IllAdvised,
    ]);
    assert_eq!(count(&[Verdict::Harmed, Verdict::WrongCause]), 0);
    assert!(helped >= jobs.len() / 10, "too few failed to show anything");
    // A small run may have one job of each doubtful kind.
    assert!(count(&[Verdict::Missed]) <= (helped / 9).max(1));
    assert!(count(&[Verdict::IllAdvised]) <= (count(&[Verdict::Advised]) / 19).max(1));
    assert!(count(&[Verdict::Unsteady]) <= (jobs.len() / 50).max(1));
}
