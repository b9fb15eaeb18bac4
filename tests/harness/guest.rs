//! A script that is run in the QEMU guest.

use std::process::Command;

use crate::output::without_waiting;
use crate::{command, debian_root, own_suite, plugin, stock};

/// The output of each `try`.
pub struct Sections(pub String);

impl Sections {
    #[track_caller]
    pub fn get(&self, name: &str) -> &str {
        let found = self
            .0
            .split("=== ")
            .find_map(|section| section.strip_prefix(name)?.strip_prefix('\n'));
        found.unwrap_or_else(|| panic!("no section {name} in:\n{}", self.0))
    }

    /// How many packets Soft-RoCE sent during a section.
    pub fn packets(&self, name: &str) -> u64 {
        self.get(name)
            .rsplit_once("packets=")
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }
}

/// Runs `script` with the functions of in-guest.sh, after `prepare` has added to the directory that
/// it sees as /lab.
pub fn in_guest(script: &str, prepare: impl FnOnce(&std::path::Path)) -> Sections {
    let root = debian_root(&own_suite());
    let lab = stock(&root, &plugin(), &command());
    prepare(lab.path());
    std::fs::write(
        lab.path().join("test.sh"),
        format!(". /lab/in-guest.sh\n{script}\necho '=== end'\n"),
    )
    .unwrap();
    let output = Command::new(lab.path().join("guest.sh"))
        .arg(root)
        .arg(lab.path())
        .output()
        .unwrap();
    let text = without_waiting(&String::from_utf8_lossy(&output.stdout));
    assert!(
        text.ends_with("=== end\n"),
        "the guest did not finish:\n{text}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        text.lines()
            .filter(|line| line.starts_with("packets="))
            .all(|line| line.ends_with("drained=0")),
        "{text}"
    );
    Sections(text)
}
