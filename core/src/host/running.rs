//! The user's processes that are running, as /proc shows them. Nothing here stops or traces one.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::getuid;
use procfs_core::process::{LimitValue, Limits, Stat, StatFlags};
use procfs_core::{FromBufRead, FromRead};
use serde::{Deserialize, Serialize};

use super::{Connection, Host, Listing};
use crate::model::resource::{Limit, Resource};

/// PyTorch's map has a tenth of this.
const MAX_MAP: u64 = 8 << 20;
const MAX_DESCRIPTORS: usize = 1 << 16;
/// A launcher forks from one of its first threads. A rank's many others only compute.
const FORKING_THREADS: usize = 12;

/// One process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    /// The first 15 bytes of its program's name.
    pub name: String,
    /// The bytes of its address space.
    pub size: u64,
    /// It is still the copy of its parent that the fork made.
    pub is_before_its_exec: bool,
}

impl Process {
    /// `None` for one that has ended.
    fn from_stat(stat: Stat) -> Option<Self> {
        if stat.state == 'Z' {
            return None;
        }
        Some(Self {
            pid: stat.pid.try_into().ok()?,
            parent: stat.ppid.try_into().ok()?,
            name: stat.comm,
            size: stat.vsize,
            is_before_its_exec: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
        })
    }
}

