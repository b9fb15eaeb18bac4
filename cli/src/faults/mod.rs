//! `ucx-check faults`.

use std::process::ExitCode;

use serde_json::{Value, json};
use ucx_check_core::FaultId;

use crate::support::output::{self, bold};

pub const LOG_ONLY: &str = "Not checked before a launch; `ucx-check explain` finds it in a log.";

pub fn main(id: Option<FaultId>, json: bool) -> ExitCode {
    let faults = id.as_ref().map_or(FaultId::ALL, std::slice::from_ref);
    let catalogue = json!({"faults": faults.iter().copied().map(as_json).collect::<Vec<_>>()});
    output::finish(json, &[], catalogue, || id.map_or_else(table, entry))
}

fn as_json(fault: FaultId) -> Value {
    let manual = fault.manual();
    json!({
        "id": fault.as_str(),
        "title": manual.title,
        "scope": manual.scope.as_str(),
        "cause": manual.cause,
        "check": manual.check,
        "remedy": {"user": manual.user, "admin": manual.admin},
        "confirm": manual.confirm,
    })
}

fn table() -> String {
    let row = |fault: &FaultId| {
        let when = if fault.manual().check.is_some() {
            "launch"
        } else {
            "log"
        };
        format!("{fault:<26}{when:<8}{}\n", fault.manual().title)
    };
    let head = bold(&format!("{:<26}{:<8}FAULT", "ID", "FOUND"));
    format!(
        "{head}\n{}",
        FaultId::ALL.iter().map(row).collect::<String>()
    )
}

fn entry(fault: FaultId) -> String {
    let manual = fault.manual();
    format!(
        "{}: {}\n\n{}\n\n{}\n\n  you:     {}\n  admin:   {}\n  confirm: {}\n",
        bold(fault.as_str()),
        manual.title,
        wrap(manual.cause, 80),
        wrap(manual.check.unwrap_or(LOG_ONLY), 80),
        manual.user,
        manual.admin,
        manual.confirm,
    )
}

pub fn wrap(text: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= width => *line = format!("{line} {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
