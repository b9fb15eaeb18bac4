//! The lab: real Slurm, MPI and UCX, in private namespaces or a guest. Whatever cannot start panics
//! with the reason.

mod cluster;
pub mod common;
mod guest;
mod oracle;
mod output;
mod scenario;
mod seeds;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

pub use cluster::{Cluster, Plan};
pub use guest::{Sections, in_guest};
pub use output::Output;
pub use scenario::{Scenario, all_healthy, fault, healthy};
pub use seeds::{Dice, count_verdicts, seeds};

/// What the lab's MPI program prints when two ranks have reached each other.
pub const OK: &str = "ALLREDUCE OK n=2 ";

/// Lines of slurm.conf by which each node has one GPU. It is the device /dev/full.
pub const GPUS: &str = "GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:1";

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Under sudo or make, the Makefile has just built the product.
fn build_unless_just_built() {
    if std::env::var_os("SUDO_USER").is_some() || std::env::var_os("MAKELEVEL").is_some() {
        return;
    }
    let mut make = Command::new("make");
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_") && name != "CARGO_HOME" {
            make.env_remove(name);
        }
    }
    succeed(make.arg("test-artefacts").current_dir(project()));
}

/// A file of the build, which is never stale.
pub fn built(path: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    BUILD.call_once(build_unless_just_built);
    let file = project().join("target").join(path);
    assert!(
        file.exists(),
        "{} is not built; the Makefile's test targets build it",
        file.display()
    );
    file
}

/// The Slurm that the plugin was last built for, unless that is this machine's own.
pub fn slurm_prefix() -> Option<String> {
    let noted = std::fs::read_to_string(built("slurm-prefix")).unwrap();
    Some(noted.trim().to_owned()).filter(|prefix| !prefix.is_empty())
}

/// Whether the plugin was built for this series of Slurm, or a later one.
pub fn slurm_is_at_least(series: &str) -> bool {
    let built_for = succeed(Command::new(command()).arg("series").arg(plugin()));
    built_for.trim() >= series
}

/// `OTHER_BUILD` names the `target/release` of another checkout, to show what a test finds there.
fn released(name: &str) -> PathBuf {
    let other = std::env::var_os("OTHER_BUILD").map(PathBuf::from);
    other.unwrap_or_else(|| built("release")).join(name)
}

pub fn plugin() -> PathBuf {
    released("libspank_ucx_check.so")
}

pub fn command() -> PathBuf {
    released("ucx-check")
}

/// The root of a Debian release, made if need be.
pub fn debian_root(suite: &str) -> PathBuf {
    succeed(Command::new(project().join("scripts/debian-root.sh")).arg(suite))
        .trim()
        .into()
}

/// This machine's release, whose Slurm the default build is for.
pub fn own_suite() -> String {
    succeed(Command::new("sh").args(["-c", ". /etc/os-release; echo $VERSION_CODENAME"]))
        .trim()
        .into()
}

/// The standard output of a command that has to succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}{stderr}",
        output.status
    );
    stdout
}

/// The fault that `ucx-check explain` puts first.
pub fn explain(log: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let output = Command::new(command())
        .args(["explain", "--json"])
        .arg(file.path())
        .output()
        .unwrap();
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    answer["findings"][0]["id"].as_str().map(String::from)
}

/// Asserts that each of `parts` is in `text`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Asserts that the plugin has told one fault, once. A job that takes over a second to fail may be told
/// while it runs, so the line is a warning or a likely cause.
#[track_caller]
pub fn assert_told_once(text: &str, fault: &str) {
    let count = |verb| text.matches(&format!("{verb} [{fault}]")).count();
    let ours = text.lines().filter(|line| line.contains("ucx-check: "));
    let causes = ours.filter(|line| line.contains("likely cause [")).count();
    assert_eq!(
        (count("likely cause") + count("warning"), causes),
        (1, count("likely cause")),
        "{fault} in:\n{text}"
    );
}

/// Asserts that the plugin has told that fault once, with these words, and no other.
#[track_caller]
pub fn assert_told_only(text: &str, fault: &str, words: &[&str]) {
    assert_told_once(text, fault);
    let findings = text
        .lines()
        .filter(|line| line.contains("ucx-check:") && line.contains("]: "));
    assert_eq!(findings.count(), 1, "{text}");
    assert_has(text, words);
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// A directory that a plain user can read, with the lab's scripts and its programs for `root`.
fn stock(root: &Path, plugin: &Path, command: &Path) -> tempfile::TempDir {
    let directory = tempfile::Builder::new()
        .prefix("ucx-check-lab.")
        .tempdir_in("/tmp")
        .unwrap();
    let mut script = Command::new(project().join("tests/lab/stock.sh"));
    succeed(script.args([directory.path(), root, plugin, command]));
    directory
}
