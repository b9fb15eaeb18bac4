//! `shared-cache-race`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::Signature;

pub(super) const MANUAL: Manual = Manual {
    title: "Ranks write the same cache files at once",
    scope: Scope::Job,
    cause: "Triton, TorchInductor, Hugging Face, MIOpen and others keep compiled or \
        downloaded files under the home directory. When ranks on several nodes fill that cache \
        together over a network file system, one reads a file that another is still writing or \
        has just replaced.",
    check: None,
    user: "put the cache on a node-local disk, or fill it from one process before the \
        others start",
    admin: "set the cache variables to node-local directories in the site's modules",
    confirm: "df -T ~/.cache ~/.triton",
    by_stack: &[],
};

pub(super) const SIGNATURES: &[Signature] = &[
    // Triton
    Signature::symptom("No such file or directory: '{_}/.triton/"),
];
