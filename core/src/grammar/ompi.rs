//! Open MPI's component lists and interface lists.

use crate::host::{Interface, Subnet};

/// A framework's setting, such as `pml` or `btl`: `a,b` or `^a,b`. Empty means any.
#[derive(Clone, Debug, Default)]
pub(crate) struct Components(pub String);

impl Components {
    pub fn allow(&self, component: &str) -> bool {
        let listed = |list: &str| list.split(',').any(|item| item.trim() == component);
        match self.0.strip_prefix('^') {
            Some(denied) => !listed(denied.trim_start_matches('^')),
            None => self.0.is_empty() || listed(&self.0),
        }
    }

    /// Whether it names nothing but members of `these`.
    pub fn within(&self, these: &[&str]) -> bool {
        !self.0.is_empty() && self.0.split(',').all(|item| these.contains(&item.trim()))
    }
}

/// A value of `btl_tcp_if_include` or `btl_tcp_if_exclude`: names, which start with a letter, and subnets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interfaces<'a>(pub &'a str);

impl Interfaces<'_> {
    fn items(&self) -> impl Iterator<Item = &str> {
        self.0.split(',').filter(|item| !item.is_empty())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.items()
            .filter(|item| item.starts_with(|c: char| c.is_ascii_alphabetic()))
    }

    fn has_subnet_of(&self, interface: &Interface) -> bool {
        let mut subnets = self.items().filter_map(|item| item.parse::<Subnet>().ok());
        subnets.any(|subnet| {
            interface
                .subnets
                .iter()
                .any(|own| subnet.contains(own.address))
        })
    }

    /// One unknown name in an include list switches the whole TCP transport off.
    pub fn unknown_name(&self, present: &[Interface]) -> Option<&str> {
        self.names()
            .find(|name| present.iter().all(|interface| interface.name != *name))
    }

    pub fn include(&self, interface: &Interface) -> bool {
        self.names().any(|name| name == interface.name) || self.has_subnet_of(interface)
    }

    /// In an exclude list a name is a prefix.
    pub fn exclude(&self, interface: &Interface) -> bool {
        self.names().any(|name| interface.name.starts_with(name)) || self.has_subnet_of(interface)
    }
}

/// The value that a command line gives a parameter, as `--mca NAME VALUE`.
pub(crate) fn parameter_in<T: AsRef<std::ffi::OsStr>>(command: &[T], name: &str) -> Option<String> {
    command.windows(3).rev().find_map(|words| match words {
        [flag, key, value]
            if key.as_ref() == name && flag.as_ref().as_encoded_bytes().ends_with(b"mca") =>
        {
            Some(
                value
                    .as_ref()
                    .to_string_lossy()
                    .trim_matches('"')
                    .to_owned(),
            )
        }
        _ => None,
    })
}
