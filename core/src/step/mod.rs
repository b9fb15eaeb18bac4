//! What crosses from one process or node of a step to another.
//!
//! Some of it goes in variables. Their names start with `SLURM`, so they survive `--export=NONE`. A
//! job can forge them, and gains nothing that it could not do to itself.

mod allocation;
mod failure;
pub mod file_name;

pub mod json;
mod node_facts;
mod node_in_step;
mod numbers;
mod outcome;
mod output_files;
mod printed;
mod report;
mod srun_mark;
mod step_files;
pub(crate) mod undo;
mod use_so_far;

pub use allocation::Allocation;
pub use failure::{Failure, Subject, TaskStart};
pub use srun_mark::SrunMark;
pub(crate) use use_so_far::MainProgram;
pub use use_so_far::UseSoFar;

pub use node_facts::{NodeFacts, Norm, Odd};
pub use node_in_step::{NodeInStep, turn};
pub use numbers::Step;
pub use outcome::Outcome;
pub use output_files::{FileId, Output, OutputFiles, line_break_for_errors};
pub use printed::{Excerpt, Printed};
pub use report::{Look, Origin};
pub use step_files::StepFiles;
