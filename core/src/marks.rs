//! The variables in which one hook leaves word for a later one. Their names start with `SLURM`, so they survive
//! `--export=NONE`. A job can forge them, and gains nothing that it could not do to itself.

use crate::Repair;
use crate::evidence::launcher::Launcher;
use crate::model::environment::Environment;
use crate::model::fault_set::FaultSet;

/// Tells a task which repairs were made for it.
pub const REPAIRED: &str = "SLURM_UCX_CHECK_REPAIRED";
/// Lists, as blank-separated `NAME=value`, the variables that we set for one node.
const UNDO: &str = "SLURM_UCX_CHECK_UNDO";

/// What srun, sbatch or salloc knows and the nodes cannot see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handoff {
    /// Faults that were repaired before the launch.
    pub repaired: FaultSet,
    /// A task prolog runs after the check, and may change any variable.
    pub prolog: bool,
    /// The program runs in a container, so its path and libraries here mean nothing.
    pub container: bool,
    /// The mpirun behind this step.
    pub launcher: Launcher,
}

impl Handoff {
    /// The variable that carries it.
    pub const VARIABLE: &str = "SLURM_UCX_CHECK_HANDOFF";

    /// Reads it from a job's variables.
    pub fn read(environment: &Environment) -> Self {
        let text = environment.text(Self::VARIABLE).unwrap_or_default();
        let (flags, repaired) = text.split_once(':').unwrap_or_default();
        Self {
            repaired: FaultSet::parse(repaired).0,
            prolog: flags.contains('p'),
            container: flags.contains('c'),
            launcher: match (flags.contains('l'), flags.contains('i')) {
                (true, _) => Launcher::Plain,
                (_, true) => Launcher::Chooses,
                _ => Launcher::Unknown,
            },
        }
    }

    /// The change that stores it.
    pub fn write(self) -> Repair {
        if self == Self::default() {
            return Repair::unset(Self::VARIABLE);
        }
        let flags = [
            (self.prolog, 'p'),
            (self.container, 'c'),
            (self.launcher == Launcher::Plain, 'l'),
            (self.launcher == Launcher::Chooses, 'i'),
        ];
        let flags: String = flags
            .into_iter()
            .filter_map(|(set, letter)| set.then_some(letter))
            .collect();
        Repair::set(Self::VARIABLE, format!("{flags}:{}", self.repaired))
    }
}

/// Takes back what an enclosing step set for its own node, so that this step decides afresh. A value that the
/// user has changed since stays. Returns the changes, which it has made to `environment`.
pub fn undo(environment: &mut Environment) -> Vec<Repair> {
    let marks = environment.text(UNDO).unwrap_or_default();
    let ours = marks
        .split(' ')
        .take(64)
        .filter_map(|mark| mark.split_once('='));
    let ours = ours.filter(|(name, value)| environment.get(name).is_some_and(|now| now == *value));
    let names = ours
        .map(|(name, _)| name)
        .chain([UNDO, REPAIRED, Handoff::VARIABLE]);
    let changes: Vec<_> = names
        .filter(|name| environment.has(name))
        .map(Repair::unset)
        .collect();
    changes.iter().for_each(|change| environment.apply(change));
    changes
}

/// The marks that go with `repairs`, for a launch whose variables were `before`.
pub(crate) fn marks_for(
    repairs: &[Repair],
    repaired: FaultSet,
    before: &Environment,
) -> Vec<Repair> {
    let added = repairs.iter().filter_map(|repair| match repair {
        Repair::SetVariable { name, value } if !before.has(name) && !value.contains(' ') => {
            Some(format!("{name}={value}"))
        }
        _ => None,
    });
    let marks = [
        (UNDO, added.collect::<Vec<_>>().join(" ")),
        (REPAIRED, repaired.to_string()),
    ];
    marks
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| Repair::set(name, value))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FaultId;

    #[test]
    fn a_later_step_undoes_our_values_and_keeps_the_users() {
        let repairs = [
            Repair::set("A", "/tmp"),
            Repair::set("B", "x=y"),
            Repair::set("C", "1"),
        ];
        let mut env = Environment::default();
        let marks = marks_for(&repairs, [FaultId::ShmUnusable].into_iter().collect(), &env);
        repairs
            .iter()
            .chain(&marks)
            .chain([&Repair::set("C", "mine")])
            .for_each(|repair| env.apply(repair));
        assert_eq!(env.get(REPAIRED).unwrap(), "shm-unusable");
        undo(&mut env);
        assert_eq!(env.names("").collect::<Vec<_>>(), ["C"]);
    }
}
