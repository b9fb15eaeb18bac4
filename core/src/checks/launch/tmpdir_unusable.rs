//! The check for `tmpdir-unusable` before a launch.

use std::path::Path;

use crate::checks::{Check, Context, LaunchCheck};
use crate::faults::tmpdir_unusable::{ADMIN_ADVICE, USER_ADVICE};
use crate::host::{Directory, Host, SHM};
use crate::launchers::MPIRUN;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{FixKind, Likelihood, Observation, Usage};
use crate::model::repair::Repair;
use crate::model::role::Role;
use crate::model::text::{quote, size};
use crate::stacks::SessionDirectory;

/// PMIx's data store maps about half of this at start.
const NEEDED: u64 = 16 << 20;
/// With less, not even a small job starts.
const HOPELESS: u64 = 4 << 20;
const TMP: &str = "/tmp";

pub(crate) const CHECK: LaunchCheck = Check {
    faults: &[FaultId::TmpdirUnusable],
    about: "For a batch script, mpirun and mpirun's daemons, the plugin tries the directory as the \
        user. If that fails, it points Open MPI's own setting at a local directory that works. It \
        never changes `TMPDIR`, and it does nothing for a script that sets that variable; use \
        `ucx-check run -- mpirun ...` there. Slurm itself replaces a `TMPDIR` that is missing or \
        cannot be written. Where Slurm's pmix plugin could not make its directory, and so would start \
        no task, that directory is moved too.",
    run: |context| gather(context).map(judge).into_iter().collect(),
};

/// What is wrong with a temporary directory.
struct Flaw {
    /// Fit to print.
    path: String,
    why: String,
    /// It is only on the small side.
    may_do: bool,
}

struct Facts {
    flaw: Flaw,
    session: SessionDirectory,
    for_any_job: bool,
    travels: bool,
    spare: Option<String>,
}

fn gather(context: &Context<'_>) -> Option<Facts> {
    let (workload, stacks) = (context.workload, context.stacks);
    if !may_keep_a_session(context) {
        return None;
    }
    let flaw = find_flaw(context)?;
    let session = stacks
        .all()
        .find_map(|stack| stack.session_directory(stacks))?;
    if workload.role() == Role::Batch && workload.mentions("TMPDIR=") && flaw.path != TMP {
        return None;
    }
    Some(Facts {
        flaw,
        session,
        for_any_job: workload.role() == Role::Node,
        travels: workload.travels(),
        spare: context
            .node
            .host
            .spare_directory(&[TMP, "/var/tmp", SHM], NEEDED),
    })
}

/// Under Slurm, which has made the directory, asking for it is safe. Under `run` it is not, so
/// there it must be known that the program will ask.
fn may_keep_a_session(context: &Context<'_>) -> bool {
    let (workload, stacks) = (context.workload, context.stacks);
    if workload.role() == Role::Node || workload.daemon() == Some(MPIRUN) {
        return true;
    }
    if workload.role().is_in_hook() {
        return workload.may_launch();
    }
    let is_alone = workload.shape().ranks == 1 && !workload.env().has("PMIX_RANK");
    if !workload.is_launcher() && !is_alone {
        return false;
    }
    let mut sessions = stacks
        .all()
        .filter_map(|stack| stack.session_directory(stacks));
    sessions.any(|session| session.usage >= Usage::Hinted)
}

fn find_flaw(context: &Context<'_>) -> Option<Flaw> {
    let (host, env) = (context.node.host, context.workload.env());
    let by_slurm = context.workload.role() != Role::Wrapped;
    let mut given = env.get("TMPDIR");
    // Slurm sets TMPDIR if it is not set, so under it the other two never count.
    if !by_slurm {
        given = given.or(env.get("TEMP")).or(env.get("TMP"));
    }
    let Some(given) = given
        .map(Path::new)
        .filter(|path| !path.as_os_str().is_empty())
    else {
        return flaw_of(host, TMP.as_ref(), false);
    };
    if let Some(flaw) = flaw_of(host, given, by_slurm && given != Path::new(TMP)) {
        return Some(flaw);
    }
    // Slurm puts /tmp in the place of one that it cannot use.
    if by_slurm && host.directory(given).flaw().is_some() {
        return flaw_of(host, TMP.as_ref(), false);
    }
    None
}

