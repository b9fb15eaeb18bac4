//! The TCP connections of a node that wait for an answer, and may be a step's.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::thread::sleep;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{RunningStep, other_node_at};
use crate::host::{Connection, Host, Listing, Timeouts};
use crate::model::site_facts::Effort;

/// How many connections are followed, and how many addresses are remembered as no node's.
const MOST: usize = 64;
/// A node answers a request to connect in a thousandth of this.
const ANSWER: Duration = Duration::from_millis(200);
/// How many addresses are named in one sample.
const MAX_LOOKUPS: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Connections {
    /// The worst first.
    pub waiting: Vec<WaitingConnection>,
    timeouts: Option<Timeouts>,
    /// Addresses that belong to no other node of the step, and are not followed.
    outsiders: Vec<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WaitingConnection {
    pub inode: u64,
    pub local: IpAddr,
    pub peer: SocketAddr,
    /// The step's node that it leads to. That is looked up only once it has waited in two samples.
    pub peer_node: Option<String>,
    /// The peer has answered the request to connect.
    pub is_open: bool,
    /// How often in a row the same data was sent in vain.
    pub retries: u8,
    /// The bytes that the peer has not acknowledged, and those that it has.
    pub queued: u32,
    pub acknowledged: Option<u64>,
}

impl WaitingConnection {
    fn of(host: &Host, connection: &Connection) -> Self {
        Self {
            inode: connection.inode,
            local: connection.local.ip(),
            peer: connection.peer,
            peer_node: None,
            is_open: connection.is_open,
            retries: connection.retries,
            queued: connection.queued,
            acknowledged: connection
                .is_open
                .then(|| host.bytes_acknowledged(connection))
                .flatten(),
        }
    }

    /// Whether it has got no further than an earlier one. A program that gives up connecting tries again
    /// with another socket, so until it is open, it is the peer that counts.
    pub fn is_still(&self, earlier: &Self) -> bool {
        match (self.is_open, earlier.is_open) {
            (true, true) => {
                self.inode == earlier.inode && self.acknowledged == earlier.acknowledged
            }
            (false, false) => self.peer.ip() == earlier.peer.ip(),
            _ => false,
        }
    }
}

impl Connections {
    /// Connections are listed only if the node's counts of timeouts have moved, or one waited before.
    pub fn take(
        host: &Host,
        step: &RunningStep,
        effort: Effort,
        has_started: bool,
        previous: Option<&Self>,
    ) -> Self {
        if step.peer_list().len() < 2 {
            return Self::default();
        }
        let mut now = Self {
            waiting: Vec::new(),
            timeouts: host.tcp_timeouts(),
            outsiders: previous.map(|it| it.outsiders.clone()).unwrap_or_default(),
        };
        let listings = match (effort, previous) {
            (Effort::Thorough, _) => vec![Listing::Connecting, Listing::Open],
            // slurmstepd does not try for long to reach srun.
            (_, None) if !has_started => vec![Listing::Connecting],
            // Nothing can be stuck for long in a new step.
            (_, None) => Vec::new(),
            (_, Some(previous)) => now.worth_listing_since(previous),
        };
        let waiting = list_waiting(host, &listings, &now.outsiders);
        now.waiting = waiting
            .iter()
            .map(|one| WaitingConnection::of(host, one))
            .collect();
        if let Some(previous) = previous {
            now.name_the_peers(host, step, previous);
        }
        now
    }

    fn worth_listing_since(&self, previous: &Self) -> Vec<Listing> {
        let both = vec![Listing::Connecting, Listing::SOME_OPEN];
        let (Some(before), Some(now)) = (previous.timeouts, self.timeouts) else {
            return both;
        };
        // The pauses between retries double, so one that waited may well have had none since.
        if now.of_open() != before.of_open() || previous.waiting.iter().any(|one| one.is_open) {
            return both;
        }
        if now != before || !previous.waiting.is_empty() {
            return vec![Listing::Connecting];
        }
        Vec::new()
    }

    fn name_the_peers(&mut self, host: &Host, step: &RunningStep, previous: &Self) {
        let has_waited =
            |one: &WaitingConnection| previous.waiting.iter().any(|it| one.is_still(it));
        for _ in 0..MAX_LOOKUPS {
            let Some(next) = self
                .waiting
                .iter()
                .find(|one| one.peer_node.is_none() && has_waited(one))
            else {
                return;
            };
            let address = next.peer.ip();
            let Ok(node) = other_node_at(host, step, address) else {
                return;
            };
            if node.is_none() {
                self.outsiders.insert(0, address);
                self.outsiders.truncate(MOST);
                self.waiting.retain(|one| one.peer.ip() != address);
            }
            for one in self
                .waiting
                .iter_mut()
                .filter(|one| one.peer.ip() == address)
            {
                one.peer_node.clone_from(&node);
            }
        }
    }
}

/// The worst first.
fn list_waiting(host: &Host, listings: &[Listing], outsiders: &[IpAddr]) -> Vec<Connection> {
    let waits = |one: &Connection| {
        (one.retries > 0 || !one.is_open)
            && one.is_roots_or_ours()
            && !outsiders.contains(&one.peer.ip())
    };
    let mut all: Vec<_> = listings
        .iter()
        .flat_map(|&listing| host.connections(listing, &waits))
        .collect();
    if all.iter().any(|one| one.retries == 0) {
        sleep(ANSWER);
        let unanswered = host.connections(Listing::Connecting, &|_| true);
        let unanswered: BTreeSet<_> = unanswered.iter().map(|one| one.inode).collect();
        all.retain(|one| one.retries > 0 || unanswered.contains(&one.inode));
    }
    all.sort_by_key(|one| std::cmp::Reverse(one.retries));
    all.truncate(MOST);
    all
}
