//! Network interfaces and name resolution.

use std::net::IpAddr;

use dns_lookup::{AddrFamily, AddrInfoHints, LookupErrorKind, SockType, getaddrinfo};
use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use super::Host;
use super::files::{open_regular, read_bounded};
use crate::model::families::Families;

const NET: &str = "/sys/class/net";

/// An interface that is up and has an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub name: String,
    /// It has a carrier.
    pub running: bool,
    /// Its addresses, less the link-local IPv6 ones, which some libraries take and others do not.
    pub subnets: Vec<IpNet>,
}

impl Interface {
    pub fn is_loopback(&self) -> bool {
        self.name == "lo"
    }

    pub fn is_link_local_only(&self) -> bool {
        self.subnets.is_empty()
    }

    pub fn has_ipv4(&self) -> bool {
        self.subnets.iter().any(|subnet| subnet.addr().is_ipv4())
    }

    /// Whether its addresses are all in 169.254.0.0/16, where no two links need agree.
    pub fn has_only_link_local_ipv4(&self) -> bool {
        let is_such = |subnet: &IpNet| matches!(subnet, IpNet::V4(v4) if v4.addr().is_link_local());
        !self.subnets.is_empty() && self.subnets.iter().all(is_such)
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        self.subnets.iter().any(|subnet| subnet.addr() == address)
    }

    pub fn reaches(&self, address: IpAddr) -> bool {
        self.subnets.iter().any(|subnet| subnet.contains(&address))
    }
}

/// One address of an interface.
struct Address {
    interface: String,
    running: bool,
    subnet: IpNet,
}

impl Address {
    /// `None` for an interface that is down, and for what is no IP address.
    fn of(entry: InterfaceAddress) -> Option<Self> {
        if !entry.flags.contains(InterfaceFlags::IFF_UP) {
            return None;
        }
        Some(Self {
            subnet: IpNet::with_netmask(ip_of(entry.address?)?, ip_of(entry.netmask?)?).ok()?,
            running: entry.flags.contains(InterfaceFlags::IFF_RUNNING),
            interface: entry.interface_name,
        })
    }

    fn is_link_local(&self) -> bool {
        matches!(self.subnet.addr(), IpAddr::V6(address) if address.is_unicast_link_local())
    }
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    if let Some(v4) = address.as_sockaddr_in() {
        return Some(v4.ip().into());
    }
    Some(address.as_sockaddr_in6()?.ip().into())
}

/// What became of a look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resolution {
    /// The first address, which is the one that a simple client uses.
    Found(IpAddr),
    NoSuchName,
    /// The name service gave no answer; it may next time.
    Unknown,
}

impl Host {
    /// `None` when they cannot be read.
    pub(crate) fn interfaces(&self) -> Option<Vec<Interface>> {
        let addresses = match self.root {
            Some(_) => self.described_addresses()?,
            None => getifaddrs().ok()?.filter_map(Address::of).collect(),
        };
        let mut interfaces: Vec<Interface> = Vec::new();
        for address in addresses {
            if interfaces
                .iter()
                .all(|known| known.name != address.interface)
            {
                interfaces.push(Interface {
                    name: address.interface.clone(),
                    running: address.running,
                    subnets: Vec::new(),
                });
            }
            for interface in &mut interfaces {
                if interface.name == address.interface && !address.is_link_local() {
                    interface.subnets.push(address.subnet);
                }
            }
        }
        Some(interfaces)
    }

    fn described_addresses(&self) -> Option<Vec<Address>> {
        let mut addresses = Vec::new();
        for name in self.entries(NET)? {
            let carrier = self.attribute(format!("{NET}/{name}/carrier"));
            let listing = self.attribute(format!("{NET}/{name}/addresses"));
            for subnet in listing.unwrap_or_default().lines().flat_map(str::parse) {
                addresses.push(Address {
                    interface: name.clone(),
                    running: carrier.as_deref() != Some("0"),
                    subnet,
                });
            }
        }
        Some(addresses)
    }

    pub(crate) fn mtu(&self, interface: &str) -> Option<String> {
        self.attribute(format!("{NET}/{interface}/mtu"))
    }

    /// Whether an interface looks as if it led to no other node: a bridge with no port to a card, or
    /// a link such as the USB one to a management controller. Neither has the default route.
    pub(crate) fn may_lead_nowhere(&self, interface: &Interface) -> bool {
        let name = &interface.name;
        let is_a_local_link = interface.has_only_link_local_ipv4() && !self.is_a_pci_card(name);
        (is_a_local_link || self.is_closed_bridge(name)) && !self.has_default_route(name)
    }

    fn is_a_pci_card(&self, name: &str) -> bool {
        let bus = std::fs::read_link(self.locate(format!("{NET}/{name}/device/subsystem")));
        bus.is_ok_and(|bus| bus.ends_with("pci"))
    }

    /// Whether it is a bridge none of whose ports leads out of the node.
    fn is_closed_bridge(&self, name: &str) -> bool {
        if name == "lo" || !self.has(format!("{NET}/{name}/bridge")) {
            return false;
        }
        self.entries(format!("{NET}/{name}/brif"))
            .is_some_and(|ports| !ports.iter().any(|port| self.leads_out(port)))
    }

