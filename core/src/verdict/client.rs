//! The verdicts of srun, sbatch and salloc: what must be decided before anything reaches a node.

use crate::environment::Environment;
use crate::faults::slurm_node_address::{self, AddressBook, StepFacts};
use crate::faults::{inherited_slurm_env, pmi_mismatch};
use crate::finding::Observation;
use crate::grammar::srun::SrunLine;
use crate::launch::Role;
use crate::text::quote;
use crate::{FaultId, Host, Policy, Verdict, inject};

pub use crate::faults::pmi_mismatch::SrunConfig;

fn judge(fault: FaultId, host: &Host, policy: &Policy, check: impl FnOnce() -> Vec<Observation>) -> Verdict {
    let mut verdict = Verdict::new(policy);
    verdict.run(fault, policy, Role::Step, &|| quote(host.short_name()), || {
        inject::trip(fault.as_str(), Environment::current);
        check()
    });
    verdict
}

/// In sbatch and salloc: what the new job would inherit from the one that submits it.
pub fn examine_submission(host: &Host, environment: &Environment, policy: &Policy) -> Verdict {
    judge(FaultId::InheritedSlurmEnv, host, policy, || inherited_slurm_env::at_submission(host, environment))
}

/// In srun, before it reads its options: the last moment to choose the MPI type. The number of tasks is not known
/// yet, so the caller takes the repairs and leaves the rest to [`examine_step_pmi`].
pub fn examine_srun_line(
    host: &Host,
    line: &SrunLine,
    env: &Environment,
    site: &SrunConfig,
    policy: &Policy,
) -> Verdict {
    judge(FaultId::PmiMismatch, host, policy, || pmi_mismatch::in_srun(host, line, env, site, None))
}

/// In srun, once the step exists: whether its MPI type suits its program. `env` is as srun found it.
pub fn examine_step_pmi(
    host: &Host,
    line: &SrunLine,
    env: &Environment,
    site: &SrunConfig,
    policy: &Policy,
    tasks: u32,
) -> Verdict {
    judge(FaultId::PmiMismatch, host, policy, || pmi_mismatch::in_srun(host, line, env, site, Some(tasks)))
}

/// In srun, once the step exists: whether srun can reach its nodes.
pub fn examine_addresses(host: &Host, book: &dyn AddressBook, step: &StepFacts, policy: &Policy) -> Verdict {
    judge(FaultId::SlurmNodeAddress, host, policy, || slurm_node_address::in_srun(host, book, step))
}
