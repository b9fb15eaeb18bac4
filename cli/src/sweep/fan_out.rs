//! Running the survey on many nodes at once, and getting one result for each whatever happens.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use indicatif::ProgressBar;

use super::choice::Idle;
use super::srun::{self, Batch};
use crate::args;
use crate::support::child::{self, ChildError, Finished};
use crate::support::output;
use crate::support::survey::{Answers, Delivery, Survey};

/// Up to this many nodes, srun contacts each itself, so that a silent one hides no others.
const BATCH: usize = 16;
const MAX_BATCHES: usize = 128;
const PARALLEL: usize = 16;
const MAX_HALVINGS: u32 = 5;

pub fn survey_all(options: &args::Sweep, idle: &Idle) -> Vec<Survey> {
    let total: usize = idle.values().map(Vec::len).sum();
    let queue = Queue {
        batches: batches(idle, BATCH.max(total.div_ceil(MAX_BATCHES))),
        next: AtomicUsize::new(0),
        bar: output::progress(Some(total as u64), "checking {wide_bar} {pos}/{len} nodes"),
    };
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 0..PARALLEL {
            workers.push(scope.spawn(|| queue.work(options)));
        }
        let mut surveys = Vec::new();
        for worker in workers {
            surveys.extend(worker.join().unwrap_or_default());
        }
        surveys
    })
}

fn batches(idle: &Idle, size: usize) -> Vec<Batch<'_>> {
    let mut batches = Vec::new();
    for (partition, nodes) in idle {
        for nodes in nodes.chunks(size) {
            batches.push(Batch {
                partition,
                nodes,
                delivery: Delivery::ByPath,
            });
        }
    }
    batches
}

/// The batches, which several threads take in turn.
struct Queue<'a> {
    batches: Vec<Batch<'a>>,
    next: AtomicUsize,
    bar: ProgressBar,
}

impl Queue<'_> {
    fn work(&self, options: &args::Sweep) -> Vec<Survey> {
        let mut surveys = Vec::new();
        while let Some(&batch) = self.batches.get(self.next.fetch_add(1, Ordering::Relaxed)) {
            surveys.extend(survey_batch(options, batch, 0));
            self.bar.inc(batch.nodes.len() as u64);
        }
        surveys
    }
}

fn survey_batch(options: &args::Sweep, batch: Batch, halvings: u32) -> Vec<Survey> {
    let finished = match launch(options, batch) {
        Ok(finished) => finished,
        Err(error) => return all_unchecked(batch.nodes, &error.to_string()),
    };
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
    } else {
        surveys.extend(all_unchecked(&missing, &finished.complaint()));
    }
    surveys
}

fn launch(options: &args::Sweep, batch: Batch) -> Result<Finished, ChildError> {
    let input = batch.delivery.input();
    let limit = Duration::from_secs(options.timeout);
    child::run(&mut srun::command(batch, &options.site), input, limit)
}

fn all_unchecked(nodes: &[String], why: &str) -> Vec<Survey> {
    nodes
        .iter()
        .map(|node| Survey::unchecked(node, why))
        .collect()
}
