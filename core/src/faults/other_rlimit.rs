//! `other-rlimit`: a limit other than memlock is too low.

use super::Manual;
use crate::evidence::Context;
use crate::finding::{FixKind, Observation, Outlook, Usage};
use crate::launch::Role;
use crate::signature::Signature;
use crate::text::count;
use crate::{Resource, Scope};

pub(super) const MANUAL: Manual = Manual {
    title: "The limit on open files, processes or stack is too low",
    scope: Scope::Job,
    cause: "Slurm carries the submitting shell's limits into the job. A rank holds a socket or two for each peer, and \
        a launcher several pipes for each rank, so a large job runs out of descriptors. Process and stack limits can \
        stop a start too.",
    check: Some(
        "Raises the open-file limit of an MPI program, a launcher or a script that names one, when the limit is \
        below an estimate from the ranks. Any other program keeps its limit, and `--propagate=NOFILE` stands. \
        Process and stack limits are not touched.",
    ),
    user: "raise the limit before submitting: ulimit -n hard (or -u, -s)",
    admin: "raise LimitNOFILE and LimitNPROC for slurmd, and list them in PropagateResourceLimitsExcept",
    confirm: "srun bash -c 'ulimit -Sn -Su -Ss; ulimit -Hn -Hu -Hs'",
};

const ENOUGH_TO_START: u64 = 32;

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let Some(expected) = cx
        .expected(Resource::OpenFiles)
        .filter(|_| cx.launch.role != Role::Node)
    else {
        return vec![];
    };
    let (shape, limit) = (cx.shape(), expected.limit);
    // Eight ranks over TCP failed with 24 and started with 32; their mpirun failed with 32 and started with 48.
    let for_launcher = if cx.hides_ranks() {
        8 + 4 * u64::from(shape.local_ranks)
    } else {
        0
    };
    let sockets = if cx.adapters().is_empty() {
        2 * u64::from(shape.ranks)
    } else {
        2 * u64::from(shape.local_ranks)
    };
    let need = 24 + 8 * cx.adapters().len() as u64 + sockets.max(for_launcher);
    if limit.soft >= need {
        return vec![];
    }
    let usage = if cx.starts_a_launcher() {
        Usage::Hinted
    } else {
        cx.mpi_usage()
    };
    if usage < Usage::Hinted {
        return vec![];
    }
    let ranks = count(shape.ranks, "rank");
    let message = format!(
        "the limit on open files is {}; with {ranks}, about {need} can be needed",
        limit.soft
    );
    // Connections are made as they are needed, so a limit that stays is worth a word only if no rank could start.
    let stays = expected.chosen || limit.soft == limit.hard;
    let usage = if stays && limit.soft >= ENOUGH_TO_START {
        Usage::Opaque
    } else {
        usage
    };
    let seen = Observation::new(Scope::Job, Outlook::Risky, usage, message)
        .remedy(MANUAL.user, MANUAL.admin);
    // No higher than helps: some programs close every possible descriptor, or use select.
    let raised = (2 * need).max(1024).min(limit.hard);
    match () {
        () if expected.chosen => vec![seen.remedy("leave NOFILE out of --propagate", "")],
        () if raised == limit.soft => vec![seen],
        () => vec![seen.fix(
            FixKind::Complete,
            format!("raised it to {raised}"),
            cx.set_limit(Resource::OpenFiles, raised),
        )],
    }
}

pub(super) const SIGNATURES: &[Signature] = &[
    // Open files: the C library, UCX, Open MPI and PRRTE
    Signature::cause("Too many open files"),
    Signature::cause("the maximal number of files that could be opened"),
    Signature::cause("system limit on number of pipes a process can open"),
    Signature::cause("system limit on number of network connections a process can open"),
    Signature::cause("system limit exceeded on number of"),
    Signature::symptom("has run out of file descriptors"),
    // Processes and threads
    Signature::cause("system limit on number of children a process can have"),
    Signature::symptom("fork: retry: Resource temporarily unavailable"),
    Signature::symptom("fork: retry: No child processes"),
    Signature::symptom("fork: Resource temporarily unavailable"),
    Signature::symptom("pthread_create*Resource temporarily unavailable"),
    Signature::symptom("blas_thread_init: pthread_create failed"),
    Signature::symptom("Thread creation failed: Resource temporarily unavailable"),
    Signature::symptom(
        "OMP: Error #34: System unable to allocate necessary resources for OMP thread",
    ),
    Signature::symptom("can't start new thread"),
    // Limits that Slurm or the shell could not set
    Signature::warning("Can't propagate RLIMIT_NOFILE"),
    Signature::warning("Can't propagate RLIMIT_NPROC"),
    Signature::warning("Can't propagate RLIMIT_STACK"),
    Signature::warning("Can't propagate RLIMIT_AS"),
    Signature::warning("stack size: cannot modify limit"),
    Signature::warning("open files: cannot modify limit"),
];
