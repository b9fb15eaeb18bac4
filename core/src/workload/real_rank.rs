//! A rank as it really runs, with the libraries that it has loaded by now.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Binary, Launch, Program};
use crate::host::{Host, Linkage};
use crate::launchers::Rank;
use crate::model::role::Role;

/// Parts of the paths that an MPI maps only once it has been started.
const SIGNS_OF_MPI: [&str; 6] = [
    "/mpi4py/MPI.",
    "/mca_pml_",
    "ucx_shm",
    "mpich_sh",
    "vader_segment",
    "sm_segment",
];
/// The same for any stack, NCCL among them.
const SIGNS_OF_A_STACK: [&str; 3] = ["/SYSV", "/dev/infiniband/", "/dev/shm/nccl-"];

/// A rank as it really runs.
pub(crate) struct RealRank {
    /// What was started, with the libraries that it has now.
    pub launch: Launch,
    pub rank: Rank,
    /// It has mapped an RDMA adapter.
    pub is_on_the_fabric: bool,
    pub is_interpreted: bool,
    pub may_have_started_mpi: bool,
    /// Its MPI or another stack, such as NCCL.
    pub may_have_started_a_stack: bool,
}

impl RealRank {
    /// `None` if it has ended, or is an interpreter that has only loaded an MPI, as h5py does.
    pub fn of(host: &Host, pid: u32, node: &str) -> Option<Self> {
        let files = host.mapped_files(pid);
        let linkage = Linkage::of_mapped(&files);
        let program = files.first()?.as_os_str();
        let environment = host.starting_environment(pid)?;
        // A preloaded profiler, too, brings an MPI into programs that never start it.
        let is_interpreted = is_an_interpreter(program, &linkage);
        let is_in_doubt = is_interpreted || environment.has("LD_PRELOAD");
        let may_have_started_mpi =
            has_any(&files, &SIGNS_OF_MPI) || (!is_in_doubt && awaits_peers(host, pid));
        let may_have_started_a_stack = may_have_started_mpi || has_any(&files, &SIGNS_OF_A_STACK);
        if is_in_doubt && !may_have_started_a_stack {
            return None;
        }
        let rank = Rank::of_process(&environment, Some(pid));
        let command = host.command_of(&pid.to_string())?;
        let mut launch = Launch::of(Role::Wrapped, command, environment, rank.shape);
        launch.running = Some(Binary {
            linkage,
            ..Binary::default()
        });
        Some(Self {
            launch: launch.with_node_name(node),
            rank,
            is_interpreted,
            may_have_started_mpi,
            may_have_started_a_stack,
            is_on_the_fabric: has_any(&files, &["/dev/infiniband/uverbs", "/dev/hfi1", "/dev/cxi"]),
        })
    }
}

/// An MPI that has been started has an epoll descriptor, or else listens, as MPICH's ch3 does.
fn awaits_peers(host: &Host, pid: u32) -> bool {
    host.uses_epoll(pid) || host.has_opened_a_listener(pid)
}

fn is_an_interpreter(program: &OsStr, linkage: &Linkage) -> bool {
    Program::by_name(program).is_some() || linkage.names().any(super::program::is_interpreter)
}

fn has_any(files: &[PathBuf], parts: &[&str]) -> bool {
    let has = |path: &Path| {
        path.to_str()
            .is_some_and(|path| parts.iter().any(|part| path.contains(part)))
    };
    files.iter().any(|path| has(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn an_interpreter_is_a_rank_only_once_it_has_started_its_mpi() {
        for (files, has_started) in [
            ("/app /l/libmpi.so.12.1", Some(false)),
            (
                "/app /l/libmpi.so.12.1 /dev/shm/ucx_shm_posix_1",
                Some(true),
            ),
            ("/bin/python3.11 /l/libmpi.so.12.1 /l/libhdf5.so", None),
            (
                "/bin/python3.11 /l/libmpi.so.12.1 /s/mpi4py/MPI.so",
                Some(true),
            ),
            (
                "/bin/python3.11 /l/libmpi.so.40 /dev/infiniband/uverbs0",
                Some(false),
            ),
        ] {
            let tree = Tree::new();
            tree.write("/proc/9/maps", &files.replace(' ', "\n"));
            tree.write("/proc/9/environ", "A=1");
            tree.write("/proc/9/cmdline", "app\0");
            assert_eq!(
                RealRank::of(&tree.host(), 9, "n1").map(|rank| rank.may_have_started_mpi),
                has_started,
                "{files}"
            );
        }
    }
}
