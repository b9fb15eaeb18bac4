//! `path-unusable`, which a log or a later look shows.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "A program, script or directory cannot be used on a node",
    scope: Scope::Job,
    cause: "A path that works where the job was submitted does not work where it runs. It \
        is on a file system that the node has not mounted, lacks the execute bit, or is a script \
        with DOS line ends or a missing interpreter.",
    user: "give the full path of an executable file on a file system that every node \
        mounts, or copy it out with sbcast",
    admin: "mount the same file systems at the same paths on login and compute nodes",
    confirm: "srun --label ls -ldL PATH",
    by_stack: &[],
};

/// Programs whose absence means a lost PATH, or a missing MPI.
const OTHER_FAULTS: &[&str] = &[
    "execve(): hostname: No such file or directory",
    "execve(): bash: No such file or directory",
    "execve(): date: No such file or directory",
    "execve(): env: No such file or directory",
    "execve(): sh: No such file or directory",
    "orted: No such file or directory",
    "prted: No such file or directory",
    "_proxy: No such file or directory",
];

/// An option or an assignment that the shell took for a command.
const BROKEN_LINE: &[&str] = &[": --{_} command not found", "={_} command not found"];

const NO_INTERPRETER: Form = Form::new(
    "{node} cannot run a script through {interpreter}: its #! line ends in a \
        carriage return, or that interpreter is not there",
)
.user("run dos2unix on the script, or correct its #! line")
.admin("")
.confirm("head -n 1 SCRIPT | cat -A");

const BAD_FIRST_LINE: Form = Form::new("mpirun cannot run {path}: its #! line ends in a carriage return, or names an interpreter that is not there")
    .user("run dos2unix on the script, or correct its #! line")
    .admin("")
    .confirm("head -n 1 {path} | cat -A");

const NOT_FOUND: Form = Form::new("{node} cannot find the program {path}")
    .user(
        "give a path that every node mounts, or copy the program out with sbcast; for a \
        bare name, load its module in the job and use srun --export=ALL",
    )
    .confirm("srun --label ls -lL {path}")
    .located_by(&["error: {node}: task* Exited with exit code 2"]);

/// The kernel has one error for both, and Hydra does not look which it is.
const NO_PROGRAM_OR_INTERPRETER: Form =
    Form::new("{node} cannot find the program {path}, or the interpreter in its #! line")
        .user(
            "give a path that every node mounts, and for a bare name load its module in the job; \
            if it is a script that is there, run dos2unix on it, or correct its #! line",
        )
        .confirm("srun --label file -L {path}");

const NO_COPY: Form = Form::new(
    "the node cannot run slurmd's copy of the batch script: that copy is gone, or so is the \
        interpreter in its #! line",
)
.user("check the script's #! line; if that is right, exclude the node and report it")
.admin("see that SlurmdSpoolDir is local to the node, and that nothing cleans it")
.confirm("head -n 1 SCRIPT | cat -A");

const NOT_EXECUTABLE: Form = Form::new("{node} may not execute {path}")
    .user(
        "make it executable with chmod +x, and check that it is a file, on a file system \
        mounted without noexec",
    )
    .admin("")
    .confirm("srun --label ls -lL {path}")
    .located_by(&["error: {node}: task* Exited with exit code 13"]);

const BAD_FORMAT: Form = Form::new(
    "a file is neither a program for this node's architecture nor a script with a #! \
        line",
)
.user("start a script with #!/bin/bash, or rebuild the program for the compute nodes")
.admin("")
.confirm("file PROGRAM; srun uname -m");

const DOS: Form =
    Form::new("a script has DOS line ends, so a carriage return is read as part of its words")
        .user("run dos2unix on the script")
        .admin("")
        .confirm("head -n 1 SCRIPT | cat -A");

const NO_DIRECTORY: Form = Form::new("{node} cannot enter the working directory {path}")
    .user(
        "work in a directory that every node mounts and that you may enter, or name one \
        with --chdir",
    )
    .confirm("srun --label --chdir=/ ls -ld {path}");

const NO_OUTPUT: Form = Form::new("{node} cannot open {path} for a task's input or output")
    .user("create the directory before submitting, on a file system that every node mounts")
    .confirm("srun --label ls -ld {path}");

const NO_MODULE_PROGRAM: Form =
    Form::new("the node lacks the program behind `module`, so no module was loaded")
        .user("exclude the node and report it, or call the programs by their full paths")
        .admin("install the module system on compute nodes, at the same path as on login nodes")
        .confirm("srun --label bash -c 'module list'");

const NO_COMMAND: Form = Form::new("the job's shell found no command {command}")
    .user("check the name, and load its module or activate its environment inside the job")
    .admin("")
    .confirm("srun --label bash -c 'type {command}'")
    .located_by(&["error: {node}: task* Exited with exit code 127"]);

