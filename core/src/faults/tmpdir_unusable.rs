//! `tmpdir-unusable`: mpirun cannot keep its session directory where `TMPDIR` says.

use std::path::Path;

use nix::errno::Errno;

use super::Manual;
use crate::evidence::{Context, Family, Program};
use crate::finding::{FixKind, Observation, Outlook, Usage};
use crate::host::Directory;
use crate::launch::Role;
use crate::signature::Signature;
use crate::text::{quote, size};
use crate::{Repair, Scope};

pub(super) const MANUAL: Manual = Manual {
    title: "The temporary directory is full, missing or unwritable",
    scope: Scope::Node,
    cause: "Open MPI's mpirun and PMIx keep sockets and shared data in a session directory under `TMPDIR`. If that \
        is full, cannot be made, or has too long a name for a socket, mpirun dies before any rank starts.",
    check: Some(
        "For a batch script, mpirun and its daemons: tries the directory as the user, and points Open MPI's own \
        setting at one that works. `TMPDIR` is left alone. Slurm replaces a missing or unwritable one by itself; \
        `ucx-check run -- mpirun ...` covers one that the script sets.",
    ),
    user: "point TMPDIR, or OMPI_MCA_orte_tmpdir_base, at a short local path that has room",
    admin: "clean the node's temporary directory, or give each job its own",
    confirm: "srun --label sh -c 'df -h \"${TMPDIR:-/tmp}\"; ls -ld \"${TMPDIR:-/tmp}\"'",
};

/// PMIx's data store maps about half of this at start.
const NEEDED: u64 = 16 << 20;
const SETTINGS: [&str; 2] = ["OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base"];

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let role = cx.launch.role;
    let alone = role == Role::Wrapped && cx.launch.shape.ranks == 1 && !cx.env().has("PMIX_RANK");
    if !(cx.travels()
        || alone
        || role == Role::Node
        || matches!(cx.named(), Some(Program::Daemon(Family::OpenMpi))))
    {
        return vec![];
    }
    // Slurm sets TMPDIR if it is not set, so under it the other two never count.
    let names: &[&str] = if role == Role::Wrapped {
        &["TMPDIR", "TEMP", "TMP"]
    } else {
        &["TMPDIR"]
    };
    let given = names
        .iter()
        .find_map(|name| cx.env().get(name))
        .filter(|path| !path.is_empty());
    let Some((path, why)) = given
        .and_then(|path| flaw(cx, Path::new(path)))
        .or_else(|| {
            let replaced = |path| {
                role != Role::Wrapped
                    && !matches!(
                        cx.host.directory(path),
                        Directory::Usable(_) | Directory::Unknown
                    )
            };
            given
                .map(Path::new)
                .is_none_or(replaced)
                .then(|| flaw(cx, Path::new("/tmp")))?
        })
    else {
        return vec![];
    };
    let usage = if cx.starts_a_launcher() {
        Usage::Hinted
    } else {
        cx.ompi_usage().min(Usage::Hinted)
    };
    let chosen = [
        "orte_tmpdir_base",
        "orte_local_tmpdir_base",
        "orte_remote_tmpdir_base",
    ];
    if chosen.iter().any(|name| cx.ompi_setting(name).is_some())
        || SETTINGS.iter().any(|name| cx.env().has(name))
    {
        return vec![];
    }
    let scope = if role == Role::Node && path != "/tmp" {
        Scope::Job
    } else {
        Scope::Node
    };
    let outlook = if role == Role::Node {
        Outlook::Risky
    } else {
        Outlook::Likely
    };
    let seen = Observation::new(
        scope,
        outlook,
        usage,
        format!("the temporary directory {path} {why}"),
    )
    .remedy(MANUAL.user, MANUAL.admin);
    let spare = ["/tmp", "/var/tmp", "/dev/shm"]
        .into_iter()
        .find(|spare| cx.host.directory(Path::new(spare)).holds(NEEDED));
    vec![match spare {
        Some(spare) => {
            let repairs = SETTINGS
                .iter()
                .map(|name| Repair::set(*name, spare))
                .collect();
            seen.fix(
                FixKind::Complete,
                format!("moved Open MPI's session directory to {spare}"),
                repairs,
            )
        }
        None => seen,
    }]
}

