//! What a job asks for, through options or variables.

use super::{Mode, UnknownMode};
use crate::model::environment::Environment;
use crate::model::fault_set::FaultSet;

/// A job's mode, and the faults that it skips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// Its mode, if it names one.
    pub mode: Option<Mode>,
    /// The faults that it skips.
    pub skip: FaultSet,
}

impl Choice {
    /// The variable that holds a user's default mode.
    pub const MODE_VARIABLE: &str = "SLURM_UCX_CHECK";
    /// The variable that holds a user's list of faults to skip.
    pub const SKIP_VARIABLE: &str = "SLURM_UCX_CHECK_SKIP";

    /// The value of `--ucx-check`. Slurm spells "no value" in three ways, and each means `strict`.
    pub fn option_mode(value: Option<&str>) -> Result<Mode, UnknownMode> {
        match value {
            None | Some("" | "(null)") => Ok(Mode::Strict),
            Some(word) => word.parse(),
        }
    }

    /// The choice in a job's variables, and a complaint for each part that was left out.
    pub fn from_variables(environment: &Environment) -> (Self, Vec<String>) {
        let list = environment.text(Self::SKIP_VARIABLE).unwrap_or_default();
        let (skip, unknown) = FaultSet::parse(&list);
        let mut choice = Self { mode: None, skip };
        let mut complaints = Vec::new();
        for error in unknown {
            complaints.push(format!("{}: {error}", Self::SKIP_VARIABLE));
        }
        let word = environment.text(Self::MODE_VARIABLE).unwrap_or_default();
        match word.parse() {
            Ok(mode) => choice.mode = Some(mode),
            Err(_) if word.is_empty() => {}
            Err(error) => complaints.push(format!("{} is ignored: {error}", Self::MODE_VARIABLE)),
        }
        (choice, complaints)
    }

    /// This choice, with `weaker` as its default. Skip lists add up.
    #[must_use]
    pub fn over(self, weaker: Self) -> Self {
        Self {
            mode: self.mode.or(weaker.mode),
            skip: self.skip.union(weaker.skip),
        }
    }
}
