//! The small files in which Slurm's daemons keep a pid or a name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 4096;

/// The start of it. slurm.conf gives the path, so it may lead to anything.
pub fn read(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    io::read_to_string(File::open(path).ok()?.take(MAX_BYTES)).ok()
}
