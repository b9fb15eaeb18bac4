//! The process that is looked for, and its ancestors.

use std::ffi::OsString;
use std::fs;

use super::Host;
use crate::model::environment::Environment;

/// The kernel's fixed name for the first PID namespace.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const CAP_IPC_LOCK: u32 = 14;
const MAX_ANCESTORS: usize = 64;

/// A namespace that parts a rank from its launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Apart {
    User,
    Pids,
    /// A PID namespace that was made for this rank, so that the others are likely to have its very
    /// number.
    OwnPids,
}

impl Host {
    /// This process's name in /proc, which in a PID namespace need not be its own idea of its number.
    #[doc(hidden)]
    pub fn own_process() -> String {
        let name = fs::read_link("/proc/self").unwrap_or_else(|_| "self".into());
        name.to_string_lossy().into_owned()
    }

    fn own_pid(&self) -> &str {
        self.process.as_deref().unwrap_or("self")
    }

    pub(super) fn status(&self, pid: &str, field: &str) -> Option<String> {
        let status = self.attribute(format!("/proc/{pid}/status"))?;
        let mut fields = status.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| *name == field)?;
        Some(value.trim().to_owned())
    }

    fn parent_of(&self, pid: &str) -> Option<String> {
        self.status(pid, "PPid").filter(|parent| parent != "0")
    }

    fn uid_map(&self, pid: &str) -> Option<String> {
        self.attribute(format!("/proc/{pid}/uid_map"))
    }

    /// A process's number in each PID namespace that it is in, the innermost last.
    fn numbers_of(&self, pid: &str) -> Vec<String> {
        let numbers = self.status(pid, "NSpid").unwrap_or_default();
        numbers.split_whitespace().map(String::from).collect()
    }

    fn in_first_user_namespace(&self) -> bool {
        self.uid_map("self")
            .is_none_or(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
    }

    fn in_first_pid_namespace(&self) -> bool {
        let Ok(namespace) = fs::read_link(self.locate("/proc/self/ns/pid")) else {
            return true;
        };
        namespace.as_os_str() == FIRST_PID_NAMESPACE
    }

    /// Whether the kernel lets this process lock any amount of memory.
    pub(crate) fn is_exempt_from_memlock(&self) -> bool {
        if self.for_anyone {
            return false;
        }
        let effective = self.status("self", "CapEff").unwrap_or_default();
        let capabilities = u64::from_str_radix(&effective, 16).unwrap_or(0);
        capabilities & (1 << CAP_IPC_LOCK) != 0 && self.in_first_user_namespace()
    }

    /// The variables with which a process was started.
    pub(crate) fn starting_environment(&self, pid: u32) -> Option<Environment> {
        let bytes = self.read_foreign(format!("/proc/{pid}/environ").as_ref(), 8 << 20)?;
        Some(Environment::from_entries(bytes.split(|&byte| byte == 0)))
    }

    /// Those with which its parent was started, then its grandparent, as far as they can be read.
    pub(crate) fn environments_of_ancestors(&self) -> impl Iterator<Item = Environment> {
        std::iter::successors(self.parent_of(self.own_pid()), |pid| self.parent_of(pid))
            .take(MAX_ANCESTORS)
            .map_while(|pid| self.starting_environment(pid.parse().ok()?))
    }

    /// The command line of the process's parent.
    pub(crate) fn parent_command(&self) -> Option<Vec<OsString>> {
        let parent = self.parent_of(self.own_pid())?;
        self.command_of(&parent)
    }

    /// The namespace that parts the process from the nearest ancestor whose name starts with one of
    /// these, and so from the other ranks that it started.
    pub(crate) fn namespace_apart_from(&self, launchers: &[&str]) -> Option<Apart> {
        let own = self.own_pid();
        let mut launcher = None;
        // A rank that joined a namespace, which the others may share, does not descend from its
        // first process.
        let mut descends_from_first = false;
        let mut pid = own.to_owned();
        for _ in 0..MAX_ANCESTORS {
            descends_from_first |= self.numbers_of(&pid).last().is_some_and(|last| last == "1");
            let Some(parent) = self.parent_of(&pid) else {
                break;
            };
            let name = self.status(&parent, "Name").unwrap_or_default();
            if launchers.iter().any(|start| name.starts_with(start)) {
                launcher = Some(parent);
                break;
            }
            pid = parent;
        }
        let other_pids = match &launcher {
            Some(launcher) => self.numbers_of(own).len() != self.numbers_of(launcher).len(),
            None => !self.in_first_pid_namespace(),
        };
        let other_users = match &launcher {
            Some(launcher) => self.uid_map(own) != self.uid_map(launcher),
            None => !self.in_first_user_namespace(),
        };
        if other_pids && descends_from_first {
            return Some(Apart::OwnPids);
        }
        if other_users {
            return Some(Apart::User);
        }
        other_pids.then_some(Apart::Pids)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn the_namespaces_of_a_rank_are_held_against_its_launchers() {
        for (numbers, uid_map, expected) in [
            ("9", "0 0 4294967295", None),
            ("9", "1000 1000 1", Some(Apart::User)),
            ("9 4", "0 0 4294967295", Some(Apart::Pids)),
            ("9 1", "1000 1000 1", Some(Apart::OwnPids)),
        ] {
            let tree = Tree::new();
            tree.write("/proc/9/status", &format!("PPid:\t5\nNSpid:\t{numbers}"));
            tree.write("/proc/9/uid_map", uid_map);
            tree.write("/proc/5/status", "Name:\tstarter\nPPid:\t1\nNSpid:\t5");
            tree.write("/proc/5/uid_map", "0 0 4294967295");
            let host = tree.host().for_process("9".into());
            assert_eq!(host.namespace_apart_from(&["start"]), expected);
        }
    }
}
