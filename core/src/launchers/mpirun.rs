//! Open MPI's mpirun, and its daemons `orted` and `prted`.

use std::ffi::OsString;

use super::ranks::RankVariables;
use super::{Options, RankCommand};

pub(super) const RANK: RankVariables = RankVariables {
    ranks: "OMPI_COMM_WORLD_SIZE",
    local_ranks: "OMPI_COMM_WORLD_LOCAL_SIZE",
    global: "OMPI_COMM_WORLD_RANK",
    local: "OMPI_COMM_WORLD_LOCAL_RANK",
};

const OPTIONS: Options = Options {
    bare: "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot display-allocation \
        display-map merge-stderr-to-stdout nooversubscribe oversubscribe pernode q quiet \
        report-bindings tag-output timestamp-output use-hwthread-cpus v verbose",
    with_one_word: "bind-to c cpu-list cpu-set cpus-per-proc cpus-per-rank display map-by N n np \
        npernode npersocket output output-filename rank-by stdin timeout x",
    with_two_words: "gmca mca omca pmixmca prtemca",
};

/// How the names of its lists of interfaces start. A script that has this may set one.
pub(crate) const INTERFACE_LISTS: &str = "btl_tcp_if_";

/// Options that can bring in settings from a file.
const FROM_FILES: [&str; 4] = ["tune", "am", "app", "mca_base"];

pub(super) fn read_command(words: &[OsString]) -> RankCommand<'_> {
    RankCommand {
        words: OPTIONS.command_in(words),
        chooses_interfaces: words
            .iter()
            .any(|word| may_choose_interfaces(&word.to_string_lossy())),
    }
}

fn may_choose_interfaces(word: &str) -> bool {
    word.contains("_if_")
        || word.contains("param_files")
        || FROM_FILES.contains(&word.trim_start_matches('-'))
}

/// The value that the command line of mpirun or of its daemon gives a parameter, as
/// `--mca NAME VALUE`.
pub(crate) fn parameter_in(command: &[OsString], name: &str) -> Option<String> {
    for words in command.windows(3).rev() {
        let [flag, key, value] = words else { continue };
        if key == name && flag.as_encoded_bytes().ends_with(b"mca") {
            return Some(value.to_string_lossy().trim_matches('"').to_owned());
        }
    }
    None
}
