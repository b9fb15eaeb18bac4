//! Slurm's configuration files, read as Slurm reads them.

pub mod plugstack;
pub mod slurm_conf;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ucx_check_core::internal::Site;
use ucx_check_core::internal::text::quote;

use ucx_check_core::Host;

use crate::Failure;
use slurm_conf::SlurmConf;

pub const MAX_INCLUDE_DEPTH: usize = 16;
/// For all the files of one configuration together.
const MAX_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 1024;

/// The last two are where slurmd keeps what a configless controller sends.
const USUAL_PLACES: [&str; 7] = [
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/usr/local/etc/slurm.conf",
    "/opt/slurm/etc/slurm.conf",
    "/etc/slurm.conf",
    "/run/slurm/conf/slurm.conf",
    "/var/spool/slurmd/conf-cache/slurm.conf",
];

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    /// From 1; 0 stands for the file's end.
    pub line: usize,
}

impl Place {
    pub fn end_of(file: &Path) -> Self {
        Self {
            file: file.into(),
            line: 0,
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let file =
            ucx_check_core::internal::text::escape(self.file.as_os_str().as_encoded_bytes(), 400);
        if self.line == 0 {
            f.write_str(&file)
        } else {
            write!(f, "{file}:{}", self.line)
        }
    }
}

/// What is left of the limits, so that files which include one another end quickly.
struct Budget {
    bytes: u64,
    files: usize,
    host: Host,
}

impl Budget {
    fn new(host: &Host) -> Self {
        Self {
            bytes: MAX_BYTES,
            files: MAX_FILES,
            host: host.clone(),
        }
    }

    fn read(&mut self, path: &Path, depth: usize) -> Result<String, Failure> {
        let fail =
            |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", Place::end_of(path));
        if depth > MAX_INCLUDE_DEPTH {
            return Err(fail(&format!(
                "includes are nested more than {MAX_INCLUDE_DEPTH} deep; does a file include itself?"
            )));
        }
        self.files = self
            .files
            .checked_sub(1)
            .ok_or_else(|| fail(&format!("more than {MAX_FILES} files are included")))?;
        if self.host.avoids(path) {
            return Err(fail(&"it is on a FUSE mount"));
        }
        let about = std::fs::metadata(path).map_err(|error| fail(&error))?;
        if !about.is_file() && path != Path::new("/dev/null") {
            return Err(fail(&"it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(self.bytes + 1).read_to_end(&mut bytes))
            .map_err(|error| fail(&error))?;
        self.bytes = self
            .bytes
            .checked_sub(bytes.len() as u64)
            .ok_or_else(|| fail(&"the configuration is larger than 16 MiB"))?;
        if bytes.contains(&0) {
            return Err(fail(
                &"it holds NUL bytes (is it UTF-16?), and Slurm reads only plain text",
            ));
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }
}

/// Where slurm.conf is on this host.
pub fn locate() -> Option<PathBuf> {
    locate_on(&Host::local())
}

fn locate_on(host: &Host) -> Option<PathBuf> {
    let named = std::env::var_os("SLURM_CONF")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    named.or_else(|| {
        USUAL_PLACES
            .into_iter()
            .map(PathBuf::from)
            .find(|path| !host.avoids(path) && path.is_file())
    })
}

/// Refuses a `--site` option that the plugin would not take.
pub fn check_site_options(options: &[String]) -> Result<(), Failure> {
    match Site::parse(options).1.first() {
        Some(error) => Err(format!("--site: {error}")),
        None => Ok(()),
    }
}

/// The site's policy as the plugin would have it, with `options` on top.
pub fn site(options: &[String]) -> Result<Site, Failure> {
    check_site_options(options)?;
    Ok(Site::parse(installed_arguments(&Host::local()).iter().chain(options)).0)
}

/// The plugin's arguments in plugstack.conf; none where that cannot be read, or `host` avoids it.
pub fn installed_arguments(host: &Host) -> Vec<String> {
    installed_plugin(host)
        .map(|plugin| plugin.arguments)
        .unwrap_or_default()
}

fn installed_plugin(host: &Host) -> Option<plugstack::Plugin> {
    let conf = SlurmConf::read_on(host, &locate_on(host)?).ok()?;
    let stack = plugstack::Stack::read_on(host, &conf.plugstack_path()).ok()?;
    stack
        .plugins
        .into_iter()
        .find(plugstack::Plugin::has_our_name)
}

/// A relative path in a file is relative to that file.
fn beside(file: &Path, path: &str) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).join(path)
}

fn included_from(place: &Place, name: &str, failure: Failure) -> Failure {
    if failure.contains(" (included ") {
        failure
    } else {
        format!("{failure} (included as {} at {place})", quote(name))
    }
}
