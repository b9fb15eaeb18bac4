//! RDMA adapters, through sysfs alone: libibverbs can wait seconds for a missing device node.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::net::Ipv6Addr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Host;

const ADAPTERS: &str = "/sys/class/infiniband";
const VERBS: &str = "/sys/class/infiniband_verbs";
/// How far a GID table is searched for an entry to suggest.
const GIDS_SEARCHED: u32 = 32;

/// One RDMA device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adapter {
    /// Its name, such as `mlx5_0`.
    pub name: String,
    /// Its verbs node in /dev, if the kernel offers one.
    pub(crate) node: Option<String>,
    /// Why that node cannot be opened.
    pub(crate) denied: Option<String>,
}

impl Adapter {
    pub(crate) fn is_accessible(&self) -> bool {
        self.node.is_some() && self.denied.is_none()
    }
}

/// What a port is cabled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkLayer {
    /// InfiniBand or Omni-Path.
    InfiniBand,
    /// RoCE or iWARP.
    Ethernet,
    /// EFA, among others.
    Other,
}

/// One port of an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// Its adapter.
    pub adapter: Adapter,
    /// Its number, from 1.
    pub number: String,
    /// Its link layer.
    pub layer: LinkLayer,
    /// `ACTIVE`, `DOWN` and so on; `None` if it cannot be read.
    pub state: Option<String>,
}

impl Port {
    /// As UCX spells it: `mlx5_0:1`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.adapter.name, self.number)
    }

    /// Whether it is known to be active.
    pub fn is_active(&self) -> bool {
        self.state
            .as_deref()
            .is_some_and(|state| state.starts_with("ACTIVE"))
    }

    /// Whether a job may be able to use it.
    pub(crate) fn may_work(&self) -> bool {
        self.adapter.is_accessible() && (self.is_active() || self.state.is_none())
    }
}

/// One entry of a RoCE port's GID table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gid {
    pub address: Ipv6Addr,
    pub v2: bool,
}

impl Host {
    /// The adapters, without any port query; `None` when sysfs cannot be read.
    #[doc(hidden)]
    pub fn adapters(&self) -> Option<Vec<Adapter>> {
        let names = if self.no_devices {
            vec![]
        } else {
            self.entries(ADAPTERS)?
        };
        if names.is_empty() {
            return Some(vec![]);
        }
        let owner = |node: String| Some((self.attribute(format!("{VERBS}/{node}/ibdev"))?, node));
        let nodes: Vec<_> = self.entries(VERBS)?.into_iter().filter_map(owner).collect();
        let describe = |name: String| {
            let node = nodes
                .iter()
                .find(|(owner, _)| *owner == name)
                .map(|(_, node)| format!("/dev/infiniband/{node}"));
            Adapter {
                name,
                denied: node.as_deref().and_then(|node| self.device_denied(node)),
                node,
            }
        };
        Some(names.into_iter().map(describe).collect())
    }

