//! What a step's ranks send over TCP, on a node that has an RDMA adapter.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{RunningStep, Sample};
use crate::host::{Connection, Host, Listing};

/// In bytes a second, to one host. Launchers and rendezvous send a thousandth of it.
const HEAVY: u64 = 512 << 10;
/// No TCP segment is larger.
const LARGEST_SEGMENT: u64 = 64 << 10;
const MOST_FOLLOWED: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    age: u64,
    /// The segments that the whole node has sent.
    segments: Option<u64>,
    /// The bytes that each of some connections has carried, by its inode.
    sent: Vec<(u64, u64)>,
    pub heavy: Option<HeavyTraffic>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct HeavyTraffic {
    pub since: u64,
    /// The host that has got most since the last look, and how much in a second.
    pub peer: IpAddr,
    pub rate: u64,
}

impl Traffic {
    /// Connections are listed only while the node as a whole sends enough.
    pub fn take(host: &Host, step: &RunningStep, sample: &Sample, previous: &Self) -> Self {
        let is_off_the_fabric = sample.ranks.iter().any(|rank| !rank.is_on_the_fabric);
        if !is_off_the_fabric || step.peer_list().len() < 2 || host.lacks_adapters() {
            return Self::default();
        }
        let mut now = Self {
            age: step.age,
            segments: host.tcp_segments_sent(),
            ..Self::default()
        };
        let seconds = step.age.saturating_sub(previous.age).max(1);
        let segments = now
            .segments
            .zip(previous.segments)
            .map(|(now, then)| now.saturating_sub(then));
        if segments.is_some_and(|it| it.saturating_mul(LARGEST_SEGMENT) < HEAVY * seconds) {
            return now;
        }
        let own = sample.processes.sockets(host, false);
        let is_own = |one: &Connection| own.contains(&one.inode) && !one.peer.ip().is_loopback();
        let mut by_peer: BTreeMap<IpAddr, u64> = BTreeMap::new();
        for one in host
            .connections(Listing::SOME_OPEN, &is_own)
            .iter()
            .take(MOST_FOLLOWED)
        {
            let bytes = host.bytes_acknowledged(one).unwrap_or(0);
            now.sent.push((one.inode, bytes));
            if let Some((_, before)) = previous.sent.iter().find(|(inode, _)| *inode == one.inode) {
                *by_peer.entry(one.peer.ip()).or_default() += bytes.saturating_sub(*before);
            }
        }
        let heaviest = by_peer.into_iter().max_by_key(|&(_, bytes)| bytes);
        now.heavy = heaviest
            .filter(|&(_, bytes)| bytes >= HEAVY * seconds)
            .map(|(peer, bytes)| HeavyTraffic {
                since: previous.heavy.map_or(previous.age, |it| it.since),
                peer,
                rate: bytes / seconds,
            });
        now
    }
}
