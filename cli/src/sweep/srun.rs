//! The srun command that surveys a batch of nodes.

use std::process::Command;
use std::time::Duration;

use ucx_check_core::internal::hostlist::fold;

use crate::args;
use crate::support::survey::{self, Delivery};

/// Nodes of one partition that one srun surveys.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub partition: &'a str,
    pub nodes: &'a [String],
    pub delivery: Delivery,
    /// How long its job may wait for them.
    pub patience: Duration,
}

pub fn command(batch: Batch, site: &args::SiteOptions) -> Command {
    let mut srun = survey::srun();
    srun.args(["--time=2", "--job-name=ucx-check-sweep"]);
    srun.arg(format!("--immediate={}", batch.patience.as_secs()));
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
