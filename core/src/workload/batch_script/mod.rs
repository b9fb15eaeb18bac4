//! What a batch script's text shows: its `#SBATCH` lines, and the order of its commands.

mod statements;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use crate::host::Host;
use crate::launchers::options::file_name;
use crate::launchers::{is_remote_shell, starts_steps};
use statements::{Statement, Statements};

const DIRECTIVE: &str = "#SBATCH";
/// Commands that no step in the background could be serving.
const IDLE: &str = ": [ [[ break cd continue date declare done echo esac exit export false fi for \
    hostname let local ls mkdir printf pwd return rm set shift squeue test touch true unset";
/// More commands that only prepare a job's work, or put its results away.
const HOUSEKEEPING: &str = ". cat chmod conda cp deactivate env eval ln mamba micromamba ml module \
    mv nvidia-smi printenv rocm-smi rsync scontrol source spack tar tee trap ulimit umask unzip which \
    df free grep head id lscpu nproc nvcc pip pip3 uname whoami";
/// A script sleeps for no longer between the steps that it starts.
const LONGEST_PAUSE: f64 = 30.0;

/// A line of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    /// From 1.
    pub number: usize,
    pub text: String,
}

impl Line {
    /// Of a directive, the words that sbatch takes as options.
    pub fn options(&self) -> Vec<String> {
        let words = self.text.strip_prefix(DIRECTIVE).unwrap_or_default();
        shlex::split(words).unwrap_or_default()
    }
}

pub(crate) struct BatchScript {
    text: String,
    statements: Statements,
}

impl BatchScript {
    /// The script that a batch step has for its command.
    pub fn of_command(host: &Host, command: &[OsString]) -> Option<Self> {
        Self::read(host, command.first()?.as_ref())
    }

    /// `None` unless it is a regular file.
    pub fn read(host: &Host, file: &Path) -> Option<Self> {
        host.read_text(file).map(Self::of)
    }

    pub(super) fn of(text: String) -> Self {
        Self {
            statements: Statements::of(&text),
            text,
        }
    }

    fn lines(&self) -> impl Iterator<Item = Line> {
        self.text.lines().zip(1..).map(|(text, number)| Line {
            number,
            text: text.into(),
        })
    }

    /// The line at which sbatch stops reading directives.
    pub fn first_command(&self) -> Option<Line> {
        self.lines().find(|line| !is_a_comment_or_blank(&line.text))
    }

    /// The options of the directives that sbatch reads.
    pub fn options(&self) -> Vec<String> {
        let head = self
            .lines()
            .take_while(|it| is_a_comment_or_blank(&it.text));
        head.flat_map(|line| line.options()).collect()
    }

    /// Whether it has directives of another scheduler's, which sbatch translates.
    pub fn has_foreign_directives(&self) -> bool {
        self.text.contains("\n#PBS") || self.text.contains("\n#BSUB")
    }

    /// The directives below the first command, that look as if they were meant for this job. Those of a
    /// here-document or a quotation are not, nor those that are kept as notes after the last command.
    pub fn ignored_directives(&self) -> Vec<Line> {
        let Some(first) = self.first_command() else {
            return Vec::new();
        };
        let end = self.statements.all.last().map_or(0, |it| it.line);
        let is_the_end = |line: &Line| {
            line.number >= end || line.text.starts_with("exit") || line.text.starts_with("#!")
        };
        let is_a_directive = |line: &Line| {
            line.text.starts_with(DIRECTIVE)
                && self.statements.comments.binary_search(&line.number).is_ok()
        };
        let below = self.lines().skip(first.number);
        let below = below.take_while(|line| !is_the_end(line));
        below.filter(is_a_directive).collect()
    }

    /// The line of its last `&`, if it ends with nothing more than a short pause after that.
    pub fn unawaited_line(&self) -> Option<usize> {
        let all = &self.statements.all;
        let last = all.iter().rposition(|it| it.is_in_the_background)?;
        let (background, rest) = all.get(last..)?.split_first()?;
        rest.iter().all(is_idle).then_some(background.line)
    }

