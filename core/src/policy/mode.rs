//! The modes.

use std::fmt;
use std::str::FromStr;

use crate::model::text::quote;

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
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Off, Self::Audit, Self::Warn, Self::Fix, Self::Strict];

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
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a mode; choose off, warn, fix, strict or audit")]
pub struct UnknownMode(String);
