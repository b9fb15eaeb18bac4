//! Any fault that the failed run's own messages state.

use std::collections::BTreeSet;
use std::path::Path;

use super::{FailedCheck, FailedRun};
use crate::checks::Check;
use crate::faults::bad_transport_selection::CURE_FOR_UCX;
use crate::logs::Certainty;
use crate::model::fault::FaultId;
use crate::model::finding::Finding;
use crate::model::observation::Observation;
use crate::model::text::quote;
use crate::stacks::ucx::TRANSPORTS;
use crate::step::Subject;
use crate::workload::NamedFiles;

/// Words of a script that may put another Python first.
const CHANGES_PATH: [&str; 10] = [
    "activate", "module", "ml", "source", ".", "PATH", "spack", "conda", "uv", "pixi",
];

pub(super) const CHECK: FailedCheck = Check {
    faults: &[],
    about: "The output of a failed step or job is read as `explain` reads it.",
    run: examine,
};

fn examine(run: &FailedRun<'_>) -> Vec<Observation> {
    // The output of a task that did start is srun's to explain, once the step's is whole.
    if run.failure.subject == Subject::Task && !run.failure.ending.is_not_runnable() {
        return Vec::new();
    }
    let sure = run.diagnosis().sure.iter().cloned();
    let sure = sure.filter(|finding| !blames_an_absent_setting(run, finding));
    let mut causes: Vec<_> = sure.map(Observation::of_finding).collect();
    for cause in &mut causes {
        if cause.fault == FaultId::SoftwareEnvironment && run.output.has("No module named") {
            cause.message.extend(which_python(run));
        }
    }
    causes
}

/// A rank that cannot reach its peers through UCX suggests a wrong list of transports, but only if the
/// job has one.
fn blames_an_absent_setting(run: &FailedRun<'_>, finding: &Finding) -> bool {
    if finding.remedy.user != CURE_FOR_UCX || run.diagnosis().certainty == Some(Certainty::Sure) {
        return false;
    }
    let (host, failure) = (run.host.clone().avoiding_fuse(), run.failure);
    let named = NamedFiles::of(&host, &failure.command, &failure.environment);
    !failure.environment.has(TRANSPORTS) && !named.text.contains(TRANSPORTS)
}

/// A traceback does not say which Python printed it. This does, unless the job may have changed its PATH.
fn which_python(run: &FailedRun<'_>) -> Option<String> {
    let (host, failure) = (run.host.clone().avoiding_fuse(), run.failure);
    let named = NamedFiles::of(&host, &failure.command, &failure.environment);
    let pythons: BTreeSet<_> = named.words().filter(|word| is_a_python(word)).collect();
    let word = *pythons.first().filter(|_| pythons.len() == 1)?;
    let may_be_another = named.words().any(|it| CHANGES_PATH.contains(&it))
        && !run.diagnosis().starts_with_the_set_up;
    if may_be_another || word.contains('/') || named.leads_into_a_container() {
        return None;
    }
    let program = host.find_program(word.as_ref(), &failure.environment)?;
    Some(format!(
        "; on the PATH that it started with, {word} is {}",
        quote(program)
    ))
}

/// `python`, `python3` or `python3.12`, in any directory.
fn is_a_python(word: &str) -> bool {
    let name = Path::new(word).file_name().and_then(|it| it.to_str());
    let version = name.and_then(|name| name.strip_prefix("python"));
    version.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || c == '.'))
}
