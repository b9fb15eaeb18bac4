//! The check for `peer-memory-denied` before a launch.

use crate::evidence::Context;
use crate::host::Apart;
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "Only `ucx-check run`, inside the container, can see this. When the rank's namespace is not its launcher's, \
    it makes UCX open segments by name and switches cross-memory attach off in UCX, Open MPI, MPICH and \
    libfabric. That costs some bandwidth for large messages. Where ranks may have equal process ids, Open \
    MPI's own shared memory cannot work, and they talk over loopback.";
const USER_CURE: &str = "set UCX_POSIX_USE_PROC_LINK=n and OMPI_MCA_btl_vader_single_copy_mechanism=none, or share one namespace";
const ADMIN_CURE: &str = "offer a container mode in which a node's ranks share their namespaces, and keep ptrace_scope at 0 or 1";

/// The kernel keeps 15 bytes of a process's name.
const LAUNCHERS: [&str; 8] = [
    "slurmstepd",
    "orted",
    "prted",
    "mpirun",
    "mpiexec",
    "orterun",
    "prterun",
    "hydra_",
];

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    if cx.launch.role != Role::Wrapped || cx.hides_ranks() || cx.launch.shape.local_ranks < 2 {
        return vec![];
    }
    let Some(apart) = cx.host.namespace_apart_from(&LAUNCHERS) else {
        return vec![];
    };
    let (transports, ucx) = (cx.ucx_transports(), cx.ucx_usage() != Usage::Unused);
    let unset = |name| cx.ucx_setting(name).is_none();
    let mut settings = vec![];
    if ucx && transports.allow("posix") && unset("UCX_POSIX_USE_PROC_LINK") {
        settings.push(("UCX_POSIX_USE_PROC_LINK", "n"));
    }
    // Before 1.12, UCX warns of this name and goes on; a negation in UCX_TLS would have stopped it.
    if ucx && transports.allow("cma") && unset("UCX_MODULES") {
        settings.push(("UCX_MODULES", "^cma"));
    }
    if cx.ompi_setting("btl_vader_single_copy_mechanism").is_none()
        && cx.ompi_setting("smsc").is_none()
    {
        // Open MPI 5 has dropped the first name, and 4 does not know the second.
        let old = cx.ompi_release().is_none_or(|(major, ..)| major < 5);
        settings.extend(old.then_some(("OMPI_MCA_btl_vader_single_copy_mechanism", "none")));
        settings.push(("OMPI_MCA_smsc", "^cma"));
    }
    // Open MPI does not map a segment whose maker has its own process id, and then crashes in it.
    let btl = cx.ompi_components("btl");
    let without_vader = match btl.0.as_str() {
        "" => Some("^vader,sm".to_owned()),
        list => list.starts_with('^').then(|| format!("{list},vader,sm")),
    };
    let ours = cx.ompi_usage() == Usage::Seen
        || (cx.ompi_usage() != Usage::Unused && !cx.env().has("OMPI_MCA_btl"));
    let without_vader =
        without_vader.filter(|_| apart == Apart::OwnPids && btl.allow("vader") && ours);
    settings.extend(without_vader.as_deref().map(|list| ("OMPI_MCA_btl", list)));
    let others = [
        ("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
        ("FI_SHM_DISABLE_CMA", "1"),
    ];
    settings.extend(others.into_iter().filter(|(name, _)| !cx.env().has(name)));
    if settings.is_empty() {
        return vec![];
    }
    let namespace = if apart == Apart::User { "user" } else { "PID" };
    let message = format!(
        "each rank has a {namespace} namespace of its own, so none may read another's memory"
    );
    let usage = cx.mpi_usage().max(cx.ucx_usage());
    let seen =
        Observation::new(Scope::Job, Outlook::Likely, usage, message).remedy(USER_CURE, ADMIN_CURE);
    let repairs = settings
        .into_iter()
        .map(|(name, value)| Repair::set(name, value))
        .collect();
    vec![seen.fix(
        FixKind::Complete,
        "switched the libraries to ways that need no such access",
        repairs,
    )]
}
