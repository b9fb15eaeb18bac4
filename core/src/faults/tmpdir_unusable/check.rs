//! The check for `tmpdir-unusable` before a launch.

use std::path::Path;

use nix::errno::Errno;

use crate::evidence::{Context, Family, Program};
use crate::host::Directory;
use crate::launch::Role;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::{quote, size};
use crate::{Repair, Scope};

pub(super) const DESCRIPTION: &str = "For a batch script, mpirun and its daemons: tries the directory as the user, and points Open MPI's own \
    setting at one that works. `TMPDIR` is left alone. Slurm replaces a missing or unwritable one by itself; \
    `ucx-check run -- mpirun ...` covers one that the script sets.";
const USER_CURE: &str =
    "point TMPDIR, or OMPI_MCA_orte_tmpdir_base, at a short local path that has room";
const ADMIN_CURE: &str = "clean the node's temporary directory, or give each job its own";

/// PMIx's data store maps about half of this at start.
const NEEDED: u64 = 16 << 20;
const SETTINGS: [&str; 2] = ["OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base"];

pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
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
    .remedy(USER_CURE, ADMIN_CURE);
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
