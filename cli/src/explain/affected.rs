//! "Whom would I break?" The jobs of a period, with their users and programs, by what became of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nix::unistd::{Uid, User};
use serde_json::{Value, json};
use ucx_check_core::internal::text::{count, escape, quote};

use crate::support::logs::records::{Job, Records};

/// How many jobs, users and programs a line names. The JSON has all.
const MAX_NAMED: usize = 5;

/// The jobs that one fault has met in one way.
pub struct Group {
    /// As the JSON calls it.
    pub key: &'static str,
    label: &'static str,
    jobs: Vec<u32>,
    /// Each with its number of jobs, the most first.
    users: Vec<(u32, usize)>,
    programs: Vec<(String, usize)>,
}

/// Those that have a job.
pub fn groups(records: &Records) -> Vec<Group> {
    let (refused, changed) = match records.audit {
        true => ("would be refused", "would be changed"),
        false => ("refused", "changed"),
    };
    let group = |key, label, has: fn(&Job) -> bool| Group::of(key, label, records, has);
    let mut groups = vec![
        group("refused", refused, |job| job.was_refused),
        group("changed", changed, |job| job.was_changed),
        group("confirmed", "held, and then confirmed", |job| {
            job.was_held && job.was_found_later
        }),
        group("unconfirmed", "held, and never confirmed", |job| {
            job.was_held && !job.was_found_later
        }),
    ];
    groups.retain(|group| !group.jobs.is_empty());
    groups
}

impl Group {
    fn of(
        key: &'static str,
        label: &'static str,
        records: &Records,
        has: fn(&Job) -> bool,
    ) -> Self {
        let members = || records.jobs.iter().filter(|(_, job)| has(job));
        let mut jobs: Vec<_> = members().map(|(id, _)| *id).collect();
        jobs.sort_unstable();
        let programs = commonest(members().filter_map(|(_, job)| job.program.as_deref()));
        let programs = programs
            .into_iter()
            .map(|(name, jobs)| (escape(name, 100), jobs));
        Self {
            key,
            label,
            jobs,
            users: commonest(members().filter_map(|(_, job)| job.uid)),
            programs: programs.collect(),
        }
    }

    pub fn line(&self) -> String {
        let jobs = some_of(&self.jobs, u32::to_string);
        let mut line = format!(
            "    {}: {} ({jobs})",
            self.label,
            count(self.jobs.len(), "job")
        );
        if !self.users.is_empty() {
            let user = |(uid, jobs): &(u32, usize)| format!("{} ({jobs})", name_of(*uid));
            line += &format!("; users {}", some_of(&self.users, user));
        }
        if !self.programs.is_empty() {
            let program = |(name, jobs): &(String, usize)| format!("{name} ({jobs})");
            line += &format!("; programs {}", some_of(&self.programs, program));
        }
        line + "\n"
    }

    pub fn as_json(&self) -> Value {
        let user = |(uid, jobs): &(u32, usize)| json!({"uid": uid, "jobs": jobs});
        let program = |(name, jobs): &(String, usize)| json!({"name": name, "jobs": jobs});
        json!({
            "jobs": self.jobs,
            "users": Value::from_iter(self.users.iter().map(user)),
            "programs": Value::from_iter(self.programs.iter().map(program)),
        })
    }
}

fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, times)| Reverse(*times));
    counts
}

fn some_of<T>(all: &[T], show: impl Fn(&T) -> String) -> String {
    let mut shown: Vec<_> = all.iter().take(MAX_NAMED).map(show).collect();
    if all.len() > MAX_NAMED {
        shown.push(format!("{} more", all.len() - MAX_NAMED));
    }
    shown.join(", ")
}

/// As this host knows the user.
fn name_of(uid: u32) -> String {
    match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) => quote(user.name),
        _ => format!("uid {uid}"),
    }
}
