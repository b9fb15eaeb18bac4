//! UCX.

pub(crate) mod conf;
pub(crate) mod lists;
mod routes;
mod settings;

use std::cell::OnceCell;
use std::path::Path;
use std::path::PathBuf;

use super::{
    Bridges, Exposure, Flaw, GidChoice, OnTcp, Segments, Stack, Stacks, WhenShort, WhenUnusable,
    WithoutRdmaCm,
};
use crate::host::{Adapter, Apart, Port};
use crate::model::observation::{Likelihood, Usage};
use crate::model::repair::Repair;
use crate::model::text::quote;
use lists::Release;

pub(crate) const TRANSPORTS: &str = "UCX_TLS";
const DEVICES: &str = "UCX_NET_DEVICES";
const DIRECTORY: &str = "UCX_POSIX_DIR";
const GID_INDEX: &str = "UCX_IB_GID_INDEX";
const LISTENERS: &str = "UCX_SOCKADDR_TLS_PRIORITY";

/// Its receive buffers and FIFO, which it writes in full at start.
const BYTES_PER_RANK: u64 = 4_292_720 + 36_864;
/// The longest list of devices that it takes.
const MAX_DEVICES: usize = 64;

#[derive(Default)]
pub(crate) struct Ucx {
    release: OnceCell<Release>,
    files: OnceCell<Vec<String>>,
}

impl Stack for Ucx {
    fn name(&self) -> &'static str {
        "UCX"
    }

    fn owns(&self, library: &str) -> bool {
        matches!(library, "libucp" | "libuct")
    }

    /// `Seen` only where there is no falling back from it.
    fn usage(&self, stacks: &Stacks<'_>) -> Usage {
        if let Some(mpi) = stacks.mpi() {
            return mpi.ucx_usage(stacks);
        }
        // Without an MPI it may never contact a peer: ucx_info does not.
        stacks.weigh(|linkage| {
            if linkage.needs("libucp") {
                return Usage::Hinted;
            }
            Usage::Unused
        })
    }

    fn fabric_usage(&self, stacks: &Stacks<'_>) -> Usage {
        let usage = self.usage(stacks);
        if usage <= Usage::Opaque {
            return usage;
        }
        let adapters = stacks.node.adapters();
        let has_an_adapter =
            adapters.is_empty() || adapters.iter().any(|one| self.may_use_adapter(stacks, one));
        if has_an_adapter && self.transports(stacks).allow_verbs(true) {
            return usage;
        }
        stacks.switched_off(usage)
    }

    fn is_told_to_use_tcp(&self, stacks: &Stacks<'_>) -> bool {
        let mut adapters = stacks.node.adapters().iter();
        !adapters.any(|one| self.may_use_adapter(stacks, one))
            || !self.transports(stacks).allow_verbs(true)
    }

    fn why_on_tcp(&self, stacks: &Stacks<'_>) -> Option<OnTcp> {
        if self.usage(stacks) != Usage::Seen {
            return None;
        }
        if !stacks.needs("libuct_ib") {
            return Some(OnTcp {
                why: "their UCX has not loaded its module for RDMA adapters, libuct_ib",
                advice: "use a UCX that was built with verbs, and leave UCX_MODULES unset; in a container, install rdma-core",
            });
        }
        Some(OnTcp {
            why: "UCX could not open an RDMA transport",
            advice: "run `srun ucx_info -d` in the job's environment, whose errors say why; the adapter's provider from rdma-core may be missing",
        })
    }

    fn may_have_in_a_file(&self, stacks: &Stacks<'_>, variable: &str) -> bool {
        variable.starts_with("UCX_")
            && !stacks.env().has(variable)
            && self.may_be_in_files(stacks, variable)
    }

    fn device_flaws(&self, stacks: &Stacks<'_>) -> Vec<Flaw> {
        self.flaw_of_devices(stacks).into_iter().collect()
    }

    fn transport_flaw(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        self.flaw_of_transports(stacks)
    }

    fn gid_choice(&self, stacks: &Stacks<'_>) -> Option<GidChoice> {
        let index = stacks.env().parse(GID_INDEX)?;
        let usage = self.usage(stacks);
        if usage == Usage::Unused || !self.transports(stacks).allow_verbs(true) {
            return None;
        }
        let ports = stacks
            .node
            .working_ports()
            .filter(|port| self.may_use(stacks, port));
        Some(GidChoice {
            variable: GID_INDEX,
            index,
            ports: ports.cloned().collect(),
            usage,
            stranded: !self.has_tcp_route(stacks),
        })
    }

    fn exposure_to(&self, stacks: &Stacks<'_>, bridges: &Bridges<'_>) -> Option<Exposure> {
        let usage = self.usage(stacks);
        // It passes over an interface with no carrier, and from 1.16 over every bridge.
        if usage == Usage::Unused || !bridges.closed.iter().any(|bridge| bridge.running) {
            return None;
        }
        if self.release(stacks).is_some_and(|minor| minor >= 16) {
            return None;
        }
        if stacks.env().has(DEVICES) || !self.transports(stacks).allow("tcp") {
            return None;
        }
        let allows_all = self
            .setting(stacks, DEVICES)
            .is_some_and(|list| list.value == "all");
        if (!allows_all && self.may_be_in_files(stacks, DEVICES))
            || stacks.code_is_likely_to_set(DEVICES)
        {
            return None;
        }
        let devices = self.list_without(stacks, bridges)?;
        let may_repair = stacks.may_be_given_interfaces() && !self.is_in_unified_mode(stacks);
        Some(Exposure {
            usage,
            setting: format!("{DEVICES}={}", quote(&devices)),
            repair: may_repair.then(|| Repair::set(DEVICES, devices)),
        })
    }

    fn most_shared_memory(&self) -> u64 {
        BYTES_PER_RANK
    }

    fn may_have_moved_segments(&self, stacks: &Stacks<'_>) -> bool {
        stacks.env().has(DIRECTORY) || stacks.is_thorough()
    }

    fn segments(&self, stacks: &Stacks<'_>) -> Option<Segments> {
        let usage = self.usage(stacks);
        if usage == Usage::Unused || !self.transports(stacks).allow("posix") {
            return None;
        }
        let directory = self.setting(stacks, DIRECTORY);
        if directory
            .as_ref()
            .is_some_and(|it| it.worst < Likelihood::Likely)
        {
            return None;
        }
        Some(Segments {
            owner: self.name(),
            usage,
            chosen_directory: directory.map(|setting| setting.value),
            variable: Some(DIRECTORY),
            bytes_per_rank: BYTES_PER_RANK,
            when_short: match self.release(stacks) {
                Some(14..) => WhenShort::Survives,
                Some(_) => WhenShort::DiesBelow(BYTES_PER_RANK),
                None => WhenShort::MayDie,
            },
            when_unusable: WhenUnusable::DiesUnlessMissing,
        })
    }

    fn without_peer_memory(&self, stacks: &Stacks<'_>, _: Apart) -> Vec<Repair> {
        let mut repairs = Vec::new();
        if self.usage(stacks) == Usage::Unused {
            return repairs;
        }
        // Before 1.12 it warns of UCX_MODULES and goes on; a negation in UCX_TLS would stop it.
        for (transport, name, value) in [
            ("posix", "UCX_POSIX_USE_PROC_LINK", "n"),
            ("cma", "UCX_MODULES", "^cma"),
        ] {
            if self.transports(stacks).allow(transport) && self.setting(stacks, name).is_none() {
                repairs.push(Repair::set(name, value));
            }
        }
        repairs
    }

    fn without_rdma_cm(&self, stacks: &Stacks<'_>) -> Option<WithoutRdmaCm> {
        if stacks.env().has(LISTENERS) || stacks.workload.assigns(LISTENERS) {
            return None;
        }
        // Every launch on an Ethernet node comes here, so srun says whether files are worth a look.
        let closely = stacks.is_thorough() || stacks.workload.srun_facts().parameter_files;
        if closely && self.has_listeners_in_files(stacks) {
            return None;
        }
        Some(WithoutRdmaCm {
            owner: self.name(),
            // In 1.9 only rdmacm and sockcm can listen; from 1.10 tcp can.
            repair: Repair::set(LISTENERS, "tcp,sockcm"),
            advice: "set UCX_SOCKADDR_TLS_PRIORITY=tcp,sockcm, or use UCX 1.11 or later",
            // A build that fails has the version number of one that does not, so 1.10 is as near as
            // can be told.
            exposed: stacks.is_thorough()
                && self.usage(stacks) >= Usage::Hinted
                && self.release(stacks) == Some(10),
        })
    }
}

