//! The site's policy: the plugin's arguments in plugstack.conf.

use std::fmt;
use std::time::Duration;

use crate::Mode;
use crate::model::fault_set::FaultSet;
use crate::model::hostlist::Hostlist;
use crate::model::text::{nearest, number_and_unit, parse_size, quote};

const KEYS: [&str; 7] = [
    "mode",
    "memlock",
    "skip",
    "warn",
    "deadline",
    "fabric",
    "max-contexts",
];
const LONGEST_DEADLINE: Duration = Duration::from_secs(600);

/// How far root raises the hard limit on locked memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memlock {
    /// Not at all.
    Keep,
    /// To this many bytes; `u64::MAX` is unlimited.
    RaiseTo(u64),
}

/// The nodes that must have an active RDMA port.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Fabric {
    All,
    Nodes(Hostlist),
}

/// The site's arguments, parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The mode of a job that names none.
    pub mode: Mode,
    /// Faults not to check.
    pub skip: FaultSet,
    /// Faults to report only.
    pub warn: FaultSet,
    /// For all looking on a node, or in srun.
    pub deadline: Duration,
    /// Ranks that one adapter can serve.
    pub max_contexts: Option<u32>,
    memlock: Option<Memlock>,
    fabric: Fabric,
}

/// An argument that was ignored, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteError {
    /// The argument as written, escaped.
    pub argument: String,
    /// What is wrong with it.
    pub problem: String,
    /// The nearest valid spelling of the whole argument, if there is one.
    pub suggestion: Option<String>,
}

impl fmt::Display for SiteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad site argument '{}': {}", self.argument, self.problem)?;
        self.suggestion
            .iter()
            .try_for_each(|suggestion| write!(f, "; did you mean '{suggestion}'?"))
    }
}

impl Default for Site {
    fn default() -> Self {
        Self {
            mode: Mode::Fix,
            skip: FaultSet::default(),
            warn: FaultSet::default(),
            deadline: Duration::from_secs(2),
            max_contexts: None,
            memlock: None,
            fabric: Fabric::Nodes(Hostlist::default()),
        }
    }
}

/// What is wrong with a value, and a better one.
type Problem = (String, Option<String>);

impl Site {
    /// Parses `key=value` arguments. A bad one is left out and returned; the last of a key wins, and lists add up.
    pub fn parse<T: AsRef<str>>(arguments: impl IntoIterator<Item = T>) -> (Self, Vec<SiteError>) {
        let (mut site, mut errors) = (Self::default(), Vec::new());
        for argument in arguments {
            // A plugstack.conf with Windows line ends leaves a CR on the last argument.
            let argument = argument.as_ref().trim();
            if argument.is_empty() {
                continue;
            }
            if let Err((problem, suggestion)) = site.take(argument) {
                errors.push(SiteError {
                    argument: quote(argument),
                    problem,
                    suggestion,
                });
            }
        }
        (site, errors)
    }

    fn take(&mut self, argument: &str) -> Result<(), Problem> {
        let Some((key, value)) = argument.split_once('=') else {
            let suggestion = argument.parse::<Mode>().map(|mode| format!("mode={mode}"));
            let suggestion =
                suggestion.unwrap_or_else(|_| format!("{}=...", nearest(argument, KEYS)));
            return Err((
                "an argument is key=value, with no blanks".into(),
                Some(suggestion),
            ));
        };
        let (key, value) = (key.to_ascii_lowercase(), value.trim_matches(['"', '\'']));
        if !KEYS.contains(&key.as_str()) {
            return Err((
                "no such key".into(),
                Some(format!("{}={}", nearest(&key, KEYS), quote(value))),
            ));
        }
        self.set(&key, value)
            .map_err(|(problem, better)| (problem, better.map(|value| format!("{key}={value}"))))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        let expected =
            |what: &str, better: &str| (format!("expected {what}"), Some(better.to_owned()));
        match key {
            "mode" => {
                let better = || nearest(value, Mode::ALL.map(Mode::as_str));
                self.mode = value
                    .parse()
                    .map_err(|_| expected("off, audit, warn, fix or strict", better()))?;
            }
            "memlock" if value.eq_ignore_ascii_case("keep") => self.memlock = Some(Memlock::Keep),
            "memlock" => {
                let numeric = value.starts_with(|c: char| c.is_ascii_digit());
                let better = || {
                    if numeric {
                        "64G"
                    } else {
                        nearest(value, ["unlimited", "keep"])
                    }
                };
                let bytes = parse_size(value)
                    .ok_or_else(|| expected("unlimited, keep or a size", better()))?;
                self.memlock = Some(Memlock::RaiseTo(bytes));
            }
            "skip" | "warn" => {
                let (mut known, unknown) = FaultSet::parse(value);
                let list = if key == "skip" {
                    &mut self.skip
                } else {
                    &mut self.warn
                };
                *list = list.union(known);
                if let Some(first) = unknown.first() {
                    unknown
                        .iter()
                        .for_each(|fault| known.insert(fault.nearest()));
                    return Err((
                        format!("no fault is called '{}'", first.given()),
                        Some(known.to_string()),
                    ));
                }
            }
            "deadline" => {
                self.deadline = parse_duration(value)
                    .ok_or_else(|| expected("a time from 1ms to 10m", "2s"))?;
            }
            "fabric" => {
                self.fabric = match value.to_ascii_lowercase().as_str() {
                    "all" => Fabric::All,
                    "none" => Fabric::Nodes(Hostlist::default()),
                    nodes => {
                        Fabric::Nodes(nodes.parse().map_err(|error| (format!("{error}"), None))?)
                    }
                };
            }
            _ => {
                let ranks = value.parse().ok().filter(|&ranks| ranks > 0);
                self.max_contexts =
                    Some(ranks.ok_or_else(|| ("expected a number of ranks".to_owned(), None))?);
            }
        }
        Ok(())
    }

