//! Measurements by round and arm, and their paired differences.

use std::collections::BTreeMap;
use std::fmt;

/// A median, with the order statistics that bound it at about 95%.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub median: f64,
    bounds: (f64, f64),
}

impl Estimate {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        assert!(!values.is_empty(), "nothing was measured");
        values.sort_by(f64::total_cmp);
        let (middle, reach) = (
            values.len() / 2,
            (values.len() as f64).sqrt().ceil() as usize,
        );
        let bounds = (
            values[middle.saturating_sub(reach)],
            values[(middle + reach).min(values.len() - 1)],
        );
        Self {
            median: values[middle],
            bounds,
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(0);
        write!(
            f,
            "{:.digits$} [{:.digits$}, {:.digits$}]",
            self.median, self.bounds.0, self.bounds.1
        )
    }
}

/// The output of rounds.sh: a round, an arm, and `name=number` fields on each line.
pub struct Samples(pub String);

impl Samples {
    /// By round, the sum of a field over that launch's lines.
    fn sums(&self, arm: &str, field: &str) -> BTreeMap<&str, f64> {
        let mut sums = BTreeMap::new();
        for words in self
            .0
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>())
        {
            let value = words.iter().find_map(|word| {
                word.strip_prefix(field)?
                    .strip_prefix('=')?
                    .parse::<f64>()
                    .ok()
            });
            if let Some(value) = value.filter(|_| words[1] == arm) {
                *sums.entry(words[0]).or_default() += value;
            }
        }
        assert!(!sums.is_empty(), "no {field} for {arm} in:\n{}", self.0);
        sums
    }

    /// What an arm adds to the launch without it in the same round.
    pub fn added(&self, arm: &str, field: &str) -> Estimate {
        let none = self.sums("none", field);
        Estimate::of(
            self.sums(arm, field)
                .into_iter()
                .map(|(round, value)| value - none[round]),
        )
    }

    /// An arm as a multiple of another in the same round.
    pub fn ratio(&self, arm: &str, other: &str, field: &str) -> Estimate {
        let others = self.sums(other, field);
        let sums = self.sums(arm, field).into_iter();
        Estimate::of(sums.map(|(round, value)| value / others[round]))
    }

    /// What the plugin adds, beside the control, which changes nothing.
    pub fn line(&self, field: &str, unit: &str) -> String {
        format!(
            "{} {unit} (control {})",
            self.added("plugin", field),
            self.added("control", field)
        )
    }
}
