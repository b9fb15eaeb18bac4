//! The looks at a step while it runs: after 1, 2, 4 ... seconds, and whenever `inspect` asks.
//!
//! The plugin describes the step as [`Running`]. The command looks at its real processes and their
//! connections, and answers with what it has found and with a [`Memory`] for the next look. What is
//! told of that is settled in [`Watch`].

mod exception;
mod inspection;
mod memory;
mod network;
mod peers;
mod ranks;
mod rendezvous;
mod running;
mod schedule;
mod waiting_launcher;
mod watcher;

pub use inspection::{Inspection, StepOnNode};
pub use memory::Memory;
pub use running::{Answer, Running};
pub use schedule::Schedule;
pub use watcher::Watch;
