//! Intel MPI, from 2019 on. It talks through a libfabric of its own.

use super::{Flaw, Protocol, Stack, Stacks, WithoutProtocol};
use crate::host::Linkage;
use crate::launchers::{INTEL_HYDRA, Launcher};
use crate::model::observation::{Likelihood, Usage};
use crate::model::text::quote;

const FABRICS: &str = "I_MPI_FABRICS";
const PMI_LIBRARY: &str = "I_MPI_PMI_LIBRARY";
/// MPICH's library has the same name, and no file of this version beside it.
const FILE: &str = "libmpi.so.12.0.0";

pub(super) struct IntelMpi;

impl Stack for IntelMpi {
    fn name(&self) -> &'static str {
        "Intel MPI"
    }

    fn owns(&self, library: &str) -> bool {
        library == "libmpi"
    }

    fn usage(&self, stacks: &Stacks<'_>) -> Usage {
        stacks.weigh_mpi(self)
    }

    fn is_mpi_of(&self, stacks: &Stacks<'_>, linkage: &Linkage) -> bool {
        let has_its_name = linkage.name("libmpi") == Some("libmpi.so.12");
        let Some(path) = linkage.path("libmpi").filter(|_| has_its_name) else {
            return false;
        };
        path.ends_with(FILE) || stacks.node.host.is_file(&path.with_file_name(FILE))
    }

    fn launcher(&self) -> Option<&'static dyn Launcher> {
        Some(INTEL_HYDRA)
    }

    fn libfabric_usage(&self, stacks: &Stacks<'_>) -> Usage {
        if keeps_to_shared_memory(stacks) {
            return stacks.switched_off(self.usage(stacks));
        }
        self.usage(stacks)
    }

    /// It speaks to Slurm by itself, or through the library that the job names. Where that cannot be
    /// opened, only its own PMI-2 is left.
    fn protocol(&self, stacks: &Stacks<'_>) -> Option<Protocol> {
        if stacks.workload.may_change_variables() {
            return None;
        }
        let mut owner = self.name().to_owned();
        let mut types = vec!["pmi2".to_owned()];
        match stacks.env().get(PMI_LIBRARY) {
            None => types.push("pmix".into()),
            Some(library) if is_absent(stacks, &library.to_string_lossy()) => {
                owner += &format!(", whose {PMI_LIBRARY}={} is not there,", quote(library));
            }
            Some(_) => return None,
        }
        Some(Protocol::new(
            owner,
            types,
            WithoutProtocol::RunsAloneByCustom,
        ))
    }

    fn fabric_usage(&self, stacks: &Stacks<'_>) -> Usage {
        match self.libfabric_usage(stacks) {
            Usage::Seen | Usage::Hinted => Usage::Hinted,
            Usage::Opaque | Usage::Unused => Usage::Unused,
        }
    }

    fn transport_flaw(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        if !keeps_to_shared_memory(stacks) || !stacks.crosses_nodes() {
            return None;
        }
        Some(Flaw {
            what: format!("{FABRICS}=shm prevents Intel MPI from reaching the other nodes"),
            variable: Some(FABRICS.into()),
            advice: format!("set {FABRICS}=shm:ofi, or unset it"),
            likelihood: Likelihood::Certain,
            usage: self.usage(stacks),
            varies_by_node: false,
            may_crash: true,
        })
    }
}

/// It only warns of a value that it does not know.
fn keeps_to_shared_memory(stacks: &Stacks<'_>) -> bool {
    let fabrics = stacks.env().get(FABRICS);
    fabrics.is_some_and(|fabrics| fabrics.eq_ignore_ascii_case("shm"))
}

/// It is opened only in `MPI_Init`, so one on FUSE is taken to be there. A login node proves nothing.
fn is_absent(stacks: &Stacks<'_>, library: &str) -> bool {
    let host = stacks.node.host;
    stacks.env().has("SLURMD_NODENAME")
        && library.starts_with('/')
        && !host.is_on_fuse(library.as_ref())
        && !host.is_file(library.as_ref())
}
