//! `make test-generated`: jobs from seeds, each run without the plugin and with it.

mod job;
mod trial;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use job::Job;
use lab::{Cluster, Plan};
use trial::Verdict;

/// A job spends most of its time waiting for Slurm.
const CLUSTERS: usize = 6;
/// So many jobs with the same nodes share a cluster.
const JOBS_A_CLUSTER: usize = 25;

fn start(job: &Job) -> Cluster {
    let cluster = Plan::with_stacks().start().plugged("");
    cluster.assert_loaded_on("main", "n1");
    cluster.setup(job::TOOLS);
    cluster.setup(job.state.text);
    cluster
}

#[test]
fn what_works_is_untouched_and_what_fails_is_cured_or_named() {
    let mut jobs: Vec<_> = lab::seeds().map(Job::of).collect();
    jobs.sort_by_key(|job| job.state);
    let alike = jobs.chunk_by(|one, other| one.state == other.state);
    let mut batches: Vec<_> = alike.flat_map(|jobs| jobs.chunks(JOBS_A_CLUSTER)).collect();
    batches.sort_by_key(|jobs| Reverse(jobs.len()));
    let counts = lab::count_verdicts(CLUSTERS, batches, start, trial::run);
    println!("{counts:?}");
    assert_eq!(counts.values().sum::<usize>(), jobs.len());
    assert_eq!(shortfall(&counts), None);
}

/// Why these counts are not good enough. A small run may have one job of each doubtful kind.
fn shortfall(counts: &BTreeMap<Verdict, usize>) -> Option<&'static str> {
    let count =
        |verdicts: &[Verdict]| -> usize { verdicts.iter().filter_map(|it| counts.get(it)).sum() };
    let all: usize = counts.values().sum();
    let untold = count(&[Verdict::Missed, Verdict::Misnamed]);
    let failed = untold + count(&[Verdict::Cured, Verdict::Named]);
    if count(&[Verdict::Harmed]) > 0 {
        return Some("a job was harmed");
    }
    if untold > (failed / 10).max(1) {
        return Some("over a tenth of the failures were neither cured nor named");
    }
    if count(&[Verdict::Unsteady]) > (all / 100).max(1) {
        return Some("over a hundredth of the jobs were unsteady");
    }
    if all >= 40 && !(all / 20..all / 2).contains(&failed) {
        return Some("too few of the jobs failed, or too many, to show anything");
    }
    None
}

#[test]
fn a_run_that_shows_little_falls_short() {
    use Verdict::{Cured, Harmed, Misnamed, Missed, Named, Unsteady, Untouched};
    for (counts, is_enough) in [
        (
            vec![
                (Untouched, 38),
                (Cured, 4),
                (Named, 4),
                (Missed, 1),
                (Unsteady, 1),
            ],
            true,
        ),
        (vec![(Untouched, 39), (Named, 8), (Harmed, 1)], false),
        (vec![(Untouched, 39), (Missed, 9)], false),
        (
            vec![(Untouched, 39), (Named, 7), (Missed, 1), (Misnamed, 1)],
            false,
        ),
        (vec![(Unsteady, 39), (Named, 9)], false),
        (vec![(Untouched, 48)], false),
        (vec![(Named, 48)], false),
    ] {
        assert_eq!(
            shortfall(&counts.iter().copied().collect()).is_none(),
            is_enough,
            "{counts:?}"
        );
    }
}