impl Host {
    /// This user's processes, less this one.
    pub(crate) fn own_processes(&self) -> Vec<Process> {
        let Ok(listing) = fs::read_dir(self.locate("/proc")) else {
            return Vec::new();
        };
        let (uid, own) = (getuid().as_raw(), std::process::id());
        let mut processes = Vec::new();
        for entry in listing.flatten() {
            let pid = entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse::<u32>().ok());
            if pid.is_none_or(|pid| pid == own) || !entry.metadata().is_ok_and(|it| it.uid() == uid)
            {
                continue;
            }
            processes.extend(pid.and_then(|pid| self.running(pid)));
        }
        processes
    }

    /// `None` for a process that has ended.
    pub(crate) fn running(&self, pid: u32) -> Option<Process> {
        let text = self.attribute(format!("/proc/{pid}/stat"))?;
        Process::from_stat(Stat::from_read(text.as_bytes()).ok()?)
    }

    /// Where a process works.
    pub(crate) fn directory_of(&self, pid: u32) -> Option<PathBuf> {
        fs::read_link(self.locate(format!("/proc/{pid}/cwd"))).ok()
    }

    /// This host, for files that a process may name from its directory, and need not have read.
    #[must_use]
    pub(crate) fn in_directory_of(&self, pid: u32) -> Self {
        let mut host = self.clone().avoiding_fuse();
        if let Some(directory) = self.directory_of(pid) {
            host.work_in(&directory);
        }
        host
    }

    /// The names of a process's threads.
    pub(crate) fn threads_of(&self, pid: u32) -> Vec<String> {
        let threads = self.names_in(format!("/proc/{pid}/task").as_ref());
        threads
            .iter()
            .filter_map(|thread| self.attribute(format!("/proc/{pid}/task/{thread}/comm")))
            .collect()
    }

    /// A process's children. `None` where /proc hides it, or the kernel keeps no such lists.
    pub(crate) fn children_of(&self, pid: u32) -> Option<Vec<u32>> {
        let threads = fs::read_dir(self.locate(format!("/proc/{pid}/task"))).ok()?;
        let mut children = None;
        for thread in threads.flatten().take(FORKING_THREADS) {
            let Ok(list) = fs::read_to_string(thread.path().join("children")) else {
                continue;
            };
            let pids = list.split(' ').filter_map(|word| word.parse::<u32>().ok());
            children.get_or_insert_with(Vec::new).extend(pids);
        }
        children
    }

    /// Most processes fork from that one alone.
    pub(crate) fn children_of_the_main_thread(&self, pid: u32) -> Vec<u32> {
        let list = self
            .line_of(pid, &format!("task/{pid}/children"))
            .unwrap_or_default();
        list.split(' ')
            .filter_map(|word| word.parse().ok())
            .collect()
    }

    /// Whether a rank's MPI still has PMI's socket, which `MPI_Finalize` closes. Under PMIx, Slurm itself
    /// ends a step that has lost a rank.
    pub(crate) fn is_connected_to_its_launcher(&self, pid: u32) -> bool {
        let environment = self.starting_environment(pid).unwrap_or_default();
        let Some(descriptor) = environment.parse::<u32>("PMI_FD") else {
            return false;
        };
        let target = fs::read_link(self.locate(format!("/proc/{pid}/fd/{descriptor}")));
        target.is_ok_and(|it| socket_inode(&it).is_some()) && self.uses_epoll(pid)
    }

    /// A process's command line.
    pub(crate) fn command_of(&self, pid: &str) -> Option<Vec<OsString>> {
        let bytes = self.read_foreign(format!("/proc/{pid}/cmdline").as_ref(), 1 << 20)?;
        let words = bytes.strip_suffix(&[0])?.split(|&byte| byte == 0);
        Some(
            words
                .map(|word| OsStr::from_bytes(word).to_owned())
                .collect(),
        )
    }

    /// The files that a process has mapped, each once.
    pub(crate) fn mapped_files(&self, pid: u32) -> Vec<PathBuf> {
        let map = self.read_foreign(format!("/proc/{pid}/maps").as_ref(), MAX_MAP);
        let map = map.unwrap_or_default();
        let mut paths: Vec<&[u8]> = map
            .split(|&byte| byte == b'\n')
            .filter_map(path_in)
            .collect();
        paths.dedup();
        paths
            .into_iter()
            .map(|path| OsStr::from_bytes(path).into())
            .collect()
    }

    /// What a process's descriptors lead to.
    pub(super) fn descriptors_of(&self, pid: u32) -> impl Iterator<Item = PathBuf> {
        let listing = fs::read_dir(self.locate(format!("/proc/{pid}/fd")))
            .into_iter()
            .flatten();
        listing
            .flatten()
            .take(MAX_DESCRIPTORS)
            .filter_map(|entry| fs::read_link(entry.path()).ok())
    }

    /// The inodes of a process's sockets.
    pub(crate) fn sockets_of(&self, pid: u32) -> Vec<u64> {
        self.descriptors_of(pid)
            .filter_map(|target| socket_inode(&target))
            .collect()
    }

    /// Whether a process waits for events through epoll, as an MPI does once it is started.
    pub(crate) fn uses_epoll(&self, pid: u32) -> bool {
        self.descriptors_of(pid)
            .any(|target| target.as_os_str() == "anon_inode:[eventpoll]")
    }

    /// Whether a process listens on a socket that was not handed down to it. Slurm's pmix leaves each
    /// task one of root's, and Hydra can leave its ranks one of mpiexec's.
    pub(crate) fn has_opened_a_listener(&self, pid: u32) -> bool {
        let mut own = self.sockets_of(pid);
        if own.is_empty() {
            return false;
        }
        let Some(status) = self.status(&pid.to_string()) else {
            return false;
        };
        let of_its_parent = self.sockets_of(status.ppid.unsigned_abs());
        own.retain(|inode| !of_its_parent.contains(inode));
        // A user cannot see slurmstepd's descriptors, so its socket is known by its owner.
        let is_its_own = |one: &Connection| own.contains(&one.inode) && one.owner == status.fuid;
        !own.is_empty() && !self.connections(Listing::Listening, &is_its_own).is_empty()
    }

    fn limits_of(&self, pid: u32) -> Option<Limits> {
        let text = self.attribute(format!("/proc/{pid}/limits"))?;
        Limits::from_buf_read(text.as_bytes()).ok()
    }

    /// This host as another process has it: with its limits, and its root directory and mounts.
    #[must_use]
    pub(crate) fn as_seen_by(&self, pid: u32) -> Self {
        let mut host = self.clone().for_process(pid.to_string());
        if let Some(limits) = self.limits_of(pid) {
            for (resource, limit) in [
                (Resource::Memlock, limits.max_locked_memory),
                (Resource::OpenFiles, limits.max_open_files),
            ] {
                let limit = Limit::new(number(limit.soft_limit), number(limit.hard_limit));
                host = host.with_limit(resource, limit);
            }
        }
        let mounts_of = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/mnt")).ok();
        if self.root.is_none() && mounts_of(&pid.to_string()) != mounts_of("self") {
            host.view = Some(format!("/proc/{pid}/root").into());
        }
        host
    }
}

