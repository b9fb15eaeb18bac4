//! What a check saw, and what became of it.

use crate::{FaultId, Repair};

/// One fault of a launch, and what was decided about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of fault.
    pub id: FaultId,
    /// How bad it is, left unrepaired.
    pub severity: Severity,
    /// What the policy decided.
    pub action: Action,
    /// Whose fault it is.
    pub scope: Scope,
    /// The nodes concerned, as a Slurm hostlist.
    pub node: Option<String>,
    /// The value seen and the cause. Foreign text in it is bounded and escaped.
    pub message: String,
    /// Who can do what about it.
    pub remedy: Remedy,
}

impl Finding {
    /// A finding about which nothing was done, for the front ends' own sources of findings.
    #[doc(hidden)]
    pub fn new(
        id: FaultId,
        severity: Severity,
        scope: Scope,
        message: String,
        remedy: Remedy,
    ) -> Self {
        Self {
            id,
            severity,
            action: Action::None,
            scope,
            node: None,
            message,
            remedy,
        }
    }
}

/// The cures for a fault. One is empty when that person can do nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remedy {
    /// What the job's owner can do.
    pub user: String,
    /// What the administrator can do.
    pub admin: String,
}

impl Remedy {
    #[doc(hidden)]
    pub fn new(user: impl Into<String>, admin: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            admin: admin.into(),
        }
    }
}

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Its spelling in JSON and in logs.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    };
}

words! {
    /// How bad a fault is.
    Severity {
        /// The job is likely to fail, or to lose the fabric.
        Error = "error",
        /// Some jobs would fail.
        Warning = "warning",
    }
}

words! {
    /// What is done about a fault.
    Action {
        /// It is only reported.
        None = "none",
        /// The verdict's repairs cure it.
        Fixed = "fixed",
        /// The launch must not go on.
        Refused = "refused",
    }
}

words! {
    /// Where a fault lives.
    Scope {
        /// In one node: any job there can meet it.
        Node = "node",
        /// In the job: it would meet it on any such node.
        Job = "job",
        /// In the cluster's configuration.
        Site = "site",
    }
}

/// What happens to a step that uses the stack concerned, if nothing is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    /// Nothing is known to be wrong; the repair is free, and saves some versions of a library.
    Precaution,
    /// It may well work.
    Risky,
    /// It is likely to fail, or to lose the fabric.
    Likely,
    /// It fails.
    Certain,
}

/// How well it is known that the step uses the stack concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Usage {
    /// It is seen not to.
    Unused,
    /// The program hides what it will run.
    Opaque,
    /// It probably does: enough for a warning.
    Hinted,
    /// It is seen to, or the fault stops Slurm's own launch.
    Seen,
}

/// What a check reports. The policy turns it into a [`Finding`].
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub scope: Scope,
    pub outlook: Outlook,
    pub usage: Usage,
    pub message: String,
    pub remedy: Remedy,
    /// The nodes concerned, when they are not the one that looked.
    pub nodes: Option<String>,
    pub fix: Option<Fix>,
}

/// The repairs for one observation.
#[derive(Clone, Debug)]
pub(crate) struct Fix {
    pub repairs: Vec<Repair>,
    /// What they do, as a clause that follows the message.
    pub summary: String,
    pub kind: FixKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixKind {
    /// Made for so many launches that it is logged only at debug level.
    Routine,
    Complete,
    /// Complete, but it changes a setting of the user's, who is told.
    Overriding,
    /// It helps, and the fault remains.
    Partial,
    /// It could change a job that works as its owner means it to, so only `strict` makes it.
    StrictOnly,
}

impl Observation {
    pub fn new(scope: Scope, outlook: Outlook, usage: Usage, message: String) -> Self {
        Self {
            scope,
            outlook,
            usage,
            message,
            remedy: Remedy::default(),
            nodes: None,
            fix: None,
        }
    }

    pub fn remedy(mut self, user: impl Into<String>, admin: impl Into<String>) -> Self {
        self.remedy = Remedy::new(user, admin);
        self
    }

    pub fn fix(mut self, kind: FixKind, summary: impl Into<String>, repairs: Vec<Repair>) -> Self {
        self.fix = Some(Fix {
            repairs,
            summary: summary.into(),
            kind,
        });
        self
    }
}
