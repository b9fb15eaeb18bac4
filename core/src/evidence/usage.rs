//! Which stacks a launch uses, and how sure that is.

use std::path::Path;

use super::{Context, Family, Program};
use crate::launch::Role;
use crate::model::finding::Usage;

impl Context<'_> {
    /// The usage of a stack that `linked` judges for a binary, and that the launchers in `launchers` would start.
    fn usage(&self, launchers: &[Family], linked: impl FnOnce() -> Usage) -> Usage {
        match self.program() {
            Program::Plain => Usage::Unused,
            Program::Linked { .. } => linked().min(self.ceiling()),
            Program::Daemon(family) if launchers.contains(family) => Usage::Hinted,
            _ if self
                .launched_by()
                .is_some_and(|family| launchers.contains(&family)) =>
            {
                Usage::Hinted
            }
            _ => Usage::Opaque,
        }
    }

    /// After a task prolog nothing is certain.
    fn ceiling(&self) -> Usage {
        if self.launch.handoff.prolog {
            Usage::Hinted
        } else {
            Usage::Seen
        }
    }

    /// The MPI whose launcher started a wrapped command.
    fn launched_by(&self) -> Option<Family> {
        let marks = [
            ("OMPI_COMM_WORLD_RANK", Family::OpenMpi),
            ("MPI_LOCALRANKID", Family::Mpich),
        ];
        let found = marks
            .into_iter()
            .find(|(name, _)| self.launch.role == Role::Wrapped && self.env().has(name));
        found.map(|(_, family)| family)
    }

    /// A daemon of another MPI proves no less than any opaque program does.
    fn unless_switched_off(&self, usage: Usage, off: impl FnOnce() -> bool) -> Usage {
        match self.program() {
            _ if usage == Usage::Unused || usage == Usage::Opaque || !off() => usage,
            Program::Linked { .. } => Usage::Unused,
            _ => Usage::Opaque,
        }
    }

    /// Whether srun starts an MPI program with no protocol by which its tasks could find one another.
    pub fn runs_as_worlds_of_one(&self) -> bool {
        let (env, program) = (self.env(), self.program());
        let by_srun = self.launch.role == Role::Step
            || (env.has("SLURM_STEP_NUM_TASKS") && self.launched_by().is_none());
        let pmi = env.has("PMI_FD") || env.has("PMI_PORT");
        // Slurm's own PMI-1 library works under any MPI type.
        let joined = || match program.family() {
            _ if program.needs("libpmi") || program.needs("libslurm") => true,
            Some(Family::Mpich) => pmi || (env.has("PMIX_RANK") && program.needs("libpmix")),
            Some(Family::OpenMpi) => {
                pmi || env.has("PMIX_RANK") || self.ompi_has_component("pmix_s1")
            }
            _ => true,
        };
        by_srun && program.linkage().is_some() && !joined()
    }

    /// Whether the ranks will try to reach other nodes. Unlike [`Context::spans_nodes`], it opens the program.
    pub fn crosses_nodes(&self) -> bool {
        self.spans_nodes() && !self.runs_as_worlds_of_one()
    }

    pub fn mpi_usage(&self) -> Usage {
        let linked = || {
            if self.program().family().is_some() {
                Usage::Seen
            } else {
                Usage::Unused
            }
        };
        self.usage(&[Family::OpenMpi, Family::Mpich, Family::Vendor], linked)
    }

    pub fn ompi_usage(&self) -> Usage {
        let linked = || {
            if self.program().family() == Some(Family::OpenMpi) {
                Usage::Seen
            } else {
                Usage::Unused
            }
        };
        self.usage(&[Family::OpenMpi], linked)
    }

    fn is_ompi(&self) -> bool {
        self.program().family().or_else(|| self.launched_by()) == Some(Family::OpenMpi)
    }

    /// `Seen` only where there is no falling back from UCX.
    pub fn ucx_usage(&self) -> Usage {
        let program = self.program();
        let usage = self.usage(&[Family::OpenMpi, Family::Mpich], || {
            match program.family() {
                Some(Family::OpenMpi) if self.ompi_components("pml").within(&["ucx"]) => {
                    Usage::Seen
                }
                Some(Family::OpenMpi) => Usage::Hinted,
                // An MPICH with both network modules chooses at run time.
                Some(Family::Mpich) if program.needs("libucp") && program.needs("libfabric") => {
                    Usage::Opaque
                }
                Some(Family::Mpich) if program.needs("libucp") => Usage::Seen,
                // Without an MPI it may never contact a peer: ucx_info does not.
                None if program.needs("libucp") => Usage::Hinted,
                // Intel MPI reaches UCX through a provider of libfabric.
                Some(Family::Vendor) => Usage::Opaque,
                _ => Usage::Unused,
            }
        });
        self.unless_switched_off(usage, || self.is_ompi() && !self.ompi_may_choose_ucx())
    }

    fn ompi_may_choose_ucx(&self) -> bool {
        let pml = self.ompi_components("pml");
        pml.within(&["ucx"])
            || (pml.allow("ucx") && (self.has_mellanox() || self.ompi_takes_ucx_anywhere()))
    }

    fn has_mellanox(&self) -> bool {
        self.adapters()
            .iter()
            .any(|adapter| self.host.driver_is(adapter, "mlx"))
    }

    /// Whether Open MPI's UCX layer starts without an RDMA device: by a setting, or in a release that never asked.
    pub fn ompi_takes_ucx_anywhere(&self) -> bool {
        ["pml_ucx_tls", "opal_common_ucx_tls"]
            .iter()
            .any(|name| self.ompi_setting(name).is_some())
            || self
                .ompi_release()
                .is_some_and(|release| release < (4, 0, 6) || release == (4, 1, 0))
    }

    /// Open MPI's own TCP transport; `Seen` only where nothing else can cross nodes.
    pub fn ompi_tcp_usage(&self) -> Usage {
        let (pml, btl) = (
            || self.ompi_components("pml"),
            || self.ompi_components("btl"),
        );
        let usage = self.unless_switched_off(self.ompi_usage(), || {
            !pml().allow("ob1") || !btl().allow("tcp")
        });
        if usage >= Usage::Hinted && !self.ompi_is_left_with_btls() {
            // Another layer may well win, and leave the TCP settings unread.
            return Usage::Opaque;
        }
        usage
    }

    /// Whether ob1 is the layer that Open MPI will use, with no RDMA transport under it.
    pub fn ompi_is_left_with_btls(&self) -> bool {
        let (pml, btl) = (self.ompi_components("pml"), self.ompi_components("btl"));
        let bare = self.sees_no_fabric();
        let no_cm = !pml.allow("cm")
            || (bare
                && self
                    .ompi_setting("mtl")
                    .is_none_or(|mtl| mtl.starts_with('^')));
        let no_rdma_btl = bare
            || ["openib", "ofi", "uct", "usnic"]
                .iter()
                .all(|name| !btl.allow(name));
        !self.ompi_may_choose_ucx()
            && no_cm
            && no_rdma_btl
            && !btl
                .0
                .split(',')
                .any(|name| name == "ofi" && btl.allow(name))
    }

    /// Whether the node is known to have neither RDMA adapters nor a network that sysfs lists elsewhere.
    pub fn sees_no_fabric(&self) -> bool {
        self.adapters_are_known() && self.adapters().is_empty() && !self.has_other_fabric()
    }

    /// Slingshot, or Cray's Aries.
    pub fn has_other_fabric(&self) -> bool {
        ["/sys/class/cxi", "/sys/class/gni"]
            .iter()
            .any(|class| self.host.has(class))
    }

    pub fn has_gpu(&self) -> bool {
        ["/dev/nvidiactl", "/dev/kfd", "/dev/accel", "/dev/dri"]
            .iter()
            .any(|node| self.host.has(node))
    }

    /// The RDMA adapters, through any stack; `Seen` only through a UCX that cannot be fallen back from.
    pub fn fabric_usage(&self) -> Usage {
        let through_ucx = self.unless_switched_off(self.ucx_usage(), || {
            let devices = self.ucx_devices();
            let chosen = |adapter: &crate::host::Adapter| {
                (1..=4).any(|port| devices.allow(&format!("{}:{port}", adapter.name)))
            };
            !self.ucx_transports().allow_verbs(true)
                || !(self.adapters().is_empty() || self.adapters().iter().any(chosen))
        });
        let program = self.program();
        let otherwise = match self.is_ompi() {
            true => {
                !self.ompi_components("pml").within(&["ucx"]) && self.ompi_has_other_way_to_fabric()
            }
            false => {
                program.family() == Some(Family::Vendor)
                    || (program.drives_fabric_itself() && !program.needs("libucp"))
            }
        };
        through_ucx.max(if otherwise || program.needs("libnccl") {
            Usage::Hinted
        } else {
            Usage::Unused
        })
    }

    fn ompi_has_other_way_to_fabric(&self) -> bool {
        let (pml, mtl) = (self.ompi_components("pml"), self.ompi_components("mtl"));
        let has = |driver| {
            self.adapters()
                .iter()
                .any(|adapter| self.host.driver_is(adapter, driver))
        };
        (pml.allow("ob1") && self.ompi_components("btl").allow("openib"))
            || (pml.allow("cm")
                && ((has("hfi1") && (mtl.allow("psm2") || mtl.allow("ofi")))
                    || (has("efa") && mtl.allow("ofi"))))
            || (self.adapters().is_empty() && pml.allow("ucx"))
    }

    pub fn nccl_usage(&self) -> Usage {
        self.library_usage(&["libnccl", "librccl"])
    }

    pub fn gloo_usage(&self) -> Usage {
        self.library_usage(&["libgloo"])
    }

    /// PyTorch is linked to every collective library, and a program uses one of them at most.
    fn library_usage(&self, names: &[&str]) -> Usage {
        self.usage(&[], || match self.program() {
            program if program.needs("libtorch_cpu") => Usage::Opaque,
            program if names.iter().any(|name| program.needs(name)) => Usage::Seen,
            _ => Usage::Unused,
        })
    }

    /// Whether the command is mpirun or mpiexec, or a batch script that mentions one.
    pub fn starts_a_launcher(&self) -> bool {
        let script = || self.host.read_text(Path::new(self.launch.command.first()?));
        let mentions = |script: String| {
            let mut commands = script
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'));
            commands.any(|line| line.contains("mpirun") || line.contains("mpiexec"))
        };
        matches!(self.named(), Some(Program::Launcher))
            || (self.launch.role == Role::Batch && script().is_some_and(mentions))
    }
}
