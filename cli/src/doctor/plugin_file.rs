//! Slurm's plugins as files. They are read, and never loaded.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use ucx_check_core::internal::file_offset;

use crate::support::config::slurm_conf::SlurmConf;

/// Where distributions and `make install` put Slurm's plugins, below its prefix.
const PLUGIN_PLACES: [&str; 4] = [
    "lib/ARCH-linux-gnu/slurm-wlm",
    "lib/ARCH-linux-gnu/slurm",
    "lib64/slurm",
    "lib/slurm",
];

/// A release series: its year and month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u8, pub u8);

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

/// What a plugin says of itself.
pub struct Identity {
    pub name: String,
    pub series: Series,
}

pub fn identify(path: &Path) -> Option<Identity> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(&file).ok()?;
    let (segments, little) = (
        elf.segments().clone(),
        elf.ehdr.endianness == AnyEndian::Little,
    );
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let value = |wanted: &str| {
        let symbol = symbols.iter().find(|symbol| {
            names
                .get(symbol.st_name as usize)
                .is_ok_and(|name| name == wanted)
        })?;
        let offset = file_offset(segments.iter().copied(), symbol.st_value)?;
        let mut bytes = vec![0; usize::try_from(symbol.st_size.min(128)).ok()?];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let version = <[u8; 4]>::try_from(value("plugin_version")?).ok()?;
    let [_, year, month, _] = if little {
        u32::from_le_bytes(version).to_be_bytes()
    } else {
        version
    };
    let name = String::from_utf8_lossy(&value("plugin_name")?)
        .trim_end_matches('\0')
        .to_owned();
    Some(Identity {
        name,
        series: Series(year, month),
    })
}

/// The Slurm on this host.
pub struct Installation {
    /// `PluginDir`.
    pub plugin_dirs: Vec<PathBuf>,
    pub series: Option<Series>,
}

impl Installation {
    pub fn find(conf: &SlurmConf) -> Self {
        let plugin_dirs = match conf.value("PluginDir") {
            Some(list) => std::env::split_paths(list).collect(),
            None => usual_places()
                .find(|place| series_in(place).is_some())
                .into_iter()
                .collect::<Vec<_>>(),
        };
        let series = plugin_dirs
            .iter()
            .cloned()
            .chain(usual_places())
            .find_map(|place| series_in(&place));
        Self {
            plugin_dirs,
            series,
        }
    }

    /// Where Slurm would find a plugin.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let here = name.starts_with('/').then(|| PathBuf::from(name));
        here.into_iter()
            .chain(
                self.plugin_dirs
                    .iter()
                    .map(|directory| directory.join(name)),
            )
            .find(|path| path.is_file())
    }
}

/// Below the prefix of the srun on the path first.
pub fn usual_places() -> impl Iterator<Item = PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let srun = std::env::split_paths(&path)
        .find_map(|directory| directory.join("srun").canonicalize().ok());
    let prefixes = srun
        .and_then(|srun| Some(srun.parent()?.parent()?.to_owned()))
        .into_iter()
        .chain(["/usr".into(), "/usr/local".into()]);
    prefixes.flat_map(|prefix| {
        PLUGIN_PLACES.map(|place| prefix.join(place.replace("ARCH", std::env::consts::ARCH)))
    })
}

fn series_in(directory: &Path) -> Option<Series> {
    ["auth_munge.so", "select_cons_tres.so", "mpi_pmi2.so"]
        .iter()
        .find_map(|name| Some(identify(&directory.join(name))?.series))
}
