//! The check for `inherited-slurm-env` before a launch.

use crate::model::environment::Environment;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::{list, quote};
use crate::{Host, Repair, Scope};

pub(super) const DESCRIPTION: &str = "sbatch and salloc, when run inside a job, drop the variables that Slurm set for that job: CPU and memory \
    binding, memory, GPU and task counts, the step's identity and its PMI handles. Slurm sets the right ones \
    again. A value that is not the one that Slurm gave the task stays.";
const USER_CURE: &str = "unset SLURM_CPU_BIND*, SLURM_MEM_PER_* and SLURM_NTASKS before sbatch, or submit with --export=NONE";

/// With `SLURM_` before them: what the old job asked for, which srun would take as a request.
const REQUESTS: &str = "CPU_BIND CPU_BIND_LIST CPU_BIND_TYPE CPU_BIND_VERBOSE MEM_BIND MEM_BIND_LIST MEM_BIND_TYPE \
    MEM_BIND_VERBOSE MEM_BIND_PREFER MEM_BIND_SORT MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE NTASKS NPROCS NTASKS_PER_CORE \
    NTASKS_PER_GPU NTASKS_PER_NODE NTASKS_PER_SOCKET NTASKS_PER_TRES CPUS_PER_TASK CPUS_PER_GPU THREADS_PER_CORE GPUS \
    GPUS_PER_NODE GPUS_PER_SOCKET GPUS_PER_TASK GPU_BIND TRES_BIND TRES_PER_TASK DISTRIBUTION DIST_PLANESIZE";
/// The old step's identity and servers, by the start of their names.
const HANDLES: &str = "SLURM_HET_SIZE SLURM_PACK_SIZE SLURM_STEP_ SLURM_STEPID SLURM_SRUN_COMM_ SLURM_PTY_ SLURM_PMI2_ SLURM_PMIX_MAPPING_SERV \
    SLURM_PMIXP_ABORT_AGENT_PORT PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMIX_NAMESPACE PMIX_RANK \
    PMIX_SERVER_ PMIX_SYSTEM_TMPDIR PMIX_DSTORE_ PMIX_GDS_MODULE PMIX_SECURITY_MODE PMIX_BFROP_BUFFER_TYPE \
    PMIX_HOSTNAME PMIX_VERSION PMIX_PTL_MODULE";

pub(crate) fn at_submission(host: &Host, env: &Environment) -> Vec<Observation> {
    let Some(job) = env.get("SLURM_JOB_ID") else {
        return vec![];
    };
    let given = env
        .parse("SLURM_TASK_PID")
        .and_then(|pid| host.starting_environment(pid));
    let given = given.filter(|given| given.get("SLURM_JOB_ID") == Some(job));
    let from_slurm = |name: &str| {
        given
            .as_ref()
            .is_none_or(|given| given.get(name) == env.get(name))
            && has_slurms_form(env, name)
    };
    let is_request = |name: &&str| {
        name.strip_prefix("SLURM_")
            .is_some_and(|rest| REQUESTS.split(' ').any(|known| known == rest))
    };
    let requests: Vec<_> = env
        .names("SLURM_")
        .filter(is_request)
        .filter(|name| from_slurm(name))
        .collect();
    let names: Vec<_> = requests
        .iter()
        .copied()
        .chain(env.names("").filter(|name| is_handle(env, name)))
        .collect();
    if names.is_empty() {
        return vec![];
    }
    let message = format!(
        "the new job would inherit variables of job {}: {}",
        quote(job),
        list(&names)
    );
    let seen =
        Observation::new(Scope::Job, Outlook::Risky, Usage::Seen, message).remedy(USER_CURE, "");
    vec![seen.fix(
        FixKind::Complete,
        "dropped them",
        names.into_iter().map(Repair::unset).collect(),
    )]
}

fn is_handle(env: &Environment, name: &str) -> bool {
    let of_component = name.starts_with("SLURM_")
        && (name.contains("_HET_GROUP_") || name.contains("_PACK_GROUP_"));
    // srun reads these two as options, and without a server PMIx's variables are settings of the user's.
    let chosen = ["SLURM_STEP_GRES", "SLURM_STEP_KILLED_MSG_NODE_ID"].contains(&name)
        || (name.starts_with("PMIX_") && !env.has("PMIX_NAMESPACE"));
    !chosen && (of_component || HANDLES.split(' ').any(|start| name.starts_with(start)))
}

/// Slurm sets some variables in groups that agree. One that breaks the agreement was set by the user.
fn has_slurms_form(env: &Environment, name: &str) -> bool {
    match name {
        "SLURM_CPU_BIND" | "SLURM_MEM_BIND" => {
            let part = |suffix: &str| env.text(&format!("{name}_{suffix}"));
            let whole = env.text(name).unwrap_or_default();
            part("VERBOSE").is_some_and(|verbose| whole.starts_with(&*verbose))
                && whole.ends_with(&format!(
                    "{}{}",
                    part("TYPE").unwrap_or_default(),
                    part("LIST").unwrap_or_default()
                ))
        }
        "SLURM_NTASKS" => env.get(name) == env.get("SLURM_NPROCS"),
        "SLURM_NPROCS" => {
            let of_step = env.get("SLURM_STEP_NUM_TASKS");
            env.get(name) == of_step
                || (env.has("SLURM_NTASKS") && of_step != env.get("SLURM_NTASKS"))
        }
        _ => true,
    }
}
