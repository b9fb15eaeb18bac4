//! How a job's output is judged. These are pure functions, so that they can be shown to fail.

use std::sync::LazyLock;

use regex::Regex;

use crate::Output;

/// What a batch script prints when it has outlived a step that failed.
const LAUNCHER_FAILED: &str = "launcher failed";
/// Every line of ours starts with this.
const OURS: &str = "ucx-check: ";

/// All that may differ between two runs of a job, and what is put in its place.
const MASKS: [(&str, &str); 4] = [
    // Slurm's and UCX's time stamps.
    (r"(?-u)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?", "TIME"),
    (r"(?-u)\[\d{10}\.\d{6}\]", "[TIME]"),
    // Open MPI's `[n1:01234]` and UCX's `[n1:1234 :0]`, which pads its columns to suit.
    (r"(?-u)\[([a-z]+\d*):\d+ *(:\d+)?\] *", "[$1:PID$2] "),
    (r"(?-u)\b(job |JOB |JobId=|StepId=|STEP )\d+", "${1}ID"),
];

static PATTERNS: LazyLock<[Regex; MASKS.len()]> =
    LazyLock::new(|| MASKS.map(|(pattern, _)| Regex::new(pattern).unwrap()));

/// Text that a job prints when it works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Proof {
    pub text: &'static str,
    /// How often; `None` is once or more.
    pub times: Option<usize>,
}

/// Why a run does not pass.
#[derive(Debug, PartialEq)]
pub(crate) enum Flaw {
    Hung,
    Failed,
    Succeeded,
    Unproven { wanted: Proof, found: usize },
    Refusals { found: usize },
    OtherStatus { without: i32, with: i32 },
    LostLine(String),
    ExtraLine(String),
}

/// The job ended by itself, with status 0, and printed each proof.
pub(crate) fn worked(output: &Output, proofs: &[Proof]) -> Result<(), Flaw> {
    if has_failed(output)? {
        return Err(Flaw::Failed);
    }
    for &wanted in proofs {
        let found = output.text.matches(wanted.text).count();
        if found == 0 || wanted.times.is_some_and(|times| times != found) {
            return Err(Flaw::Unproven { wanted, found });
        }
    }
    Ok(())
}

/// The job ended by itself, failed, and was told once that `fault` is why.
pub(crate) fn refused(output: &Output, fault: &str) -> Result<(), Flaw> {
    if !has_failed(output)? {
        return Err(Flaw::Succeeded);
    }
    let found = output.text.matches(&format!("refused [{fault}]")).count();
    if found != 1 {
        return Err(Flaw::Refusals { found });
    }
    Ok(())
}

/// Both runs ended by themselves, with the same status and the same lines. Tasks print side by
/// side, so the order of the lines is free.
pub(crate) fn same(without: &Output, with: &Output) -> Result<(), Flaw> {
    let (before, after) = (status(without)?, status(with)?);
    if before != after {
        return Err(Flaw::OtherStatus {
            without: before,
            with: after,
        });
    }
    let mut unmatched = masked_lines(&with.text);
    for line in masked_lines(&without.text) {
        let Some(index) = unmatched.iter().position(|other| *other == line) else {
            return Err(Flaw::LostLine(line));
        };
        unmatched.remove(index);
    }
    match unmatched.pop() {
        Some(line) => Err(Flaw::ExtraLine(line)),
        None => Ok(()),
    }
}

/// As [`same`], but the plugin may add lines of its own.
pub(crate) fn same_but_for_messages(without: &Output, with: &Output) -> Result<(), Flaw> {
    same(without, &with.without_ours())
}

impl Output {
    /// Less the plugin's lines, which srun may have labelled, and the line break that it puts first
    /// where a task may have begun a line.
    pub fn without_ours(&self) -> Self {
        let lines: Vec<_> = self.text.split_inclusive('\n').collect();
        fn unlabelled(line: &str) -> &str {
            line.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c))
        }
        let is_ours = |index: usize| {
            lines
                .get(index)
                .is_some_and(|line| unlabelled(line).starts_with(OURS))
        };
        let mut text = String::new();
        for (index, line) in lines.iter().enumerate() {
            let is_our_break = unlabelled(line) == "\n" && is_ours(index + 1);
            if !is_ours(index) && !is_our_break {
                text += line;
            }
        }
        Self {
            text,
            status: self.status,
        }
    }

    /// How two runs differ in their status or their lines, if they do.
    pub fn difference_to(&self, other: &Self) -> Option<String> {
        same(self, other).err().map(|flaw| format!("{flaw:?}"))
    }
}

fn status(output: &Output) -> Result<i32, Flaw> {
    output.status.ok_or(Flaw::Hung)
}

fn has_failed(output: &Output) -> Result<bool, Flaw> {
    Ok(status(output)? != 0 || output.text.contains(LAUNCHER_FAILED))
}

