//! The node's TCP connections, from the kernel's own records. No packet is sent.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

use super::Host;

/// Of `sock_diag(7)` and `netlink(7)`.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_A_DUMP: u16 = 0x301;
const HEADER: usize = 16;
const REQUEST: usize = 72;
const IPV4: u8 = 2;
const IPV6: u8 = 10;
const TCP: u8 = 6;
const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
/// The timer that runs while data is unacknowledged. A reader that is merely slow sets another.
const RETRANSMISSION_TIMER: u8 = 1;

/// One end of a connection, open or being opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Connection {
    pub inode: u64,
    pub local: IpAddr,
    pub peer: SocketAddr,
    /// The peer has answered the request to connect.
    pub is_open: bool,
    /// How often in a row the same data was sent in vain.
    pub retries: u8,
    /// The bytes that the peer has not acknowledged.
    pub queued: u32,
}

impl Host {
    /// How often any connection of the node has timed out and sent again. While this stands still
    /// none is stuck, and none need be listed.
    pub(crate) fn tcp_timeouts(&self) -> Option<u64> {
        let table = self.attribute("/proc/net/netstat")?;
        let mut rows = table.lines().filter(|row| row.starts_with("TcpExt:"));
        let mut columns = rows.next()?.split(' ').zip(rows.next()?.split(' '));
        columns
            .find(|(name, _)| *name == "TCPTimeouts")?
            .1
            .parse()
            .ok()
    }

    /// The connections for which `keep` holds.
    pub(crate) fn connections(&self, keep: &dyn Fn(&Connection) -> bool) -> Vec<Connection> {
        let mut found = Vec::new();
        for family in [IPV4, IPV6] {
            if let Err(error) = list(family, keep, &mut found) {
                log::info!("cannot list the node's connections: {error}");
            }
        }
        found
    }

    /// The first part of an address's name.
    pub(crate) fn name_of(&self, address: IpAddr) -> Option<String> {
        let name = dns_lookup::lookup_addr(&address).ok()?;
        name.split('.').next().map(String::from)
    }
}

fn list(
    family: u8,
    keep: &dyn Fn(&Connection) -> bool,
    found: &mut Vec<Connection>,
) -> nix::Result<()> {
    let kernel = socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )?;
    send(kernel.as_raw_fd(), &request(family), MsgFlags::empty())?;
    let mut buffer = vec![0; 32 << 10];
    loop {
        let length = recv(kernel.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let mut rest = buffer.get(..length).unwrap_or_default();
        while !rest.is_empty() {
            // The last message is of another type, as is an error.
            let Some((body, after)) = split_message(rest) else {
                return Ok(());
            };
            found.extend(parse(body).filter(keep));
            rest = after;
        }
    }
}

/// A netlink header, and `struct inet_diag_req_v2`.
fn request(family: u8) -> Vec<u8> {
    let states: u32 = 1 << ESTABLISHED | 1 << SYN_SENT;
    let mut bytes = Vec::new();
    bytes.extend((REQUEST as u32).to_ne_bytes());
    bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes.extend(REQUEST_A_DUMP.to_ne_bytes());
    bytes.resize(HEADER, 0);
    bytes.extend([family, TCP, 0, 0]);
    bytes.extend(states.to_ne_bytes());
    bytes.resize(REQUEST, 0);
    bytes
}

/// The body of the first message, and the messages after it.
fn split_message(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = usize::try_from(u32::from_ne_bytes(field(bytes, 0)?)).ok()?;
    if u16::from_ne_bytes(field(bytes, 4)?) != SOCK_DIAG_BY_FAMILY {
        return None;
    }
    let after = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((bytes.get(HEADER..length)?, after))
}

/// `struct inet_diag_msg`.
fn parse(body: &[u8]) -> Option<Connection> {
    let [family, state, timer, retries] = field(body, 0)?;
    let port = u16::from_be_bytes(field(body, 6)?);
    Some(Connection {
        local: address(family, body, 8)?,
        peer: SocketAddr::new(address(family, body, 24)?, port),
        is_open: state == ESTABLISHED,
        retries: if timer == RETRANSMISSION_TIMER {
            retries
        } else {
            0
        },
        queued: u32::from_ne_bytes(field(body, 60)?),
        inode: u32::from_ne_bytes(field(body, 68)?).into(),
    })
}

fn address(family: u8, body: &[u8], offset: usize) -> Option<IpAddr> {
    if family == IPV4 {
        return Some(field::<4>(body, offset)?.into());
    }
    Some(IpAddr::from(field::<16>(body, offset)?).to_canonical())
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn a_connection_of_this_process_is_listed() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = listener.local_addr().unwrap();
        let _stream = TcpStream::connect(peer).unwrap();
        let host = Host::local();
        let [found] = host.connections(&|one| one.peer == peer)[..] else {
            panic!("not one connection");
        };
        assert_eq!(
            (found.is_open, found.retries, found.local),
            (true, 0, peer.ip())
        );
        assert!(host.sockets_of(std::process::id()).contains(&found.inode));
    }

    #[test]
    fn the_count_of_timeouts_is_found_by_its_name() {
        let tree = Tree::new();
        tree.write(
            "/proc/net/netstat",
            "TcpExt: A TCPTimeouts B\nTcpExt: 1 42 3\nIpExt: C\nIpExt: 4",
        );
        assert_eq!(tree.host().tcp_timeouts(), Some(42));
    }
}
