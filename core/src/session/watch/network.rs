//! Which of a step's connections are stuck, and whether they lead to its own nodes.

use std::net::IpAddr;

use super::memory::{MOST, Memory, Suspect};
use super::running::{Look, Seen};
use crate::faults::stuck_connection::{self, Facts, Link};
use crate::host::{Connection, Resolution};
use crate::model::families::Families;
use crate::model::fault::FaultId;
use crate::model::observation::Observation;
use crate::model::text::quote;

/// Congestion loses a packet once or twice. It does not lose the same one for this many seconds,
/// and so often.
const STUCK_SECONDS: u64 = 4;
const STUCK_RETRIES: u8 = 3;
const MANY_RETRIES: u8 = 5;
/// The most names that are resolved for an address that has none of its own.
const MAX_LOOKUPS: u64 = 64;
/// How many addresses are named in one look.
const MAX_ADDRESSES: usize = 4;

pub(super) fn examine(look: &Look<'_>, memory: &mut Memory) -> Option<Seen> {
    let timeouts = look.host.tcp_timeouts();
    let earlier = std::mem::replace(&mut memory.tcp_timeouts, timeouts);
    // The first look only takes the count: nothing can be stuck for long yet.
    let is_first = earlier.is_none() && look.step.age.as_secs() == 1;
    if look.peers.len() < 2 || is_first || (timeouts.is_some() && timeouts == earlier) {
        return None;
    }
    let mut troubled = look
        .host
        .connections(&|one| one.retries > 0 && !memory.outsiders.contains(&one.peer.ip()));
    troubled.sort_by_key(|one| std::cmp::Reverse(one.retries));
    troubled.truncate(MOST);
    let now = look.step.age.as_secs();
    memory.connections = follow(&memory.connections, &troubled, now);

    let mut stuck = Vec::new();
    for (connection, suspect) in troubled.iter().zip(&memory.connections) {
        let seconds = now.saturating_sub(suspect.since);
        if seconds >= STUCK_SECONDS && connection.retries >= STUCK_RETRIES {
            stuck.push((*connection, seconds));
        }
    }
    let seen = of_own_nodes(look, stuck, &mut memory.outsiders)?;
    Some((FaultId::NetworkUnavailable, seen))
}

/// A suspect for each connection.
fn follow(earlier: &[Suspect], troubled: &[Connection], now: u64) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for connection in troubled {
        let before = earlier
            .iter()
            .find(|one| one.id == connection.inode && has_made_no_progress(connection, one));
        suspects.push(Suspect {
            id: connection.inode,
            since: before.map_or(now, |before| before.since),
            retries: connection.retries,
        });
    }
    suspects
}

/// The count of retries starts anew with any progress. The pauses between them double, so a high
/// count may well stand still from one look to the next.
fn has_made_no_progress(connection: &Connection, before: &Suspect) -> bool {
    if !connection.is_open || connection.retries > before.retries {
        return true;
    }
    connection.retries == before.retries && connection.retries >= MANY_RETRIES
}

/// The first of these that a process of the step has to another of its nodes.
fn of_own_nodes(
    look: &Look<'_>,
    mut stuck: Vec<(Connection, u64)>,
    outsiders: &mut Vec<IpAddr>,
) -> Option<Observation> {
    stuck.first()?;
    let own = look.family.sockets(look.host, true);
    stuck.retain(|(connection, _)| own.contains(&connection.inode));
    stuck.sort_by_key(|(connection, _)| connection.peer.ip());
    stuck.dedup_by_key(|(connection, _)| connection.peer.ip());
    for (connection, seconds) in stuck.into_iter().take(MAX_ADDRESSES) {
        let Some(peer) = other_node_at(look, connection.peer.ip()) else {
            outsiders.push(connection.peer.ip());
            continue;
        };
        return Some(stuck_connection::judge(&Facts {
            connection,
            here: &quote(&look.step.node),
            peer: &quote(peer),
            seconds,
            interface: link_of(look, connection.local),
        }));
    }
    None
}

/// Whether a rank has an open connection to another host.
pub(super) fn ranks_talk(look: &Look<'_>) -> bool {
    let own = look.family.sockets(look.host, false);
    let talks =
        |one: &Connection| one.is_open && one.peer.ip() != one.local && own.contains(&one.inode);
    !look.host.connections(&talks).is_empty()
}

/// The step's node that has an address. A second interface is commonly named after its node, as
/// `n2-ib0` is.
fn other_node_at(look: &Look<'_>, address: IpAddr) -> Option<String> {
    let name = look.host.name_of(address).unwrap_or_default();
    let stem = name.rsplit_once('-').map_or("", |(stem, _)| stem);
    let named = [name.as_str(), stem]
        .into_iter()
        .find(|name| look.peers.contains(name));
    let families = if address.is_ipv4() {
        Families::V4
    } else {
        Families::V6
    };
    let resolves = |node: &String| look.host.resolve(node, families) == Resolution::Found(address);
    let node = named
        .map(String::from)
        .or_else(|| look.peers.sample(MAX_LOOKUPS).find(resolves))?;
    Some(node).filter(|node| *node != look.step.node)
}

fn link_of(look: &Look<'_>, address: IpAddr) -> Option<Link> {
    let interfaces = look.host.interfaces()?;
    let interface = interfaces.iter().find(|one| one.has_address(address))?;
    Some(Link {
        name: quote(&interface.name),
        mtu: quote(look.host.mtu(&interface.name)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_that_has_made_progress_starts_anew() {
        let earlier = [Suspect {
            id: 1,
            since: 2,
            retries: 3,
        }];
        for (inode, retries, since) in [(1, 4, 2), (1, 3, 8), (1, 1, 8), (2, 4, 8)] {
            let connection = Connection {
                inode,
                local: "10.0.0.1".parse().unwrap(),
                peer: "10.0.0.2:1".parse().unwrap(),
                is_open: true,
                retries,
                queued: 1,
            };
            assert_eq!(follow(&earlier, &[connection], 8)[0].since, since);
        }
    }
}
