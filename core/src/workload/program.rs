//! What a program is, told from its name and its ELF header.

use std::ffi::OsStr;
use std::path::Path;

use crate::host::{Host, Linkage};
use crate::launchers::{Launcher, is_launcher};
use crate::model::environment::Environment;

const SHELLS_AND_PYTHON: &str = "sh bash dash zsh ksh csh tcsh fish python pypy ipython";
/// More programs that run, or load, something that their own header does not show.
const HOSTS_OF_OTHERS: &str = "busybox perl ruby julia R Rscript java node lua luajit tclsh \
    octave matlab MATLAB php env time timeout nice ionice nohup setsid stdbuf taskset chrt \
    numactl hwloc-bind prlimit setpriv setarch flock xargs make parallel sudo su runuser ssh srun \
    script tmux screen strace ltrace gdb lldb valgrind perf nsys ncu nvprof rocprof vtune ld \
    ld-linux ld-linux-x86 ld-linux-aarch ucx-check";
const CONTAINER_RUNTIMES: &str = "singularity apptainer podman podman-hpc docker shifter sarus \
    enroot ch-run udocker bwrap unshare nsenter chroot proot runc crun";
/// The libraries of interpreters, by the start of their names.
const INTERPRETERS: [&str; 3] = ["libpython", "libjulia", "libR."];

#[derive(Clone, Debug)]
pub(crate) enum Program {
    Binary(Binary),
    /// What a launcher starts on each node, to start that node's ranks.
    Daemon(Launcher),
    /// `mpirun` or `mpiexec`.
    Launcher,
    /// A container runtime: even the devices and paths behind it are others.
    Container,
    Opaque,
}

/// A dynamically linked program.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// All that the loader will give it.
    pub linkage: Linkage,
    /// What it would get without `LD_PRELOAD`, where that is set.
    pub without_preloads: Option<Linkage>,
    /// It is known to run or load more than its header shows.
    pub loads_more: bool,
}

impl Program {
    /// What the name alone tells. It costs no system call.
    pub fn by_name(word: &OsStr) -> Option<Self> {
        if let Some(launcher) = Launcher::of_daemon(word) {
            return Some(Self::Daemon(launcher));
        }
        if is_launcher(word) {
            return Some(Self::Launcher);
        }
        if is_among(CONTAINER_RUNTIMES, word) {
            return Some(Self::Container);
        }
        if is_shell_or_python(word) || is_among(HOSTS_OF_OTHERS, word) {
            return Some(Self::Opaque);
        }
        None
    }

    /// An interpreter may well be linked to an MPI that its script never starts, so the name comes
    /// first.
    pub fn identify(host: &Host, word: &OsStr, environment: &Environment) -> Self {
        if let Some(program) = Self::by_name(word) {
            return program;
        }
        Binary::read(host, word, environment).map_or(Self::Opaque, Self::Binary)
    }
}

impl Binary {
    pub fn read(host: &Host, word: &OsStr, environment: &Environment) -> Option<Self> {
        let path = host.find_program(word, environment)?;
        let mut linkage = host.linkage(&path, "", environment)?;
        let mut without_preloads = None;
        if let Some(preloaded) = environment.text("LD_PRELOAD") {
            without_preloads = Some(linkage);
            linkage = host.linkage(&path, &preloaded, environment)?;
        }
        let loads_more = linkage.incomplete
            || linkage.names().any(is_interpreter)
            || Program::by_name(host.real_path(&path).as_os_str()).is_some();
        Some(Self {
            linkage,
            without_preloads,
            loads_more,
        })
    }
}

pub(super) fn is_interpreter(library: &str) -> bool {
    INTERPRETERS.iter().any(|start| library.starts_with(start))
}

pub(super) fn is_shell_or_python(word: &OsStr) -> bool {
    is_among(SHELLS_AND_PYTHON, word)
}

/// Whether a program's name, less its directory and its version, is in a blank-separated list.
fn is_among(names: &str, word: &OsStr) -> bool {
    let Some(name) = Path::new(word).file_name().and_then(OsStr::to_str) else {
        return false;
    };
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    names.split(' ').any(|known| known == bare)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn a_program_is_told_by_its_name_and_then_by_its_header() {
        let tree = Tree::new();
        tree.elf("/lib/libpython3.11.so.1.0", &[], "");
        tree.elf("/bin/plain", &[], "");
        tree.elf("/bin/embeds", &["/lib/libpython3.11.so.1.0"], "");
        tree.elf("/bin/perl5.36", &[], "");
        tree.link("/bin/alias", "perl5.36");
        tree.script("/bin/wrapper", "#!/bin/sh\n");
        let environment = Environment::from_words("PATH=/bin");
        for (word, expected) in [
            ("plain", "closed binary"),
            ("embeds", "open binary"),
            ("alias", "open binary"),
            ("/no/python3.12", "Opaque"),
            ("wrapper", "Opaque"),
            ("absent", "Opaque"),
            ("apptainer", "Container"),
            ("mpirun.openmpi", "Launcher"),
            ("/usr/bin/prted", "Daemon(Mpirun)"),
        ] {
            let found = match Program::identify(&tree.host(), word.as_ref(), &environment) {
                Program::Binary(binary) if binary.loads_more => "open binary".into(),
                Program::Binary(_) => "closed binary".into(),
                other => format!("{other:?}"),
            };
            assert_eq!(found, expected, "{word}");
        }
    }
}