    /// Whether an interface is a network card, or a bond, VLAN or tunnel that leads to one.
    fn leads_out(&self, name: &str) -> bool {
        let about = self.entries(format!("{NET}/{name}")).unwrap_or_default();
        if about
            .iter()
            .any(|entry| entry == "device" || entry.starts_with("lower_"))
        {
            return true;
        }
        self.attribute(format!("{NET}/{name}/uevent"))
            .is_some_and(|uevent| uevent.contains("DEVTYPE="))
    }

    /// Whether it is known to have no default route, of either family.
    pub(crate) fn lacks_a_default_route(&self) -> bool {
        let ipv6 = self.attribute("/proc/net/ipv6_route");
        // The kernel lists one on `lo`, which only rejects.
        let is_of_ipv6 =
            |route: &str| route.split_whitespace().nth(1) == Some("00") && !route.ends_with(" lo");
        self.default_interfaces().is_some_and(|it| it.is_empty())
            && !ipv6.unwrap_or_default().lines().any(is_of_ipv6)
    }

    /// Whether the default route leaves through this interface.
    fn has_default_route(&self, interface: &str) -> bool {
        let interfaces = self.default_interfaces().unwrap_or_default();
        interfaces.iter().any(|it| it == interface)
    }

    /// Those through which a default route of IPv4 leaves. `None` if the routes cannot be read.
    fn default_interfaces(&self) -> Option<Vec<String>> {
        let interface_if_default = |route: &str| {
            let mut columns = route.split_whitespace();
            let (interface, destination) = (columns.next()?, columns.next()?);
            (destination == "00000000").then(|| interface.to_owned())
        };
        let routes = self.attribute("/proc/net/route")?;
        Some(routes.lines().filter_map(interface_if_default).collect())
    }

    pub(crate) fn resolve(&self, name: &str, families: Families) -> Resolution {
        if let Ok(address) = name.parse() {
            if families.allow(address) {
                return Resolution::Found(address);
            }
            return Resolution::NoSuchName;
        }
        if !self.may_block() {
            return Resolution::Unknown;
        }
        match self.root {
            Some(_) => self.resolve_in_hosts(name, families),
            None => ask_the_resolver(name, families),
        }
    }

    /// The loopback address that the first lines of /etc/hosts give this host's own name, as Debian's
    /// installer has it. It cannot block.
    pub(crate) fn own_name_on_loopback(&self) -> Option<IpAddr> {
        let file = open_regular(&self.locate("/etc/hosts"))?;
        let start = read_bounded(file, 4096)?;
        let name = self.host_name()?;
        address_in(&String::from_utf8_lossy(&start), &name, Families::Both)
            .filter(IpAddr::is_loopback)
    }

    fn resolve_in_hosts(&self, name: &str, families: Families) -> Resolution {
        let hosts = self.attribute("/etc/hosts").unwrap_or_default();
        address_in(&hosts, name, families).map_or(Resolution::NoSuchName, Resolution::Found)
    }
}

fn address_in(hosts: &str, name: &str, families: Families) -> Option<IpAddr> {
    hosts.lines().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        (families.allow(address) && words.any(|word| word == name)).then_some(address)
    })
}

fn ask_the_resolver(name: &str, families: Families) -> Resolution {
    let srun_facts = AddrInfoHints {
        address: match families {
            Families::V4 => AddrFamily::Inet.into(),
            Families::V6 => AddrFamily::Inet6.into(),
            Families::Both => 0,
        },
        socktype: SockType::Stream.into(),
        ..AddrInfoHints::default()
    };
    match getaddrinfo(Some(name), None, Some(srun_facts)) {
        Ok(found) => match found.flatten().next() {
            Some(first) => Resolution::Found(first.sockaddr.ip()),
            None => Resolution::Unknown,
        },
        Err(error) => match error.kind() {
            LookupErrorKind::NoName | LookupErrorKind::NoData => Resolution::NoSuchName,
            _ => Resolution::Unknown,
        },
    }
}

#[cfg(test)]
mod tests {
    use crate::host::tree::Tree;

    #[test]
    fn an_interface_with_only_a_link_local_address_is_kept_and_marked() {
        let tree = Tree::new();
        tree.write("/sys/class/net/eth0/addresses", "fe80::1/64\n10.0.0.1/24");
        tree.write("/sys/class/net/ib0/addresses", "fe80::2/64");
        tree.write("/sys/class/net/unused/addresses", "");
        let interfaces = tree.host().interfaces().unwrap();
        let found: Vec<_> = interfaces
            .iter()
            .map(|one| (one.name.as_str(), one.is_link_local_only()))
            .collect();
        assert_eq!(found, [("eth0", false), ("ib0", true)]);
        assert!(interfaces[0].reaches("10.0.0.9".parse().unwrap()));
        assert!(!interfaces[0].reaches("10.0.1.1".parse().unwrap()));
    }
}
