//! The node's TCP connections, from the kernel's own records. No packet is sent.

use std::net::{IpAddr, SocketAddr};

use netlink_packet_sock_diag::inet::{InetResponseHeader, SocketId, StateFlags, Timer};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, TCP_ESTABLISHED};
use nix::unistd::getuid;
use serde::{Deserialize, Serialize};

use super::{Host, sock_diag};

/// Where `tcpi_bytes_acked` is in `struct tcp_info`, which only grows at its end. The crate's own
/// parser refuses the shorter one of kernels before 5.4.
const BYTES_ACKED: usize = 120;

/// One end of a connection, open or being opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Connection {
    pub inode: u64,
    pub owner: u32,
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// The peer has answered the request to connect.
    pub is_open: bool,
    /// How often in a row the same data was sent in vain.
    pub retries: u8,
    /// The bytes that the peer has not acknowledged.
    pub queued: u32,
    pub key: Key,
}

/// What the kernel finds a socket by, besides its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    family: u8,
    interface: u32,
    cookie: [u8; 8],
}

/// Which connections are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Connecting,
    Open,
    Listening,
    /// Those that were closed within the last minute. They belong to no process any more.
    Closed,
    /// About so many open ones, since a node may have very many. They come in the order of the
    /// kernel's hash table, so they are a fair sample, and much the same one each time.
    SomeOpen(usize),
}

impl Listing {
    /// As many as are listed unasked. Each takes two microseconds.
    pub const SOME_OPEN: Self = Self::SomeOpen(2048);
}

/// How often the node's connections have timed out and sent again. While these counts stand still
/// none is stuck, and none need be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timeouts {
    pub all: u64,
    pub connecting: u64,
}

impl Timeouts {
    /// Only its changes mean anything: `connecting` also counts some that `all` does not.
    pub fn of_open(self) -> i128 {
        i128::from(self.all) - i128::from(self.connecting)
    }
}

impl Connection {
    fn new(socket: &InetResponseHeader) -> Self {
        let id = &socket.socket_id;
        let peer = SocketAddr::new(id.destination_address.to_canonical(), id.destination_port);
        Self {
            inode: socket.inode.into(),
            owner: socket.uid,
            local: SocketAddr::new(id.source_address.to_canonical(), id.source_port),
            peer,
            is_open: socket.state == TCP_ESTABLISHED,
            // A reader that is merely slow sets another timer.
            retries: match socket.timer {
                Some(Timer::Retransmit(_, retries)) => retries,
                _ => 0,
            },
            queued: socket.send_queue,
            key: Key {
                family: if peer.is_ipv4() { AF_INET } else { AF_INET6 },
                interface: id.interface_id,
                cookie: id.cookie,
            },
        }
    }

    fn socket_id(&self) -> SocketId {
        SocketId {
            source_address: self.local.ip(),
            source_port: self.local.port(),
            destination_address: self.peer.ip(),
            destination_port: self.peer.port(),
            interface_id: self.key.interface,
            cookie: self.key.cookie,
        }
    }

    pub fn is_roots_or_ours(&self) -> bool {
        self.owner == 0 || self.owner == getuid().as_raw()
    }
}

impl Host {
    pub(crate) fn tcp_timeouts(&self) -> Option<Timeouts> {
        let table = self.attribute("/proc/net/netstat")?;
        Some(Timeouts {
            all: counter_in(&table, "TcpExt:", "TCPTimeouts")?,
            connecting: counter_in(&table, "TcpExt:", "TCPSynRetrans")?,
        })
    }

    /// The segments with new data that the whole node has sent.
    pub(crate) fn tcp_segments_sent(&self) -> Option<u64> {
        counter_in(
            &self.attribute("/proc/net/netstat")?,
            "TcpExt:",
            "TCPOrigDataSent",
        )
    }

