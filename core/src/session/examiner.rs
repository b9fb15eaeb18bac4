//! Having the command do a later look. Only it holds the messages by which faults show in an
//! output, so that the plugin stays small.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Detach, GaveUp};
use crate::policy::Site;

/// Runs a subcommand for at most a time, with a request as its input, and returns what it prints.
pub type Execute = fn(&Path, &str, Duration, &[u8]) -> io::Result<Vec<u8>>;

/// The plugin's means to run the command.
pub struct Examiner {
    /// The plugin's own file, beside which the command may lie.
    pub plugin: Option<PathBuf>,
    /// How anything is done that may block.
    pub detach: Detach,
    /// How the command is run, in that detached process.
    pub execute: Execute,
}

impl Examiner {
    /// What the command prints, or why the time passed without one. Even the search for the command
    /// may block, so that is detached too.
    pub(super) fn ask(
        &self,
        site: &Site,
        subcommand: &str,
        limit: Duration,
        request: &[u8],
    ) -> Result<Vec<u8>, GaveUp> {
        (self.detach)(limit, &|| {
            let Some(command) = site.find_command(self.plugin.as_deref()) else {
                log::warn!("the command is not beside the plugin, nor installed; see command=");
                return Vec::new();
            };
            // The rest of the time is for ending a command that hangs.
            (self.execute)(&command, subcommand, limit * 9 / 10, request).unwrap_or_else(|error| {
                log::warn!("{}: {error}", command.display());
                Vec::new()
            })
        })
    }
}
