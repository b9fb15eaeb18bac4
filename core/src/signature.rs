//! Messages by which a fault shows in a job's log.

/// How much a message says about why a job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The fault is present, but jobs that print this often run well or die of something else.
    Warning,
    /// A failure that usually means this fault.
    Symptom,
    /// The message states the fault.
    Cause,
}

/// A message, as a pattern.
///
/// A pattern is literal text that ignores ASCII case. Any run of white space matches any other, line breaks
/// included. `*` is a gap of up to 160 bytes, and `{name}` captures one word as a value to show (`{node}` names the
/// faulty node, `{_}` shows nothing). `**` and `{{` are literal. Each pattern needs one literal stretch of 15
/// bytes, which lets the reader skip through a log.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// What it proves.
    pub strength: Strength,
    /// The message.
    pub pattern: &'static str,
    /// Patterns that must all occur somewhere in the log too.
    pub with: Conditions,
    /// Patterns of which none may occur in the log.
    pub unless: Conditions,
}

/// A short list of patterns that can be built in a constant.
#[derive(Clone, Copy, Debug)]
pub struct Conditions([&'static str; 8], usize);

impl Conditions {
    const NONE: Self = Self([""; 8], 0);

    // Only ever evaluated in constants, where one pattern too many fails the build.
    #[allow(clippy::indexing_slicing)]
    const fn and(mut self, pattern: &'static str) -> Self {
        self.0[self.1] = pattern;
        self.1 += 1;
        self
    }

    /// The patterns.
    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.into_iter().take(self.1)
    }
}

impl Signature {
    const fn new(strength: Strength, pattern: &'static str) -> Self {
        Self { strength, pattern, with: Conditions::NONE, unless: Conditions::NONE }
    }

    pub(crate) const fn cause(pattern: &'static str) -> Self {
        Self::new(Strength::Cause, pattern)
    }

    pub(crate) const fn symptom(pattern: &'static str) -> Self {
        Self::new(Strength::Symptom, pattern)
    }

    pub(crate) const fn warning(pattern: &'static str) -> Self {
        Self::new(Strength::Warning, pattern)
    }

    pub(crate) const fn with(mut self, pattern: &'static str) -> Self {
        self.with = self.with.and(pattern);
        self
    }

    pub(crate) const fn unless(mut self, pattern: &'static str) -> Self {
        self.unless = self.unless.and(pattern);
        self
    }
}
