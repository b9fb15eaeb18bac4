//! What one look at a running step leaves for the next.

use std::net::IpAddr;

/// How many stuck connections are followed, and how many addresses are remembered as no node's.
pub(super) const MOST: usize = 64;

/// Something that was stuck at an earlier look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Suspect {
    /// A socket's inode, or a process's number.
    pub id: u64,
    /// The step's age in seconds when it was first seen so.
    pub since: u64,
    /// How often a connection had sent in vain at the last look.
    pub retries: u8,
}

/// The plugin keeps it as text, and does not read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The process that was examined, and how much code it had.
    pub(super) examined: String,
    pub(super) tcp_timeouts: Option<u64>,
    pub(super) connections: Vec<Suspect>,
    pub(super) waiting_srun: Option<Suspect>,
    /// Addresses that belong to no node of the step.
    pub(super) outsiders: Vec<IpAddr>,
}

impl Suspect {
    fn to_text(self) -> String {
        format!("{} {} {}", self.id, self.since, self.retries)
    }

    fn from_text(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        Some(Self {
            id: words.next()?.parse().ok()?,
            since: words.next()?.parse().ok()?,
            retries: words.next()?.parse().ok()?,
        })
    }
}

impl Memory {
    pub(super) fn to_text(&self) -> String {
        let mut lines = vec![format!("examined={}", self.examined)];
        lines.extend(self.tcp_timeouts.map(|count| format!("timeouts={count}")));
        lines.extend(
            self.waiting_srun
                .map(|srun| format!("srun={}", srun.to_text())),
        );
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
                "timeouts" => memory.tcp_timeouts = value.parse().ok(),
                "srun" => memory.waiting_srun = Suspect::from_text(value),
                "connection" => memory.connections.extend(Suspect::from_text(value)),
                "outsider" => memory.outsiders.extend(value.parse::<IpAddr>()),
                _ => {}
            }
        }
        memory
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_back_as_written() {
        let text = "examined=9 40 kB\ntimeouts=3\nsrun=7 1 0\nconnection=5 2 3\noutsider=fd00::1";
        assert_eq!(Memory::from_text(text).to_text(), text);
    }
}
