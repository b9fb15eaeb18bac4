//! Plain data, which every other folder speaks in. Nothing here reads the machine.

pub mod environment;
pub mod fault;
pub mod fault_set;
pub mod finding;
pub mod hostlist;
pub mod repair;
pub mod signature;
pub mod text;
