//! The verdicts of srun, sbatch and salloc: what must be decided before anything reaches a node.

use crate::faults::inherited_slurm_env::check as inherited_slurm_env;
use crate::faults::slurm_node_address::check::{
    self as slurm_node_address, AddressBook, StepFacts,
};
use crate::grammar::srun::SrunLine;
use crate::launch::Role;
use crate::model::environment::Environment;
use crate::model::finding::Observation;
use crate::model::text::quote;
use crate::{FaultId, Host, Mode, Policy, Verdict, inject};

pub use crate::faults::pmi_mismatch::check::{Mismatch, SrunConfig};

fn judge(
    fault: FaultId,
    host: &Host,
    policy: &Policy,
    check: impl FnOnce() -> Vec<Observation>,
) -> Verdict {
    let mut verdict = Verdict::new(policy);
    verdict.run(
        fault,
        policy,
        Role::Step,
        &|| quote(host.short_name()),
        || {
            inject::trip_check(fault, host, Environment::current);
            check()
        },
    );
    verdict
}

/// In sbatch and salloc: what the new job would inherit from the one that submits it.
pub fn examine_submission(host: &Host, environment: &Environment, policy: &Policy) -> Verdict {
    judge(FaultId::InheritedSlurmEnv, host, policy, || {
        inherited_slurm_env::at_submission(host, environment)
    })
}

/// In srun, before it reads its options: whether the MPI type suits the program.
pub fn find_pmi_mismatch(
    host: &Host,
    line: &SrunLine,
    env: &Environment,
    site: &SrunConfig,
    policy: &Policy,
) -> Option<Mismatch> {
    (policy.mode_for(FaultId::PmiMismatch) != Mode::Off)
        .then(|| Mismatch::find(host, line, env, site))?
}

/// The last moment to choose the MPI type comes before the number of `tasks` is known. So srun takes the repairs of
/// one verdict then, and reports another once the step exists.
pub fn examine_pmi(
    host: &Host,
    mismatch: Option<&Mismatch>,
    policy: &Policy,
    tasks: Option<u32>,
) -> Verdict {
    judge(FaultId::PmiMismatch, host, policy, || {
        mismatch
            .and_then(|found| found.observe(tasks))
            .into_iter()
            .collect()
    })
}

/// In srun, once the step exists: whether srun can reach its nodes.
pub fn examine_addresses(
    host: &Host,
    book: &dyn AddressBook,
    step: &StepFacts,
    policy: &Policy,
) -> Verdict {
    judge(FaultId::SlurmNodeAddress, host, policy, || {
        slurm_node_address::in_srun(host, book, step)
    })
}
