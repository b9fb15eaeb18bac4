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

/// Drivers of Ethernet cards that appear as RDMA devices whether or not the site wants RDMA.
const ORDINARY_ETHERNET: [&str; 9] = [
    "irdma", "ice", "i40", "bnxt", "qed", "cxgb", "iw_", "mana", "hns",
];

/// One RDMA device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Adapter {
    /// Its name, such as `mlx5_0`.
    pub name: String,
    /// Its verbs node in /dev, if the kernel offers one.
    pub node: Option<String>,
    /// Why that node cannot be opened.
    pub denied: Option<String>,
}

impl Adapter {
    pub(crate) fn is_accessible(&self) -> bool {
        self.node.is_some() && self.denied.is_none()
    }
}

/// What a port is cabled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkLayer {
    /// InfiniBand or Omni-Path.
    InfiniBand,
    /// RoCE or iWARP.
    Ethernet,
    /// EFA, among others.
    Other,
}

/// One port of an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Port {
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
    pub index: u32,
    pub address: Ipv6Addr,
}

impl Host {
    /// Whether it is known to have no RDMA adapter.
    #[doc(hidden)]
    pub fn lacks_adapters(&self) -> bool {
        self.adapters().is_some_and(|adapters| adapters.is_empty())
    }

    /// The adapters, without any port query; `None` when sysfs cannot be read.
    pub(crate) fn adapters(&self) -> Option<Vec<Adapter>> {
        if self.no_devices {
            return Some(vec![]);
        }
        let mut adapters = Vec::new();
        for name in self.entries(ADAPTERS)? {
            adapters.push(Adapter {
                name,
                node: None,
                denied: None,
            });
        }
        if adapters.is_empty() {
            return Some(adapters);
        }
        for verbs in self.entries(VERBS)? {
            let owner = self.attribute(format!("{VERBS}/{verbs}/ibdev"));
            let Some(adapter) = adapters
                .iter_mut()
                .find(|one| Some(&one.name) == owner.as_ref())
            else {
                continue;
            };
            let node = format!("/dev/infiniband/{verbs}");
            adapter.denied = self.device_denied(&node);
            adapter.node = Some(node);
        }
        Some(adapters)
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
        // A group other than root's may be the one that all users are in.
        let open_to_a_group = about.gid() != 0 && about.mode() & 0o060 == 0o060;
        let denied = if self.for_anyone {
            !open_to_all && !open_to_a_group
        } else {
            cannot_be_opened(&path)
        };
        if !denied {
            return None;
        }
        if open_to_all {
            return Some("is closed to this job".into());
        }
        Some(format!("has mode {:o}", about.mode() & 0o777))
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
    pub(crate) fn ports(&self, adapter: &Adapter) -> Vec<Port> {
        let numbers = self.entries(format!("{ADAPTERS}/{}/ports", adapter.name));
        let numbers = numbers.unwrap_or_default().into_iter();
        numbers.map(|number| self.port(adapter, number)).collect()
    }

    fn port(&self, adapter: &Adapter, number: String) -> Port {
        let layer = self.adapter_attribute(adapter, &format!("ports/{number}/link_layer"));
        let mut port = Port {
            adapter: adapter.clone(),
            number,
            layer: match layer.as_deref() {
                Some("InfiniBand") => LinkLayer::InfiniBand,
                Some("Ethernet") => LinkLayer::Ethernet,
                _ => LinkLayer::Other,
            },
            state: None,
        };
        // It reads "4: ACTIVE".
        let state = self.port_attribute(&port, "state").unwrap_or_default();
        port.state = state.split_once(": ").map(|(_, name)| name.to_owned());
        port
    }

    pub(crate) fn is_iwarp(&self, adapter: &Adapter) -> bool {
        self.adapter_attribute(adapter, "node_type")
            .is_some_and(|kind| kind.contains("RNIC"))
    }

    /// One attribute of an adapter, such as `fw_ver`.
    pub(crate) fn adapter_attribute(&self, adapter: &Adapter, name: &str) -> Option<String> {
        self.attribute(format!("{ADAPTERS}/{}/{name}", adapter.name))
    }

    /// One attribute of a port, such as `rate`.
    pub(crate) fn port_attribute(&self, port: &Port, name: &str) -> Option<String> {
        if !self.may_block() {
            return None;
        }
        self.adapter_attribute(&port.adapter, &format!("ports/{}/{name}", port.number))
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

    /// Whether it is an Ethernet card that happens to offer RDMA.
    pub(crate) fn is_ordinary_ethernet(&self, adapter: &Adapter) -> bool {
        ORDINARY_ETHERNET
            .iter()
            .any(|driver| self.driver_is(adapter, driver))
    }

    /// The size in bytes of one of an adapter's PCI regions.
    pub(crate) fn bar_size(&self, adapter: &Adapter, bar: usize) -> Option<u64> {
        let regions = self.adapter_attribute(adapter, "device/resource")?;
        let mut bounds = regions
            .lines()
            .nth(bar)?
            .split_whitespace()
            .map(hexadecimal);
        let (start, end) = (bounds.next()??, bounds.next()??);
        if end <= start {
            return None;
        }
        (end - start).checked_add(1)
    }

    /// Whether an entry of a port's GID table is known to be empty, or past the table's end.
    pub(crate) fn gid_is_empty(&self, port: &Port, index: u32) -> bool {
        let table = format!(
            "{ADAPTERS}/{}/ports/{}/gids",
            port.adapter.name, port.number
        );
        if !self.has(format!("{table}/{index}")) {
            return self.has(format!("{table}/0"));
        }
        // Older kernels show an unused entry as the link-local prefix alone.
        self.gid_address(port, index)
            .is_some_and(|address| address.to_bits() << 64 == 0)
    }

    fn gid_address(&self, port: &Port, index: u32) -> Option<Ipv6Addr> {
        self.port_attribute(port, &format!("gids/{index}"))?
            .parse()
            .ok()
    }

    /// The first RoCE v2 entry with a routable address.
    pub(crate) fn routable_gid(&self, port: &Port) -> Option<Gid> {
        for index in 0..GIDS_SEARCHED {
            let Some(address) = self.gid_address(port, index) else {
                continue;
            };
            if address.is_unspecified() || address.is_unicast_link_local() {
                continue;
            }
            let kind = self.port_attribute(port, &format!("gid_attrs/types/{index}"));
            if kind.is_some_and(|kind| kind.contains("v2")) {
                return Some(Gid { index, address });
            }
        }
        None
    }

    /// The tightest limits that this process's rdma cgroups set for an adapter.
    pub(crate) fn rdma_cgroup_limits(&self, adapter: &Adapter) -> CgroupLimits {
        let memberships = self.attribute("/proc/self/cgroup").unwrap_or_default();
        let mut limits = CgroupLimits::default();
        for group in memberships.lines().flat_map(rdma_groups) {
            let table = self.attribute(group.join("rdma.max")).unwrap_or_default();
            for row in table.lines() {
                if row.split(' ').next() == Some(&adapter.name) {
                    limits.handles = tighter(limits.handles, row, "hca_handle=");
                    limits.objects = tighter(limits.objects, row, "hca_object=");
                }
            }
        }
        limits
    }
}

/// What `rdma.max` allows on one adapter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CgroupLimits {
    pub handles: Option<u32>,
    pub objects: Option<u32>,
}

/// The group of a line of /proc/self/cgroup and those above it, if they can limit RDMA.
fn rdma_groups(membership: &str) -> Vec<PathBuf> {
    let mut fields = membership.splitn(3, ':').skip(1);
    let mount = match fields.next() {
        Some("") => Path::new("/sys/fs/cgroup"),
        Some("rdma") => Path::new("/sys/fs/cgroup/rdma"),
        _ => return Vec::new(),
    };
    let group = Path::new(fields.next().unwrap_or_default().trim_start_matches('/'));
    group.ancestors().map(|above| mount.join(above)).collect()
}

/// The lower of `limit` and the number after `key` in a row of `rdma.max`.
fn tighter(limit: Option<u32>, row: &str, key: &str) -> Option<u32> {
    let here = row
        .split(' ')
        .find_map(|field| field.strip_prefix(key)?.parse().ok());
    here.into_iter().chain(limit).min()
}

fn cannot_be_opened(device: &Path) -> bool {
    let Err(error) = File::options().read(true).write(true).open(device) else {
        return false;
    };
    error.kind() == ErrorKind::PermissionDenied || error.raw_os_error() == Some(nix::libc::ENXIO)
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn the_tightest_cgroup_on_the_way_up_counts() {
        let tree = Tree::new();
        tree.adapter("mlx5_1", "1: CA");
        tree.write("/proc/self/cgroup", "3:cpu:/other\n0::/job/step");
        tree.write(
            "/sys/fs/cgroup/job/rdma.max",
            "mlx5_1 hca_handle=2 hca_object=max",
        );
        tree.write(
            "/sys/fs/cgroup/job/step/rdma.max",
            "mlx5_10 hca_handle=1 hca_object=1\nmlx5_1 hca_handle=4 hca_object=90",
        );
        let host = tree.host();
        let limits = host.rdma_cgroup_limits(&host.adapters().unwrap()[0]);
        assert_eq!((limits.handles, limits.objects), (Some(2), Some(90)));
    }

    #[test]
    fn empty_gid_entries_in_each_form() {
        let tree = Tree::new();
        tree.adapter("rxe0", "1: CA");
        let gids = ["fe80::1", "::", "fe80::", "::ffff:10.0.0.1"];
        for (index, address) in gids.into_iter().enumerate() {
            tree.write(&format!("{ADAPTERS}/rxe0/ports/1/gids/{index}"), address);
            tree.write(
                &format!("{ADAPTERS}/rxe0/ports/1/gid_attrs/types/{index}"),
                "RoCE v2",
            );
        }
        let host = tree.host();
        let port = &host.ports(&host.adapters().unwrap()[0])[0];
        let empty = [0, 1, 2, 3, 4].map(|index| host.gid_is_empty(port, index));
        assert_eq!(empty, [false, true, true, false, true]);
        assert_eq!(host.routable_gid(port).unwrap().index, 3);
    }
}
