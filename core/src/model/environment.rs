//! A job's variables, as the bytes that they are.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use crate::Repair;

/// `NAME=value` entries. Of two with one name the first counts, as for `getenv`.
///
/// They share one buffer: in a forked task, each small allocation would copy another page of slurmstepd's heap.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    bytes: Vec<u8>,
    entries: Vec<Range<usize>>,
}

impl Environment {
    /// This process's variables.
    pub fn current() -> Self {
        Self::from_pairs(std::env::vars_os())
    }

    /// From `NAME=value` entries.
    pub fn from_entries<'a>(entries: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let (count, length) = entries.clone().fold((0, 0), |(count, length), entry| {
            (count + 1, length + entry.len())
        });
        let mut environment = Self {
            bytes: Vec::with_capacity(length),
            entries: Vec::with_capacity(count),
        };
        entries.for_each(|entry| environment.push(&[entry]));
        environment
    }

    /// From names and values.
    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let mut environment = Self::default();
        for (name, value) in pairs {
            environment.push(&[name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()]);
        }
        environment
    }

    fn push(&mut self, parts: &[&[u8]]) {
        let start = self.bytes.len();
        parts
            .iter()
            .for_each(|part| self.bytes.extend_from_slice(part));
        self.entries.push(start..self.bytes.len());
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.entries
            .iter()
            .filter_map(|range| self.bytes.get(range.clone()))
    }

    /// A variable's value.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.iter()
            .find_map(|entry| value_of(entry, name))
            .map(OsStr::from_bytes)
    }

    /// A variable's value for parsing; invalid UTF-8 matches no name that a grammar knows.
    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get(name).map(OsStr::to_string_lossy)
    }

    /// A variable that holds a number or an address.
    pub fn parse<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.to_str()?.parse().ok()
    }

    /// Whether a variable is set.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The names that start with `prefix`.
    pub fn names<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let matching = self
            .iter()
            .filter(move |entry| entry.starts_with(prefix.as_bytes()));
        matching.filter_map(|entry| std::str::from_utf8(entry.split(|&b| b == b'=').next()?).ok())
    }

    /// Removes a variable.
    pub fn unset(&mut self, name: &str) {
        self.entries.retain(|range| {
            self.bytes
                .get(range.clone())
                .and_then(|entry| value_of(entry, name))
                .is_none()
        });
    }

    /// Carries out a repair, if it is one of a variable.
    pub fn apply(&mut self, repair: &Repair) {
        match repair {
            Repair::SetVariable { name, value } => {
                self.unset(name);
                self.push(&[name.as_bytes(), b"=", value.as_bytes()]);
            }
            Repair::UnsetVariable { name } => self.unset(name),
            _ => {}
        }
    }
}

fn value_of<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    // One byte rules out nearly every entry.
    (entry.get(name.len()) == Some(&b'=')).then(|| entry.strip_prefix(name.as_bytes())?.get(1..))?
}
