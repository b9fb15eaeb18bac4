//! A node's findings, for node_exporter's textfile collector.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use ucx_check_core::internal::text::quote;
use ucx_check_core::{FaultId, Finding, Severity};

use crate::Failure;

/// Replaces the file in one step, so that a scrape never reads half of it.
pub fn write(file: &Path, findings: &[Finding], complete: bool) -> Result<(), Failure> {
    let attempt = || -> io::Result<()> {
        let directory = file
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        // The collector reads only *.prom.
        let mut draft = tempfile::Builder::new()
            .prefix(".ucx-check")
            .suffix(".tmp")
            .tempfile_in(directory)?;
        draft.write_all(text(findings, complete).as_bytes())?;
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(0o644))?;
        draft.persist(file)?;
        Ok(())
    };
    attempt().map_err(|error| format!("cannot write {}: {}", quote(file), error.kind()))
}

fn text(findings: &[Finding], complete: bool) -> String {
    let gauge = |name: &str, help: &str| {
        format!("# HELP ucx_check_{name} {help}\n# TYPE ucx_check_{name} gauge\n")
    };
    let mut text = gauge(
        "fault",
        "Whether the node has this fault, at this severity.",
    );
    let checked = |fault: &&FaultId| {
        fault.manual().check.is_some() || findings.iter().any(|f| f.id == **fault)
    };
    for fault in FaultId::ALL.iter().filter(checked) {
        for severity in [Severity::Error, Severity::Warning] {
            let found = findings
                .iter()
                .any(|finding| finding.id == *fault && finding.severity == severity);
            text += &format!(
                "ucx_check_fault{{id=\"{fault}\",severity=\"{}\"}} {}\n",
                severity.as_str(),
                u8::from(found)
            );
        }
    }
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    text += &gauge(
        "complete",
        "Whether the last check finished within its deadline.",
    );
    text += &format!("ucx_check_complete {}\n", u8::from(complete));
    text += &gauge(
        "last_run_timestamp_seconds",
        "When the node was last checked.",
    );
    text + &format!("ucx_check_last_run_timestamp_seconds {now}\n")
}
