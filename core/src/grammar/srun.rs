//! srun's command line, read before srun has read it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::model::fault_set::FaultSet;
use crate::policy::Choice;

/// Long options, in any series from 20.11, that take the next word when they have no `=`.
const WITH_VALUE: &str = "accel-bind account acctg-freq bb bbf bcast-exclude begin chdir cluster cluster-constraint \
    clusters comment constraint container container-id container-type context core-spec cores-per-socket cpu-bind \
    cpu-freq cpu_bind cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution epilog error exclude \
    export extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres \
    gres-flags het-group hint ignore-signals input job-name jobid licenses mail-type mail-user mcs-label mem \
    mem-bind mem-per-cpu mem-per-gpu mem-update mincpus mpi msg-timeout network nodefile nodelist nodes ntasks \
    ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres open-mode output pack-group \
    partition power prefer priority profile prolog qos relative reservation resources segment signal slurmd-debug \
    sockets-per-node switches task-epilog task-prolog tasks-per-node thread-spec threads threads-per-core time \
    time-min tmp treewidth tres-bind tres-per-task ucx-check-skip uid wait wckey";
/// Long options that never take the next word.
const WITHOUT_VALUE: &str = "async bcast compress consolidate-segments contiguous debugger-test disable-status exact \
    exclusive external-launcher help hold immediate interactive kill-on-bad-exit label multi-prog nice no-allocate \
    no-kill oom-kill-step overcommit overlap oversubscribe parsable preserve-env propagate pty quiet \
    quit-on-interrupt reboot resv-ports send-libs spread-job spread-segments stepmgr test-only ucx-check unbuffered \
    usage use-min-nodes verbose version wait-for-children whole x11";
const SHORT_WITH_VALUE: &[u8] = b"AbBcCdDeFGiJLmMnNopqrStTwWx";
/// Their value is optional, so it is only ever the rest of the word.
const SHORT_WITH_ATTACHED_VALUE: &[u8] = b"IKk";

/// What we need to know of an srun command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SrunLine {
    /// The program of each component that names one.
    pub programs: Vec<OsString>,
    /// `--mpi`.
    pub mpi: Option<String>,
    /// `--chdir`.
    pub chdir: Option<OsString>,
    /// `--treewidth`.
    pub tree_width: Option<String>,
    /// `--task-prolog` is given.
    pub task_prolog: bool,
    /// A container option is given, Slurm's own or pyxis's.
    pub container: bool,
    /// The programs are not known: `--multi-prog`, or another plugin's option that may or may not take a word.
    pub opaque: bool,
    /// Our own options.
    pub choice: Choice,
}

impl SrunLine {
    /// Reads the words after `srun`.
    pub fn parse<T: AsRef<OsStr>>(words: &[T]) -> Self {
        let mut line = Self::default();
        for component in words.split(|word| word.as_ref() == ":") {
            line.read_component(&mut component.iter().map(|word| word.as_ref().as_bytes()));
        }
        line
    }

    fn read_component<'a>(&mut self, words: &mut impl Iterator<Item = &'a [u8]>) {
        let program = loop {
            match words.next() {
                Some(b"--") => break words.next(),
                Some([b'-', b'-', option @ ..]) => self.read_long(option, words),
                Some([b'-', letters @ ..]) if !letters.is_empty() => {
                    self.read_short(letters, words)
                }
                word => break word,
            }
        };
        self.programs
            .extend(program.map(|program| OsStr::from_bytes(program).to_owned()));
    }

    fn read_short<'a>(
        &mut self,
        mut letters: &'a [u8],
        words: &mut impl Iterator<Item = &'a [u8]>,
    ) {
        while let [letter, rest @ ..] = letters {
            if SHORT_WITH_VALUE.contains(letter) {
                let value = if rest.is_empty() {
                    words.next()
                } else {
                    Some(rest)
                };
                return self.note(if *letter == b'D' { "chdir" } else { "" }, value);
            }
            letters = if SHORT_WITH_ATTACHED_VALUE.contains(letter) {
                &[]
            } else {
                rest
            };
        }
    }

    fn read_long<'a>(&mut self, option: &'a [u8], words: &mut impl Iterator<Item = &'a [u8]>) {
        let mut parts = option.splitn(2, |&byte| byte == b'=');
        let (typed, attached) = (
            String::from_utf8_lossy(parts.next().unwrap_or_default()),
            parts.next(),
        );
        self.container |= typed.starts_with("container");
        let known = || {
            let with = WITH_VALUE.split(' ').map(|name| (name, true));
            with.chain(WITHOUT_VALUE.split(' ').map(|name| (name, false)))
                .filter(|(name, _)| name.starts_with(&*typed))
        };
        // As in getopt_long: the exact name, or else the only one that starts so.
        match known()
            .find(|(name, _)| *name == typed)
            .or_else(|| known().next().filter(|_| known().count() == 1))
        {
            Some((name, true)) => self.note(name, attached.or_else(|| words.next())),
            Some((name, false)) => self.note(name, attached),
            None => self.opaque |= attached.is_none(),
        }
    }

    fn note(&mut self, option: &str, value: Option<&[u8]>) {
        let text = value.map(|value| String::from_utf8_lossy(value).into_owned());
        match option {
            "mpi" => self.mpi = text,
            "chdir" => self.chdir = value.map(|value| OsStr::from_bytes(value).to_owned()),
            "treewidth" => self.tree_width = text,
            "task-prolog" => self.task_prolog = true,
            "multi-prog" => self.opaque = true,
            "ucx-check" => self.choice.mode = Choice::option_mode(text.as_deref()).ok(),
            "ucx-check-skip" => {
                self.choice.skip = self
                    .choice
                    .skip
                    .union(FaultSet::parse(&text.unwrap_or_default()).0)
            }
            _ => {}
        }
    }
}
