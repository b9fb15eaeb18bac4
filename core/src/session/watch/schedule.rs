//! When a running step is looked at.

use std::time::Duration;

/// How long after a look that has left a suspect the next one comes, at the latest.
const SOON: Duration = Duration::from_secs(4);

/// For how long tasks are waited for, that have not reached their exec.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// The step's ages at its looks: 1, 2, 4 ... seconds, and at most one more between two of those.
#[derive(Clone, Debug)]
pub struct Schedule {
    end: Duration,
    /// The age at the last of the regular looks.
    last: Duration,
    extra: Extra,
    is_waiting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extra {
    Available,
    Wanted,
    Used,
}

impl Schedule {
    /// No regular look comes later than `end`.
    pub fn until(end: Duration) -> Self {
        Self {
            end,
            last: Duration::ZERO,
            extra: Extra::Available,
            is_waiting: false,
        }
    }

    /// The tasks have yet to reach their exec. Until the schedule is begun anew, the looks stay close
    /// together, and do not use up its time.
    pub fn wait_for_the_exec(&mut self) {
        self.is_waiting = true;
    }

    /// Whether a look has found the tasks before their exec.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// A program may have given up long before the next regular look.
    pub fn add_one_soon(&mut self) {
        if self.extra == Extra::Available && self.last > SOON {
            self.extra = Extra::Wanted;
        }
    }
}

impl Iterator for Schedule {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        if self.is_waiting {
            self.last += self.last.min(SOON);
            return Some(self.last).filter(|age| *age <= LONGEST_WAIT);
        }
        if self.extra == Extra::Wanted {
            self.extra = Extra::Used;
            return Some(self.last + SOON);
        }
        self.extra = Extra::Available;
        self.last = self.last.checked_mul(2)?.max(Duration::from_secs(1));
        Some(self.last).filter(|age| *age <= self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspects_add_at_most_one_look_between_two() {
        let regular = Schedule::until(Duration::from_secs(20));
        let mut schedule = regular.clone();
        let ages: Vec<_> = regular.map(|age| age.as_secs()).collect();
        assert_eq!(ages, [1, 2, 4, 8, 16]);
        let mut ages = Vec::new();
        while let Some(age) = schedule.next() {
            ages.push(age.as_secs());
            schedule.add_one_soon();
        }
        assert_eq!(ages, [1, 2, 4, 8, 12, 16, 20]);
    }

    #[test]
    fn a_wait_for_the_exec_outlasts_the_time_of_the_looks() {
        let mut schedule = Schedule::until(Duration::from_secs(5));
        schedule.next();
        schedule.wait_for_the_exec();
        let ages: Vec<_> = schedule.take(5).map(|age| age.as_secs()).collect();
        assert_eq!(ages, [2, 4, 8, 12, 16]);
    }
}
