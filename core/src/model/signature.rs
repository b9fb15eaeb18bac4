//! Messages by which a fault shows in a job's log.

/// How much a message says about why a job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The fault is present, but jobs that print this often run well or die of something else.
    Warning,
    /// A failure that usually means this fault. It is told unasked only if a stack could not start.
    Symptom,
    /// The message states the fault.
    Cause,
}

/// A message, as a pattern.
///
/// A pattern is literal text that ignores ASCII case. Any run of white space matches any other,
/// line breaks included. `*` is a gap of up to 160 bytes, and `{name}` captures one word as a value
/// to show (`{node}` names the faulty node, `{rank}` its rank, and `{_}` shows nothing). `**` and `{{` are literal. A
/// number at the end does not match a longer one. Each pattern needs a literal stretch, which is
/// searched for first. Reading is slow if its longest ones are common in healthy logs.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// What it proves.
    pub strength: Strength,
    /// The message.
    pub pattern: &'static str,
    /// Patterns that must all occur somewhere in the log too.
    pub required: &'static [&'static str],
    /// Patterns of which none may occur in the log.
    pub forbidden: &'static [&'static str],
    /// It does not count in a job that had ended before it, or that raised an error of its own.
    /// The ranks that are left print time-outs whatever the first one died of.
    pub yields: bool,
    /// Another fault leads to the same words, so they are not enough to tell this one unasked.
    pub is_ambiguous: bool,
    /// It is from a line that sets a script up. The script goes on, so it is the cause only of a
    /// failure that it would lead to.
    pub is_of_the_set_up: bool,
    /// The form of the fault, where the message tells more than the manual.
    pub form: Option<&'static Form>,
}

impl Signature {
    const fn new(strength: Strength, pattern: &'static str) -> Self {
        Self {
            strength,
            pattern,
            required: &[],
            forbidden: &[],
            yields: false,
            is_ambiguous: false,
            is_of_the_set_up: false,
            form: None,
        }
    }

    /// A message that states the fault.
    pub const fn cause(pattern: &'static str) -> Self {
        Self::new(Strength::Cause, pattern)
    }

    /// A failure that usually means the fault.
    pub const fn symptom(pattern: &'static str) -> Self {
        Self::new(Strength::Symptom, pattern)
    }

    /// The failure of a line that sets a script up.
    pub const fn set_up(pattern: &'static str) -> Self {
        let mut signature = Self::symptom(pattern);
        signature.is_of_the_set_up = true;
        signature
    }

    /// A message that jobs often outlive.
    pub const fn warning(pattern: &'static str) -> Self {
        Self::new(Strength::Warning, pattern)
    }

    pub(crate) const fn with(mut self, patterns: &'static [&'static str]) -> Self {
        assert!(self.required.is_empty(), "give them in one list");
        self.required = patterns;
        self
    }

    pub(crate) const fn unless(mut self, patterns: &'static [&'static str]) -> Self {
        assert!(self.forbidden.is_empty(), "give them in one list");
        self.forbidden = patterns;
        self
    }

    pub(crate) const fn unless_ended_otherwise(mut self) -> Self {
        self.yields = true;
        self
    }

    pub(crate) const fn ambiguous(mut self) -> Self {
        self.is_ambiguous = true;
        self
    }

    pub(crate) const fn means(mut self, form: &'static Form) -> Self {
        self.form = Some(form);
        self
    }
}

/// One form of a fault, with words and cures of its own. What it leaves out is the manual's.
///
/// In its texts, `{name}` stands for a value that a signature captured.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The cause, in one line.
    pub says: &'static str,
    /// What the user can do.
    pub user: Option<&'static str>,
    /// What the administrator can do.
    pub admin: Option<&'static str>,
    /// A command that would confirm it.
    pub confirm: Option<&'static str>,
    /// Patterns that name the node, where the message itself does not.
    pub locators: &'static [&'static str],
}

impl Form {
    pub(crate) const fn new(says: &'static str) -> Self {
        Self {
            says,
            user: None,
            admin: None,
            confirm: None,
            locators: &[],
        }
    }

    pub(crate) const fn user(mut self, cure: &'static str) -> Self {
        self.user = Some(cure);
        self
    }

    pub(crate) const fn admin(mut self, cure: &'static str) -> Self {
        self.admin = Some(cure);
        self
    }

    pub(crate) const fn confirm(mut self, command: &'static str) -> Self {
        self.confirm = Some(command);
        self
    }

    pub(crate) const fn located_by(mut self, patterns: &'static [&'static str]) -> Self {
        self.locators = patterns;
        self
    }
}
