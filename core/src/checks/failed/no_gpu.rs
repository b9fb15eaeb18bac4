//! A program has found no GPU. CUDA's own words for that mislead, and the node can tell why.

use std::path::PathBuf;

use super::{FailedCheck, FailedRun, after_the_steps};
use crate::checks::{Check, gpus};
use crate::host::{GpuSoftware, Host, Linkage};
use crate::launchers;
use crate::model::fault::FaultId;
use crate::model::observation::{Likelihood, Observation};
use crate::model::text::says_any;
use crate::step::{Allocation, Subject};
use crate::workload::NamedFiles;

const FINDS_NONE: [&str; 18] = [
    "driver version is insufficient",
    "cudaerrorinsufficientdriver",
    "cudaerrornodevice",
    "cuda_error_no_device",
    "no cuda-capable device",
    "no rocm-capable device",
    "no cuda gpus",
    "no hip gpus",
    "no gpus found",
    "no supported gpu backend",
    "found no nvidia driver",
    "driver on your system is too old",
    "unsupported display driver",
    "cuda driver initialization failed",
    "not compiled with cuda",
    "torch.cuda.is_available() is false",
    "unknown backend: 'gpu'",
    "unable to initialize backend 'cuda'",
];
const FINDS_A_STUB: [&str; 2] = ["stub library", "stub_library"];
const FINDS_TOO_FEW: [&str; 2] = ["invalid device ordinal", "your machine only has"];
const CHANGES_LIBRARIES: [&str; 4] = ["LD_LIBRARY_PATH", "module", "ml", "spack"];
/// How many of the programs that a script names are opened.
const MAX_PROGRAMS: usize = 16;

pub(super) const CHECK: FailedCheck = Check {
    faults: &[
        FaultId::GpuVisibility,
        FaultId::GpuUnhealthy,
        FaultId::GpuSoftwareMismatch,
    ],
    about: "When a program fails for want of a GPU, its node compares what the job asked for, the driver \
        that is loaded, and the libraries that the program finds. It opens no GPU.",
    run: |run| examine(run).into_iter().collect(),
};

fn examine(run: &FailedRun<'_>) -> Option<Observation> {
    let failure = run.failure;
    if !failure.is_on_a_node() || is_of_a_step(run) || failure.ending.is_cancel() {
        return None;
    }
    if failure.subject == Subject::Task && !failure.has_files() {
        // Nothing ties it to the failure, so it is a mere risk.
        return foreseen(run).map(|seen| Observation {
            likelihood: Likelihood::Risky,
            ..seen
        });
    }
    let reading = run.diagnosis();
    let says = |words: &[&str]| {
        let mut errors = reading.evidence.iter().chain(&reading.first_error);
        errors.any(|it| says_any(&it.text, words))
    };
    if says(&FINDS_A_STUB) {
        return judge_with(run, gpus::stub);
    }
    if says(&FINDS_TOO_FEW) {
        return judge_with(run, |it| {
            gpus::of_the_node(it.node, &it.driver, it.allocation.gpus)
        });
    }
    says(&FINDS_NONE)
        .then(|| judge_with(run, gpus::judge))
        .flatten()
}

/// A step's own nodes have looked, and may differ from this one. But mpirun may have failed since.
fn is_of_a_step(run: &FailedRun<'_>) -> bool {
    if run.failure.subject != Subject::Batch || !run.output.has("srun: error: ") {
        return false;
    }
    let rest = after_the_steps(&run.output);
    !launchers::failure_messages().any(|banner| rest.has(banner))
}

/// Whether a task's last words are worth waiting for, since its node or its libraries may be at fault.
pub(super) fn is_in_doubt(run: &FailedRun<'_>) -> bool {
    run.failure.is_early() && software_of(run).is_for_gpus
}