    /// The connections for which `keep` holds.
    pub(crate) fn connections(
        &self,
        listing: Listing,
        keep: &dyn Fn(&Connection) -> bool,
    ) -> Vec<Connection> {
        let (states, most) = match listing {
            Listing::Connecting => (StateFlags::SYN_SENT, usize::MAX),
            Listing::Open => (StateFlags::ESTABLISHED, usize::MAX),
            Listing::Listening => (StateFlags::LISTEN, usize::MAX),
            Listing::Closed => (StateFlags::TIME_WAIT, usize::MAX),
            Listing::SomeOpen(most) => (StateFlags::ESTABLISHED, most),
        };
        let mut found = Vec::new();
        let listed = sock_diag::list(states, most, |socket| {
            found.extend(Some(Connection::new(socket)).filter(keep));
        });
        if let Err(error) = listed {
            log::info!("cannot list the node's connections: {error}");
        }
        found
    }

    /// How many bytes have got through since the connection was opened.
    pub(crate) fn bytes_acknowledged(&self, connection: &Connection) -> Option<u64> {
        let info = sock_diag::tcp_info(connection.key.family, connection.socket_id())?;
        Some(u64::from_ne_bytes(*info.get(BYTES_ACKED..)?.first_chunk()?))
    }

    /// The first part of an address's name.
    pub(crate) fn name_of(&self, address: IpAddr) -> Option<String> {
        let name = dns_lookup::lookup_addr(&address).ok()?;
        name.split('.').next().map(String::from)
    }
}

fn counter_in(table: &str, group: &str, wanted: &str) -> Option<u64> {
    let mut rows = table.lines().filter(|row| row.starts_with(group));
    let mut columns = rows.next()?.split(' ').zip(rows.next()?.split(' '));
    columns.find(|(name, _)| *name == wanted)?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn a_connection_of_this_process_is_listed_with_its_progress() {
        is_listed_with_its_progress("127.0.0.1", "127.0.0.1");
    }

    #[test]
    fn so_is_one_of_an_ipv6_socket() {
        is_listed_with_its_progress("127.0.0.1", "::ffff:127.0.0.1");
        // Not every machine has IPv6.
        if TcpListener::bind("[::1]:0").is_ok() {
            is_listed_with_its_progress("::1", "::1");
        }
    }

    fn is_listed_with_its_progress(server: &str, address: &str) {
        let listener = TcpListener::bind((server, 0)).unwrap();
        let peer = listener.local_addr().unwrap();
        let mut stream = TcpStream::connect((address, peer.port())).unwrap();
        let host = Host::local();
        let is_ours = |one: &Connection| one.peer == peer;
        assert_eq!(host.connections(Listing::Connecting, &is_ours), []);
        let [found] = host.connections(Listing::Open, &is_ours)[..] else {
            panic!("not one connection");
        };
        assert_eq!(
            (found.is_open, found.retries, found.local.ip(), found.owner),
            (true, 0, peer.ip(), getuid().as_raw())
        );
        assert!(host.sockets_of(std::process::id()).contains(&found.inode));

        let before = host.bytes_acknowledged(&found).unwrap();
        stream.write_all(b"12345").unwrap();
        // The answer carries the acknowledgement.
        let mut other_end = listener.accept().unwrap().0;
        other_end.read_exact(&mut [0; 5]).unwrap();
        other_end.write_all(b"1").unwrap();
        stream.read_exact(&mut [0]).unwrap();
        assert_eq!(host.bytes_acknowledged(&found), Some(before + 5));
    }

    #[test]
    fn a_sample_is_bounded_and_a_full_listing_is_whole() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let connect = |_| {
            (
                TcpStream::connect(server).unwrap(),
                listener.accept().unwrap(),
            )
        };
        let _open: Vec<_> = (0..200).map(connect).collect();
        let is_ours = |one: &Connection| one.peer == server || one.local == server;
        let count = |listing| Host::local().connections(listing, &is_ours).len();
        assert_eq!(count(Listing::Listening), 1);
        assert_eq!(count(Listing::Open), 400);
        assert!(count(Listing::SomeOpen(10)) < 400);
    }

    #[test]
    fn the_counts_of_timeouts_are_found_by_their_names() {
        let tree = Tree::new();
        tree.write(
            "/proc/net/netstat",
            "TcpExt: A TCPTimeouts TCPSynRetrans\nTcpExt: 1 42 3\nIpExt: C\nIpExt: 4",
        );
        let timeouts = tree.host().tcp_timeouts().unwrap();
        assert_eq!((timeouts.all, timeouts.of_open()), (42, 39));
    }
}
