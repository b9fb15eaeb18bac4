//! The only reader of the machine. Whatever cannot be read is unknown, and an unknown raises no alarm.

mod dirs;
mod elf;
mod limits;
mod loader;
mod net;
mod process;
mod rdma;

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nix::fcntl::OFlag;

pub(crate) use dirs::{Directory, Space};
pub use elf::file_offset;
pub use limits::{Limit, Resource};
pub(crate) use loader::Linkage;
pub use net::Interface;
pub(crate) use net::{Resolution, Subnet};
pub(crate) use process::Apart;
pub use rdma::{Adapter, LinkLayer, Port};

/// The most that is read of a kernel attribute or a parameter file.
const SMALL_FILE: u64 = 256 << 10;

/// A machine, read lazily.
#[derive(Clone, Debug, Default)]
pub struct Host {
    root: Option<PathBuf>,
    limits: Vec<(Resource, Limit)>,
    for_anyone: bool,
    no_devices: bool,
    /// Present when nothing that can block may be read; set when something like that was wanted.
    held_back: Option<Arc<AtomicBool>>,
    expiry: Option<Instant>,
}

impl Host {
    /// This machine, as this process sees it.
    pub fn local() -> Self {
        Self::default()
    }

    /// The machine described by a directory that stands for `/`, with its own `sys`, `dev`, `proc` and `etc`.
    ///
    /// Access is judged by mode bits, for an ordinary user. Since sysfs shows no addresses, an interface takes its
    /// from a file `sys/class/net/NAME/addresses` with lines such as `10.0.0.1/24`. Names resolve through
    /// `etc/hosts` alone. Limits are this process's unless [`Host::with_limit`] gives others.
    pub fn rooted(directory: impl Into<PathBuf>) -> Self {
        Self {
            root: Some(directory.into()),
            for_anyone: true,
            ..Self::default()
        }
    }

    /// Takes a limit as given, where it would have read this process's.
    #[must_use]
    pub fn with_limit(mut self, resource: Resource, limit: Limit) -> Self {
        self.limits.insert(0, (resource, limit));
        self
    }

    /// Judges access for an ordinary user, since root's own trials prove nothing.
    #[doc(hidden)]
    #[must_use]
    pub fn for_anyone(mut self) -> Self {
        self.for_anyone = true;
        self
    }

    /// Reads only what cannot block: no path that a job named, no port attribute, no name service.
    #[doc(hidden)]
    #[must_use]
    pub fn glancing(mut self) -> Self {
        self.held_back = Some(Arc::default());
        self
    }

    /// Starts nothing that can block after `expiry`, so that a look that was given up on soon ends.
    #[doc(hidden)]
    #[must_use]
    pub fn until(mut self, expiry: Instant) -> Self {
        self.expiry = Some(expiry);
        self
    }

    /// Whether a glance wanted more than it was allowed, which makes its verdict worthless.
    #[doc(hidden)]
    pub fn wanted_more(&self) -> bool {
        self.held_back
            .as_ref()
            .is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(crate) fn without_devices(mut self) -> Self {
        self.no_devices = true;
        self
    }

    /// The host name, up to its first dot.
    #[doc(hidden)]
    pub fn short_name(&self) -> String {
        let name = match self.root {
            Some(_) => self.attribute("/proc/sys/kernel/hostname"),
            None => nix::unistd::gethostname()
                .ok()
                .map(|name| name.to_string_lossy().into_owned()),
        };
        name.as_deref()
            .and_then(|name| name.split('.').next())
            .unwrap_or("localhost")
            .to_owned()
    }

    /// To be asked before anything that can block.
    pub(crate) fn may_block(&self) -> bool {
        self.held_back
            .as_ref()
            .inspect(|flag| flag.store(true, Ordering::Relaxed))
            .is_none()
            && self.expiry.is_none_or(|expiry| Instant::now() < expiry)
    }

    fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.as_ref().map_or_else(
            || path.to_owned(),
            |root| root.join(path.strip_prefix("/").unwrap_or(path)),
        )
    }

    /// A file of /sys or /proc, trimmed.
    fn attribute(&self, path: impl AsRef<Path>) -> Option<String> {
        let bytes = read_bounded(open_regular(&self.locate(path))?, SMALL_FILE)?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// Whether something in /sys, /proc or /dev exists.
    pub(crate) fn has(&self, path: impl AsRef<Path>) -> bool {
        self.locate(path).exists()
    }

    /// The sorted names in a directory of /sys; `None` if it is there and cannot be read.
    fn entries(&self, path: impl AsRef<Path>) -> Option<Vec<String>> {
        let path = path.as_ref();
        let listing = match fs::read_dir(self.locate(path)) {
            Ok(listing) => listing,
            // With no sysfs mounted, an absent directory says nothing about the hardware.
            Err(error) if error.kind() == ErrorKind::NotFound && self.has("/sys/class/net") => {
                return Some(vec![]);
            }
            Err(error) => {
                log::info!("cannot read {}: {error}", crate::model::text::quote(path));
                return None;
            }
        };
        let mut names: Vec<_> = listing
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        Some(names)
    }

    /// Opens a file that the job or its software named.
    fn open_foreign(&self, path: &Path) -> Option<File> {
        self.may_block().then(|| open_regular(&self.locate(path)))?
    }

    /// At most `limit` bytes of a file that the job or its software named.
    pub(crate) fn read_foreign(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        read_bounded(self.open_foreign(path)?, limit)
    }

    /// A parameter file or a script, as text.
    pub(crate) fn read_text(&self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read_foreign(path, SMALL_FILE)?).into_owned())
    }

    /// Whether a path that the job or its software named is a regular file.
    pub(crate) fn is_file(&self, path: &Path) -> bool {
        self.may_block() && self.locate(path).is_file()
    }

    /// A path with its symbolic links followed.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        let real = self
            .may_block()
            .then(|| fs::canonicalize(self.locate(path)).ok())
            .flatten();
        let inside = |real: PathBuf| match &self.root {
            Some(root) => {
                Some(Path::new("/").join(real.strip_prefix(fs::canonicalize(root).ok()?).ok()?))
            }
            None => Some(real),
        };
        real.and_then(inside).unwrap_or_else(|| path.to_owned())
    }
}

/// Opening a FIFO can block, or wake its writer, and opening a device can do anything; so look first.
fn open_regular(path: &Path) -> Option<File> {
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let opened = path.is_file().then(|| {
        File::options()
            .read(true)
            .custom_flags(flags.bits())
            .open(path)
    })?;
    opened
        .inspect_err(|error| {
            log::debug!("cannot read {}: {error}", crate::model::text::quote(path))
        })
        .ok()
}

fn read_bounded(file: File, limit: u64) -> Option<Vec<u8>> {
    // Files of /proc have no size.
    let size = file.metadata().map_or(0, |about| about.len().min(limit));
    let mut bytes = Vec::with_capacity(usize::try_from(size).ok()?.max(2048) + 1);
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