/// What stands between a GPU program and the GPUs that were asked for.
fn foreseen(run: &FailedRun<'_>) -> Option<Observation> {
    let has_asked = Allocation::of(&run.failure.environment, &run.failure.node).gpus > 0;
    (has_asked && is_in_doubt(run))
        .then(|| judge_with(run, gpus::judge))
        .flatten()
}

fn judge_with(
    run: &FailedRun<'_>,
    judge: fn(&gpus::Facts<'_>) -> Option<Observation>,
) -> Option<Observation> {
    judge(&gpus::Facts {
        node: &run.failure.node,
        allocation: &Allocation::of(&run.failure.environment, &run.failure.node),
        driver: run.host.gpu_driver(),
        software: &software_of(run),
    })
}

fn software_of(run: &FailedRun<'_>) -> GpuSoftware {
    let (host, env) = (run.host.clone().avoiding_fuse(), &run.failure.environment);
    let named = NamedFiles::of(&host, &run.failure.command, env);
    let mut software = GpuSoftware::default();
    if !named.leads_into_a_container() && !run.failure.start.has_other_mounts {
        software = of_programs(run, &host, &named);
    }
    // The variables are those from before the script ran.
    if named.words().any(|word| CHANGES_LIBRARIES.contains(&word)) {
        software.driver_library = None;
        software.cuda = software.cuda.filter(|_| !named.has_any(&["compat"]));
    }
    software.visible = GpuSoftware::VISIBLE
        .iter()
        .find_map(|name| Some(((*name).into(), value_in(&named.text, name)?)));
    software
}

fn of_programs(run: &FailedRun<'_>, host: &Host, named: &NamedFiles) -> GpuSoftware {
    let env = &run.failure.environment;
    let in_traceback = |line: &str| {
        Some(PathBuf::from(
            line.split_once("File \"")?.1.split('"').next()?,
        ))
    };
    let packages: Vec<_> = run
        .output
        .lines_with("-packages/")
        .filter_map(|it| in_traceback(&it))
        .collect();
    let linkages = named
        .binaries
        .iter()
        .take(MAX_PROGRAMS)
        .filter_map(|it| host.linkage(it, "", env));
    let mut linked = linkages.map(|linkage| GpuSoftware::of(host, &linkage, &[], env));
    linked
        .find(|it| it.is_for_gpus)
        .unwrap_or_else(|| GpuSoftware::of(host, &Linkage::default(), &packages, env))
}

/// The list that a script or a program gives a variable, if it names that once and writes the list out.
fn value_in(text: &str, name: &str) -> Option<String> {
    let mentions = text.lines().filter_map(|line| line.split_once(name));
    let settings = mentions.filter(|(before, _)| !says_any(before, &["print", "echo", "log"]));
    let mut values = settings.filter_map(|(_, rest)| {
        rest.trim_start_matches(['"', '\'', ']', ' '])
            .strip_prefix('=')
    });
    let word = values.next().filter(|_| values.next().is_none())?;
    let word = word.trim_start_matches(' ').split([' ', ';']).next()?;
    let list = word.trim_matches(['"', '\'']);
    let is_a_list = list.split(',').all(|item| item.parse::<i32>().is_ok());
    (is_a_list || ["", "\"\"", "''"].contains(&word)).then(|| list.into())
}

#[cfg(test)]
mod tests {
    use super::value_in;

    #[test]
    fn only_a_list_that_is_written_out_once_counts() {
        for (text, expected) in [
            ("export V=3\n./train", Some("3")),
            ("V=2,3 ./train", Some("2,3")),
            ("os.environ['V'] = '1'", Some("1")),
            ("echo $V\nexport V=\"\"", Some("")),
            ("V=$SLURM_LOCALID ./train", None),
            ("V=0 ./train &\nV=1 ./train", None),
            ("echo $V", None),
            ("print(\"V =\", os.getenv(\"V\"))", None),
            ("echo \"V=\" $V", None),
            ("say \"V=\" $V", None),
        ] {
            assert_eq!(value_in(text, "V").as_deref(), expected, "{text}");
        }
    }
}
