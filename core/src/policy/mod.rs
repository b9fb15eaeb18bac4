//! What is done about what the checks see. The site sets it, and a job can choose within that.
//!
//! No code outside this folder picks an action, or a time to speak.

mod applies_to;
mod choice;
mod command;
mod decision;
mod mode;
mod pilot;
mod site;
mod value;

use std::time::Duration;

pub use applies_to::{AppliesTo, NodeAndPartition};
pub use choice::Choice;
pub(crate) use decision::Moment;
pub use mode::{Mode, UnknownMode};
pub use pilot::Pilot;
pub use site::{Site, SiteError};

use crate::model::fault::FaultId;
use crate::model::fault_set::FaultSet;
use crate::model::role::Role;
use crate::model::site_facts::{Effort, SiteFacts};

/// What to check, and what to do about it.
#[derive(Clone, Debug)]
pub struct Policy {
    mode: Mode,
    site: Site,
    skip: FaultSet,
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

    /// The mode in force.
    pub fn mode(&self) -> Mode {
        self.mode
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

    /// The hard limit that root sets for this job. The site grants it; the job can only decline.
    #[doc(hidden)]
    pub fn hard_memlock(&self) -> Option<u64> {
        if !self.repairs(FaultId::MemlockLimit) {
            return None;
        }
        self.site.grant_in(self.site.mode).bytes()
    }

    /// Whether the job is to see no sign of us.
    #[doc(hidden)]
    pub fn is_silent(&self) -> bool {
        matches!(self.mode, Mode::Off | Mode::Audit)
    }

    /// Whether a client leaves notes in the job's variables. On a divided site, a node may need them
    /// whatever the client's own mode.
    #[doc(hidden)]
    pub fn leaves_notes(&self) -> bool {
        !self.is_silent() || self.site.is_divided
    }

    /// Whether a node may end a launcher's daemon. Only `strict` does, and on a divided site a node
    /// may have that mode where srun has not.
    #[doc(hidden)]
    pub fn may_end_daemons(&self) -> bool {
        self.mode == Mode::Strict || (self.site.is_divided && self.site.has_strict_part)
    }

    /// The mode as it applies to one fault.
    fn mode_for(&self, fault: FaultId) -> Mode {
        if self.skip.contains(fault) {
            return Mode::Off;
        }
        if self.mode.repairs() && self.site.warn.contains(fault) {
            return Mode::Warn;
        }
        self.mode
    }

    /// Whether that fault is repaired.
    #[doc(hidden)]
    pub fn repairs(&self, fault: FaultId) -> bool {
        self.mode_for(fault).repairs()
    }

    pub(crate) fn checks(&self, fault: FaultId) -> bool {
        self.mode_for(fault) != Mode::Off
    }

    /// Whether a failed step or job is looked at.
    #[doc(hidden)]
    pub fn looks_after(&self) -> bool {
        self.site.after && self.mode != Mode::Off
    }

    /// Whether a step is looked at while it runs, or after it has failed.
    #[doc(hidden)]
    pub fn looks_later(&self) -> bool {
        self.looks_after() || !self.watch_time().is_zero()
    }

    /// How long into a step the looks go on; zero for none.
    #[doc(hidden)]
    pub fn watch_time(&self) -> Duration {
        if self.mode == Mode::Off {
            return Duration::ZERO;
        }
        self.site.watch
    }

    /// The time for a later look. Slurm drains a node whose step takes a minute to end.
    #[doc(hidden)]
    pub fn later_deadline(&self) -> Duration {
        self.site.deadline.min(Duration::from_secs(10))
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    /// The time for the first look.
    #[doc(hidden)]
    pub fn deadline(&self) -> Duration {
        self.site.deadline
    }

    /// Whether a launch that is not refused is told what was checked.
    pub(crate) fn sums_up(&self) -> bool {
        self.mode == Mode::Strict
    }

    /// Whether the repairs of an enclosing step are taken back. A hook always does, since they were
    /// made for another node. `run` may be on the very node, so it does only to decide afresh.
    pub(crate) fn takes_back(&self, role: Role) -> bool {
        role != Role::Wrapped || self.mode.repairs()
    }

    pub(crate) fn facts(&self, role: Role, node: &str) -> SiteFacts {
        let mut facts = SiteFacts {
            skip: self.skip,
            needs_fabric: self.site.fabric.includes(node),
            max_contexts: self.site.max_contexts,
            withheld_memlock: None,
            effort: Effort::Thorough,
        };
        if role.is_in_hook() && self.mode == Mode::Fix {
            facts.effort = Effort::Cheap;
        }
        if role.is_in_hook() && self.mode == Mode::Audit {
            facts.effort = Effort::Audit;
            facts.withheld_memlock = self.site.memlock_in(Mode::Fix).bytes();
        }
        facts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hard_memlock(site: &str, mode: Option<Mode>) -> Option<u64> {
        let choice = Choice {
            mode,
            ..Choice::default()
        };
        Policy::resolve(&Site::parse(site.split(' ')).0, choice).hard_memlock()
    }

    #[test]
    fn an_audit_beside_a_pilot_still_counts_on_what_fix_would_grant() {
        let arguments = ["mode=audit", "mode@n1=fix"].map(String::from);
        let spot = NodeAndPartition {
            node: Some("n2"),
            partition: Some("main"),
        };
        let policy = Policy::resolve(&Site::parse_at(&arguments, spot).0, Choice::default());
        assert_eq!(
            policy.facts(Role::Step, "n2").withheld_memlock,
            Some(u64::MAX)
        );
        assert_eq!(policy.hard_memlock(), None);
    }

    #[test]
    fn a_job_can_decline_the_privileged_repair_and_never_enable_it() {
        assert_eq!(hard_memlock("", None), Some(u64::MAX));
        assert_eq!(hard_memlock("", Some(Mode::Warn)), None);
        for site in [
            "mode=off",
            "mode=warn",
            "mode=audit",
            "mode=audti",
            "memlock=keep",
            "skip=memlock-limit",
            "warn=memlock-limit",
        ] {
            assert_eq!(hard_memlock(site, Some(Mode::Strict)), None, "{site}");
        }
    }
}
