//! One way into every parser of settings, for the property tests and the fuzzer.

use super::open_mpi::lists::{Components, Interfaces};
use super::open_mpi::parameters::value_in_file;
use super::ucx::conf::value_in;
use super::ucx::lists::{Devices, Transports};
use super::{libfabric, nccl};
use crate::host::Interface;

/// Reads `bytes` as each kind of value and file that UCX, Open MPI, libfabric and NCCL take.
pub fn parse_variables(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for release in [None, Some(10), Some(22)] {
        let transports = Transports::parse(&text, release);
        transports.allow_verbs(true);
        transports.allow_local(true);
        transports.lack_a_helper();
        transports.has_unknown_name();
        Devices::parse(&text, release).allow("mlx5_1:1");
    }
    value_in(&text, "UCX_TLS");

    let eth0 = Interface {
        name: "eth0".into(),
        running: true,
        subnets: "10.0.0.1/24".parse().into_iter().collect(),
    };
    let list = Interfaces(&text);
    list.unknown_name(&[&eth0]);
    list.include(&eth0);
    list.exclude(&eth0);
    Components(text.to_string()).allow("tcp");
    value_in_file(&text, "pml");

    libfabric::names_only(&text, &["shm"]);
    nccl::selects(&text, "mlx5_0", Some("1"));
}
