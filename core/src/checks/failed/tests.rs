use super::*;
use crate::host::tree::Tree;
use crate::logs::Certainty;
use crate::model::fault::FaultId;
use crate::model::finding::{Finding, Remedy, Scope, Severity};
use crate::model::observation::Likelihood;

const HELD: FaultId = FaultId::BadDeviceSelection;
const OTHER: FaultId = FaultId::RendezvousFailure;

fn finding(fault: FaultId) -> Finding {
    Finding::new(
        fault,
        Severity::Error,
        Scope::Job,
        String::new(),
        Remedy::default(),
    )
}

/// Takes these words for signatures.
fn diagnose(printed: &Printed) -> Reading {
    let text = String::from_iter(
        printed
            .files
            .iter()
            .map(|it| String::from_utf8_lossy(&it.bytes)),
    );
    for (word, fault, is_sure) in [
        ("device!", HELD, true),
        ("port!", OTHER, true),
        ("vague!", FaultId::UnroutableInterface, false),
        ("no route!", FaultId::NetworkUnavailable, false),
        ("unrelated!", OTHER, false),
        ("warned!", HELD, false),
        ("noise!", OTHER, false),
        ("alone!", FaultId::PmiMismatch, false),
    ] {
        if text.contains(word) {
            let sure = Vec::from_iter(is_sure.then(|| finding(fault)));
            return Reading {
                sure,
                suspect: Some(fault),
                certainty: matches!(word, "noise!" | "warned!").then_some(Certainty::Possible),
                has_failed_start: text.contains("MPI_Init"),
                ..Reading::default()
            };
        }
    }
    Reading::default()
}

fn examine(failure: &Failure, tree: &Tree) -> Vec<Observation> {
    let host = tree.host();
    let run = FailedRun::of(&host, failure);
    run.diagnosis
        .get_or_init(|| run.unexplained.as_deref().map(diagnose).unwrap_or_default());
    run.causes()
}

fn causes(failure: &Failure, output: &str) -> Vec<FaultId> {
    let tree = Tree::new();
    tree.script("/bin/sh", "#!/bin/sh");
    tree.write("/train.py", "import torch");
    tree.write("/out", output);
    examine(failure, &tree)
        .iter()
        .map(|cause| cause.fault)
        .collect()
}

#[test]
fn a_doubtful_finding_needs_a_sign() {
    for (command, output, is_told) in [
        ("sh -c false", "", false),
        ("sh /train.py", "", true),
        ("sh /train.py", "my own error", false),
        ("sh -c false", "device!", true),
        ("sh -c false", "vague!", true),
        ("sh -c false", "no route!", false),
        ("sh -c false", "no route! in MPI_Init", true),
        ("sh /train.py", "unrelated!", false),
        ("sh /train.py", "noise!", false),
        ("sh /train.py", "alone!", false),
        ("sh /train.py", "port!", false),
    ] {
        let mut failure = Failure::of_words(command, 1);
        failure.held.push(Observation::of_finding(finding(HELD)));
        assert_eq!(
            causes(&failure, output) == [HELD],
            is_told,
            "{command}: {output}"
        );
    }
}

#[test]
fn a_cause_is_told_by_one_look_only() {
    let told = "device!\nucx-check: likely cause [bad-device-selection]: x\nport!\nsrun: error\n";
    for (subject, output, expected) in [
        (Subject::Task, "port!", vec![]),
        (Subject::Step, "port!", vec![OTHER]),
        (Subject::Step, told, vec![]),
        (Subject::Batch, told, vec![]),
        (Subject::Batch, &format!("{told}device!"), vec![]),
        (Subject::Batch, &format!("{told}port!"), vec![OTHER]),
    ] {
        let failure = Failure {
            subject,
            ..Failure::of_words("sh", 1)
        };
        assert_eq!(causes(&failure, output), expected, "{subject:?}: {output}");
    }
}

#[test]
fn a_certain_finding_ends_the_step_only_on_the_stacks_own_word() {
    use Likelihood::{Likely, Risky};
    for (mpi_type, status, output, expected) in [
        ("pmix", 1, "device!", Some((Likely, true))),
        ("none", 1, "device!", Some((Likely, false))),
        ("pmix", 1, "my own error", None),
        ("pmix", 1, "", Some((Risky, false))),
        ("pmix", 1, "warned!", Some((Risky, false))),
        (
            "pmix",
            1,
            "warned!\nsrun: Job step aborted",
            Some((Likely, false)),
        ),
        ("pmix", 139, "step 1", Some((Likely, false))),
        ("pmix", 139, "noticed that process rank 0", None),
    ] {
        let tree = Tree::new();
        tree.write("/train.py", "import torch");
        tree.write("/out", output);
        let mut failure = Failure::of_words("sh /train.py", status);
        failure.environment.set("SLURM_MPI_TYPE", mpi_type);
        failure.held.push(Observation {
            likelihood: Likelihood::Certain,
            may_crash: true,
            ..Observation::of_finding(finding(HELD))
        });
        let told = examine(&failure, &tree).pop();
        assert_eq!(
            told.map(|it| (it.likelihood, it.strands_peers)),
            expected,
            "{output}"
        );
    }
}
