//! `memlock-limit`: too little lockable memory for RDMA.

use super::Manual;
use crate::evidence::Context;
use crate::finding::{FixKind, Observation, Outlook, Usage};
use crate::signature::Signature;
use crate::site::Memlock;
use crate::text::size;
use crate::{Mode, Resource, Scope};

pub(super) const MANUAL: Manual = Manual {
    title: "The limit on locked memory is too low for RDMA",
    scope: Scope::Job,
    cause: "RDMA pins its queues and buffers. A task's limit comes from the shell that submitted the job, or from \
        slurmd itself, and not from limits.conf; so ssh to the node can show `unlimited` while the job has 64 KiB.",
    check: Some(
        "Root raises the hard limit as far as the site's `memlock=` allows, and every task gets its hard limit as \
        its soft one. `--propagate=MEMLOCK` stands. Where less than 64 MiB remains and the step uses an RDMA \
        adapter, it is warned; below 1 MiB, a program that needs UCX is refused.",
    ),
    user: "run `ulimit -l hard` before submitting, or pass --propagate=NONE",
    admin: "set LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf",
    confirm: "srun bash -c 'ulimit -Sl; ulimit -Hl'",
};

/// UCX failed with 16 MiB, and started with this.
const ENOUGH_TO_START: u64 = 64 << 20;
/// Below this, not even one set of queues fits.
const HOPELESS: u64 = 1 << 20;

pub(super) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let Some(expected) = cx.expected(Resource::Memlock) else {
        return vec![];
    };
    let (soft, mut hard) = (expected.limit.soft, expected.limit.hard);
    if let (Mode::Audit, Memlock::RaiseTo(raised)) =
        (cx.policy.mode, cx.policy.site.memlock_in(Mode::Fix))
    {
        hard = hard.max(raised);
    }
    let repairable = soft < hard && !expected.chosen;
    let best = if repairable { hard } else { soft };
    let origin = if expected.propagated && soft < hard {
        ", carried over from the submitting shell"
    } else {
        ""
    };
    let message = format!("the limit on locked memory is {}{origin}", size(soft));

    let seen = match short_for_rdma(cx, best) {
        Some((port, usage)) => {
            let outlook = if best < HOPELESS && !expected.chosen {
                Outlook::Certain
            } else {
                Outlook::Likely
            };
            let message = format!(
                "{message}; RDMA on {port} needs far more, and the hard limit is {}",
                size(hard)
            );
            match expected.chosen && hard >= ENOUGH_TO_START {
                true => Observation::new(Scope::Job, outlook, usage, message)
                    .remedy("leave MEMLOCK out of --propagate", ""),
                false => Observation::new(Scope::Node, outlook, usage, message).remedy(
                    cx.avoid_node(),
                    "set LimitMEMLOCK=infinity for slurmd and restart it",
                ),
            }
        }
        None if repairable => {
            let needed = soft < ENOUGH_TO_START && !cx.adapters().is_empty();
            let outlook = if needed {
                Outlook::Likely
            } else {
                Outlook::Risky
            };
            let seen = Observation::new(Scope::Job, outlook, Usage::Opaque, message)
                .remedy(MANUAL.user, MANUAL.admin);
            return vec![seen.fix(
                FixKind::Routine,
                raised_to(hard),
                cx.set_limit(Resource::Memlock, hard),
            )];
        }
        None => return vec![],
    };
    vec![if repairable {
        seen.fix(
            FixKind::Partial,
            raised_to(hard),
            cx.set_limit(Resource::Memlock, hard),
        )
    } else {
        seen
    }]
}

fn raised_to(limit: u64) -> String {
    format!("raised it to {}", size(limit))
}