    /// Why a device node cannot be opened for reading and writing. Only a real open meets the device cgroup.
    pub(crate) fn device_denied(&self, node: &str) -> Option<String> {
        let path = self.locate(node);
        let about = match fs::metadata(&path) {
            Ok(about) => about,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Some("does not exist".into());
            }
            Err(_) => return Some("cannot be reached".into()),
        };
        let open_to_all = about.mode() & 0o006 == 0o006;
        let denied = match self.for_anyone {
            true => !open_to_all && (about.gid() == 0 || about.mode() & 0o060 != 0o060),
            false => File::options()
                .read(true)
                .write(true)
                .open(&path)
                .is_err_and(|error| {
                    error.kind() == ErrorKind::PermissionDenied
                        || error.raw_os_error() == Some(nix::libc::ENXIO)
                }),
        };
        let why = if open_to_all {
            "is closed to this job".into()
        } else {
            format!("has mode {:o}", about.mode() & 0o777)
        };
        denied.then_some(why)
    }

    /// The administrator's files of rules for modprobe.
    pub(crate) fn modprobe_rules(&self) -> Vec<String> {
        let files = self.entries("/etc/modprobe.d").unwrap_or_default();
        files
            .iter()
            .filter_map(|name| self.attribute(format!("/etc/modprobe.d/{name}")))
            .collect()
    }

    /// An adapter's ports. Each state is a firmware query, which can block for a minute on a sick adapter.
    #[doc(hidden)]
    pub fn ports(&self, adapter: &Adapter) -> Vec<Port> {
        let describe = |number: String| {
            let directory = format!("{ADAPTERS}/{}/ports/{number}", adapter.name);
            let layer = match self.attribute(format!("{directory}/link_layer")).as_deref() {
                Some("InfiniBand") => LinkLayer::InfiniBand,
                Some("Ethernet") => LinkLayer::Ethernet,
                _ => LinkLayer::Other,
            };
            let state = self
                .may_block()
                .then(|| self.attribute(format!("{directory}/state")))
                .flatten();
            let state = state.and_then(|state| Some(state.split_once(": ")?.1.to_owned()));
            Port {
                adapter: adapter.clone(),
                number,
                layer,
                state,
            }
        };
        self.entries(format!("{ADAPTERS}/{}/ports", adapter.name))
            .into_iter()
            .flatten()
            .map(describe)
            .collect()
    }

    /// One attribute of an adapter, such as `fw_ver`.
    #[doc(hidden)]
    pub fn adapter_attribute(&self, adapter: &Adapter, name: &str) -> Option<String> {
        self.attribute(format!("{ADAPTERS}/{}/{name}", adapter.name))
    }

    /// One attribute of a port, such as `rate`.
    #[doc(hidden)]
    pub fn port_attribute(&self, port: &Port, name: &str) -> Option<String> {
        self.may_block().then(|| {
            self.adapter_attribute(&port.adapter, &format!("ports/{}/{name}", port.number))
        })?
    }

    /// Whether an adapter's driver is of this family. udev renames adapters, so the name is only a fallback.
    pub(crate) fn driver_is(&self, adapter: &Adapter, family: &str) -> bool {
        let link = fs::read_link(self.locate(format!("{ADAPTERS}/{}/device/driver", adapter.name)));
        let driver = link
            .ok()
            .and_then(|link| Some(link.file_name()?.to_str()?.to_owned()));
        driver
            .as_deref()
            .unwrap_or(&adapter.name)
            .starts_with(family)
    }

    /// The size in bytes of one of an adapter's PCI regions.
    pub(crate) fn bar_size(&self, adapter: &Adapter, bar: usize) -> Option<u64> {
        let regions = self.adapter_attribute(adapter, "device/resource")?;
        let mut bounds = regions.lines().nth(bar)?.split_whitespace();
        let mut bound = || u64::from_str_radix(bounds.next()?.trim_start_matches("0x"), 16).ok();
        let (start, end) = (bound()?, bound()?);
        end.checked_sub(start)
            .filter(|&span| span > 0)?
            .checked_add(1)
    }

    /// `Some(None)` for an entry that is empty or past the table's end; `None` if the table cannot be read.
    pub(crate) fn gid(&self, port: &Port, index: u32) -> Option<Option<Gid>> {
        let table = format!(
            "{ADAPTERS}/{}/ports/{}/gids",
            port.adapter.name, port.number
        );
        if !self.has(format!("{table}/{index}")) {
            return self.has(format!("{table}/0")).then_some(None);
        }
        let address: Ipv6Addr = self
            .port_attribute(port, &format!("gids/{index}"))?
            .parse()
            .ok()?;
        let v2 = self
            .port_attribute(port, &format!("gid_attrs/types/{index}"))
            .is_some_and(|kind| kind.contains("v2"));
        // Older kernels show an unused entry as the link-local prefix alone.
        Some((address.to_bits() << 64 != 0).then_some(Gid { address, v2 }))
    }

    /// The first RoCE v2 entry with a routable address.
    pub(crate) fn routable_gid(&self, port: &Port) -> Option<(u32, Gid)> {
        let mut entries =
            (0..GIDS_SEARCHED).filter_map(|index| Some((index, self.gid(port, index)??)));
        entries.find(|(_, gid)| gid.v2 && !gid.address.is_unicast_link_local())
    }

    /// The tightest `hca_handle` and `hca_object` limits that this process's rdma cgroups set for an adapter.
    pub(crate) fn rdma_cgroup_limits(&self, adapter: &Adapter) -> [Option<u32>; 2] {
        let memberships = self.attribute("/proc/self/cgroup").unwrap_or_default();
        let group = |line: &str| -> Option<(&str, PathBuf)> {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let mount = if controllers.is_empty() {
                "/sys/fs/cgroup"
            } else {
                "/sys/fs/cgroup/rdma"
            };
            matches!(controllers, "" | "rdma")
                .then(|| (mount, Path::new(mount).join(path.trim_start_matches('/'))))
        };
        let mut limits = [None, None];
        for (mount, group) in memberships.lines().filter_map(group) {
            let above = group
                .ancestors()
                .take_while(|directory| directory.starts_with(mount));
            for table in above.filter_map(|directory| self.attribute(directory.join("rdma.max"))) {
                let row = table
                    .lines()
                    .find(|row| row.split(' ').next() == Some(&adapter.name))
                    .unwrap_or_default();
                for (key, limit) in ["hca_handle=", "hca_object="].into_iter().zip(&mut limits) {
                    let here = row
                        .split(' ')
                        .find_map(|field| field.strip_prefix(key)?.parse::<u32>().ok());
                    *limit = here.into_iter().chain(*limit).min();
                }
            }
        }
        limits
    }
}
