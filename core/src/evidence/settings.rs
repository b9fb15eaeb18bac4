//! A stack's settings: its variables, and behind them its parameter files.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::{Context, Family, Program};
use crate::grammar::ompi::{Components, parameter_in};
use crate::grammar::ucx::{Devices, Release, Transports};
use crate::grammar::value_in_file;

/// The value in the first of `files` that has one.
fn in_files(files: &[String], key: &str) -> Option<String> {
    files
        .iter()
        .find_map(|text| value_in_file(text, key))
        .map(String::from)
}

/// The `etc` of the installation that holds a library or a program.
fn etc_beside(file: &Path) -> Option<PathBuf> {
    Some(file.parent()?.parent()?.join("etc"))
}

impl Context<'_> {
    fn read_all(&self, paths: impl IntoIterator<Item = Option<PathBuf>>) -> Vec<String> {
        paths
            .into_iter()
            .flatten()
            .take(16)
            .filter_map(|path| self.host.read_text(&path))
            .collect()
    }

    fn below(&self, variable: &str, rest: &str) -> Option<PathBuf> {
        self.env()
            .get(variable)
            .map(|directory| Path::new(directory).join(rest))
    }

    fn setting(&self, name: &str, files: impl FnOnce() -> Option<String>) -> Option<String> {
        self.env().text(name).map(Cow::into_owned).or_else(files)
    }

    /// The UCX that the program needs, or else the one that it would load.
    fn ucx_library(&self) -> Option<PathBuf> {
        let linked = self
            .program()
            .linkage()
            .and_then(|linkage| linkage.path("libucp"))
            .map(Path::to_owned);
        linked.or_else(|| self.host.find_library("libucp.so.0", &[], self.env()))
    }

    /// The release of the program's UCX. Open MPI loads it through a component with a search path of its own, so
    /// there it is known only when both come from the system.
    pub fn ucx_release(&self) -> Release {
        *self.ucx_release.get_or_init(|| {
            let system = || self.mpi_home().is_some_and(is_the_systems);
            (self.program().needs("libucp") || system()).then_some(())?;
            let library = self.host.read_foreign(&self.ucx_library()?, 8 << 20)?;
            memchr::memmem::find_iter(&library, b"1.").find_map(|at| {
                // The string can follow any constant, but not a number or a file name that it would be the end of.
                library
                    .get(at.checked_sub(1)?)
                    .filter(|before| !before.is_ascii_digit() && **before != b'.')?;
                let text = library.get(at + 2..)?.split(|&byte| byte == 0).next()?;
                let (minor, patch) = std::str::from_utf8(text).ok()?.split_once('.')?;
                patch.parse::<u32>().and(minor.parse()).ok()
            })
        })
    }

    pub fn ucx_setting(&self, name: &str) -> Option<String> {
        let files = || {
            let own = self.ucx_library().and_then(|library| etc_beside(&library));
            self.read_all([
                Some("ucx.conf".into()),
                self.below("UCX_CONFIG_DIR", "ucx.conf"),
                self.below("HOME", "ucx.conf"),
                own.as_ref().map(|etc| etc.join("ucx/ucx.conf")),
                own.as_ref().map(|etc| etc.join("ucx.conf")),
                Some("/etc/ucx/ucx.conf".into()),
            ])
        };
        self.setting(name, || in_files(self.ucx_files.get_or_init(files), name))
    }

    /// The release matters only for forms that are rare, and finding it means reading the library.
    fn release_for(&self, value: &str, plain: impl Fn(&str) -> bool) -> Release {
        if value.split(',').all(plain) {
            None
        } else {
            self.ucx_release()
        }
    }

    pub fn ucx_transports(&self) -> Transports {
        let parse = |value: String| {
            Transports::parse(
                &value,
                self.release_for(&value, |item| !item.starts_with('^') && item != "all"),
            )
        };
        self.ucx_setting("UCX_TLS").map(parse).unwrap_or_default()
    }

    pub fn ucx_devices(&self) -> Devices {
        let is_port = |item: &str| item.contains(':') && !item.contains(['^', '[']);
        let parse = |value: String| Devices::parse(&value, self.release_for(&value, is_port));
        self.ucx_setting("UCX_NET_DEVICES")
            .map(parse)
            .unwrap_or_default()
    }

    /// A file of the Open MPI installation in use: the program's library, the daemon, or the mpirun on the path.
    fn mpi_home(&self) -> Option<&Path> {
        let file = || match self.program() {
            Program::Linked { .. } => self.program().mpi_library(),
            Program::Daemon(_) | Program::Launcher => self
                .host
                .find_program(self.launch.command.first()?, self.env()),
            _ => self.host.find_program("mpirun".as_ref(), self.env()),
        };
        self.mpi_home
            .get_or_init(|| Some(self.host.real_path(&file()?)))
            .as_deref()
    }

    /// `(major, minor, patch)` of the program's Open MPI, from the version in its library's file name.
    pub fn ompi_release(&self) -> Option<(u32, u32, u32)> {
        let library = self.mpi_home()?;
        let (age, revision) = library
            .file_name()?
            .to_str()?
            .strip_prefix("libmpi.so.40.")?
            .split_once('.')?;
        let (major, minor) = *[(3, 0), (3, 1), (4, 0), (4, 1), (5, 0)]
            .get((age.parse::<usize>().ok()? / 10).min(4))?;
        Some((major, minor, revision.parse().ok()?))
    }

    /// Whether the program's Open MPI has a component as a file of its own.
    pub fn ompi_has_component(&self, component: &str) -> bool {
        let Some(library) = self.mpi_home() else {
            return false;
        };
        let places = ["openmpi", "openmpi3", "openmpi/lib/openmpi3"];
        places.iter().any(|place| {
            self.host.is_file(
                &library
                    .with_file_name(place)
                    .join(format!("mca_{component}.so")),
            )
        })
    }

    pub fn ompi_setting(&self, name: &str) -> Option<String> {
        let files = || {
            let etc = self
                .below("OPAL_SYSCONFDIR", "")
                .or(self.below("OPAL_PREFIX", "etc"));
            let etc = match (etc, self.mpi_home()) {
                (Some(etc), _) => vec![etc],
                (_, Some(file)) if !is_the_systems(file) => etc_beside(file).into_iter().collect(),
                _ => vec![
                    "/etc/openmpi".into(),
                    format!("/etc/openmpi-{}", std::env::consts::ARCH).into(),
                ],
            };
            let in_etc = |name: &'static str| etc.iter().map(move |etc| Some(etc.join(name)));
            let named = |names: &[&str]| -> Vec<_> {
                let lists = names
                    .iter()
                    .filter_map(|name| self.env().text(&format!("OMPI_MCA_{name}")));
                lists
                    .flat_map(|list| {
                        list.split([',', ':'])
                            .take(8)
                            .map(|file| Some(file.into()))
                            .collect::<Vec<_>>()
                    })
                    .collect()
            };
            let mut usual = named(&["mca_base_param_files", "mca_param_files"]);
            if usual.is_empty() {
                usual.push(self.below("HOME", ".openmpi/mca-params.conf"));
                usual.extend(in_etc("openmpi-mca-params.conf"));
            }
            let tuned = named(&["mca_base_envar_file_prefix", "mca_base_param_file_prefix"]);
            (
                self.read_all(in_etc("openmpi-mca-params-override.conf")),
                self.read_all(tuned.into_iter().chain(usual)),
            )
        };
        let (overriding, usual) = self.ompi_files.get_or_init(files);
        let is_ompi = matches!(
            self.program(),
            Program::Daemon(Family::OpenMpi) | Program::Launcher
        );
        in_files(overriding, name)
            .or_else(|| parameter_in(&self.launch.command, name).filter(|_| is_ompi))
            .or_else(|| self.setting(&format!("OMPI_MCA_{name}"), || in_files(usual, name)))
    }

    pub fn ompi_components(&self, framework: &str) -> Components {
        Components(self.ompi_setting(framework).unwrap_or_default())
    }

    pub fn nccl_setting(&self, name: &str) -> Option<String> {
        let own = self
            .env()
            .get("NCCL_CONF_FILE")
            .map(PathBuf::from)
            .or_else(|| self.below("HOME", ".nccl.conf"));
        self.setting(name, || {
            in_files(&self.read_all([own, Some("/etc/nccl.conf".into())]), name)
        })
    }
}

fn is_the_systems(file: &Path) -> bool {
    [
        "/usr/lib",
        "/usr/lib64",
        "/usr/bin",
        "/lib",
        "/lib64",
        "/bin",
    ]
    .iter()
    .any(|system| file.starts_with(system))
}
