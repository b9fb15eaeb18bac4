//! UCX.

pub(crate) mod conf;
pub(crate) mod lists;
mod routes;
mod settings;

use std::cell::OnceCell;
use std::path::Path;
use std::path::PathBuf;

use super::{
    Bridges, Exposure, Flaw, GidChoice, Scene, Segments, Stack, WhenShort, WhenUnusable,
    WithoutRdmaCm,
};
use crate::host::{Adapter, Apart, Port};
use crate::model::observation::{Outlook, Usage};
use crate::model::repair::Repair;
use crate::model::text::quote;
use lists::Release;

const TRANSPORTS: &str = "UCX_TLS";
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
    fn usage(&self, scene: &Scene<'_>) -> Usage {
        if let Some(mpi) = scene.mpi() {
            return mpi.ucx_usage(scene);
        }
        // Without an MPI it may never contact a peer: ucx_info does not.
        scene.weigh(|linkage| {
            if linkage.needs("libucp") {
                return Usage::Hinted;
            }
            Usage::Unused
        })
    }

    fn fabric_usage(&self, scene: &Scene<'_>) -> Usage {
        let usage = self.usage(scene);
        if usage <= Usage::Opaque {
            return usage;
        }
        let adapters = scene.node.adapters();
        let has_an_adapter =
            adapters.is_empty() || adapters.iter().any(|one| self.may_use_adapter(scene, one));
        if has_an_adapter && self.transports(scene).allow_verbs(true) {
            return usage;
        }
        scene.switched_off(usage)
    }

    fn may_have_in_a_file(&self, scene: &Scene<'_>, variable: &str) -> bool {
        variable.starts_with("UCX_")
            && !scene.env().has(variable)
            && self.may_be_in_files(scene, variable)
    }

    fn device_flaws(&self, scene: &Scene<'_>) -> Vec<Flaw> {
        self.flaw_of_devices(scene).into_iter().collect()
    }

    fn transport_flaw(&self, scene: &Scene<'_>) -> Option<Flaw> {
        self.flaw_of_transports(scene)
    }

    fn gid_choice(&self, scene: &Scene<'_>) -> Option<GidChoice> {
        let index = scene.env().parse(GID_INDEX)?;
        let usage = self.usage(scene);
        if usage == Usage::Unused || !self.transports(scene).allow_verbs(true) {
            return None;
        }
        let ports = scene
            .node
            .working_ports()
            .filter(|port| self.may_use(scene, port));
        Some(GidChoice {
            variable: GID_INDEX,
            index,
            ports: ports.cloned().collect(),
            usage,
            stranded: !self.has_tcp_route(scene),
        })
    }

    fn exposure_to(&self, scene: &Scene<'_>, bridges: &Bridges<'_>) -> Option<Exposure> {
        let usage = self.usage(scene);
        // It passes over an interface with no carrier, and from 1.16 over every bridge.
        if usage == Usage::Unused || !bridges.closed.iter().any(|bridge| bridge.running) {
            return None;
        }
        if self.release(scene).is_some_and(|minor| minor >= 16) {
            return None;
        }
        if scene.env().has(DEVICES) || !self.transports(scene).allow("tcp") {
            return None;
        }
        let allows_all = self
            .setting(scene, DEVICES)
            .is_some_and(|list| list.value == "all");
        if (!allows_all && self.may_be_in_files(scene, DEVICES))
            || scene.code_is_likely_to_set(DEVICES)
        {
            return None;
        }
        let devices = self.list_without(scene, bridges)?;
        let may_repair = scene.may_be_given_interfaces() && !self.is_in_unified_mode(scene);
        Some(Exposure {
            usage,
            setting: format!("{DEVICES}={}", quote(&devices)),
            repair: may_repair.then(|| Repair::set(DEVICES, devices)),
        })
    }

    fn most_shared_memory(&self) -> u64 {
        BYTES_PER_RANK
    }

    fn may_have_moved_segments(&self, scene: &Scene<'_>) -> bool {
        scene.env().has(DIRECTORY) || scene.is_thorough()
    }

    fn segments(&self, scene: &Scene<'_>) -> Option<Segments> {
        let usage = self.usage(scene);
        if usage == Usage::Unused || !self.transports(scene).allow("posix") {
            return None;
        }
        let directory = self.setting(scene, DIRECTORY);
        if directory
            .as_ref()
            .is_some_and(|it| it.worst < Outlook::Likely)
        {
            return None;
        }
        Some(Segments {
            owner: self.name(),
            usage,
            chosen_directory: directory.map(|setting| setting.value),
            variable: Some(DIRECTORY),
            bytes_per_rank: BYTES_PER_RANK,
            when_short: match self.release(scene) {
                Some(14..) => WhenShort::Survives,
                Some(_) => WhenShort::DiesBelow(BYTES_PER_RANK),
                None => WhenShort::MayDie,
            },
            when_unusable: WhenUnusable::DiesUnlessMissing,
        })
    }

    fn without_peer_memory(&self, scene: &Scene<'_>, _: Apart) -> Vec<Repair> {
        let mut repairs = Vec::new();
        if self.usage(scene) == Usage::Unused {
            return repairs;
        }
        // Before 1.12 it warns of UCX_MODULES and goes on; a negation in UCX_TLS would stop it.
        for (transport, name, value) in [
            ("posix", "UCX_POSIX_USE_PROC_LINK", "n"),
            ("cma", "UCX_MODULES", "^cma"),
        ] {
            if self.transports(scene).allow(transport) && self.setting(scene, name).is_none() {
                repairs.push(Repair::set(name, value));
            }
        }
        repairs
    }

    fn without_rdma_cm(&self, scene: &Scene<'_>) -> Option<WithoutRdmaCm> {
        if scene.env().has(LISTENERS) || scene.workload.assigns(LISTENERS) {
            return None;
        }
        // Every launch on an Ethernet node comes here, so srun says whether files are worth a look.
        let closely = scene.is_thorough() || scene.workload.hints().parameter_files;
        if closely && self.has_listeners_in_files(scene) {
            return None;
        }
        Some(WithoutRdmaCm {
            owner: self.name(),
            // In 1.9 only rdmacm and sockcm can listen; from 1.10 tcp can.
            repair: Repair::set(LISTENERS, "tcp,sockcm"),
            advice: "set UCX_SOCKADDR_TLS_PRIORITY=tcp,sockcm, or use UCX 1.11 or later",
            // A build that fails has the version number of one that does not, so 1.10 is as near as
            // can be told.
            exposed: scene.is_thorough()
                && self.usage(scene) >= Usage::Hinted
                && self.release(scene) == Some(10),
        })
    }
}

