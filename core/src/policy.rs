//! Modes, and the one place that decides what is done about an observation.

use std::fmt;
use std::str::FromStr;

use crate::launch::Role;
use crate::model::environment::Environment;
use crate::model::fault_set::FaultSet;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::quote;
use crate::site::{Memlock, Site};
use crate::{Action, FaultId};

/// The variable that holds a user's default mode.
pub const MODE_VARIABLE: &str = "SLURM_UCX_CHECK";
/// The variable that holds a user's list of faults to skip.
pub const SKIP_VARIABLE: &str = "SLURM_UCX_CHECK_SKIP";

/// How much is done about faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Nothing is checked.
    Off,
    /// Nothing is changed or printed; what [`Mode::Fix`] would have done is logged.
    Audit,
    /// Every finding is reported, and nothing is changed.
    Warn,
    /// What is safe to repair is repaired, and what is certain to fail is refused.
    Fix,
    /// As [`Mode::Fix`], and what is likely to fail or to lose the fabric is refused too.
    Strict,
}

impl Mode {
    pub(crate) const ALL: [Self; 5] = [Self::Off, Self::Audit, Self::Warn, Self::Fix, Self::Strict];

    /// Its spelling in options and logs.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Audit => "audit",
            Self::Warn => "warn",
            Self::Fix => "fix",
            Self::Strict => "strict",
        }
    }

    pub(crate) fn repairs(self) -> bool {
        matches!(self, Self::Fix | Self::Strict)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        let found = Self::ALL
            .into_iter()
            .find(|mode| text.trim().eq_ignore_ascii_case(mode.as_str()));
        found.ok_or_else(|| UnknownMode(quote(text)))
    }
}

/// A word that is not a [`Mode`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownMode(String);

impl fmt::Display for UnknownMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "'{}' is not a mode; choose off, warn, fix, strict or audit",
            self.0
        )
    }
}

impl std::error::Error for UnknownMode {}

/// What a job asks for, through options or variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// Its mode, if it names one.
    pub mode: Option<Mode>,
    /// The faults that it skips.
    pub skip: FaultSet,
}

impl Choice {
    /// The value of `--ucx-check`. Slurm spells "no value" in three ways, and each means `strict`.
    pub fn option_mode(value: Option<&str>) -> Result<Mode, UnknownMode> {
        match value {
            None | Some("" | "(null)") => Ok(Mode::Strict),
            Some(word) => word.parse(),
        }
    }

    /// The choice in a job's variables, and a complaint for each part that was left out.
    pub fn from_variables(environment: &Environment) -> (Self, Vec<String>) {
        let (skip, unknown) = FaultSet::parse(&environment.text(SKIP_VARIABLE).unwrap_or_default());
        let mut complaints: Vec<_> = unknown
            .iter()
            .map(|error| format!("{SKIP_VARIABLE}: {error}"))
            .collect();
        let word = environment
            .text(MODE_VARIABLE)
            .filter(|word| !word.is_empty());
        let complain = |error| complaints.push(format!("{MODE_VARIABLE} is ignored: {error}"));
        let mode = word.and_then(|word| word.parse::<Mode>().map_err(complain).ok());
        (Self { mode, skip }, complaints)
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

/// What to check, and what to do about it.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) mode: Mode,
    pub(crate) site: Site,
    skip: FaultSet,
}

/// What the policy makes of one observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub action: Action,
    pub repair: bool,
    pub tell: bool,
}

