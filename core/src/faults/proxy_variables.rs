//! `proxy-variables`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "Traffic between the job's processes goes to a web proxy",
    scope: Scope::Job,
    cause: "gRPC and HTTP clients obey http_proxy and https_proxy, also for the job's own \
        nodes and localhost. The proxy cannot reach those, so Ray, JAX and inference servers \
        time out or get its error page. NCCL, Gloo and MPI ignore these variables.",
    check: None,
    user: "add localhost, 127.0.0.1 and the job's nodes (names and addresses) to no_proxy \
        and NO_PROXY, or unset http_proxy and https_proxy in both cases",
    admin: "list the cluster's own names and networks in no_proxy wherever a proxy is set",
    confirm: "srun --label sh -c 'env | grep -i _proxy='",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // A proxy's own page
    Signature::symptom("The Squid Software Foundation"),
];
