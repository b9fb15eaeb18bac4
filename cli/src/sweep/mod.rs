//! `ucx-check sweep`.

mod fan_out;
pub mod summary;
pub mod survey;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ucx_check_core::internal::{Hostlist, quote};

use crate::support::{child, config, output};
use crate::{Failure, args};
use fan_out::unchecked;
use summary::Summary;
use survey::Survey;

/// Up to this many nodes, srun contacts each itself, so that a silent one hides no others.
const BATCH: usize = 16;
const MAX_BATCHES: usize = 128;
const PARALLEL: usize = 16;

pub fn main(options: &args::Sweep, json: bool) -> Result<ExitCode, Failure> {
    config::site(&options.site.arguments)?;
    let (idle, mut surveys) = choose(options)?;
    let total: usize = idle.values().map(Vec::len).sum();
    let size = BATCH.max(total.div_ceil(MAX_BATCHES));
    let batches =
        Mutex::new(idle.iter().flat_map(|(partition, nodes)| {
            nodes.chunks(size).map(move |nodes| (partition, nodes))
        }));
    let next = || {
        batches
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()
    };

    let bar = output::progress(Some(total as u64), "checking {wide_bar} {pos}/{len} nodes");
    let work = || {
        let done = std::iter::from_fn(next)
            .flat_map(|(partition, nodes)| fan_out::survey(options, partition, nodes));
        done.inspect(|_| bar.inc(1)).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..PARALLEL).map(|_| scope.spawn(work)).collect();
        surveys.extend(
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_default()),
        );
    });
    drop(bar);

    let summary = Summary::of(&surveys);
    Ok(output::finish(
        json,
        &summary.findings,
        summary.as_json(),
        || summary.text(),
    ))
}

/// Nodes by the partition through which they are reached.
type Idle = BTreeMap<String, Vec<String>>;

/// The nodes that can be checked now, and the rest with their reasons.
fn choose(options: &args::Sweep) -> Result<(Idle, Vec<Survey>), Failure> {
    let parse = |list: &String| {
        list.parse::<Hostlist>()
            .map_err(|error| format!("--nodelist {}: {error}", quote(list)))
    };
    let wanted = options.nodelist.as_ref().map(parse).transpose()?;
    let mut sinfo = Command::new("sinfo");
    sinfo
        .args(["--noheader", "--Node", "--format=%N %R %a %T"])
        .args(
            options
                .partition
                .iter()
                .map(|name| format!("--partition={name}")),
        );
    let listing = child::output(&mut sinfo, Duration::from_secs(30))?;

    // A node can be in several partitions, and one that is up will do.
    let mut nodes: BTreeMap<String, Result<&str, String>> = BTreeMap::new();
    for line in listing.lines() {
        let [node, partition, available, state] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            continue;
        };
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(node))
            && !matches!(nodes.get(node), Some(Ok(_)))
        {
            nodes.insert(
                node.into(),
                obstacle(state, available).map_or(Ok(partition), Err),
            );
        }
    }
    for node in wanted.iter().flat_map(Hostlist::iter).take(100_000) {
        nodes.entry(node).or_insert_with(|| {
            Err("sinfo does not list it (unknown, or powered off and hidden)".into())
        });
    }
    if nodes.is_empty() {
        let place = options
            .partition
            .as_ref()
            .map(|name| format!(" in partition {}", quote(name)))
            .unwrap_or_default();
        return Err(format!("sinfo lists no nodes{place}"));
    }
    let (mut idle, mut rest) = (Idle::new(), Vec::new());
    for (node, way) in nodes {
        match way {
            Ok(partition) => idle.entry(partition.into()).or_default().push(node),
            Err(why) => rest.push(unchecked(&quote(node), &why)),
        }
    }
    Ok((idle, rest))
}

/// Why a node in this state must be left alone. A job for a sleeping node would wake it.
fn obstacle(state: &str, available: &str) -> Option<String> {
    Some(match state {
        _ if state.contains(['~', '%', '!']) => "powered off".into(),
        _ if state.contains('#') => "booting".into(),
        _ if state.contains('*') && !state.starts_with("down") => "not responding".into(),
        _ if ["alloc", "mix", "comp"]
            .iter()
            .any(|busy| state.starts_with(busy)) =>
        {
            "busy".into()
        }
        "idle" if available == "up" => return None,
        "idle" => format!("its partition is {}", quote(available)),
        _ => quote(state.trim_end_matches('*')),
    })
}
