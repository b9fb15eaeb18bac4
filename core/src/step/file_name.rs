//! The file-name patterns of `-o` and `-e`, filled in as slurmstepd does.

use std::path::PathBuf;

/// The index of a job that is not part of an array.
const NO_INDEX: u32 = 4_294_967_294;
const MAX_WIDTH: usize = 10;

/// What a pattern can name. A field is empty where Slurm did not tell it.
#[derive(Clone, Copy, Default)]
pub struct Job<'a> {
    /// `%j`
    pub id: &'a str,
    /// `%A`
    pub array_id: &'a str,
    /// `%a`
    pub array_index: &'a str,
    /// `%x`
    pub name: &'a str,
    /// `%u`
    pub user: &'a str,
    /// `%N`
    pub host: &'a str,
    /// `%r`
    pub restarts: &'a str,
    /// `%S`
    pub sluid: &'a str,
    /// `%s`; `None` for the batch script.
    pub step: Option<u32>,
    /// `%n`
    pub node_index: u32,
    /// `%t`
    pub task: u32,
}

impl Job<'_> {
    /// The file that a pattern names.
    pub fn expand(&self, pattern: &str) -> PathBuf {
        if pattern.contains('\\') {
            return pattern.replace('\\', "").into();
        }
        let (mut path, mut rest) = (String::new(), pattern);
        while let Some((before, after)) = rest.split_once('%') {
            path += before;
            let mut letters = after
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .chars();
            let digits = after.strip_suffix(letters.as_str()).unwrap_or_default();
            let width = digits.parse().unwrap_or(0).min(MAX_WIDTH);
            if let Some(value) = letters.next().and_then(|letter| self.value(letter, width)) {
                path += &value;
                rest = letters.as_str();
            } else {
                path += "%";
                rest = after.strip_prefix('%').unwrap_or(after);
            }
        }
        (path + rest).into()
    }

    /// A width pads numbers only.
    fn value(&self, letter: char, width: usize) -> Option<String> {
        let index = self.array_index.parse().unwrap_or(NO_INDEX);
        let number: u32 = match letter {
            'J' if self.step.is_some() => {
                return Some(format!("{}.{}", self.value('j', width)?, self.step?));
            }
            's' if self.step.is_some() => self.step?,
            'j' | 'J' => self.id.parse().ok()?,
            'A' => self.array_id.parse().or(self.id.parse()).ok()?,
            'a' => index,
            'b' => index % 10,
            'n' => self.node_index,
            't' => self.task,
            'r' => self.restarts.parse().unwrap_or(0),
            _ => return self.word(letter).map(String::from),
        };
        Some(format!("{number:0width$}"))
    }

    fn word(&self, letter: char) -> Option<&str> {
        let word = match letter {
            's' => "batch",
            'x' => self.name,
            'u' => self.user,
            'N' => self.host,
            'S' => self.sluid,
            _ => "",
        };
        Some(word).filter(|word| !word.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_filled_in() {
        let plain = Job {
            id: "12",
            name: "run",
            host: "n1",
            restarts: "2",
            sluid: "sABC",
            ..Job::default()
        };
        let task = Job {
            array_id: "9",
            array_index: "37",
            ..plain
        };
        for (job, pattern, path) in [
            (&plain, "/a b/%x-%4j.100%%.%q", "/a b/run-0012.100%.%q"),
            (&plain, "%A_%a.%b", "12_4294967294.4"),
            (&task, "%A_%3a.%b.%J", "9_037.7.12"),
            (&plain, "%n.%2t.%8s.%8x.%8N", "0.00.batch.run.n1"),
            (&plain, "%r.%S.%99j%", "2.sABC.0000000012%"),
            (&plain, r"a\%j.%x", "a%j.%x"),
        ] {
            assert_eq!(job.expand(pattern).to_str(), Some(path));
        }
    }
}
