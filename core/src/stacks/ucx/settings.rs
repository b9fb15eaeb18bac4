//! UCX's release and its settings: its variables, and behind them its files.

use std::path::{Path, PathBuf};

use super::conf::{self, UserDirectories};
use super::lists::{Devices, Release, Transports};
use super::{DEVICES, TRANSPORTS, Ucx};
use crate::model::observation::{Outlook, Usage};
use crate::model::role::Role;
use crate::stacks::{Scene, Stack};

/// A setting's value, and the most that can be concluded from it.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub value: String,
    /// Below `Certain` where UCX may end up with another value.
    pub worst: Outlook,
}

impl Ucx {
    /// Whether the ranks are certain to load UCX, which reads its files as soon as it is loaded.
    pub(super) fn is_loaded(&self, scene: &Scene<'_>) -> bool {
        scene.needs("libucp") || self.usage(scene) == Usage::Seen
    }

    /// The UCX that the ranks will load. One that an MPI opens as a component has a search path of
    /// its own, so it is known only where that MPI is the system's.
    fn library(&self, scene: &Scene<'_>) -> Option<PathBuf> {
        if scene.workload.role() == Role::Node {
            return scene
                .node
                .host
                .find_library("libucp.so.0", None, scene.env());
        }
        let linkage = scene.linkage()?;
        if linkage.needs("libucp") {
            return linkage.path("libucp").map(Path::to_owned);
        }
        if self.usage(scene) < Usage::Hinted || !super::is_the_systems(linkage.path("libmpi")?) {
            return None;
        }
        scene
            .node
            .host
            .find_library("libucp.so.0", None, scene.env())
    }

    pub(super) fn release(&self, scene: &Scene<'_>) -> Release {
        *self.release.get_or_init(|| {
            scene
                .node
                .host
                .search_file(&self.library(scene)?, release_in)
        })
    }

    /// The text of each file that can be read without risk, the strongest first.
    fn files(&self, scene: &Scene<'_>) -> &[String] {
        self.files.get_or_init(|| {
            let by_user = scene.workload.role() == Role::Node && scene.env().has("HOME");
            let mut user = None;
            if by_user || self.is_loaded(scene) {
                user = Some(UserDirectories {
                    config: scene.env().get("UCX_CONFIG_DIR").map(Path::new),
                    home: scene.env().get("HOME").map(Path::new),
                });
            }
            let paths = conf::files(self.release(scene), user, self.library(scene).as_deref());
            paths
                .iter()
                .filter_map(|path| scene.node.host.read_text(path))
                .collect()
        })
    }

    /// Whether a file that the ranks may read has this setting, or is left unread.
    pub(super) fn may_be_in_files(&self, scene: &Scene<'_>, name: &str) -> bool {
        let has_it = |text: &String| conf::value_in(text, name).is_some();
        if self.files(scene).iter().any(has_it) {
            return true;
        }
        if self.is_loaded(scene) {
            return false;
        }
        let host = scene.node.host;
        let may_have_it = |file: &PathBuf| {
            host.is_on_fuse(file) || host.read_text(file).as_ref().is_some_and(has_it)
        };
        users_files(scene).iter().any(may_have_it) || scene.workload.mentions("UCX_CONFIG_DIR")
    }

    pub(super) fn setting(&self, scene: &Scene<'_>, name: &str) -> Option<Setting> {
        let mut setting = match scene.env().text(name) {
            Some(value) => Setting {
                value: value.into_owned(),
                worst: Outlook::Certain,
            },
            None => self.setting_in_files(scene, name)?,
        };
        // A library can open UCX with a prefix of its own, and then PREFIX_UCX_TLS beats UCX_TLS.
        let prefixed = format!("_{name}");
        if scene
            .env()
            .names("")
            .any(|other| other.ends_with(&prefixed))
        {
            setting.worst = Outlook::Precaution;
        }
        Some(setting)
    }

    fn setting_in_files(&self, scene: &Scene<'_>, name: &str) -> Option<Setting> {
        let entry = self
            .files(scene)
            .iter()
            .find_map(|text| conf::value_in(text, name))?;
        let worst = if entry.conditional {
            Outlook::Precaution
        } else if self.release(scene).is_none() || !self.is_loaded(scene) {
            Outlook::Likely
        } else {
            Outlook::Certain
        };
        Some(Setting {
            value: entry.value,
            worst,
        })
    }

    /// A setting's value, unless it may well not be the one in force.
    fn value_in_force(&self, scene: &Scene<'_>, name: &str) -> Option<String> {
        let setting = self.setting(scene, name)?;
        (setting.worst > Outlook::Precaution).then_some(setting.value)
    }

    pub(super) fn transports(&self, scene: &Scene<'_>) -> Transports {
        let Some(value) = self.value_in_force(scene, TRANSPORTS) else {
            return Transports::All;
        };
        // The release matters only for forms that are rare, and finding it means reading a library.
        if value
            .split(',')
            .all(|item| !item.starts_with('^') && item != "all")
        {
            return Transports::parse(&value, None);
        }
        Transports::parse(&value, self.release(scene))
    }

    pub(super) fn devices(&self, scene: &Scene<'_>) -> Devices {
        let Some(value) = self.value_in_force(scene, DEVICES) else {
            return Devices::default();
        };
        if value
            .split(',')
            .all(|item| item.contains(':') && !item.contains(['^', '[']))
        {
            return Devices::parse(&value, None);
        }
        Devices::parse(&value, self.release(scene))
    }
}

/// The minor number of the first string in a library that reads like `1.13.1`.
fn release_in(library: &[u8]) -> Release {
    memchr::memmem::find_iter(library, b"1.").find_map(|at| release_at(library, at))
}

fn release_at(library: &[u8], at: usize) -> Release {
    // The string can follow any constant, but not a number or a file name that it would end.
    let before = library.get(at.checked_sub(1)?)?;
    if before.is_ascii_digit() || *before == b'.' {
        return None;
    }
    let text = std::ffi::CStr::from_bytes_until_nul(library.get(at + 2..)?).ok()?;
    let (minor, patch) = text.to_str().ok()?.split_once('.')?;
    patch.parse::<u32>().and(minor.parse()).ok()
}

/// Where the user may have a ucx.conf.
pub(super) fn users_files(scene: &Scene<'_>) -> Vec<PathBuf> {
    let named = ["UCX_CONFIG_DIR", "HOME"].map(|name| scene.below(name, "ucx.conf"));
    named
        .into_iter()
        .flatten()
        .chain(["ucx.conf".into()])
        .collect()
}
