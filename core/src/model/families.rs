//! IPv4, IPv6 or both.

use std::net::IpAddr;

/// The address families in which a name is resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Families {
    /// Slurm's default.
    V4,
    /// `EnableIPv6` and `DisableIPv4`.
    V6,
    /// `EnableIPv6`.
    Both,
}

impl Families {
    pub(crate) fn allow(self, address: IpAddr) -> bool {
        match self {
            Self::V4 => address.is_ipv4(),
            Self::V6 => address.is_ipv6(),
            Self::Both => true,
        }
    }
}
