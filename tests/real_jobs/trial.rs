//! One job's runs: without the plugin, with it, and once its advice has been followed.

use std::time::Duration;

use lab::Cluster;

use crate::faults::Kind;
use crate::job::Job;
use crate::parts::Errors;

const PLUGIN: &str = "required $LAB/spank_ucx_check.so";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It works, with the same output and status, and is told nothing.
    Untouched,
    /// The same, but that it is told of the fault that it has and survives.
    Warned,
    /// The same, but that it is told that each of its tasks runs as rank 0 of 1.
    WarnedOfWorldsOfOne,
    /// The same, but that it is told of its waste, and of none once it has followed the advice.
    RidOfWaste,
    /// The same, and is not told of its waste.
    LeftToWaste,
    Harmed,
    /// Its runs differ even without the plugin, or it fails with no fault. It shows nothing.
    Unsteady,
    /// It fails, and discards its errors, so it cannot be told.
    Hidden,
    /// It fails without the plugin, and works with it.
    Cured,
    /// It is told its fault, and works once it has followed the advice.
    Advised,
    /// It is told its fault, which no edit of the script can cure.
    Told,
    /// It is told its fault, and the advice is not one that was foreseen, or does not work.
    IllAdvised,
    WrongCause,
    Missed,
}

struct Run {
    errors: String,
    /// Its status and what it has put out. `None` if it was cut off.
    results: Option<String>,
}

impl Run {
    fn of(cluster: &Cluster, job: &Job, stack: &str) -> Self {
        Self::until(cluster, job, stack, job.patience(), &|_| false)
    }

    /// With the plugin, and cut off once its hang has been told.
    fn of_a_failure(cluster: &Cluster, job: &Job) -> Self {
        // sbatch speaks before the job has run.
        let is_told =
            |text: &str| text.contains("  you: ") && !text.contains("sbatch-lines-ignored");
        Self::until(cluster, job, PLUGIN, job.time_to_be_told(), &is_told)
    }

    fn until(
        cluster: &Cluster,
        job: &Job,
        stack: &str,
        patience: Duration,
        enough: &dyn Fn(&str) -> bool,
    ) -> Self {
        cluster.stack(stack);
        let text = cluster
            .run_until_or_for(&job.command(), enough, patience)
            .text;
        cluster.settle();
        let (errors, results) = text
            .split_once("==== ended")
            .map_or((&*text, None), |(errors, rest)| (errors, Some(rest.into())));
        Self {
            errors: errors.into(),
            results,
        }
    }

    fn has_worked(&self, job: &Job) -> bool {
        let status = format!("={}:0", job.status);
        self.results
            .as_ref()
            .is_some_and(|it| it.contains(&status) && it.contains(&job.proof))
    }

    fn told(&self) -> Vec<&str> {
        let ours = self
            .errors
            .lines()
            .filter(|line| line.contains("ucx-check: "));
        ours.filter_map(|line| Some(line.split_once(" [")?.1.split_once("]: ")?.0))
            .collect()
    }

    fn shown(&self) -> String {
        let is_shown = |(line, number): &(&str, u32)| {
            *number < 12 || line.contains("rror") || line.contains("ucx-check: ")
        };
        let lines = self
            .errors
            .lines()
            .zip(0..)
            .filter(is_shown)
            .map(|(line, _)| format!("{line}\n"));
        lines.collect::<String>() + self.results.as_deref().unwrap_or("it was cut off\n")
    }
}

