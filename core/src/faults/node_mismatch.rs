//! `node-mismatch`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "The nodes disagree on the time, a key or a version",
    scope: Scope::Node,
    cause: "Slurm's credentials hold only where clocks, munge keys and user ids agree, and \
        the parts of one job must speak the same protocol. A node with a drifting clock, another \
        key, or another release of Slurm, UCX, NCCL or Ray rejects its peers.",
    check: None,
    user: "exclude the node, and tell the administrator",
    admin: "synchronise the clocks, and give every node the same munge key, users, \
        slurm.conf and releases",
    confirm: "srun --label sh -c 'date +%s; slurmd -V'; munge -n | ssh NODE unmunge",
    by_stack: &[],
};

const UCX_RELEASES: Form = Form::new(
    "{node} cannot read a peer's UCX memory key, as happens when nodes load \
        different releases of UCX",
)
.user("run on nodes that have one release of UCX, or load the same UCX from a shared path")
.admin("install the same UCX on every node")
.confirm("srun --label ucx_info -v");

pub(super) const SIGNATURES: &[Signature] = &[
    // Slurm and munge
    Signature::symptom("Job credential expired"),
    // UCX 1.10 to 1.22
    Signature::cause("failed to unpack remote key from remote md[{_} Unsupported operation")
        .means(&UCX_RELEASES),
];
