//! A download has failed. A wrong address or an outage gives the same error, and only the node can tell
//! that it has no way out at all.

use super::{FailedCheck, FailedRun};
use crate::checks::Check;
use crate::model::fault::FaultId;
use crate::model::finding::Scope;
use crate::model::observation::{Likelihood, Observation, Usage};
use crate::step::Subject;
use crate::workload::NamedFiles;

const PROXIES: [&str; 6] = [
    "http_proxy",
    "HTTP_PROXY",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

pub(super) const CHECK: FailedCheck = Check {
    faults: &[FaultId::NoInternet],
    about: "When Python has died of a failed download in a batch job that names no proxy, the job's first \
        node looks whether it has a default route.",
    run: |run| examine(run).into_iter().collect(),
};

fn examine(run: &FailedRun<'_>) -> Option<Observation> {
    if run.failure.subject != Subject::Batch {
        return None;
    }
    let reading = run.diagnosis();
    let has_died_of_it = reading.suspect == Some(FaultId::NoInternet)
        && reading.is_the_text_of_a_death
        && reading.ends_in_an_uncaught_exception;
    // A message that is sure by itself has a better cure.
    if !has_died_of_it || !reading.sure.is_empty() {
        return None;
    }
    if !run.host.lacks_a_default_route() || names_a_proxy(run) {
        return None;
    }
    let manual = FaultId::NoInternet.manual();
    let seen = Observation::new(
        FaultId::NoInternet,
        Scope::Job,
        Likelihood::Likely,
        Usage::Seen,
        "a download failed, and the job's first node has no default route, so it can reach the internet only \
            through a proxy"
            .into(),
    );
    Some(seen.advise(manual.user, manual.admin))
}

/// A job that uses a proxy needs no default route.
fn names_a_proxy(run: &FailedRun<'_>) -> bool {
    let (host, failure) = (run.host.clone().avoiding_fuse(), run.failure);
    PROXIES.iter().any(|it| failure.environment.has(it))
        || NamedFiles::of(&host, &failure.command, &failure.environment).has_any(&["proxy"])
}
