//! Where Slurm put a job's output.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ucx_check_core::internal::text::quote;

use crate::Failure;
use crate::support::child;

const PATIENCE: Duration = Duration::from_secs(20);

/// The files of a job, or of each task of an array.
pub fn output_files(id: &str) -> Result<Vec<PathBuf>, Failure> {
    if !id.starts_with(|c: char| c.is_ascii_digit())
        || !id
            .chars()
            .all(|c| c.is_ascii_digit() || matches!(c, '_' | '+'))
    {
        return Err(format!(
            "'{}' is not a job id such as 123 or 123_4",
            quote(id)
        ));
    }
    let mut files =
        match child::output(Command::new("scontrol").args(["show", "job", id]), PATIENCE) {
            Ok(records) => records.split("\n\n").flat_map(from_controller).collect(),
            // The controller forgets a job some minutes after its end.
            Err(why) => from_accounting(id).ok_or_else(|| {
                format!("cannot find job {id}: {why}; give its output file instead")
            })?,
        };
    files.dedup();
    match files.is_empty() {
        true => Err(format!(
            "job {id} has no output file, as is usual for srun and salloc; pipe its output to ucx-check explain"
        )),
        false => Ok(files),
    }
}

fn from_controller(record: &str) -> Vec<PathBuf> {
    let field = |name: &str| {
        record
            .split_whitespace()
            .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
            .unwrap_or_default()
    };
    // These have a line each, since a path can hold blanks.
    let path = |name: &str| {
        record
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(name))
            .filter(|path| !path.is_empty() && *path != "/dev/null")
    };
    let user = field("UserId").split('(').next().unwrap_or_default();
    let master = Some(field("ArrayJobId"))
        .filter(|id| !id.is_empty())
        .unwrap_or(field("JobId"));
    let names = [
        ('j', field("JobId")),
        ('J', field("JobId")),
        ('A', master),
        ('a', field("ArrayTaskId")),
        ('N', field("BatchHost")),
        ('u', user),
        ('x', field("JobName")),
    ];
    ["StdOut=", "StdErr="]
        .into_iter()
        .filter_map(path)
        .map(|path| expand(path, &names))
        .collect()
}

fn from_accounting(id: &str) -> Option<Vec<PathBuf>> {
    let ask = |fields: &str| {
        let mut sacct = Command::new("sacct");
        sacct.args([
            "--noheader",
            "--parsable2",
            "--allocations",
            "--delimiter=\u{1f}",
            "--jobs",
            id,
            "--format",
            fields,
        ]);
        child::output(&mut sacct, PATIENCE).ok()
    };
    // Only Slurm 24.05 and later keep the files' names.
    let rows = ask("JobID,JobIDRaw,JobName,User,WorkDir,StdOut,StdErr")
        .or_else(|| ask("JobID,JobIDRaw,JobName,User,WorkDir"))?;
    let files_of = |row: &str| {
        let fields: Vec<_> = row.split('\u{1f}').collect();
        let [shown, raw, name, user, directory, named @ ..] = fields.as_slice() else {
            return vec![];
        };
        let (master, task) = shown.split_once('_').unwrap_or((raw, ""));
        let names = [
            ('j', *raw),
            ('J', *raw),
            ('A', master),
            ('a', task),
            ('u', *user),
            ('x', *name),
        ];
        let mut named: Vec<_> = named
            .iter()
            .copied()
            .filter(|path| !path.is_empty())
            .collect();
        named.extend(named.is_empty().then_some(if task.is_empty() {
            "slurm-%j.out"
        } else {
            "slurm-%A_%a.out"
        }));
        named
            .into_iter()
            .map(|path| PathBuf::from(directory).join(expand(path, &names)))
            .collect()
    };
    Some(rows.lines().flat_map(files_of).collect::<Vec<_>>()).filter(|files| !files.is_empty())
}

/// Fills in sbatch's `%j`, `%4a` and their like.
fn expand(pattern: &str, names: &[(char, &str)]) -> PathBuf {
    let (mut path, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        let letters = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let width = after
            .strip_suffix(letters)
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(0usize)
            .min(10);
        path.push_str(before);
        match names
            .iter()
            .find_map(|(letter, value)| Some((letters.strip_prefix(*letter)?, value)))
        {
            Some((later, value)) => (path, rest) = (format!("{path}{value:0>width$}"), later),
            None => (path, rest) = (path + "%", after.strip_prefix('%').unwrap_or(after)),
        }
    }
    (path + rest).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn file_name_patterns_are_filled_in() {
        let path = super::expand("/a b/%x-%4j.100%%.%q", &[('j', "12"), ('x', "name")]);
        assert_eq!(path.to_str(), Some("/a b/name-0012.100%.%q"));
    }
}
