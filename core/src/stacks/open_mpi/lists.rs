//! Open MPI's component lists and interface lists.

use ipnet::IpNet;

use crate::host::Interface;

/// A framework's setting, such as `pml` or `btl`: `a,b` or `^a,b`. Empty means any.
#[derive(Clone, Debug, Default)]
pub(crate) struct Components(pub String);

impl Components {
    pub fn allow(&self, component: &str) -> bool {
        match self.0.strip_prefix('^') {
            Some(denied) => !lists(denied.trim_start_matches('^'), component),
            None => self.0.is_empty() || lists(&self.0, component),
        }
    }

    /// Whether it asks for a component by name.
    pub fn names(&self, component: &str) -> bool {
        !self.0.starts_with('^') && lists(&self.0, component)
    }

    /// Whether it asks by name for a component that is not among `these`.
    pub fn names_other_than(&self, these: &[&str]) -> bool {
        !self.0.is_empty() && !self.0.starts_with('^') && !self.within(these)
    }

    /// Whether it names nothing but members of `these`.
    pub fn within(&self, these: &[&str]) -> bool {
        !self.0.is_empty() && self.0.split(',').all(|item| these.contains(&item.trim()))
    }
}

fn lists(list: &str, component: &str) -> bool {
    list.split(',').any(|item| item.trim() == component)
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
        let mut subnets = self.items().filter_map(|item| item.parse::<IpNet>().ok());
        subnets.any(|subnet| {
            interface
                .subnets
                .iter()
                .any(|own| subnet.contains(&own.addr()))
        })
    }

    /// One unknown name in an include list switches the whole TCP transport off.
    pub fn unknown_name(&self, present: &[&Interface]) -> Option<&str> {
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