    /// The line of its first `&`, if it has several.
    pub fn first_of_several_background_lines(&self) -> Option<usize> {
        let all = self.statements.all.iter();
        let mut lines = all.filter(|it| it.is_in_the_background).map(|it| it.line);
        let first = lines.next()?;
        lines.next().map(|_| first)
    }

    /// Whether it starts a step in the foreground beside work that it leaves in the background, and
    /// does not wait for that work to end by itself.
    pub fn runs_a_step_beside_its_background(&self) -> bool {
        let rest = self.after_the_first_background();
        let is_a_step = |it: &Statement| !it.is_in_the_background && runs(it, starts_steps);
        let Some(step) = rest.iter().position(is_a_step) else {
            return false;
        };
        let (between, after) = rest.split_at(step);
        let ends_it = after.iter().any(|it| program_is(it, "kill pkill scancel"));
        let waits = |it: &Statement| program_is(it, "wait");
        !between.iter().any(waits) && (ends_it || !after.iter().any(waits))
    }

    /// Whether something may yet be started on another node while one of its programs waits.
    pub fn may_start_peers_later(&self) -> bool {
        let all = self.statements.all.iter();
        let mut later = all.skip_while(|it| !it.is_in_the_background);
        later.any(|it| runs(it, starts_steps)) || self.uses_a_remote_shell()
    }

    /// Whether one of its commands starts something on other nodes.
    pub fn may_use_other_nodes(&self) -> bool {
        let mut all = self.statements.all.iter();
        all.any(|it| runs(it, starts_steps)) || self.uses_a_remote_shell()
    }

    pub fn uses_a_remote_shell(&self) -> bool {
        let mut all = self.statements.all.iter();
        all.any(|it| runs(it, is_remote_shell))
    }

    /// Whether all its work is one command. What is seen of that is then true of the whole job.
    pub fn has_one_program(&self) -> bool {
        let is_work = |it: &&Statement| {
            let is_a_query = it
                .words()
                .last()
                .is_none_or(|last| last == "--version" || last == "-V");
            !is_a_query && !is_idle(it) && !program_is(it, HOUSEKEEPING)
        };
        let all = &self.statements.all;
        all.iter().filter(is_work).count() == 1 && !all.iter().any(|it| program_is(it, "done"))
    }

    fn after_the_first_background(&self) -> &[Statement] {
        let all = &self.statements.all;
        let first = all.iter().position(|it| it.is_in_the_background);
        first.and_then(|it| all.get(it + 1..)).unwrap_or_default()
    }
}

fn is_a_comment_or_blank(line: &str) -> bool {
    let line = line.trim_ascii_start();
    line.is_empty() || line.starts_with('#')
}

fn program_is(statement: &Statement, names: &str) -> bool {
    let words = statement.words();
    let program = words
        .first()
        .and_then(|word| file_name(word.as_ref()).or(Some(word)));
    names.split_whitespace().any(|name| Some(name) == program)
}

/// Whether one of its words is such a program, or a variable that is named after one, as `$MPIRUN` is.
fn runs(statement: &Statement, is_wanted: fn(&str) -> bool) -> bool {
    let is_such = |word: &String| {
        let name = word.trim_matches(['$', '{', '}', '"']).to_ascii_lowercase();
        is_wanted(&name)
    };
    statement.words().iter().any(is_such)
}

fn is_idle(statement: &Statement) -> bool {
    let text = statement.text.replace("$(date", "").replace("`date`", "");
    match statement.words().as_slice() {
        // It waits for something, in its own way.
        _ if text.starts_with("while ") || text.starts_with("until ") => false,
        [] => !text.replace("$((", "").contains("$(") && !text.contains('`'),
        _ if text.contains("((") && !text.contains("$((") => true,
        // Had it been reached, nothing would be left in the background.
        [wait] if wait == "wait" => true,
        [sleep, time] if sleep == "sleep" => {
            let seconds = time.trim_end_matches('s').parse::<f64>();
            seconds.is_ok_and(|seconds| seconds <= LONGEST_PAUSE)
        }
        _ => program_is(statement, IDLE),
    }
}
