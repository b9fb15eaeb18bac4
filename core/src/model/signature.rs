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
    /// Other patterns, and how many there are. The loader relocates these tables at each start, so they are short.
    conditions: [&'static str; 8],
    count: u8,
    /// A bit for each condition that must not occur.
    negated: u8,
}

impl Signature {
    const fn new(strength: Strength, pattern: &'static str) -> Self {
        Self {
            strength,
            pattern,
            conditions: [""; 8],
            count: 0,
            negated: 0,
        }
    }

    /// Patterns that must all occur somewhere in the log too.
    pub fn required(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.select(!self.negated)
    }

    /// Patterns of which none may occur in the log.
    pub fn forbidden(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.select(self.negated)
    }

    fn select(&self, bits: u8) -> impl Iterator<Item = &'static str> + use<> {
        (0..self.count)
            .zip(self.conditions)
            .filter(move |(index, _)| bits >> index & 1 == 1)
            .map(|(_, pattern)| pattern)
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

    // Only ever evaluated in constants, where one pattern too many fails the build.
    #[allow(clippy::indexing_slicing)]
    pub(crate) const fn with(mut self, pattern: &'static str) -> Self {
        self.conditions[self.count as usize] = pattern;
        self.count += 1;
        self
    }

    pub(crate) const fn unless(mut self, pattern: &'static str) -> Self {
        self.negated |= 1 << self.count;
        self.with(pattern)
    }
}