/// A port that the step may use, if `limit` is too low for that.
fn short_for_rdma(cx: &Context<'_>, limit: u64) -> Option<(String, Usage)> {
    if limit >= ENOUGH_TO_START || cx.adapters().is_empty() || cx.host.is_exempt_from_memlock() {
        return None;
    }
    let usage = Some(cx.fabric_usage()).filter(|&usage| usage != Usage::Unused)?;
    Some((
        cx.working_ports().find(|port| port.is_active())?.name(),
        usage,
    ))
}

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::cause(
        "Please set max locked memory (ulimit -l) to 'unlimited' (current: {limit} kbytes)",
    ),
    Signature::cause("Please set max locked memory"),
    Signature::symptom("ibv_create_cq(cqe={_} failed: Cannot allocate memory"),
    Signature::symptom("UCX ERROR*ibv_reg_mr(address=*failed: Cannot allocate memory"),
    Signature::symptom("ibv_exp_reg_mr(address=*failed: Cannot allocate memory"),
    Signature::symptom("failed to create UD QP*Cannot allocate memory"),
    Signature::symptom("ibv_create_srq() failed: Cannot allocate memory"),
    Signature::symptom("mlx5dv_devx_umem_reg() failed: Cannot allocate memory"),
    // rdma-core
    Signature::cause("libibverbs: Warning: RLIMIT_MEMLOCK is {limit} bytes"),
    Signature::symptom("This will severely limit memory registrations"),
    // Open MPI 1.x to 4.x, openib
    Signature::symptom("memlock limits are set too low").unless("Memlock limit: unlimited"),
    Signature::symptom("failed to initialize while trying to allocate some locked memory")
        .unless("Memlock limit: unlimited"),
    Signature::symptom("error creating qp errno says Cannot allocate memory")
        .unless("Memlock limit: unlimited"),
    Signature::symptom("error creating cq errno says Cannot allocate memory")
        .unless("Memlock limit: unlimited"),
    // Intel MPI, DAPL and MVAPICH
    Signature::cause("RLIMIT_MEMLOCK too small"),
    Signature::symptom("dapls_ib_mr_register*Cannot allocate memory"),
    Signature::symptom("Cannot register vbuf region"),
    Signature::symptom("cannot create cq"),
    // PSM and PSM2: a locked mapping over the limit gives EAGAIN
    Signature::cause("hfi_userinit: mmap of*failed: Resource temporarily unavailable"),
    Signature::cause("hfi_userinit_internal: mmap of*failed: Resource temporarily unavailable"),
    Signature::cause("ipath_userinit: mmap of*failed: Resource temporarily unavailable"),
    // libfabric: psm3 and EFA
    Signature::symptom("Unable to alloc {_} buffer MR on {device}: Cannot allocate memory"),
    Signature::symptom("CQ of size {_} on {device}: Cannot allocate memory"),
    Signature::symptom("Failure to post internal receive buffers"),
    Signature::symptom("Unable to register MR*Cannot allocate memory"),
    Signature::symptom("NET/OFI Unable to register memory*Cannot allocate memory"),
    Signature::symptom("OFI memory registration failed*Cannot allocate memory"),
    // NCCL and RCCL; releases before 2.12 give no error text
    Signature::symptom("Call to ibv_reg_mr failed with error Cannot allocate memory"),
    Signature::symptom("Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"),
    Signature::symptom("Call to ibv_create_cq failed with error Cannot allocate memory"),
    Signature::symptom("Call to ibv_create_qp failed with error Cannot allocate memory"),
    Signature::symptom("Call to ibv_reg_mr failed").unless("Call to ibv_reg_mr failed with error"),
    Signature::symptom("Call to ibv_create_cq failed")
        .unless("Call to ibv_create_cq failed with error"),
    Signature::symptom("Call to ibv_create_qp failed")
        .unless("Call to ibv_create_qp failed with error"),
    // Slurm, and the shell's own report
    Signature::warning("Can't propagate RLIMIT_MEMLOCK"),
    Signature::warning("max locked memory: cannot modify limit"),
    Signature::warning("max locked memory (kbytes, -l) 64 max memory size"),
];
