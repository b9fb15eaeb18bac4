//! What one look at a running step leaves for the next.

use std::net::IpAddr;

use crate::host::Timeouts;

/// How many stuck connections are followed, and how many addresses are remembered as no node's.
pub(super) const MOST: usize = 64;

/// Something that was waiting at the last look. Its times are the step's age in seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Suspect {
    /// A socket's inode, an address, or a process's number.
    pub name: String,
    /// When it was first seen so.
    pub since: u64,
    /// When it was last seen so.
    pub seen: u64,
    /// The bytes that an open connection has got through.
    pub progress: Option<u64>,
}

/// The plugin keeps it as text, and does not read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The processes that were examined, and how much code they had.
    pub(super) examined: String,
    pub(super) timeouts: Option<Timeouts>,
    pub(super) connections: Vec<Suspect>,
    pub(super) waiting_srun: Option<Suspect>,
    /// A fault is known, and the ranks have yet to show that it matters.
    pub(super) awaits_evidence: bool,
    /// PyTorch's rank 0, while it waits for the others.
    pub(super) waiting_store: Option<Suspect>,
    /// A torchrun has a flaw, and is too young to be said to wait.
    pub(super) has_waiting_agent: bool,
    /// The ranks are Python's, and may yet raise an exception.
    pub(super) awaits_exception: bool,
    /// Addresses that belong to no node of the step.
    pub(super) outsiders: Vec<IpAddr>,
}

impl Suspect {
    pub fn new(name: String, now: u64) -> Self {
        Self {
            name,
            since: now,
            seen: now,
            progress: None,
        }
    }

    /// It has waited since an earlier look, if that saw the same one.
    pub fn after(mut self, earlier: Option<Self>) -> Self {
        if let Some(earlier) = earlier.filter(|earlier| earlier.name == self.name) {
            self.since = earlier.since;
        }
        self
    }

    pub fn seconds_waited(&self) -> u64 {
        self.seen.saturating_sub(self.since)
    }

    fn to_text(&self) -> String {
        let progress = self.progress.map_or("-".into(), |bytes| bytes.to_string());
        format!("{} {} {} {progress}", self.name, self.since, self.seen)
    }

    fn from_text(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        Some(Self {
            name: words.next()?.into(),
            since: words.next()?.parse().ok()?,
            seen: words.next()?.parse().ok()?,
            progress: words.next()?.parse().ok(),
        })
    }
}

impl Memory {
    /// Whether something waits, which one more look would settle.
    pub(super) fn has_suspects(&self) -> bool {
        !self.connections.is_empty()
            || self.waiting_srun.is_some()
            || self.awaits_evidence
            || self.waiting_store.is_some()
            || self.has_waiting_agent
            || self.awaits_exception
    }

    pub(super) fn to_text(&self) -> String {
        let mut lines = vec![format!("examined={}", self.examined)];
        if let Some(Timeouts { all, connecting }) = self.timeouts {
            lines.push(format!("timeouts={all} {connecting}"));
        }
        if let Some(srun) = &self.waiting_srun {
            lines.push(format!("srun={}", srun.to_text()));
        }
        if let Some(store) = &self.waiting_store {
            lines.push(format!("store={}", store.to_text()));
        }
        if self.awaits_evidence {
            lines.push("evidence=awaited".into());
        }
        if self.awaits_exception {
            lines.push("awaits=exception".into());
        }
        for connection in self.connections.iter().take(MOST) {
            lines.push(format!("connection={}", connection.to_text()));
        }
        for address in self.outsiders.iter().take(MOST) {
            lines.push(format!("outsider={address}"));
        }
        lines.join("\n")
    }

    pub(super) fn from_text(text: &str) -> Self {
        let mut memory = Self::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
            match key {
                "examined" => memory.examined = value.into(),
                "timeouts" => memory.timeouts = timeouts_from(value),
                "srun" => memory.waiting_srun = Suspect::from_text(value),
                "evidence" => memory.awaits_evidence = true,
                "awaits" => memory.awaits_exception = true,
                "store" => memory.waiting_store = Suspect::from_text(value),
                "connection" => memory.connections.extend(Suspect::from_text(value)),
                "outsider" => memory.outsiders.extend(value.parse::<IpAddr>()),
                _ => {}
            }
        }
        memory
    }
}

fn timeouts_from(text: &str) -> Option<Timeouts> {
    let (all, connecting) = text.split_once(' ')?;
    Some(Timeouts {
        all: all.parse().ok()?,
        connecting: connecting.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_back_as_written() {
        let text = "examined=9 40 kB\ntimeouts=3 1\nsrun=7 1 2 -\nawaits=exception\n\
            connection=5 2 4 300\noutsider=fd00::1";
        assert_eq!(Memory::from_text(text).to_text(), text);
    }
}
