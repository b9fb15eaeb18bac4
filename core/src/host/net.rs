//! Network interfaces and name resolution.

use std::net::IpAddr;
use std::str::FromStr;

use dns_lookup::{AddrFamily, AddrInfoHints, LookupErrorKind, SockType, getaddrinfo};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use super::Host;
use crate::faults::slurm_node_address::check::Families;

const NET: &str = "/sys/class/net";

/// An address and the length of its network's prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subnet {
    pub address: IpAddr,
    pub prefix: u32,
}

impl Subnet {
    pub fn contains(&self, other: IpAddr) -> bool {
        match (self.address, other) {
            (IpAddr::V4(a), IpAddr::V4(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.prefix.min(32)
            }
            (IpAddr::V6(a), IpAddr::V6(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.prefix.min(128)
            }
            _ => false,
        }
    }
}

impl FromStr for Subnet {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (address, prefix) = text.split_once('/').ok_or(())?;
        Ok(Self {
            address: address.parse().map_err(drop)?,
            prefix: prefix.parse().map_err(drop)?,
        })
    }
}

/// An interface that is up and has an address other than a link-local IPv6 one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// Its name.
    pub name: String,
    /// It has a carrier.
    pub(crate) running: bool,
    pub(crate) subnets: Vec<Subnet>,
}

impl Interface {
    /// Whether it is `lo`.
    pub fn is_loopback(&self) -> bool {
        self.name == "lo"
    }

    pub(crate) fn has_ipv4(&self) -> bool {
        self.subnets.iter().any(|subnet| subnet.address.is_ipv4())
    }

    pub(crate) fn reaches(&self, address: IpAddr) -> bool {
        self.subnets.iter().any(|subnet| subnet.contains(address))
    }
}

/// What became of a look-up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Resolution {
    /// The first address, which is the one that Slurm and Hydra use.
    Found(IpAddr),
    NoSuchName,
    /// The name service gave no answer; it may next time.
    Unknown,
}

impl Host {
    /// `None` when they cannot be read.
    #[doc(hidden)]
    pub fn interfaces(&self) -> Option<Vec<Interface>> {
        let all = if self.root.is_some() {
            self.described_addresses()?
        } else {
            live_addresses()?
        };
        let mut interfaces: Vec<Interface> = Vec::new();
        for (name, running, subnet) in all {
            match interfaces
                .iter_mut()
                .find(|interface| interface.name == name)
            {
                _ if matches!(subnet.address, IpAddr::V6(address) if address.is_unicast_link_local()) =>
                    {}
                Some(interface) => interface.subnets.push(subnet),
                None => interfaces.push(Interface {
                    name,
                    running,
                    subnets: vec![subnet],
                }),
            }
        }
        Some(interfaces)
    }

    fn described_addresses(&self) -> Option<Vec<(String, bool, Subnet)>> {
        let mut all = Vec::new();
        for name in self.entries(NET)? {
            let running = self
                .attribute(format!("{NET}/{name}/carrier"))
                .is_none_or(|carrier| carrier != "0");
            let addresses = self
                .attribute(format!("{NET}/{name}/addresses"))
                .unwrap_or_default();
            all.extend(
                addresses
                    .lines()
                    .filter_map(|line| Some((name.clone(), running, line.parse().ok()?))),
            );
        }
        Some(all)
    }

    /// An interface's MTU.
    #[doc(hidden)]
    pub fn mtu(&self, interface: &str) -> Option<String> {
        self.attribute(format!("{NET}/{interface}/mtu"))
    }

    /// The bridges none of whose ports is a network card, or a bond, VLAN or tunnel that leads to one.
    pub(crate) fn closed_bridges(&self) -> Vec<String> {
        let leads_out = |port: &String| {
            let about = self.entries(format!("{NET}/{port}")).unwrap_or_default();
            about
                .iter()
                .any(|entry| entry == "device" || entry.starts_with("lower_"))
                || self
                    .attribute(format!("{NET}/{port}/uevent"))
                    .is_some_and(|uevent| uevent.contains("DEVTYPE="))
        };
        let closed = |name: &String| {
            name != "lo"
                && self.has(format!("{NET}/{name}/bridge"))
                && self
                    .entries(format!("{NET}/{name}/brif"))
                    .is_some_and(|ports| !ports.iter().any(leads_out))
        };
        self.entries(NET)
            .unwrap_or_default()
            .into_iter()
            .filter(closed)
            .collect()
    }

    /// Whether the default route leaves through this interface.
    pub(crate) fn has_default_route(&self, interface: &str) -> bool {
        let routes = self.attribute("/proc/net/route").unwrap_or_default();
        routes
            .lines()
            .any(|route| route.split_whitespace().take(2).eq([interface, "00000000"]))
    }

    pub(crate) fn resolve(&self, name: &str, families: Families) -> Resolution {
        if let Ok(address) = name.parse() {
            return if families.allow(address) {
                Resolution::Found(address)
            } else {
                Resolution::NoSuchName
            };
        }
        if !self.may_block() {
            return Resolution::Unknown;
        }
        if self.root.is_some() {
            let hosts = self.attribute("/etc/hosts").unwrap_or_default();
            let naming = hosts
                .lines()
                .filter(|line| line.split_whitespace().skip(1).any(|word| word == name));
            let mut addresses =
                naming.filter_map(|line| line.split_whitespace().next()?.parse().ok());
            return addresses
                .find(|&address| families.allow(address))
                .map_or(Resolution::NoSuchName, Resolution::Found);
        }
        let address = match families {
            Families::V4 => AddrFamily::Inet.into(),
            Families::V6 => AddrFamily::Inet6.into(),
            Families::Both => 0,
        };
        let hints = AddrInfoHints {
            address,
            socktype: SockType::Stream.into(),
            ..AddrInfoHints::default()
        };
        match getaddrinfo(Some(name), None, Some(hints)).map(|found| found.flatten().next()) {
            Ok(Some(first)) => Resolution::Found(first.sockaddr.ip()),
            Err(error)
                if matches!(
                    error.kind(),
                    LookupErrorKind::NoName | LookupErrorKind::NoData
                ) =>
            {
                Resolution::NoSuchName
            }
            _ => Resolution::Unknown,
        }
    }
}

fn live_addresses() -> Option<Vec<(String, bool, Subnet)>> {
    let ip = |address: SockaddrStorage| match (address.as_sockaddr_in(), address.as_sockaddr_in6())
    {
        (Some(v4), _) => Some(IpAddr::V4(v4.ip())),
        (_, v6) => Some(IpAddr::V6(v6?.ip())),
    };
    let up = nix::ifaddrs::getifaddrs()
        .ok()?
        .filter(|entry| entry.flags.contains(InterfaceFlags::IFF_UP));
    let described = up.filter_map(|entry| {
        let prefix = match ip(entry.netmask?)? {
            IpAddr::V4(mask) => mask.to_bits().leading_ones(),
            IpAddr::V6(mask) => mask.to_bits().leading_ones(),
        };
        let subnet = Subnet {
            address: ip(entry.address?)?,
            prefix,
        };
        Some((
            entry.interface_name,
            entry.flags.contains(InterfaceFlags::IFF_RUNNING),
            subnet,
        ))
    });
    Some(described.collect())
}
