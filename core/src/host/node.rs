//! The node as one look sees it. Each thing is read when it is first asked for, and only once.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::path::Path;

use super::LinkLayer;
use super::{Adapter, Directory, Host, Interface, Port, SHM};
use crate::model::text::{list, quote};

pub(crate) struct Node<'a> {
    pub host: &'a Host,
    given_name: Option<&'a str>,
    name: OnceCell<String>,
    shm: OnceCell<Directory>,
    adapters: OnceCell<Option<Vec<Adapter>>>,
    ports: OnceCell<Vec<Port>>,
    interfaces: OnceCell<Option<Vec<Interface>>>,
}

impl<'a> Node<'a> {
    /// Without a name, it goes by its short host name.
    pub fn new(host: &'a Host, name: Option<&'a str>) -> Self {
        Self {
            host,
            given_name: name,
            name: OnceCell::new(),
            shm: OnceCell::new(),
            adapters: OnceCell::new(),
            ports: OnceCell::new(),
            interfaces: OnceCell::new(),
        }
    }

    /// Fit to print.
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| match self.given_name {
            Some(name) => quote(name),
            None => quote(self.host.short_name()),
        })
    }

    pub fn shm(&self) -> &Directory {
        self.shm.get_or_init(|| self.host.directory(Path::new(SHM)))
    }

    /// `None` when sysfs cannot be read.
    pub fn known_adapters(&self) -> Option<&[Adapter]> {
        self.adapters
            .get_or_init(|| self.host.adapters())
            .as_deref()
    }

    pub fn adapters(&self) -> &[Adapter] {
        self.known_adapters().unwrap_or_default()
    }

    pub fn has_driver(&self, family: &str) -> bool {
        self.adapters()
            .iter()
            .any(|adapter| self.host.driver_is(adapter, family))
    }

    /// Every port with its state. Ask only once something is found, or the job or the site names
    /// the fabric.
    pub fn ports(&self) -> &[Port] {
        self.ports.get_or_init(|| {
            let adapters = self.adapters().iter();
            adapters
                .flat_map(|adapter| self.host.ports(adapter))
                .collect()
        })
    }

    pub fn working_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports().iter().filter(|port| port.may_work())
    }

    /// The ports that are meant for the fabric. Beside InfiniBand, an Ethernet port is taken to be
    /// for management, and so is an ordinary Ethernet card beside any other adapter.
    pub fn fabric_ports(&self) -> Vec<&Port> {
        let mut ports: Vec<&Port> = self.ports().iter().collect();
        if ports.iter().any(|port| port.layer == LinkLayer::InfiniBand) {
            ports.retain(|port| port.layer == LinkLayer::InfiniBand);
        }
        if ports
            .iter()
            .any(|port| !self.host.is_ordinary_ethernet(&port.adapter))
        {
            ports.retain(|port| !self.host.is_ordinary_ethernet(&port.adapter));
        }
        ports
    }

    /// Whether it is known to have no RDMA adapter, and none of Slingshot, BXI and Aries.
    pub fn lacks_a_fabric(&self) -> bool {
        self.known_adapters().is_some_and(<[_]>::is_empty)
            && !self.host.has("/sys/class/cxi")
            && !self.host.has("/sys/class/bxi")
            && !self.has_aries()
    }

    pub fn has_aries(&self) -> bool {
        self.host.has("/sys/class/gni")
    }

    /// Whether it has an NVIDIA or AMD GPU for computing.
    pub fn has_cuda_or_rocm(&self) -> bool {
        self.host.has("/dev/nvidiactl") || self.host.has("/dev/kfd")
    }

    /// Whether it may have any accelerator. A management controller gives a server /dev/dri too.
    pub fn may_have_gpu(&self) -> bool {
        self.has_cuda_or_rocm() || self.host.has("/dev/accel") || self.host.has("/dev/dri")
    }

    /// Every interface with an address of any kind; `None` when they cannot be read.
    pub fn all_interfaces(&self) -> Option<&[Interface]> {
        self.interfaces
            .get_or_init(|| self.host.interfaces())
            .as_deref()
    }

    /// The same, less those that have only a link-local IPv6 address.
    pub fn interfaces(&self) -> Option<Vec<&Interface>> {
        let all = self.all_interfaces()?.iter();
        Some(all.filter(|one| !one.is_link_local_only()).collect())
    }

    /// The interface that leads to these addresses of other hosts, or else the first that may.
    pub fn uplink(&self, peers: &[IpAddr]) -> Option<&Interface> {
        let mut interfaces = self.interfaces()?;
        interfaces.retain(|one| !one.is_loopback());
        let reaches_a_peer = |one: &&Interface| peers.iter().any(|&peer| one.reaches(peer));
        let direct = interfaces.iter().copied().find(reaches_a_peer);
        direct.or_else(|| {
            interfaces
                .into_iter()
                .find(|one| !self.host.may_lead_nowhere(one))
        })
    }

    /// Whether an address is known to be this node's own.
    pub fn has_address(&self, address: IpAddr) -> bool {
        let interfaces = self.all_interfaces().unwrap_or_default();
        address.is_loopback() || interfaces.iter().any(|one| one.has_address(address))
    }

    /// What it has that could reach another node, for a message.
    pub fn inventory(&self) -> String {
        let mut names: Vec<_> = self.ports().iter().map(describe).collect();
        for interface in self.interfaces().unwrap_or_default() {
            if !interface.is_loopback() {
                names.push(interface.name.clone());
            }
        }
        format!("{} has {}", self.name(), list(names))
    }
}

fn describe(port: &Port) -> String {
    if !port.adapter.is_accessible() {
        return format!("{} (not accessible)", port.name());
    }
    match &port.state {
        Some(state) if !port.is_active() => format!("{} ({state})", port.name()),
        _ => port.name(),
    }
}
