//! What srun, sbatch and salloc do alike: turn options into the job's variables, and act on a verdict.

use std::ffi::OsString;
use std::time::Instant;

use once_cell::race::OnceBox;
use ucx_check_core::internal::{
    Choice, Environment, MODE_VARIABLE, Outcome, SKIP_VARIABLE, Site, escape, within,
};
use ucx_check_core::{Host, Mode, Policy, Repair};

use crate::options;
use crate::slurm::log::record;
use crate::slurm::process::{set_variable, tell, unset_variable};

/// The choice in the variables, before any option was added to them.
static DEFAULTS: OnceBox<Choice> = OnceBox::new();

/// The first thing in `init`. Returns the user's defaults.
pub fn init(site: &Site, words: &[OsString], environment: &Environment) -> Choice {
    // Inside a job Slurm repeats the job's options as if they were typed, where they would beat the variables.
    for option in options::ALL
        .iter()
        .filter(|option| environment.has(option.variable))
    {
        let name = format!(
            "_SLURM_SPANK_OPTION_ucx_check_{}",
            option.name.to_string_lossy().replace('-', "_")
        );
        unset_variable(&format!("SLURM_SPANK_{name}"));
        unset_variable(&name);
    }
    let (defaults, complaints) = Choice::from_variables(environment);
    if !matches!(defaults.mode.unwrap_or(site.mode), Mode::Off | Mode::Audit) {
        complaints
            .iter()
            .for_each(|complaint| tell(&format!("ucx-check: {complaint}\n")));
    }
    for pair in words
        .windows(2)
        .filter(|pair| pair.first().is_some_and(|word| word == "--ucx-check"))
    {
        if let Some(mode) = pair
            .get(1)
            .and_then(|word| word.to_str()?.parse::<Mode>().ok())
        {
            tell(&format!(
                "ucx-check: write --ucx-check={mode}; without the '=', '{mode}' is taken as the program\n"
            ));
        }
    }
    *DEFAULTS.get_or_init(|| Box::new(defaults))
}

/// Adds a skip list to the variable as it was typed, so that ids which only the nodes know reach them.
pub fn keep_skip_list(list: &str) {
    let before = std::env::var(SKIP_VARIABLE).unwrap_or_default();
    let mut ids: Vec<&str> = Vec::new();
    for id in before
        .split(',')
        .chain(list.split(','))
        .filter(|id| !id.is_empty())
        .take(128)
    {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    set_variable(
        SKIP_VARIABLE,
        escape(ids.join(",").as_bytes(), 4096).as_ref(),
    );
}

/// Once the options are read: the policy, whose mode becomes the default of whatever the job starts.
pub fn settle(site: &Site) -> Policy {
    let given = options::given();
    if let Some(mode) = given.mode {
        set_variable(MODE_VARIABLE, mode.as_str().as_ref());
    }
    Policy::resolve(
        site,
        given.over(DEFAULTS.get().copied().unwrap_or_default()),
    )
}

/// Looks within the deadline. A thread is started only if a glance is not enough.
pub fn look<T: Send + 'static>(
    site: &Site,
    work: impl Fn(&Host) -> T + Send + 'static,
) -> Result<T, String> {
    let glance = Host::local().glancing();
    let result = work(&glance);
    if !glance.wanted_more() {
        return Ok(result);
    }
    let host = Host::local().until(Instant::now() + site.deadline);
    within(site.deadline, move || work(&host))
}

/// Changes this process's variables, which the job will get.
pub fn apply(repair: &Repair) {
    match repair {
        Repair::SetVariable { name, value } => set_variable(name, value.as_ref()),
        Repair::UnsetVariable { name } => unset_variable(name),
        _ => {}
    }
}

/// Logs and prints.
pub fn report(outcome: &Outcome) {
    outcome.records.iter().for_each(record);
    tell(&outcome.told);
}