/// The path in a line of a map. The parser of procfs-core takes only UTF-8, and panics at a short
/// path that starts with `/SYSV`.
fn path_in(line: &[u8]) -> Option<&[u8]> {
    let path = line.get(memchr::memchr(b'/', line)?..)?;
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path))
}

/// The inode in what a descriptor leads to, if that is a socket.
fn socket_inode(target: &Path) -> Option<u64> {
    target
        .to_str()?
        .strip_prefix("socket:[")?
        .strip_suffix(']')?
        .parse()
        .ok()
}

fn number(limit: LimitValue) -> u64 {
    match limit {
        LimitValue::Value(value) => value,
        LimitValue::Unlimited => u64::MAX,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn a_process_is_read_whatever_its_name() {
        let tree = Tree::new();
        let fields = format!("5 0 0 0 0 64 {}4096{}", "0 ".repeat(13), " 7".repeat(29));
        tree.write("/proc/9/stat", &format!("9 (a) (b c) S {fields}"));
        tree.write("/proc/8/stat", &format!("8 (ended) Z {fields}"));
        let expected = Process {
            pid: 9,
            parent: 5,
            name: "a) (b c".into(),
            size: 4096,
            is_before_its_exec: true,
        };
        assert_eq!(tree.host().own_processes(), [expected]);
    }

    #[test]
    fn a_real_process_is_read_whatever_the_bytes_of_its_name() {
        let name = OsStr::from_bytes(b"a) (\xff:\n b");
        let directory = tempfile::tempdir().unwrap();
        let program = directory.path().canonicalize().unwrap().join(name);
        // A copy that this process wrote could still be open in another test's child.
        let copied = Command::new("cp").arg("/bin/sh").arg(&program).status();
        assert!(copied.unwrap().success());
        let mut child = Command::new(&program)
            .args(["-c", "echo; read line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let (host, pid) = (Host::local(), child.id());
        let process = host.running(pid).unwrap();
        assert_eq!(process.name, name.to_string_lossy());
        assert_eq!(process.parent, std::process::id());
        assert!(host.limits_of(pid).is_some());
        // The kernel writes a line feed in octal.
        let mapped = program.with_file_name(OsStr::from_bytes(b"a) (\xff:\\012 b"));
        assert!(host.mapped_files(pid).contains(&mapped));
        child.wait().unwrap();
    }

    #[test]
    fn its_files_sockets_and_limits() {
        let tree = Tree::new();
        tree.write(
            "/proc/9/maps",
            "0-1 r--p 0 08:01 3   /l b/libz.so.1\n1-2 r-xp 0 08:01 3   /l b/libz.so.1\n\
            2-3 rw-p 0 00:00 0   [heap]\n3-4 rw-s 0 00:01 7   /SYSV00 (deleted)",
        );
        let limits = fs::read_to_string("/proc/self/limits").unwrap();
        tree.write(
            "/proc/9/limits",
            &(limits + "Max locked memory  65536  unlimited  bytes"),
        );
        tree.link("/proc/9/fd/3", "socket:[77]");
        tree.link("/proc/9/fd/4", "pipe:[78]");
        let host = tree.host();
        assert_eq!(
            host.mapped_files(9),
            ["/l b/libz.so.1", "/SYSV00"].map(PathBuf::from)
        );
        assert_eq!(host.sockets_of(9), [77]);
        let limit = host.as_seen_by(9).limit(Resource::Memlock);
        assert_eq!(limit, Some(Limit::new(65536, u64::MAX)));
    }
}
