//! The files to which srun's `-o` and `-e` have sent a step's output.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use glob::Pattern;
use regex::{Captures, Regex};
use ucx_check_core::Host;
use ucx_check_core::internal::Environment;
use ucx_check_core::internal::after::{Failure, Output};

/// How many files of one pattern are looked at, and how many of those are read.
const MAX_LISTED: usize = 4096;
const MAX_READ: usize = 32;
/// How far a file server's clock may lag.
const SKEW: Duration = Duration::from_secs(2);

static FIELD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("%([0-9]*)(.)").ok());

/// Those that were written while the step ran, the latest first.
pub fn of(failure: &Failure) -> Vec<Output> {
    let directory = failure.trail.directory.as_deref().unwrap_or(Path::new("/"));
    let escaped = Pattern::escape(&directory.to_string_lossy());
    let mut files = Vec::new();
    // The tasks have touched these files, and this host need not have.
    let host = Host::local().avoiding_fuse();
    for pattern in failure.output_patterns() {
        let pattern = as_glob(&pattern, &failure.environment);
        if host.avoids(&directory.join(&pattern)) {
            continue;
        }
        let pattern = Path::new(&escaped).join(pattern);
        let Ok(paths) = glob::glob(&pattern.to_string_lossy()) else {
            continue;
        };
        let paths = paths.take(MAX_LISTED).flatten();
        for path in paths.filter(|path| !host.avoids(path)) {
            files.extend(age_of(&path).map(|age| (age, path)));
        }
    }
    files.retain(|(age, _)| *age <= failure.age + SKEW);
    files.sort();
    files.dedup_by(|one, other| one.1 == other.1);
    let latest = files.into_iter().take(MAX_READ);
    latest.map(|(_, path)| Output { path, start: 0 }).collect()
}

/// How long ago a file with something in it was written.
fn age_of(path: &Path) -> Option<Duration> {
    let about = path.metadata().ok()?;
    if !about.is_file() || about.len() == 0 {
        return None;
    }
    Some(about.modified().ok()?.elapsed().unwrap_or_default())
}

/// What differs from task to task, or is not known here, matches anything.
fn as_glob(pattern: &str, environment: &Environment) -> String {
    let Some(field) = FIELD.as_ref().filter(|_| !pattern.contains('\\')) else {
        return Pattern::escape(&pattern.replace('\\', ""));
    };
    let fill = |found: &Captures<'_>| {
        let (_, [width, letter]) = found.extract();
        value(letter, width.parse().unwrap_or(0), environment).unwrap_or("?*".into())
    };
    field
        .replace_all(&Pattern::escape(pattern), fill)
        .into_owned()
}

fn value(letter: &str, width: usize, environment: &Environment) -> Option<String> {
    let width = width.min(10);
    let number = |name| Some(format!("{:0width$}", environment.parse::<u32>(name)?));
    let name = |name| Some(Pattern::escape(&environment.text(name)?));
    match letter {
        "x" => name("SLURM_JOB_NAME"),
        "u" => name("SLURM_JOB_USER").or_else(|| name("USER")),
        "%" => Some("%".into()),
        "j" => number("SLURM_JOB_ID"),
        "s" => number("SLURM_STEP_ID"),
        "J" => Some(format!(
            "{}.{}",
            number("SLURM_JOB_ID")?,
            value("s", 0, environment)?
        )),
        "A" => number("SLURM_ARRAY_JOB_ID").or_else(|| number("SLURM_JOB_ID")),
        "a" => number("SLURM_ARRAY_TASK_ID"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_files_of_its_own_step() {
        let variables = [
            "SLURM_JOB_ID=12",
            "SLURM_STEP_ID=3",
            "SLURM_JOB_NAME=fit*",
            "USER=ada",
            "SLURM_ARRAY_TASK_ID=7",
        ];
        let environment = Environment::from_entries(variables.iter().map(|one| one.as_bytes()));
        for (pattern, expected) in [
            ("out.%J.%t", "out.12.3.?*"),
            ("%4j-%s_%A_%a", "0012-3_12_7"),
            ("%N%n[x]%%", "?*?*[[]x[]]%"),
            ("/home/%u/%x.out", "/home/ada/fit[*].out"),
            ("a\\%j", "a%j"),
        ] {
            assert_eq!(as_glob(pattern, &environment), expected);
        }
    }
}