/// What is wrong with a directory, leaving aside what Slurm or mpirun will put right.
fn flaw(cx: &Context<'_>, path: &Path) -> Option<(String, String)> {
    let by_slurm = cx.launch.role != Role::Wrapped && path != Path::new("/tmp");
    let why = match cx.host.directory(path) {
        Directory::Usable(Some(space)) if space.free < NEEDED => {
            format!("has {} free", size(space.free))
        }
        Directory::Unusable {
            errno: Errno::ENOSPC | Errno::EDQUOT,
            why,
        } => why,
        Directory::Unusable {
            errno: Errno::ENOENT,
            ..
        } => {
            // mpirun makes every missing level, and Slurm the last one.
            let above = path.ancestors().skip(1).take(if by_slurm { 1 } else { 64 });
            let mut above = above.map(|above| {
                cx.host.directory(if above.as_os_str().is_empty() {
                    Path::new(".")
                } else {
                    above
                })
            });
            match above.find(|above| {
                !matches!(
                    above,
                    Directory::Unusable {
                        errno: Errno::ENOENT,
                        ..
                    }
                )
            })? {
                Directory::Usable(Some(space)) if space.free < NEEDED => {
                    format!("would have {} free", size(space.free))
                }
                Directory::Unusable { .. } if !by_slurm => {
                    "does not exist and cannot be made".into()
                }
                _ => return None,
            }
        }
        Directory::Unusable { why, .. } if !by_slurm => why,
        _ => return None,
    };
    Some((quote(path), why))
}

pub(super) const SIGNATURES: &[Signature] = &[
    // Open MPI 1.x to 5 and PRRTE
    Signature::cause("A call to mkdir was unable to create the desired directory"),
    Signature::cause("Unable to create the sub-directory"),
    Signature::cause("we were unable to set a directory to the desired mode"),
    Signature::cause("orte_session_dir failed"),
    Signature::cause("prte_session_dir failed"),
    Signature::symptom("session_dir.c at line"),
    Signature::cause("location for the temporary directories required by"),
    Signature::cause("It appears as if there is not enough space for /tmp"),
    Signature::symptom("It appears as if there is not enough space for {_}/ompi."),
    Signature::symptom("It appears as if there is not enough space for {_}/openmpi-sessions"),
    Signature::warning(
        "an error occurred while determining whether or not {path} could be created",
    )
    .unless("whether or not /dev/shm"),
    // Open MPI 2.x and PMIx: socket paths
    Signature::cause("PMIx has detected a temporary directory name that results"),
    Signature::cause("too long for the Unix domain socket"),
    Signature::cause("restriction for Unix's socket's path-length"),
    Signature::cause("Try setting your TMPDIR environmental variable"),
    Signature::symptom("oob_usock_component.c at line"),
    Signature::symptom("ORTE_ERROR_LOG: Bad parameter in file*orted/pmix/pmix_server.c"),
    Signature::symptom("The PMIx server was unable to setup a rendezvous"),
    // PMIx 2 to 4: no room for the data store
    Signature::symptom("PMIX ERROR: OUT-OF-RESOURCE in file*dstore_segment.c"),
    // Slurm's PMIx and PMI-2 plugins
    Signature::symptom("Cannot create directory*pmix*No space left"),
    Signature::symptom("Cannot create directory*pmix*Permission denied"),
    Signature::symptom("Cannot create directory*pmix*File exists"),
    Signature::symptom("Cannot create directory*pmix*No such file"),
    Signature::symptom("Cannot create directory*pmix*Read-only"),
    Signature::symptom("pmixp_usock_create_srv*Address already in use"),
    Signature::symptom("UNIX socket path is too long"),
    Signature::symptom("mpi/pmi2: failed to bind tree socket"),
    // Slurm, which falls back to /tmp by itself
    Signature::warning("Unable to create TMPDIR [{path}]"),
    Signature::warning("error: TMPDIR [{path}] is not"),
    // Python and the shell
    Signature::cause("No usable temporary directory found in"),
    Signature::symptom("AF_UNIX path too long"),
    Signature::symptom("cannot create temp file for here-document"),
    Signature::symptom("mktemp: failed to create"),
];
