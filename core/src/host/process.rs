//! This process and its ancestors.

use std::fs;

use super::Host;
use crate::model::environment::Environment;

/// The kernel's fixed name for the first PID namespace.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const CAP_IPC_LOCK: u32 = 14;

/// A namespace that parts a rank from its launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Apart {
    User,
    Pids,
    /// A PID namespace that was made for this rank, so that the others are likely to have its very number.
    OwnPids,
}

impl Host {
    fn status(&self, pid: &str, field: &str) -> Option<String> {
        let status = self.attribute(format!("/proc/{pid}/status"))?;
        status.lines().find_map(|line| {
            Some(
                line.strip_prefix(field)?
                    .strip_prefix(':')?
                    .trim()
                    .to_owned(),
            )
        })
    }

    fn in_first_user_namespace(&self) -> bool {
        self.attribute("/proc/self/uid_map")
            .is_none_or(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
    }

    /// Whether the kernel lets this process lock any amount of memory.
    pub(crate) fn is_exempt_from_memlock(&self) -> bool {
        let effective = self
            .status("self", "CapEff")
            .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        !self.for_anyone
            && effective.is_some_and(|mask| mask >> CAP_IPC_LOCK & 1 == 1)
            && self.in_first_user_namespace()
    }

    /// The variables with which a process was started.
    pub(crate) fn starting_environment(&self, pid: u32) -> Option<Environment> {
        let bytes = self.read_foreign(format!("/proc/{pid}/environ").as_ref(), 8 << 20)?;
        Some(Environment::from_entries(bytes.split(|&byte| byte == 0)))
    }

    /// The command line of this process's parent.
    pub(crate) fn parent_command(&self) -> Option<Vec<String>> {
        let bytes = self.read_foreign(
            format!("/proc/{}/cmdline", self.status("self", "PPid")?).as_ref(),
            1 << 20,
        )?;
        Some(
            String::from_utf8_lossy(&bytes)
                .split_terminator('\0')
                .map(String::from)
                .collect(),
        )
    }

    /// The namespace that parts this process from the nearest ancestor with one of these names, and so from the
    /// other ranks that it started.
    pub(crate) fn namespace_apart_from(&self, launchers: &[&str]) -> Option<Apart> {
        let parent = |pid: &String| self.status(pid, "PPid").filter(|parent| parent != "0");
        let line: Vec<_> = std::iter::successors(Some("self".to_owned()), parent)
            .take(64)
            .collect();
        let is_launcher = |pid: &&String| {
            self.status(pid, "Name")
                .is_some_and(|name| launchers.iter().any(|launcher| name.starts_with(launcher)))
        };
        let (user, pid) = match line.iter().skip(1).find(is_launcher) {
            Some(launcher) => {
                let map = |pid: &str| self.attribute(format!("/proc/{pid}/uid_map"));
                let depth = |pid: &str| {
                    self.status(pid, "NSpid")
                        .map(|ids| ids.split_whitespace().count())
                };
                (
                    map("self") != map(launcher),
                    depth("self") != depth(launcher),
                )
            }
            None => {
                let own = fs::read_link(self.locate("/proc/self/ns/pid"));
                (
                    !self.in_first_user_namespace(),
                    own.is_ok_and(|own| own.as_os_str() != FIRST_PID_NAMESPACE),
                )
            }
        };
        // A rank that joined a namespace, which the others may share, does not descend from its first process.
        let is_first = |pid: &String| {
            self.status(pid, "NSpid")
                .is_some_and(|ids| ids.split_whitespace().last() == Some("1"))
        };
        match (user, pid) {
            (_, true)
                if line
                    .iter()
                    .take_while(|pid| !is_launcher(pid))
                    .any(is_first) =>
            {
                Some(Apart::OwnPids)
            }
            (true, _) => Some(Apart::User),
            _ => pid.then_some(Apart::Pids),
        }
    }
}