const NOT_BASH: Form = Form::new("a script that uses `source` is run by sh, not bash")
    .user("start the script with #!/bin/bash, or use `.` for `source`")
    .admin("")
    .confirm("head -n 1 SCRIPT");

const NOT_USABLE: Form =
    Form::new("{node} cannot find or may not execute {path}").user("make it executable with chmod +x, and give its full path on a file system that every node mounts").confirm("srun --label ls -lL {path}");

/// A launcher's own helpers, whose absence has other cures.
const LAUNCHERS: &[&str] = &[
    "execvp error on file srun",
    "execvp error on file {_}/srun",
    "execvp error on file {_}_proxy",
];

const NO_SLURM: Form = Form::new(
    "the program calls one of Slurm's commands, and finds none on its PATH",
)
.user(
    "run that command in the batch script, outside any container, and pass its result in; or \
        put Slurm's bin directory on PATH",
)
.admin("install Slurm's commands on compute nodes")
.confirm("srun --label sh -c 'command -v scontrol'");

const NEVER_RAN: Form = Form::new("Slurm could not create the job's output file, {path}, so the script never ran")
    .user("make the file's directory before you submit the job, on a file system that the nodes may write to")
    .confirm("srun ls -ld DIRECTORY");

pub(super) const SIGNATURES: &[Signature] = &[
    // Slurm's record of such a job
    Signature::cause("ExitCode=0:53 StdOut={path} JobState=").means(&NEVER_RAN),
    // Slurm 17 to 26: the program. A carriage return in a #! line reads as a blank
    Signature::cause("execve(): bad interpreter({_} ):").means(&DOS),
    Signature::cause("execve(): bad interpreter({interpreter}):").means(&NO_INTERPRETER),
    Signature::cause("execve(): bad interpreter("),
    // Open MPI and PRRTE
    Signature::cause("{path} has a bad interpreter on the first line").means(&BAD_FIRST_LINE),
    Signature::cause("execve(): {_}/slurm_script: No such file or directory").means(&NO_COPY),
    Signature::cause("execve(): {path}: No such file or directory")
        .unless(OTHER_FAULTS)
        .means(&NOT_FOUND),
    Signature::cause("execve(): {path}: Not a directory").means(&NOT_FOUND),
    Signature::cause("execve(): {path}: Permission denied").means(&NOT_EXECUTABLE),
    Signature::cause("execve(): {path}: Exec format error").means(&BAD_FORMAT),
    Signature::cause("Batch script contains DOS line breaks").means(&DOS),
    Signature::symptom("This does not look like a batch script"),
    Signature::symptom("sbatch: error: Unable to open file {path}"),
    Signature::symptom("Slurmd could not execve job"),
    Signature::symptom("Could not run slurm task_prolog"),
    Signature::symptom("task_prolog can not be executed"),
    Signature::symptom("error: execve(): {path}:")
        .unless(OTHER_FAULTS)
        .means(&NOT_USABLE),
    // Slurm: the working directory, which many jobs do not need. It counts once a file is missed
    Signature::cause("couldn't chdir to `{path}':")
        .with(&["couldn't chdir to /tmp either"])
        .means(&NO_DIRECTORY),
    Signature::cause("couldn't chdir to `{path}':")
        .with(&["going to /tmp instead*execve(): ./"])
        .means(&NO_DIRECTORY),
    Signature::cause("couldn't chdir to `{path}':")
        .with(&["going to /tmp instead*cannot open"])
        .unless(&[
            "cannot open shared object",
            "going to /tmp instead*cannot open /",
        ])
        .unless_ended_otherwise()
        .means(&NO_DIRECTORY),
    Signature::cause("couldn't chdir to `{path}':")
        .with(&["going to /tmp instead*: line {_} {_} No such file"])
        .unless(&["going to /tmp instead*: line {_} /"])
        .unless_ended_otherwise()
        .means(&NO_DIRECTORY),
    Signature::cause("couldn't chdir to `{path}':")
        .with(&[": can't open file '/tmp/"])
        .means(&NO_DIRECTORY),
    Signature::cause("couldn't chdir to `{path}':")
        .with(&["FileNotFoundError: [Errno 2]"])
        .unless(&["No such file or directory: '/"])
        .means(&NO_DIRECTORY),
    Signature::symptom("couldn't chdir to `{path}':")
        .with(&["FileNotFoundError: [Errno 2]"])
        .means(&NO_DIRECTORY),
    Signature::symptom("couldn't chdir to `{path}':")
        .with(&["Cannot open file"])
        .means(&NO_DIRECTORY),
    Signature::warning("couldn't chdir to `{path}':")
        .with(&["Exited with exit code"])
        .means(&NO_DIRECTORY),
    Signature::symptom("Unable to get current working directory"),
    Signature::symptom("error: getcwd failed"),
    // Slurm: the tasks' files
    Signature::cause("Could not open stdout file {path}:").means(&NO_OUTPUT),
    Signature::cause("Could not open stderr file {path}:").means(&NO_OUTPUT),
    Signature::cause("Could not open stdin file {path}:").means(&NO_OUTPUT),
    Signature::symptom("error: Could not open std{_} file:"),
    Signature::symptom("error: IO setup failed: No such file"),
    Signature::symptom("error: IO setup failed: Permission denied"),
    // Open MPI 1.x to 5 and PRRTE
    Signature::cause("as it could not find an executable: Executable: {path} Node: {node}")
        .means(&NOT_FOUND),
    Signature::cause("as it could not access*an executable: Executable: {path} Node: {node}")
        .means(&NOT_USABLE),
    Signature::cause(
        "was unable to find the specified executable file* * *Node: {node} Executable: {path}",
    )
    .means(&NOT_FOUND),
    Signature::cause("the specified working directory: Working directory: {path} Node: {node}")
        .means(&NO_DIRECTORY),
    Signature::cause("was unable to find the specified executable file"),
    Signature::cause("unable to launch the specified application as it could not"),
    Signature::symptom("tried to fork a new process via the \"execve\" system call but failed"),
    Signature::symptom("Failed to find the following executable"),
    // Hydra
    Signature::cause("execvp error on file {path} (No such file")
        .unless(LAUNCHERS)
        .means(&NO_PROGRAM_OR_INTERPRETER),
    Signature::cause("execvp error on file {path} (Permission denied").means(&NOT_EXECUTABLE),
    Signature::cause("execvp error on file {path} (Exec format error").means(&BAD_FORMAT),
    Signature::symptom("unable to change wdir to {path}").means(&NO_DIRECTORY),
    // The shell and env: line ends and interpreters
    Signature::cause("^M: bad interpreter").means(&DOS),
    Signature::cause("\\r': command not found").means(&DOS),
    Signature::cause("env: {_}\\r{_} No such file or directory").means(&DOS),
    Signature::symptom("syntax error near unexpected token `$'{_}\\r").means(&DOS),
    Signature::symptom("{interpreter}: bad interpreter:")
        .unless_ended_otherwise()
        .means(&NO_INTERPRETER),
    Signature::symptom("cannot execute: required file not found").unless_ended_otherwise(),
    Signature::symptom("cannot execute binary file")
        .unless_ended_otherwise()
        .means(&BAD_FORMAT),
    Signature::symptom("[Errno 8] Exec format error").means(&BAD_FORMAT),
    Signature::symptom("/usr/bin/env: {interpreter}: No such file or directory")
        .unless_ended_otherwise()
        .means(&NO_INTERPRETER),
    Signature::symptom("source: not found")
        .unless_ended_otherwise()
        .means(&NOT_BASH),
    // The `module` function of the login node, on a node that lacks the program behind it
    Signature::set_up("/libexec/lmod: No such file or directory").means(&NO_MODULE_PROGRAM),
    Signature::set_up("modulecmd{_} No such file or directory").means(&NO_MODULE_PROGRAM),
    // The shell: commands and paths, which a script may go on without
    Signature::symptom("{command}: command not found")
        .unless(BROKEN_LINE)
        .means(&NO_COMMAND),
    Signature::symptom(": line {_} cd: {path}: No such file or directory")
        .unless_ended_otherwise()
        .means(&NO_DIRECTORY),
    Signature::symptom(": line {_} {path}: No such file or directory").unless_ended_otherwise(),
    Signature::symptom(": line {_} {path}: Permission denied").unless_ended_otherwise(),
    Signature::symptom("bash: {path}: No such file or directory").unless_ended_otherwise(),
    Signature::symptom(": .: Can't open {path}"),
    Signature::symptom(": .: cannot open {path}"),
    Signature::symptom("shifter: {path}: Permission denied").means(&NOT_EXECUTABLE),
    Signature::symptom("bash: {path}: Permission denied").unless_ended_otherwise(),
    Signature::symptom(": line {_} {path}: Is a directory").unless_ended_otherwise(),
    Signature::warning("/slurm_script: {_} {command}: not found").means(&NO_COMMAND),
    Signature::symptom("sh: /{_}: No such file or directory").unless_ended_otherwise(),
    Signature::symptom("env: {command}: No such file or directory")
        .unless_ended_otherwise()
        .means(&NO_COMMAND),
    Signature::warning("python: not found"),
    Signature::warning("python3: not found"),
    Signature::warning("torchrun: not found"),
    // Python, and launchers written in it
    Signature::symptom(": can't open file {path}: [Errno"),
    Signature::symptom("No such file or directory: '{_}/slurm_script'"),
    Signature::symptom("[Errno 2] No such file or directory: '/var/spool/slurm"),
    Signature::symptom("No such file or directory: 'scontrol'").means(&NO_SLURM),
    Signature::symptom("No such file or directory: 'srun'").means(&NO_SLURM),
    Signature::symptom("No such file or directory: 'sbatch'").means(&NO_SLURM),
    Signature::symptom("[Errno 13] Permission denied: '/var/spool/slurm"),
];