    /// How far root may raise the limit. Nothing of a job's has a part in it.
    pub fn memlock(&self) -> Memlock {
        self.memlock_in(self.mode)
    }

    pub(crate) fn memlock_in(&self, mode: Mode) -> Memlock {
        self.memlock.unwrap_or(if mode.repairs() {
            Memlock::RaiseTo(u64::MAX)
        } else {
            Memlock::Keep
        })
    }

    pub(crate) fn needs_fabric(&self, node: &str) -> bool {
        match &self.fabric {
            Fabric::All => true,
            Fabric::Nodes(nodes) => !nodes.is_empty() && nodes.contains(&node.to_ascii_lowercase()),
        }
    }
}

fn parse_duration(text: &str) -> Option<Duration> {
    let (thousandths, unit) = number_and_unit(text)?;
    let millis = match unit.as_str() {
        "ms" | "msec" => thousandths / 1000,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => thousandths,
        "m" | "min" => thousandths.checked_mul(60)?,
        _ => return None,
    };
    Some(Duration::from_millis(u64::try_from(millis).ok()?))
        .filter(|time| !time.is_zero() && *time <= LONGEST_DEADLINE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FaultId;

    #[test]
    fn every_argument_reads_in_any_case() {
        let line = "MODE=Strict Memlock=64GiB skip=SHM-unusable warn=other-rlimit,pmi-mismatch deadline=1.5S \
                    fabric=N[01-04] max-contexts=128\r";
        let (site, errors) = Site::parse(line.split(' '));
        assert_eq!(errors, []);
        assert_eq!(
            (site.mode, site.memlock()),
            (Mode::Strict, Memlock::RaiseTo(64 << 30))
        );
        assert_eq!(
            (site.deadline, site.max_contexts),
            (Duration::from_millis(1500), Some(128))
        );
        assert!(
            site.skip.contains(FaultId::ShmUnusable) && site.warn.contains(FaultId::PmiMismatch)
        );
        assert!(site.needs_fabric("n03") && !site.needs_fabric("n3") && !site.needs_fabric("n05"));
    }

    #[test]
    fn root_raises_nothing_unless_the_site_repairs_or_says_so() {
        for mode in ["mode=off", "mode=warn", "mode=audit"] {
            assert_eq!(Site::parse([mode]).0.memlock(), Memlock::Keep);
            assert_eq!(
                Site::parse([mode, "memlock=1G"]).0.memlock(),
                Memlock::RaiseTo(1 << 30)
            );
        }
        assert_eq!(Site::default().memlock(), Memlock::RaiseTo(u64::MAX));
    }

    #[test]
    fn a_bad_argument_is_ignored_and_gets_its_nearest_spelling() {
        let bad = [
            "mdoe=off",
            "mode=stirct",
            "strict",
            "memlock=unlimted",
            "skip=memlock",
            "deadline=soon",
        ];
        let (site, errors) = Site::parse(bad);
        assert_eq!(site, Site::default());
        let better: Vec<_> = errors
            .iter()
            .map(|error| error.suggestion.as_deref().unwrap())
            .collect();
        assert_eq!(
            better,
            [
                "mode=off",
                "mode=strict",
                "mode=strict",
                "memlock=unlimited",
                "skip=memlock-limit",
                "deadline=2s"
            ]
        );
        assert!(
            Site::parse(["fabric=n[0-999999999999]"]).1[0]
                .problem
                .contains("at most 1048576 names")
        );
    }
}