/// Leaves aside what mpirun will put right, and what Slurm will if it can replace the directory.
fn flaw_of(host: &Host, path: &Path, replaceable: bool) -> Option<Flaw> {
    let mut directory = host.directory(path);
    let is_missing = directory.is_missing();
    if is_missing {
        directory = first_above(host, path, replaceable)?;
    }
    let mut may_do = false;
    let why = match &directory {
        Directory::Usable(Some(space)) if space.free < NEEDED => {
            may_do = space.free >= HOPELESS;
            let verb = if is_missing { "would have" } else { "has" };
            format!("{verb} {} free", size(space.free))
        }
        Directory::Unusable { .. } if is_missing && !replaceable => {
            "does not exist and cannot be made".into()
        }
        Directory::Unusable { why, .. }
            if !is_missing && (!replaceable || directory.is_out_of_files()) =>
        {
            why.clone()
        }
        _ => return None,
    };
    let path = quote(path);
    Some(Flaw { path, why, may_do })
}

/// The directory in which a missing one would be made: mpirun makes every missing level, and Slurm
/// the last one.
fn first_above(host: &Host, path: &Path, by_slurm: bool) -> Option<Directory> {
    let levels = if by_slurm { 1 } else { 64 };
    let above = path.ancestors().skip(1).take(levels);
    // The last ancestor of a relative path is empty.
    let mut above = above.map(|above| host.directory(&Path::new(".").join(above)));
    above.find(|directory| !directory.is_missing())
}

fn judge(facts: Facts) -> Observation {
    let Facts { flaw, session, .. } = facts;
    let message = format!("the temporary directory {} {}", flaw.path, flaw.why);
    let mut seen = Observation::new(
        FaultId::TmpdirUnusable,
        Scope::Node,
        Likelihood::Likely,
        session.usage,
        message,
    )
    .advise(USER_ADVICE, ADMIN_ADVICE);
    if facts.for_any_job {
        // Any job can fill it, so that must not take the node out of service.
        seen.likelihood = Likelihood::Risky;
        if flaw.path != TMP {
            seen.scope = Scope::Job;
        }
    }
    // The other nodes might not have the spare one, so a job that may work is left as it is.
    if facts.travels && flaw.may_do {
        (seen.likelihood, seen.usage) = (Likelihood::Risky, Usage::Opaque);
        return seen;
    }
    let Some(spare) = facts.spare else {
        return seen;
    };
    let repairs = session
        .variables
        .iter()
        .map(|name| Repair::set(*name, &spare));
    let summary = format!("moved {}'s session directory to {spare}", session.owner);
    seen.fix(FixKind::Complete, summary, repairs.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::observation::brief;

    #[test]
    fn the_table_of_directories() {
        for (path, circumstances, judgement) in [
            ("/x", "", "Node Likely Hinted Complete"),
            ("/x", "no spare", "Node Likely Hinted"),
            ("/x", "travels", "Node Likely Hinted Complete"),
            ("/x", "may do", "Node Likely Hinted Complete"),
            ("/x", "may do, travels", "Node Risky Opaque"),
            ("/tmp", "any job, no spare", "Node Risky Hinted"),
            ("/x", "any job, no spare", "Job Risky Hinted"),
        ] {
            let holds = |word| circumstances.contains(word);
            let seen = judge(Facts {
                flaw: Flaw {
                    path: path.into(),
                    why: "is full".into(),
                    may_do: holds("may do"),
                },
                session: SessionDirectory {
                    owner: "an MPI",
                    usage: Usage::Hinted,
                    variables: &["BASE"],
                },
                for_any_job: holds("any job"),
                travels: holds("travels"),
                spare: (!holds("no spare")).then(|| "/var/tmp".into()),
            });
            assert_eq!(brief([seen]), judgement, "{path} {circumstances}");
        }
    }
}