/// With the outputs, if they are worth a look.
pub fn run(cluster: &Cluster, job: &Job) -> (Verdict, String) {
    let without = Run::of(cluster, job, "");
    let with = if without.has_worked(job) || job.has_a(Kind::Waste) {
        Run::of(cluster, job, PLUGIN)
    } else {
        Run::of_a_failure(cluster, job)
    };
    let mut verdict = judge(job, &without, &with);
    let mut evidence = format!(
        "---- without\n{}---- with\n{}",
        without.shown(),
        with.shown()
    );
    // Over TCP, MPICH sometimes hangs at its end, with no plugin too.
    let varies = |stack: &str, first: &Run| {
        (0..2).any(|_| Run::of(cluster, job, stack).results != first.results)
    };
    if verdict == Verdict::Harmed
        && (varies("", &without) || (with.results.is_none() && varies(PLUGIN, &with)))
    {
        verdict = Verdict::Unsteady;
    }
    let cures = job.fault.map(|it| it.cures).unwrap_or_default();
    let is_told_its_waste = verdict == Verdict::Warned && job.has_a(Kind::Waste);
    if is_told_its_waste || (verdict == Verdict::Told && !cures.is_empty()) {
        let cure = cures.iter().find(|(words, _)| with.errors.contains(words));
        let again = cure.map(|(_, edit)| Run::of(cluster, &job.edited(*edit), PLUGIN));
        verdict = match &again {
            Some(run) if !run.has_worked(job) => Verdict::IllAdvised,
            Some(_) if !is_told_its_waste => Verdict::Advised,
            Some(run) if run.told().is_empty() => Verdict::RidOfWaste,
            _ => Verdict::IllAdvised,
        };
        evidence.extend(again.map(|it| format!("---- cured\n{}", it.shown())));
    }
    use Verdict::{Harmed, IllAdvised, LeftToWaste, Missed, Unsteady, WrongCause};
    if !matches!(
        verdict,
        Harmed | Unsteady | IllAdvised | LeftToWaste | WrongCause | Missed
    ) {
        evidence.clear();
    }
    (verdict, evidence)
}

fn judge(job: &Job, without: &Run, with: &Run) -> Verdict {
    let (mut told, fault) = (with.told(), job.fault.map(|it| it.id));
    let is_of_worlds_of_one = |id: &&str| job.has_worlds_of_one() && *id == "pmi-mismatch";
    let is_told_of_worlds = told.iter().any(is_of_worlds_of_one);
    told.retain(|id| !is_of_worlds_of_one(id));
    let is_all_true = told.iter().all(|&id| Some(id) == fault);
    if without.has_worked(job) {
        return match (
            without.results == with.results && is_all_true,
            told.is_empty(),
        ) {
            (false, _) => Verdict::Harmed,
            (true, false) => Verdict::Warned,
            (true, true) if is_told_of_worlds => Verdict::WarnedOfWorldsOfOne,
            (true, true) if job.has_a(Kind::Waste) => Verdict::LeftToWaste,
            (true, true) => Verdict::Untouched,
        };
    }
    match told.as_slice() {
        _ if fault.is_none() => Verdict::Unsteady,
        _ if !is_all_true => Verdict::WrongCause,
        _ if with.has_worked(job) => Verdict::Cured,
        [] if job.errors == Errors::Discarded => Verdict::Hidden,
        [] => Verdict::Missed,
        _ => Verdict::Told,
    }
}

#[test]
fn each_verdict_of_two_runs_can_come_about() {
    let is_fit = |job: &Job| {
        job.fault.is_some_and(|it| it.id == "disk-full")
            && job.status == 0
            && job.errors == Errors::Apart
    };
    let job = (0..).map(Job::of).find(is_fit).unwrap();
    let run = |(told, status): (&str, u8)| Run {
        errors: if told.is_empty() {
            String::new()
        } else {
            format!("ucx-check: n1: warning [{told}]: why\n")
        },
        results: Some(format!("ExitCode={status}:0\n{}", job.proof)),
    };
    for (without, with, expected) in [
        (0, ("", 0), Verdict::Untouched),
        (0, ("", 1), Verdict::Harmed),
        (0, ("rank-lost", 0), Verdict::Harmed),
        (0, ("disk-full", 0), Verdict::Warned),
        (1, ("", 0), Verdict::Cured),
        (1, ("disk-full", 1), Verdict::Told),
        (1, ("rank-lost", 1), Verdict::WrongCause),
        (1, ("", 1), Verdict::Missed),
    ] {
        assert_eq!(judge(&job, &run(("", without)), &run(with)), expected);
    }
}
