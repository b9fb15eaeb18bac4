//! `--ucx-check` and `--ucx-check-skip`. Slurm reports an option several times over, and the last time counts.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use ucx_check_core::Mode;
use ucx_check_core::internal::{Choice, FaultSet, MODE_VARIABLE, SKIP_VARIABLE};

use crate::slurm::process::tell;

/// How to run in spite of a refusal, less the fault's id.
pub const SKIP_HINT: &str = "--ucx-check-skip=";

/// One of our options.
pub struct Spec {
    pub name: &'static CStr,
    pub value: &'static CStr,
    pub usage: &'static CStr,
    pub value_is_optional: bool,
    /// The variable that is its default, and that carries it into the job.
    pub variable: &'static str,
    take: fn(Option<&str>, bool) -> bool,
}

pub const ALL: [Spec; 2] = [
    Spec {
        name: c"ucx-check",
        value: c"MODE",
        usage: c"[ucx-check] What to do about launch faults: off, warn, fix, strict or audit. Without =MODE: strict.",
        value_is_optional: true,
        variable: MODE_VARIABLE,
        take: take_mode,
    },
    Spec {
        name: c"ucx-check-skip",
        value: c"ID,...",
        usage: c"[ucx-check] Faults not to check; `ucx-check faults` lists them.",
        value_is_optional: false,
        variable: SKIP_VARIABLE,
        take: take_skip,
    },
];

const MODES: [Mode; 5] = [Mode::Off, Mode::Audit, Mode::Warn, Mode::Fix, Mode::Strict];
/// An index into `MODES`, or past its end.
static MODE: AtomicUsize = AtomicUsize::new(usize::MAX);
static SKIP: AtomicU64 = AtomicU64::new(0);

/// Records an option, and says whether its value is acceptable.
pub fn take(index: usize, value: Option<&str>, on_node: bool) -> bool {
    ALL.get(index)
        .is_none_or(|option| (option.take)(value, on_node))
}

/// The options given so far.
pub fn given() -> Choice {
    Choice {
        mode: MODES.get(MODE.load(Relaxed)).copied(),
        skip: FaultSet::from_bits(SKIP.load(Relaxed)),
    }
}

fn take_mode(value: Option<&str>, on_node: bool) -> bool {
    match Choice::option_mode(value) {
        Ok(mode) => MODE.store(
            MODES
                .iter()
                .position(|&known| known == mode)
                .unwrap_or(usize::MAX),
            Relaxed,
        ),
        // It was forged, or comes from a newer client. Either way the job has been accepted.
        Err(error) if on_node => log::info!("--ucx-check is ignored: {error}"),
        Err(error) => {
            tell(&format!("ucx-check: --ucx-check: {error}\n"));
            return false;
        }
    }
    true
}

/// An unknown id only warns, since the nodes may have a newer version than the submitting host.
fn take_skip(value: Option<&str>, on_node: bool) -> bool {
    let (faults, unknown) = FaultSet::parse(value.unwrap_or_default());
    SKIP.fetch_or(faults.to_bits(), Relaxed);
    if !on_node {
        unknown
            .iter()
            .for_each(|error| tell(&format!("ucx-check: --ucx-check-skip: {error}\n")));
        crate::client::keep_skip_list(value.unwrap_or_default());
    }
    true
}
