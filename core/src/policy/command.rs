//! Where the command is, which the later looks run.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Site;

const NAME: &str = "ucx-check";
/// The directory that `make install` was built to put it in, and those of the packages and of the
/// default prefix.
const INSTALLED: [Option<&str>; 3] = [
    option_env!("COMMAND_DIRECTORY"),
    Some("/usr/bin"),
    Some("/usr/local/bin"),
];

/// Why a file is not run as the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    /// It is not there, or is no program that every user may run.
    #[error("it is no file that every user may execute")]
    NotExecutable,
    /// Another user could have it run in everyone's jobs.
    #[error("root must own it, and only root may write it")]
    NotRoots,
}

impl Site {
    /// The first of `command=`, the file beside the plugin and the installed one that is fit to run.
    pub fn find_command(&self, plugin: Option<&Path>) -> Option<PathBuf> {
        if let Some(given) = &self.command {
            match Self::vet_command(given) {
                Ok(()) => return Some(given.clone()),
                Err(why) => log::warn!("command={} is not run: {why}", given.display()),
            }
        }
        let beside = plugin.map(|plugin| plugin.with_file_name(NAME));
        let installed = INSTALLED
            .iter()
            .flatten()
            .map(|directory| Path::new(directory).join(NAME));
        beside
            .into_iter()
            .chain(installed)
            .find(|path| Self::vet_command(path).is_ok())
    }

    /// Whether a file is fit to be run in every user's jobs.
    ///
    /// # Errors
    /// Why it is not.
    pub fn vet_command(path: &Path) -> Result<(), Unfit> {
        let about = fs::metadata(path).map_err(|_| Unfit::NotExecutable)?;
        if !about.is_file() || about.mode() & 0o001 == 0 {
            return Err(Unfit::NotExecutable);
        }
        if about.uid() != 0 || about.mode() & 0o022 != 0 {
            return Err(Unfit::NotRoots);
        }
        Ok(())
    }
}
