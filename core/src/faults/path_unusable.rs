//! `path-unusable`, which only a log shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "A program, script or directory cannot be used on a node",
    scope: Scope::Job,
    cause: "A path that works where the job was submitted does not work where it runs. It \
        is on a file system that the node has not mounted, lacks the execute bit, or is a script \
        with DOS line ends or a missing interpreter. A batch shell may also lack the `module` or \
        `conda` function that would put the program on PATH.",
    check: None,
    user: "give the full path of an executable file on a file system that every node \
        mounts, or copy it out with sbcast",
    admin: "mount the same file systems at the same paths on login and compute nodes",
    confirm: "srun --label ls -ldL PATH",
    by_stack: &[],
};

const NOT_FOUND: Form = Form::new(
    "{node} cannot execute {path}: it is not there, or is a script whose #! line \
        names no interpreter there or ends in a carriage return",
)
.user(
    "check the path, and that every node mounts it; if it is a script saved on \
        Windows, run dos2unix on it",
)
.confirm("srun --label sh -c 'ls -lL {path}; head -n 1 {path} | cat -A | cut -c -80'")
.located_by(&["error: {node}: task* Exited with exit code 2"]);

const NO_DIRECTORY: Form =
    Form::new("{node} cannot enter the working directory {path}, so the tasks started in /tmp")
        .user("submit from a directory that every node mounts, or name one with --chdir")
        .confirm("srun --label --chdir=/ ls -ld {path}")
        .located_by(&["error: {node}: task* Exited with exit code"]);

/// Programs whose absence means a lost PATH, or a missing MPI.
const OTHER_FAULTS: &[&str] = &[
    "execve(): hostname: No such file or directory",
    "execve(): bash: No such file or directory",
    "execve(): date: No such file or directory",
    "execve(): env: No such file or directory",
    "orted: No such file or directory",
    "prted: No such file or directory",
    "_proxy: No such file or directory",
];

const NO_INTERPRETER: Form = Form::new(
    "{node} cannot run a script through {interpreter}: its #! line ends in a \
        carriage return, or that interpreter is not there",
)
.user("run dos2unix on the script, or correct its #! line")
.admin("")
.confirm("head -n 1 SCRIPT | cat -A");

pub(super) const SIGNATURES: &[Signature] = &[
    // Slurm 17 to 26: the program
    Signature::cause("execve(): bad interpreter({interpreter}): No such file")
        .means(&NO_INTERPRETER),
    Signature::cause("error: execve(): {path}: No such file or directory")
        .unless(OTHER_FAULTS)
        .means(&NOT_FOUND),
    // Slurm: the working directory, which many jobs do not need
    Signature::cause("couldn't chdir to `{path}': No such file or directory")
        .with(&["Exited with exit code"])
        .means(&NO_DIRECTORY),
];
