//! One way into every parser of variables, for the property tests and the fuzzer.

use super::ucx::{Devices, Transports};
use super::{nccl, ompi, value_in_file};
use crate::host::Interface;

/// Reads `bytes` as each kind of value that UCX, Open MPI and NCCL take.
pub fn parse_variables(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for release in [None, Some(10), Some(22)] {
        let transports = Transports::parse(&text, release);
        let _ = (
            transports.allow_verbs(true),
            transports.allow_local(true),
            transports.lack_a_helper(),
            transports.has_unknown_name(),
        );
        Devices::parse(&text, release).allow("mlx5_1:1");
    }
    let eth0 = [Interface {
        name: "eth0".into(),
        running: true,
        subnets: "10.0.0.1/24".parse().into_iter().collect(),
    }];
    let list = ompi::Interfaces(&text);
    let _ = (
        list.unknown_name(&eth0),
        eth0.iter()
            .any(|one| list.include(one) != list.exclude(one)),
    );
    let _ = (
        ompi::Components(text.to_string()).allow("tcp"),
        nccl::selects(&text, "mlx5_0", Some("1")),
        value_in_file(&text, "pml"),
    );
}
