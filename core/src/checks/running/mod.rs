//! The checks of a step that runs. They run in the command.
//!
//! A job that runs has got past much, so each needs a sign in the step's own processes, sockets or output.

mod bridge;
mod context;
mod cpu_crowding;
mod fabric;
mod idle;
mod rank_lost;
mod rank_stalled;
mod rendezvous;
mod resources;
mod sockets;
mod stuck_connection;
mod tcp_fallback;
mod unfilled_world;
mod variables;
mod waiting_launcher;
mod waiting_step;
mod waste;
mod worlds_of_one;

pub(crate) use context::RunningContext;

use super::Check;
use crate::model::observation::Observation;
use crate::sample::{History, RunningStep};

pub(crate) type RunningCheck = Check<fn(&RunningContext<'_>, &History) -> Vec<Observation>>;

/// Their findings are told in this order.
pub(crate) const RUNNING: &[RunningCheck] = &[
    resources::CHECK,
    fabric::CHECK,
    worlds_of_one::CHECK,
    bridge::CHECK,
    variables::CHECK,
    stuck_connection::CHECK,
    rendezvous::CHECK,
    unfilled_world::CHECK,
    waiting_launcher::CHECK,
    waiting_step::CHECK,
    rank_stalled::CHECK,
    rank_lost::CHECK,
    cpu_crowding::CHECK,
    tcp_fallback::CHECK,
    idle::CHECK,
];

/// Those of them that are made long after any rank has started.
const LIFELONG: &[RunningCheck] = &[
    stuck_connection::CHECK,
    rendezvous::CHECK,
    unfilled_world::CHECK,
    waiting_launcher::CHECK,
    waiting_step::CHECK,
    rank_stalled::CHECK,
    rank_lost::CHECK,
    cpu_crowding::CHECK,
    tcp_fallback::CHECK,
    idle::CHECK,
];

/// Those that a step of one task gets.
const SERIAL: &[RunningCheck] = &[
    waiting_step::CHECK,
    rank_stalled::CHECK,
    rank_lost::CHECK,
    cpu_crowding::CHECK,
    idle::CHECK,
];

/// The checks for this look.
pub(crate) fn due(step: &RunningStep, history: &History) -> &'static [RunningCheck] {
    if step.is_serial {
        return SERIAL;
    }
    if history.is_of_a_start() {
        return RUNNING;
    }
    LIFELONG
}
