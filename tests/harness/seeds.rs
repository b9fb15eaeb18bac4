//! What the generators of jobs share.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::sync::Mutex;

use crate::Cluster;

/// SplitMix64, so that a seed means the same job on every machine.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Seeds and ranges of them, such as `0..1400` or `15,21`.
pub fn seeds() -> impl Iterator<Item = u64> {
    let text = std::env::var("SEEDS").expect("SEEDS, which the Makefile sets");
    Vec::from_iter(text.split(',').flat_map(range)).into_iter()
}

fn range(text: &str) -> std::ops::Range<u64> {
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().unwrap()..text.parse::<u64>().unwrap() + 1,
    }
}

/// Has so many threads work through the batches in their order, and counts the verdicts. Each batch gets
/// a cluster from `start`. `judge` gives a job's verdict, and the outputs if they are worth printing.
pub fn count_verdicts<Job: Display + Sync, Verdict: Debug + Ord + Send>(
    threads: usize,
    batches: Vec<&[Job]>,
    start: impl Fn(&Job) -> Cluster + Sync,
    judge: impl Fn(&Cluster, &Job) -> (Verdict, String) + Sync,
) -> BTreeMap<Verdict, usize> {
    let (batches, counts) = (Mutex::new(batches.into_iter()), Mutex::new(BTreeMap::new()));
    let next = || batches.lock().unwrap().next();
    let try_all = |jobs: &[Job]| {
        let cluster = start(&jobs[0]);
        for job in jobs {
            let (verdict, evidence) = judge(&cluster, job);
            if !evidence.is_empty() {
                println!("==== {verdict:?}: {job}\n{evidence}");
            }
            *counts.lock().unwrap().entry(verdict).or_default() += 1;
        }
        println!("so far: {:?}", counts.lock().unwrap());
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| std::iter::from_fn(next).for_each(try_all));
        }
    });
    counts.into_inner().unwrap()
}