impl Ucx {
    /// For srun: whether a file may have a setting that the repair of every launch would override.
    /// The tasks may run elsewhere, or with another home, so a file on FUSE is left to the nodes.
    pub fn has_own_listeners(&self, stacks: &Stacks<'_>) -> bool {
        if self.usage(stacks) == Usage::Unused {
            return false;
        }
        let is_on_fuse = |file: &PathBuf| stacks.node.host.is_on_fuse(file);
        if self.is_loaded(stacks) && settings::users_files(stacks).iter().any(is_on_fuse) {
            return true;
        }
        self.has_listeners_in_files(stacks)
    }

    fn has_listeners_in_files(&self, stacks: &Stacks<'_>) -> bool {
        self.usage(stacks) != Usage::Unused && self.may_be_in_files(stacks, LISTENERS)
    }

    /// Asked without a port query, so it tries the numbers that a port can have.
    fn may_use_adapter(&self, stacks: &Stacks<'_>, adapter: &Adapter) -> bool {
        let devices = self.devices(stacks);
        !stacks.node.host.is_iwarp(adapter)
            && (1..=4).any(|port| devices.allow(&format!("{}:{port}", adapter.name)))
    }

    /// Older releases have no negation, so everything but the bridges is listed. Naming a port that
    /// is out of use would print a warning.
    fn list_without(&self, stacks: &Stacks<'_>, bridges: &Bridges<'_>) -> Option<String> {
        let mut devices = Vec::new();
        if self.transports(stacks).allow_verbs(true) {
            let ports = stacks
                .node
                .working_ports()
                .filter(|port| self.may_use(stacks, port));
            devices.extend(ports.map(Port::name));
        }
        for interface in bridges.routable() {
            // `eth0:1` is an address's label, and no device.
            if interface.running && !interface.name.contains(':') {
                devices.push(interface.name.clone());
            }
        }
        if devices.is_empty() || devices.len() > MAX_DEVICES {
            return None;
        }
        Some(devices.join(","))
    }

    /// In this mode every rank must have the same devices.
    fn is_in_unified_mode(&self, stacks: &Stacks<'_>) -> bool {
        self.setting(stacks, "UCX_UNIFIED_MODE")
            .is_some_and(|on| on.value.starts_with(['y', 'Y', '1']) || on.value == "on")
    }
}

/// Whether a file belongs to the distribution, whose settings are in /etc.
pub(super) fn is_the_systems(file: &Path) -> bool {
    let places = [
        "/usr/lib",
        "/usr/lib64",
        "/usr/bin",
        "/lib",
        "/lib64",
        "/bin",
    ];
    places.iter().any(|place| file.starts_with(place))
}