impl Policy {
    /// Every check, in this mode.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            site: Site::default(),
            skip: FaultSet::default(),
        }
    }

    /// Leaves one fault unchecked.
    #[must_use]
    pub fn skipping(mut self, fault: FaultId) -> Self {
        self.skip.insert(fault);
        self
    }

    /// The policy of a job at a site.
    #[doc(hidden)]
    pub fn resolve(site: &Site, choice: Choice) -> Self {
        Self {
            mode: choice.mode.unwrap_or(site.mode),
            site: site.clone(),
            skip: choice.skip.union(site.skip),
        }
    }

    /// The mode in force.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The hard limit that root sets for this job. The site grants it; the job can only decline.
    #[doc(hidden)]
    pub fn hard_memlock(&self) -> Option<u64> {
        match self.site.memlock() {
            Memlock::RaiseTo(bytes) if self.mode_for(FaultId::MemlockLimit).repairs() => {
                Some(bytes)
            }
            _ => None,
        }
    }

    /// The mode as it applies to one fault.
    pub(crate) fn mode_for(&self, fault: FaultId) -> Mode {
        match self.mode {
            _ if self.skip.contains(fault) => Mode::Off,
            Mode::Fix | Mode::Strict if self.site.warn.contains(fault) => Mode::Warn,
            mode => mode,
        }
    }

    /// `None` when the observation is not worth a word. In `audit` this is what `fix` would decide.
    pub(crate) fn decide(
        &self,
        fault: FaultId,
        seen: &Observation,
        role: Role,
    ) -> Option<Decision> {
        let mode = match self.mode_for(fault) {
            Mode::Audit if self.site.warn.contains(fault) => Mode::Warn,
            Mode::Audit => Mode::Fix,
            mode => mode,
        };
        let (strict, real) = (mode == Mode::Strict, seen.outlook > Outlook::Precaution);
        if mode == Mode::Off || seen.usage == Usage::Unused {
            return None;
        }
        if mode == Mode::Warn {
            return real.then_some(Decision {
                action: Action::None,
                repair: false,
                tell: true,
            });
        }
        let kind = seen
            .fix
            .as_ref()
            .map(|fix| fix.kind)
            .filter(|&kind| strict || kind != FixKind::StrictOnly);
        let repair = kind.is_some();
        if kind.is_some_and(|kind| kind != FixKind::Partial) {
            let tell = (strict && real) || kind == Some(FixKind::Overriding);
            return Some(Decision {
                action: Action::Fixed,
                repair,
                tell,
            });
        }
        let doomed = match strict {
            true => seen.outlook >= Outlook::Likely,
            false => seen.outlook == Outlook::Certain && seen.usage == Usage::Seen,
        };
        let action = if doomed && role.can_be_refused() {
            Action::Refused
        } else {
            Action::None
        };
        real.then_some(Decision {
            action,
            repair,
            tell: strict || seen.usage >= Usage::Hinted,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scope;

    const FAULT: FaultId = FaultId::ShmTooSmall;

    fn decide(
        site: &str,
        outlook: Outlook,
        usage: Usage,
        kind: Option<FixKind>,
        role: Role,
    ) -> &'static str {
        let mut seen = Observation::new(Scope::Node, outlook, usage, String::new());
        if let Some(kind) = kind {
            seen = seen.fix(kind, "", vec![]);
        }
        let policy = Policy::resolve(&Site::parse(site.split(' ')).0, Choice::default());
        match policy
            .decide(FAULT, &seen, role)
            .map(|decision| (decision.action, decision.tell))
        {
            None => "nothing",
            Some((Action::Refused, _)) => "refuse",
            Some((Action::Fixed, true)) => "fix aloud",
            Some((Action::Fixed, false)) => "fix",
            Some((_, true)) => "warn",
            Some((_, false)) => "log",
        }
    }

    #[test]
    fn the_table_of_modes() {
        use {FixKind::*, Outlook::*, Role::*, Usage::*};
        for (site, outlook, usage, kind, role, expected) in [
            ("mode=off", Certain, Seen, None, Step, "nothing"),
            ("mode=warn", Certain, Seen, Some(Complete), Step, "warn"),
            (
                "mode=warn",
                Precaution,
                Opaque,
                Some(Routine),
                Step,
                "nothing",
            ),
            ("mode=fix", Certain, Seen, None, Step, "refuse"),
            ("mode=fix", Certain, Seen, Some(Partial), Step, "refuse"),
            ("mode=fix", Likely, Seen, None, Step, "warn"),
            ("mode=fix", Certain, Hinted, None, Step, "warn"),
            ("mode=fix", Certain, Opaque, None, Step, "log"),
            ("mode=fix", Certain, Seen, Some(Complete), Step, "fix"),
            (
                "mode=fix",
                Certain,
                Seen,
                Some(Overriding),
                Step,
                "fix aloud",
            ),
            ("mode=fix", Likely, Seen, Some(StrictOnly), Step, "warn"),
            (
                "mode=strict",
                Likely,
                Seen,
                Some(StrictOnly),
                Step,
                "fix aloud",
            ),
            ("mode=strict", Likely, Opaque, None, Step, "refuse"),
            ("mode=strict", Risky, Seen, None, Step, "warn"),
            ("mode=strict", Certain, Unused, None, Step, "nothing"),
            ("mode=strict", Certain, Opaque, None, Batch, "warn"),
            (
                "mode=strict warn=shm-too-small",
                Certain,
                Seen,
                Some(Complete),
                Step,
                "warn",
            ),
            (
                "mode=strict skip=shm-too-small",
                Certain,
                Seen,
                None,
                Step,
                "nothing",
            ),
        ] {
            assert_eq!(
                decide(site, outlook, usage, kind, role),
                expected,
                "{site} {outlook:?} {usage:?} {kind:?}"
            );
        }
    }

    #[test]
    fn a_job_can_decline_the_privileged_repair_and_never_enable_it() {
        let hard = |site: &str, mode| {
            Policy::resolve(
                &Site::parse(site.split(' ')).0,
                Choice {
                    mode,
                    ..Choice::default()
                },
            )
            .hard_memlock()
        };
        assert_eq!(hard("", None), Some(u64::MAX));
        assert_eq!(hard("", Some(Mode::Warn)), None);
        for site in [
            "mode=off",
            "mode=warn",
            "mode=audit",
            "memlock=keep",
            "skip=memlock-limit",
            "warn=memlock-limit",
        ] {
            assert_eq!(hard(site, Some(Mode::Strict)), None, "{site}");
        }
    }
}
