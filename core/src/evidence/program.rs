//! What a program is, told from its name and its libraries.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::Host;
use crate::host::Linkage;
use crate::model::environment::Environment;

/// Programs that run, or load, something that their own header does not show. Version suffixes are ignored.
const HOSTS_OF_OTHERS: &str = "sh bash dash zsh ksh csh tcsh fish busybox python pypy ipython perl ruby julia R Rscript \
    java node lua luajit tclsh octave matlab MATLAB php env time timeout nice ionice nohup setsid stdbuf taskset chrt \
    numactl hwloc-bind prlimit setpriv setarch flock xargs make parallel sudo su runuser ssh srun script tmux screen \
    strace ltrace gdb lldb valgrind perf nsys ncu nvprof rocprof vtune ld ld-linux ld-linux-x86 ld-linux-aarch ucx-check";
const CONTAINER_RUNTIMES: &str = "singularity apptainer podman podman-hpc docker shifter sarus enroot ch-run udocker \
    bwrap unshare nsenter chroot proot runc crun";
/// Libraries that drive a fabric by themselves.
const FABRIC_LIBRARIES: [&str; 7] = [
    "libibverbs",
    "libfabric",
    "libpsm2",
    "libnccl",
    "librccl",
    "libuct",
    "libucp",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    OpenMpi,
    Mpich,
    /// Intel's, Cray's and the like, whose launch and shared memory are their own.
    Vendor,
}

#[derive(Clone, Debug)]
pub(crate) enum Program {
    /// A binary that needs an MPI or a fabric library.
    Linked {
        family: Option<Family>,
        linkage: Linkage,
    },
    /// A binary that needs none, and runs nothing else.
    Plain,
    /// `orted`, `prted` or Hydra's proxy, which starts this node's ranks.
    Daemon(Family),
    /// `mpirun` or `mpiexec`.
    Launcher,
    /// A container runtime: even the devices and paths behind it are others.
    Container,
    Opaque,
}

impl Program {
    /// What the name alone tells. It costs no system call.
    pub fn by_name(word: &OsStr) -> Option<Self> {
        let name = Path::new(word).file_name()?.to_str()?;
        let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
        match name.split('.').next()? {
            "orted" | "prted" => Some(Self::Daemon(Family::OpenMpi)),
            "hydra_pmi_proxy" => Some(Self::Daemon(Family::Mpich)),
            "hydra_bstrap_proxy" | "pmi_proxy" => Some(Self::Daemon(Family::Vendor)),
            "mpirun" | "mpiexec" | "orterun" | "prterun" | "oshrun" => Some(Self::Launcher),
            _ if CONTAINER_RUNTIMES.split(' ').any(|runtime| runtime == bare) => {
                Some(Self::Container)
            }
            _ => HOSTS_OF_OTHERS
                .split(' ')
                .any(|host| host == bare)
                .then_some(Self::Opaque),
        }
    }

    pub fn identify(host: &Host, word: &OsStr, environment: &Environment) -> Self {
        // An interpreter may well be linked to an MPI that its script never starts, so the name comes first.
        let read = || {
            let path = host.find_program(word, environment)?;
            let own = Self::of_file(host, &path, "", environment)?;
            let Some(preloaded) = environment.text("LD_PRELOAD") else {
                return Some(own);
            };
            // A profiler that is preloaded into everything brings an MPI along, and shows nothing about the program.
            let whole = Self::of_file(host, &path, &preloaded, environment)?;
            (own.linkage().is_some() == whole.linkage().is_some()).then_some(whole)
        };
        Self::by_name(word).or_else(read).unwrap_or(Self::Opaque)
    }

    fn of_file(
        host: &Host,
        path: &Path,
        preloaded: &str,
        environment: &Environment,
    ) -> Option<Self> {
        let linkage = host.linkage(path, preloaded, environment)?;
        let family = family_of(&linkage);
        let for_fabric = FABRIC_LIBRARIES
            .iter()
            .chain(&["libgloo", "libtorch_cpu"])
            .any(|name| linkage.needs(name));
        if family.is_some() || for_fabric {
            return Some(Self::Linked { family, linkage });
        }
        let embeds = linkage.names().any(|name| {
            ["libpython", "libjulia", "libR."]
                .iter()
                .any(|l| name.starts_with(l))
        });
        Self::by_name(host.real_path(path).as_os_str())
            .or((!embeds && !linkage.incomplete).then_some(Self::Plain))
    }

    pub fn family(&self) -> Option<Family> {
        match self {
            Self::Linked { family, .. } => *family,
            Self::Daemon(family) => Some(*family),
            _ => None,
        }
    }

    pub fn linkage(&self) -> Option<&Linkage> {
        match self {
            Self::Linked { linkage, .. } => Some(linkage),
            _ => None,
        }
    }

    pub fn needs(&self, library: &str) -> bool {
        self.linkage().is_some_and(|linkage| linkage.needs(library))
    }

    /// Whether it has a way to the fabric that is not UCX.
    pub fn drives_fabric_itself(&self) -> bool {
        ["libibverbs", "libfabric", "libpsm2", "libnccl", "librccl"]
            .iter()
            .any(|library| self.needs(library))
    }

    /// Where its MPI library is.
    pub fn mpi_library(&self) -> Option<PathBuf> {
        let linkage = self.linkage()?;
        linkage
            .path("libmpi")
            .or(linkage.path("libmpich"))
            .map(Path::to_owned)
    }
}

fn family_of(linkage: &Linkage) -> Option<Family> {
    let major = linkage
        .name("libmpi")
        .map(|name| name.rsplit('.').next().unwrap_or_default());
    match major {
        _ if linkage.needs("libopen-pal") => Some(Family::OpenMpi),
        Some("20" | "40") => Some(Family::OpenMpi),
        // MPICH and Intel MPI share this name; only MPICH is linked to its network module.
        Some("12") if linkage.needs("libucp") => Some(Family::Mpich),
        _ if linkage.needs("libmpich") => Some(Family::Mpich),
        _ => {
            let is_mpi = |name: &str| {
                ["libmpi.", "libmpi_", "libmpich"]
                    .iter()
                    .any(|start| name.starts_with(start))
            };
            linkage.names().any(is_mpi).then_some(Family::Vendor)
        }
    }
}
