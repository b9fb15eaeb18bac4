//! The srun command that surveys a batch of nodes.

use std::process::Command;

use ucx_check_core::internal::hostlist::fold;

use crate::args;
use crate::support::survey::{self, Delivery};

/// Nodes of one partition that one srun surveys.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub partition: &'a str,
    pub nodes: &'a [String],
    pub delivery: Delivery,
}

pub fn command(batch: Batch, site: &args::SiteOptions) -> Command {
    let mut srun = survey::srun();
    srun.args(["--immediate=2", "--time=2", "--job-name=ucx-check-sweep"]);
    srun.arg(format!("--partition={}", batch.partition));
    srun.arg(format!("--nodelist={}", fold(batch.nodes)));
    srun.arg(format!("--nodes={}", batch.nodes.len()));
    batch.delivery.add_to(&mut srun);
    srun.arg("survey");
    for argument in &site.arguments {
        srun.arg(format!("--site={argument}"));
    }
    srun
}