impl Ucx {
    /// For srun: whether a file may have a setting that the repair of every launch would override.
    /// The tasks may run elsewhere, or with another home, so a file on FUSE is left to the nodes.
    pub fn has_own_listeners(&self, scene: &Scene<'_>) -> bool {
        if self.usage(scene) == Usage::Unused {
            return false;
        }
        let is_on_fuse = |file: &PathBuf| scene.node.host.is_on_fuse(file);
        if self.is_loaded(scene) && settings::users_files(scene).iter().any(is_on_fuse) {
            return true;
        }
        self.has_listeners_in_files(scene)
    }

    fn has_listeners_in_files(&self, scene: &Scene<'_>) -> bool {
        self.usage(scene) != Usage::Unused && self.may_be_in_files(scene, LISTENERS)
    }

    /// Asked without a port query, so it tries the numbers that a port can have.
    fn may_use_adapter(&self, scene: &Scene<'_>, adapter: &Adapter) -> bool {
        let devices = self.devices(scene);
        !scene.node.host.is_iwarp(adapter)
            && (1..=4).any(|port| devices.allow(&format!("{}:{port}", adapter.name)))
    }

    /// Older releases have no negation, so everything but the bridges is listed. Naming a port that
    /// is out of use would print a warning.
    fn list_without(&self, scene: &Scene<'_>, bridges: &Bridges<'_>) -> Option<String> {
        let mut devices = Vec::new();
        if self.transports(scene).allow_verbs(true) {
            let ports = scene
                .node
                .working_ports()
                .filter(|port| self.may_use(scene, port));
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
    fn is_in_unified_mode(&self, scene: &Scene<'_>) -> bool {
        self.setting(scene, "UCX_UNIFIED_MODE")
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