fn masked_lines(text: &str) -> Vec<String> {
    let mut text = text.to_owned();
    for (pattern, (_, mask)) in PATTERNS.iter().zip(MASKS) {
        text = pattern.replace_all(&text, mask).into_owned();
    }
    text.split_inclusive('\n').map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESULT: &str = "ALLREDUCE OK n=2 files=1024\n";
    const REFUSAL: &str = "ucx-check: n2: refused [shm-too-small]: /dev/shm is full\n";
    const ONCE_OR_MORE: Proof = Proof {
        text: crate::OK,
        times: None,
    };

    fn ended(text: &str, status: i32) -> Output {
        Output {
            text: text.into(),
            status: Some(status),
        }
    }

    fn hung(text: &str) -> Output {
        Output {
            text: text.into(),
            status: None,
        }
    }

    fn compare(without: &str, with: &str) -> Result<(), Flaw> {
        same(&ended(without, 0), &ended(with, 0))
    }

    #[test]
    fn any_other_number_or_blank_is_a_difference() {
        for (without, with) in [
            (RESULT, "ALLREDUCE OK n=1 files=1024\n"),
            (RESULT, "ALLREDUCE OK n=2 files=64\n"),
            ("status 3\n", "status 78\n"),
            ("n1\n", "n2\n"),
            ("a b\n", "ab\n"),
            ("ran\n", "ran"),
            ("[n1:123] x\n", "[n2:123] x\n"),
            ("StepId=4.0 ended\n", "StepId=4.1 ended\n"),
            ("job 4: exit code 3\n", "job 5: exit code 78\n"),
        ] {
            let verdict = compare(without, with);
            assert!(matches!(verdict, Err(Flaw::LostLine(_))), "{with}");
        }
    }

    #[test]
    fn job_ids_pids_time_stamps_and_order_are_not() {
        for (without, with) in [
            ("n1\nn2\n", "n2\nn1\n"),
            ("srun: job 9 queued\n", "srun: job 10 queued\n"),
            ("[n1:00099] mca: x\n", "[n1:00100] mca: x\n"),
            (
                "*** STEP 1.0 ON n1 CANCELLED AT 2025-01-31T23:59:59 ***\n",
                "*** STEP 2.0 ON n1 CANCELLED AT 2025-02-01T00:00:01 ***\n",
            ),
            (
                "[1700000000.000001] [n1:99   :0]     ucp_context.c:969  UCX  WARN\n",
                "[1700000002.123456] [n1:100  :0]    ucp_context.c:969  UCX  WARN\n",
            ),
        ] {
            assert_eq!(compare(without, with), Ok(()));
        }
    }

    #[test]
    fn a_line_more_or_less_is_a_difference() {
        let twice = RESULT.repeat(2);
        assert_eq!(compare(RESULT, &twice), Err(Flaw::ExtraLine(RESULT.into())));
        assert_eq!(compare(&twice, RESULT), Err(Flaw::LostLine(RESULT.into())));
        assert_eq!(compare("", "\n"), Err(Flaw::ExtraLine("\n".into())));
        assert_eq!(compare("", REFUSAL), Err(Flaw::ExtraLine(REFUSAL.into())));
    }

    #[test]
    fn statuses_are_compared() {
        for judge in [same, same_but_for_messages] {
            let flaw = Flaw::OtherStatus {
                without: 3,
                with: 78,
            };
            assert_eq!(judge(&ended(RESULT, 3), &ended(RESULT, 78)), Err(flaw));
        }
    }

    #[test]
    fn a_hang_passes_nothing_whatever_came_before() {
        for judge in [same, same_but_for_messages] {
            assert_eq!(judge(&ended(RESULT, 0), &hung(RESULT)), Err(Flaw::Hung));
            assert_eq!(judge(&hung(RESULT), &ended(RESULT, 0)), Err(Flaw::Hung));
            assert_eq!(judge(&hung(RESULT), &hung(RESULT)), Err(Flaw::Hung));
        }
        assert_eq!(worked(&hung(RESULT), &[ONCE_OR_MORE]), Err(Flaw::Hung));
        let told = hung(&format!("{REFUSAL}launcher failed\n"));
        assert_eq!(refused(&told, "shm-too-small"), Err(Flaw::Hung));
    }

    #[test]
    fn only_our_own_lines_are_excused_as_messages() {
        let without = ended(RESULT, 0);
        let warned = ended(&format!("ucx-check: n1: warning [x]: y\n{RESULT}"), 0);
        assert_eq!(same_but_for_messages(&without, &warned), Ok(()));
        let noisy = ended(&format!("PMIX ERROR\n{RESULT}"), 0);
        assert_eq!(
            same_but_for_messages(&without, &noisy),
            Err(Flaw::ExtraLine("PMIX ERROR\n".into()))
        );
    }

    #[test]
    fn a_proof_does_not_excuse_a_failure() {
        assert_eq!(worked(&ended(RESULT, 0), &[ONCE_OR_MORE]), Ok(()));
        let outlived = format!("{RESULT}launcher failed\n");
        for output in [ended(RESULT, 1), ended(&outlived, 0)] {
            assert_eq!(worked(&output, &[ONCE_OR_MORE]), Err(Flaw::Failed));
        }
    }

    #[test]
    fn proofs_are_counted() {
        let twice = Proof {
            times: Some(2),
            ..ONCE_OR_MORE
        };
        assert_eq!(worked(&ended(&RESULT.repeat(2), 0), &[twice]), Ok(()));
        for (wanted, found) in [(ONCE_OR_MORE, 0), (twice, 1), (twice, 3)] {
            assert_eq!(
                worked(&ended(&RESULT.repeat(found), 0), &[wanted]),
                Err(Flaw::Unproven { wanted, found })
            );
        }
    }

    #[test]
    fn a_refusal_fails_the_job_and_names_its_fault_once() {
        let fault = "shm-too-small";
        assert_eq!(refused(&ended(REFUSAL, 78), fault), Ok(()));
        assert_eq!(refused(&ended(REFUSAL, 0), fault), Err(Flaw::Succeeded));
        assert_eq!(
            refused(&ended(REFUSAL, 78), "shm-unusable"),
            Err(Flaw::Refusals { found: 0 })
        );
        assert_eq!(
            refused(&ended(&REFUSAL.repeat(2), 78), fault),
            Err(Flaw::Refusals { found: 2 })
        );
    }
}
