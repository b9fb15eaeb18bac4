//! sbatch and salloc.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;
use ucx_check_core::internal::{Environment, Handoff, Origin, Site, examine_submission};
use ucx_check_core::{Mode, Policy, Repair, Verdict};

use crate::client;
use crate::options::SKIP_HINT;
use crate::slurm::process::{set_variable, uid};

/// The variables as they were, if `init` dropped any.
static BEFORE: OnceBox<(Environment, Vec<Repair>)> = OnceBox::new();
static REPORTED: AtomicBool = AtomicBool::new(false);

fn examine(site: &Site, environment: &Environment, policy: Policy) -> Option<Verdict> {
    let environment = environment.clone();
    let verdict = client::look(site, move |host| {
        examine_submission(host, &environment, &policy)
    });
    verdict
        .inspect_err(|why| log::warn!("the submission is not checked: {why}"))
        .ok()
}

/// Inherited variables have to go before the client sets its own of the same names. The mode is not known until
/// then, since it may be in an `#SBATCH` line; so they go now, and come back if the mode turns out not to repair.
pub fn init(site: &Site) {
    let environment = Environment::current();
    client::init(
        site,
        &std::env::args_os().collect::<Vec<OsString>>(),
        &environment,
    );
    client::apply(&Handoff::default().write());
    if !environment.has("SLURM_JOB_ID") {
        return;
    }
    let Some(verdict) = examine(site, &environment, Policy::new(Mode::Fix)) else {
        return;
    };
    if BEFORE
        .set(Box::new((environment, verdict.repairs().to_vec())))
        .is_ok()
    {
        verdict.repairs().iter().for_each(client::apply);
    }
}

pub fn init_post_opt(site: &Site) {
    let policy = client::settle(site);
    // A heterogeneous job comes here once for each component.
    let Some((before, dropped)) = BEFORE.get().filter(|_| !REPORTED.swap(true, Relaxed)) else {
        return;
    };
    let verdict = examine(site, before, policy);
    for repair in dropped.iter().filter(|repair| {
        verdict
            .as_ref()
            .is_none_or(|v| !v.repairs().contains(repair))
    }) {
        let Repair::UnsetVariable { name } = repair else {
            continue;
        };
        if let (Some(value), None) = (before.get(name), std::env::var_os(name)) {
            set_variable(name, value);
        }
    }
    if let Some(verdict) = verdict {
        client::apply(
            &Handoff {
                repaired: verdict.repaired(),
                ..Handoff::default()
            }
            .write(),
        );
        client::report(&verdict.outcome(
            &Origin {
                uid: uid(),
                ..Origin::default()
            },
            true,
            SKIP_HINT,
        ));
    }
}
