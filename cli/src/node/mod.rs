//! `ucx-check node`.

mod prometheus;

use crate::support::this_node::{look, name};
use std::process::ExitCode;

use serde_json::json;
use ucx_check_core::Severity;
use ucx_check_core::internal::lines;

use crate::support::output::{self, Item};
use crate::support::{config, probe};
use crate::{Failure, args};

pub fn main(options: &args::Node, json: bool) -> Result<ExitCode, Failure> {
    let site = config::site(&options.site.arguments)?;
    // A look that does not finish is no fault of the node: as a Prolog, any other status would drain it.
    let looked = look(&site, !nix::unistd::geteuid().is_root());
    let complete = looked
        .as_ref()
        .inspect_err(|why| output::complain(&format!("{}: not checked: {why}", name())))
        .is_ok();
    let mut findings = looked.unwrap_or_default();
    let probed = options.probe.then(probe::run).transpose()?;
    findings.extend(probed.as_ref().and_then(probe::Probed::finding));
    findings.sort_by_key(|finding| finding.severity != Severity::Error);
    if let Some(file) = &options.prometheus {
        prometheus::write(file, &findings, complete)?;
    }

    let items: Vec<Item> = findings.iter().map(Item::from).collect();
    let more = json!({"complete": complete, "probe": probed.as_ref().map(probe::Probed::as_json)});
    Ok(output::finish(json, &items, more, || {
        let mut text: String = findings.iter().map(|finding| lines(finding, "")).collect();
        text.extend(
            probed
                .and_then(|probed| probed.summary())
                .map(|summary| format!("ucx-check: {}: {summary}\n", name())),
        );
        if findings.is_empty() && complete {
            text += &format!("ucx-check: {}: no fault found\n", name());
        }
        text
    }))
}
