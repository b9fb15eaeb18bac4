//! Running the survey on many nodes at once, and getting one result for each whatever happens.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::choice::{Choice, Idle};
use super::srun::{self, Batch};
use crate::args;
use crate::support::child::{self, ChildError, Finished};
use crate::support::output;
use crate::support::survey::{Answers, Delivery, Survey};

/// Up to this many nodes, srun contacts each itself, so that a silent one hides no others.
const BATCH: usize = 16;
const MAX_BATCHES: usize = 128;
const PARALLEL: usize = 16;
/// How many jobs wait in Slurm's queue at a time.
const MAX_QUEUED: usize = 64;
const AT_ONCE: Duration = Duration::from_secs(2);
const BUSY: &str = "busy";
/// What srun says when its patience is over.
const NOT_STARTED: &str = "Requested nodes are busy";
const MAX_HALVINGS: u32 = 5;

/// The idle nodes first. With `--queue`, each busy one then gets a job of its own, since no two need
/// be free at once.
pub fn survey_all(options: &args::Sweep, choice: &Choice) -> Vec<Survey> {
    let end = options
        .queue
        .map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let total: usize = choice.idle.values().map(Vec::len).sum();
    let idle = batches(&choice.idle, BATCH.max(total.div_ceil(MAX_BATCHES)));
    let mut surveys = Queue::new(idle, None).survey(options);
    if end.is_none() {
        let busy = choice.busy.values();
        surveys.extend(busy.flat_map(|nodes| all_unchecked(nodes, BUSY)));
        return surveys;
    }
    let (taken, mut surveys): (Vec<_>, Vec<_>) = surveys
        .into_iter()
        .partition(|survey| survey.failure.as_deref() == Some(BUSY));
    let taken: HashSet<_> = taken.into_iter().map(|survey| survey.node).collect();
    let mut busy = batches(&choice.idle, 1);
    busy.retain(|batch| batch.nodes.iter().any(|node| taken.contains(node)));
    busy.extend(batches(&choice.busy, 1));
    surveys.extend(Queue::new(busy, end).survey(options));
    surveys
}

fn batches(idle: &Idle, size: usize) -> Vec<Batch<'_>> {
    let mut batches = Vec::new();
    for (partition, nodes) in idle {
        for nodes in nodes.chunks(size) {
            batches.push(Batch {
                partition,
                nodes,
                delivery: Delivery::ByPath,
                patience: AT_ONCE,
            });
        }
    }
    batches
}

/// The batches, which several threads take in turn.
struct Queue<'a> {
    batches: Vec<Batch<'a>>,
    next: AtomicUsize,
    /// Until when a job may wait for its nodes.
    end: Option<Instant>,
    bar: ProgressBar,
}

impl<'a> Queue<'a> {
    fn new(batches: Vec<Batch<'a>>, end: Option<Instant>) -> Self {
        let nodes = batches.iter().map(|batch| batch.nodes.len() as u64).sum();
        Self {
            batches,
            next: AtomicUsize::new(0),
            end,
            bar: output::progress(Some(nodes), "checking {wide_bar} {pos}/{len} nodes"),
        }
    }

    fn survey(self, options: &args::Sweep) -> Vec<Survey> {
        let threads = self.end.map_or(PARALLEL, |_| MAX_QUEUED);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads.min(self.batches.len()))
                .map(|_| scope.spawn(|| self.work(options)))
                .collect();
            let results = workers.into_iter().map(|worker| worker.join());
            results.flat_map(Result::unwrap_or_default).collect()
        })
    }

    fn work(&self, options: &args::Sweep) -> Vec<Survey> {
        let mut surveys = Vec::new();
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(&batch) = self.batches.get(index) else {
                return surveys;
            };
            let left = self
                .end
                .map(|end| end.saturating_duration_since(Instant::now()));
            let patience = share_of(left.unwrap_or_default(), index, self.batches.len());
            surveys.extend(survey_batch(options, Batch { patience, ..batch }, 0));
            self.bar.inc(batch.nodes.len() as u64);
        }
    }
}

/// How long one of `total` batches may wait, so that the first leave time for the last.
fn share_of(left: Duration, index: usize, total: usize) -> Duration {
    let rounds = total
        .div_ceil(MAX_QUEUED)
        .saturating_sub(index / MAX_QUEUED);
    let rounds = u32::try_from(rounds).unwrap_or(u32::MAX).max(1);
    (left / rounds).max(AT_ONCE)
}

fn survey_batch(options: &args::Sweep, batch: Batch, halvings: u32) -> Vec<Survey> {
    let began = Instant::now();
    let finished = match launch(options, batch) {
        Ok(finished) => finished,
        Err(error) => return all_unchecked(batch.nodes, &error.to_string()),
    };
    let patience = batch.patience.saturating_sub(began.elapsed()).max(AT_ONCE);
    let batch = Batch { patience, ..batch };
    let Answers {
        mut surveys,
        absent,
        missing,
    } = Answers::read(&finished.stdout, batch.nodes);
    if !absent.is_empty() {
        let by_copy = Batch {
            nodes: &absent,
            delivery: Delivery::ByCopy,
            ..batch
        };
        surveys.extend(survey_batch(options, by_copy, halvings));
    }
    if finished.status.is_none() {
        let why = format!("silent for {} s", options.timeout);
        surveys.extend(all_unchecked(&missing, &why));
        return surveys;
    }

    // One node that has just been taken, or that srun cannot address, stops the launch on all.
    // Halving finds it.
    let none_answered = missing.len() == batch.nodes.len();
    if none_answered && missing.len() > 1 && halvings < MAX_HALVINGS {
        for nodes in missing.chunks(missing.len().div_ceil(2)) {
            surveys.extend(survey_batch(
                options,
                Batch { nodes, ..batch },
                halvings + 1,
            ));
        }
    } else if finished.stderr.contains(NOT_STARTED) {
        surveys.extend(all_unchecked(&missing, BUSY));
    } else {
        surveys.extend(all_unchecked(&missing, &finished.complaint()));
    }
    surveys
}

fn launch(options: &args::Sweep, batch: Batch) -> Result<Finished, ChildError> {
    let input = batch.delivery.input();
    let limit = Duration::from_secs(options.timeout) + batch.patience.saturating_sub(AT_ONCE);
    child::run(&mut srun::command(batch, &options.site), input, limit)
}

fn all_unchecked(nodes: &[String], why: &str) -> Vec<Survey> {
    nodes
        .iter()
        .map(|node| Survey::unchecked(node, why))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_nodes_share_the_time_only_where_they_cannot_all_queue() {
        for (left, index, total, expected) in [
            (600, 0, 64, 600),
            (600, 0, 640, 60),
            (600, 63, 640, 60),
            (540, 64, 640, 60),
            (60, 639, 640, 60),
            (0, 0, 1, 2),
        ] {
            let share = share_of(Duration::from_secs(left), index, total);
            assert_eq!(share.as_secs(), expected, "{index} of {total}");
        }
    }
}
