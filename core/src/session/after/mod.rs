//! The look after a failure. Three processes see one:
//!
//! - slurmstepd sees a task of a step end, while the other ranks may still wait for it;
//! - srun sees its step end, or fails to create it;
//! - slurmstepd sees the batch script end.
//!
//! Each describes it as a [`Failure`]. The command examines that, since only it holds the messages
//! by which faults show in an output. What is told of its answer is settled in [`Aftermath`].

mod aftermath;
mod examine;
mod failure;
mod held;
mod no_start;
mod our_mpi_type;

pub use aftermath::Aftermath;
pub use examine::Reading;
pub use failure::{Failure, Subject, TaskStart};

pub use crate::model::ending::Ending;
pub use crate::step::{FileId, Output, StepFiles, Trail};
