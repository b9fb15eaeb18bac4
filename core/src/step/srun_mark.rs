//! How a batch script's node learns that the script has run srun.

use std::fs::File;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::model::environment::Environment;
use crate::model::repair::Repair;

/// Whether a batch script has run srun. A short step can begin and end between two looks, and the
/// controller forgets a step that has ended. So the script's task sets the time of Slurm's copy of the
/// script to zero, and any srun of the job sets it again.
pub struct SrunMark;

impl SrunMark {
    const VARIABLE: &str = "SLURM_UCX_CHECK_SCRIPT";

    /// In a batch script's task. Returns the change that tells srun where the script is.
    pub fn clear(script: &Path, env: &Environment) -> Option<Repair> {
        env.parse::<u32>("SLURM_JOB_NUM_NODES")
            .filter(|&nodes| nodes > 1)?;
        File::open(script).ok()?.set_modified(UNIX_EPOCH).ok()?;
        Some(Repair::set(Self::VARIABLE, script.to_str()?))
    }

    /// In srun.
    pub fn set(env: &Environment) {
        let script = env.get(Self::VARIABLE).map(Path::new);
        if let Some(script) = script.filter(|it| Self::is_clear(it)) {
            // On failure the job may be told of idle nodes, which is all that is at stake.
            let _ = File::open(script).and_then(|file| file.set_modified(SystemTime::now()));
        }
    }

    /// The change that keeps a new job from marking the script of the one that submits it.
    pub fn forget() -> Repair {
        Repair::unset(Self::VARIABLE)
    }

    pub(crate) fn is_clear(script: &Path) -> bool {
        let about = script.metadata().ok().filter(|it| it.is_file());
        about.and_then(|it| it.modified().ok()) == Some(UNIX_EPOCH)
    }
}
