//! Open MPI's mpirun, and its daemons `orted` and `prted`.

use std::ffi::OsString;

use super::options::Grammar;
use super::rank_command::past_the_options;
use super::ranks::RankVariables;
use super::{Launcher, Rank, RankCommand};
use crate::model::environment::Environment;

pub(crate) const MPIRUN: &dyn Launcher = &Mpirun;
/// The name by which a node's own Open MPI is found.
pub(crate) const PROGRAM: &str = "mpirun";

const RANK: RankVariables = RankVariables {
    ranks: "OMPI_COMM_WORLD_SIZE",
    local_ranks: "OMPI_COMM_WORLD_LOCAL_SIZE",
    global: "OMPI_COMM_WORLD_RANK",
    local: "OMPI_COMM_WORLD_LOCAL_RANK",
};

const OPTIONS: Grammar = Grammar {
    bare: "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot display-allocation \
        display-map merge-stderr-to-stdout nooversubscribe oversubscribe pernode q quiet \
        report-bindings tag-output timestamp-output use-hwthread-cpus v verbose",
    with_value: "bind-to c cpu-list cpu-set cpus-per-proc cpus-per-rank display map-by N n np \
        npernode npersocket output output-filename rank-by stdin timeout x",
    with_two_values: "gmca mca omca pmixmca prtemca",
    has_only_whole_names: true,
};

/// How the names of its lists of interfaces start. A script that has this may set one.
pub(crate) const INTERFACE_LISTS: &str = "btl_tcp_if_";

/// Options that can bring in settings from a file.
const FROM_FILES: [&str; 4] = ["tune", "am", "app", "mca_base"];

struct Mpirun;

impl Launcher for Mpirun {
    fn name(&self) -> &'static str {
        "Open MPI's mpirun"
    }

    fn programs(&self) -> &'static [&'static str] {
        &[PROGRAM, "mpiexec", "orterun", "prterun", "oshrun"]
    }

    fn daemons(&self) -> &'static [&'static str] {
        &["orted", "prted"]
    }

    fn process_names(&self) -> &'static [&'static str] {
        &["orted", "prted", PROGRAM, "mpiexec", "orterun", "prterun"]
    }

    fn mpi_type(&self) -> Option<&'static str> {
        Some("pmix")
    }

    fn rank(&self, env: &Environment, _: Option<u32>) -> Option<Rank> {
        RANK.read(env, MPIRUN)
    }

    fn read_command<'a>(&self, words: &'a [OsString]) -> RankCommand<'a> {
        RankCommand {
            words: past_the_options(OPTIONS, words),
            chooses_interfaces: words
                .iter()
                .any(|word| may_choose_interfaces(&word.to_string_lossy())),
        }
    }

    fn without_binding(&self) -> Option<&'static str> {
        Some("give mpirun --bind-to none")
    }

    fn oversubscribes(&self, env: &Environment) -> bool {
        env.is_on("OMPI_MCA_mpi_oversubscribe")
    }

    fn failure_messages(&self) -> &'static [&'static str] {
        &[
            // A busy mpirun often ends after the first of these two.
            "Per user-direction, the job has been aborted",
            "detected that one or more processes exited with non-zero status",
            "noticed that process rank",
            "has exited due to process rank",
            "was unable to launch the specified application",
            "was unable to reliably start one or more daemons",
        ]
    }

    fn swallows_output(&self) -> bool {
        true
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
