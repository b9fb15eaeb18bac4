//! Finds the faults that kill MPI jobs at launch, and says how to repair them.
//!
//! Data flows one way. A [`Host`] reads the machine, the checks turn what it read about a [`Launch`] into
//! findings, and a [`Policy`] decides what to do about each. The resulting [`Verdict`] is plain data: nothing
//! changes until the caller applies its [`Repair`]s. No Slurm needs to be installed.
//!
//! ```
//! use ucx_check_core::{FaultId, Host, Launch, Limit, Mode, Policy, Repair, Resource, examine};
//!
//! // A node whose tasks would start with 64 KiB of lockable memory, although 8 MiB is allowed.
//! let host = Host::local().with_limit(Resource::Memlock, Limit::new(64 << 10, 8 << 20));
//! let launch = Launch::new(["./solver"]).with_ranks(2, 8, 4);
//! let verdict = examine(&host, &launch, &Policy::new(Mode::Fix));
//!
//! assert!(!verdict.is_refused());
//! assert!(verdict.findings().any(|finding| finding.id == FaultId::MemlockLimit));
//! assert!(verdict.repairs().contains(&Repair::SetSoftLimit { resource: Resource::Memlock, value: 8 << 20 }));
//! ```
#![forbid(unsafe_code)]

mod deadline;
mod evidence;
mod faults;
mod grammar;
mod host;
mod inject;
mod launch;
mod marks;
mod model;
mod outcome;
mod policy;
mod report;
mod site;
mod verdict;

pub use host::{Host, Limit, Resource};
pub use launch::Launch;
pub use model::fault::{FaultId, UnknownFault};
pub use model::finding::{Action, Finding, Remedy, Scope, Severity};
pub use model::repair::Repair;
pub use policy::{Mode, Policy, UnknownMode};
pub use verdict::{Verdict, examine};

/// What this project's plugin and command share beyond the public API. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::deadline::within;
    pub use crate::evidence::launcher::{Launcher, mpiexec_port};
    pub use crate::faults::catalogue;
    pub use crate::faults::slurm_node_address::check::{
        AddressBook, Entry, Families, Layout, StepFacts,
    };
    pub use crate::grammar::exercise::parse_variables;
    pub use crate::grammar::srun::SrunLine;
    pub use crate::host::{Adapter, Interface, LinkLayer, Port, file_offset};
    pub use crate::inject::trip;
    pub use crate::launch::{Role, Shape};
    pub use crate::marks::{Handoff, REPAIRED, undo};
    pub use crate::model::environment::Environment;
    pub use crate::model::fault_set::FaultSet;
    pub use crate::model::hostlist::{Hostlist, HostlistError, fold};
    pub use crate::model::signature::{self, Strength};
    pub use crate::model::text::{count, escape, parse_size, quote, size};
    pub use crate::outcome::{Outcome, Record};
    pub use crate::policy::{Choice, MODE_VARIABLE, SKIP_VARIABLE};
    pub use crate::report::{Origin, lines, log_line};
    pub use crate::site::{Memlock, Site, SiteError};
    pub use crate::verdict::client::{
        Mismatch, SrunConfig, examine_addresses, examine_pmi, examine_submission, find_pmi_mismatch,
    };
    pub use crate::verdict::{REFUSED, examine_limits, examine_node};
}
