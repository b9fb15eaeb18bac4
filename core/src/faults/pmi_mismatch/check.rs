//! The check for `pmi-mismatch` before a launch.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::evidence::{Context, Family, Program};
use crate::grammar::srun::SrunLine;
use crate::launch::{Role, Shape};
use crate::model::environment::Environment;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::text::quote;
use crate::{Host, Launch, Mode, Policy, Repair, Scope};

pub(super) const DESCRIPTION: &str = "srun reads the program's libraries. Open MPI gets pmix when neither the user nor the site chose a type and \
    this Slurm can load it. MPICH is warned and left alone, since worlds of one may be meant; `strict` chooses \
    pmi2. A wrong `--mpi=` is told the right value, and `--mpi=none` stands.";

const TYPE: &str = "SLURM_MPI_TYPE";

/// What srun's configuration says about MPI.
#[derive(Clone, Debug, Default)]
pub struct SrunConfig {
    /// `MpiDefault`.
    pub mpi_default: Option<String>,
    /// `PluginDir`, colon-separated.
    pub plugin_dir: OsString,
}

/// The protocol that a program speaks.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Need {
    family: Family,
    best: &'static str,
    also_pmi2: bool,
    /// Without its protocol it still starts, as a world of one.
    runs_alone: bool,
}

impl Need {
    fn of(cx: &Context<'_>) -> Option<Self> {
        let program = cx.program();
        let (family, _) = program.family().zip(program.linkage())?;
        let alone = |name| {
            cx.ompi_setting(name)
                .is_some_and(|value| value == "singleton" || value == "isolated")
        };
        match family {
            Family::OpenMpi if alone("ess") || alone("pmix") => None,
            Family::OpenMpi => {
                let also_pmi2 = cx.ompi_has_component("pmix_s2") || program.needs("libpmi2");
                let runs_alone = cx.ompi_release().is_some_and(|(major, ..)| major >= 5);
                // Built against Slurm's own PMI-1, it starts under any type.
                (!cx.ompi_has_component("pmix_s1")).then_some(Self {
                    family,
                    best: "pmix",
                    also_pmi2,
                    runs_alone,
                })
            }
            Family::Mpich if program.needs("libpmi") || program.needs("libslurm") => None,
            Family::Mpich if program.needs("libpmix") => Some(Self {
                family,
                best: "pmix",
                also_pmi2: true,
                runs_alone: true,
            }),
            Family::Mpich => Some(Self {
                family,
                best: "pmi2",
                also_pmi2: true,
                runs_alone: true,
            }),
            Family::Vendor => None,
        }
    }

    fn is_met_by(&self, offered: &str) -> bool {
        let known = offered == "none" || offered == "pmi2" || offered.starts_with("pmix");
        !known || offered.starts_with(self.best) || (offered == "pmi2" && self.also_pmi2)
    }

    fn unmet(&self, program: &str, offered: &str, tasks: Option<u32>) -> Option<Observation> {
        let message = match (self.family, tasks) {
            (_, Some(1)) if self.runs_alone => return None,
            (Family::OpenMpi, _) => {
                format!("{program} uses Open MPI, which needs PMIx, and the MPI type is {offered}")
            }
            (_, tasks) => format!(
                "{program} uses MPICH and the MPI type is {offered}, so it will run as {} separate worlds of one rank",
                tasks.map_or("several".into(), |tasks| tasks.to_string())
            ),
        };
        let meant = if self.family == Family::Mpich {
            ", or --mpi=none if that is meant"
        } else {
            ""
        };
        let seen = Observation::new(Scope::Job, Outlook::Likely, Usage::Seen, message);
        Some(seen.remedy(format!("use srun --mpi={}{meant}", self.best), ""))
    }
}

/// An MPI type that does not suit srun's program. It is found before the options are read, and told of after.
#[derive(Clone)]
pub struct Mismatch {
    need: Need,
    program: String,
    components: u32,
    offered: String,
    by_user: bool,
    by_site: bool,
    /// The type that would do, of those that this Slurm can load.
    usable: Option<&'static str>,
}

impl Mismatch {
    pub(crate) fn find(
        host: &Host,
        line: &SrunLine,
        env: &Environment,
        site: &SrunConfig,
    ) -> Option<Self> {
        let chosen = line
            .mpi
            .clone()
            .or_else(|| env.text(TYPE).map(String::from))
            .map(|name| name.to_lowercase());
        let by_site = site
            .mpi_default
            .as_deref()
            .map(|name| name.trim_start_matches("mpi/"))
            .filter(|&name| name != "none");
        if chosen.as_deref() == Some("none") || line.opaque || line.container {
            return None;
        }
        let policy = Policy::new(Mode::Fix);
        let need_of = |word: &OsString| {
            Program::by_name(word).is_none().then_some(())?;
            let relative = word.as_encoded_bytes().contains(&b'/');
            let word = line
                .chdir
                .as_ref()
                .filter(|_| relative)
                .map_or(word.clone(), |dir| Path::new(dir).join(word).into());
            // srun itself looks in the working directory too.
            let here = || host.find_program(Path::new(".").join(&word).as_os_str(), env);
            let file = Path::new(".").join(host.find_program(&word, env).or_else(here)?);
            Need::of(&Context::new(
                host,
                &Launch::of(Role::Step, vec![file.into()], env.clone(), Shape::SINGLE),
                &policy,
            ))
        };
        let (first, others) = line.programs.split_first()?;
        let offered = chosen.as_deref().or(by_site).unwrap_or("none");
        let need = need_of(first).filter(|need| !need.is_met_by(offered))?;
        let mut types = [need.best]
            .into_iter()
            .chain(need.also_pmi2.then_some("pmi2"));
        others
            .iter()
            .all(|other| need_of(other) == Some(need))
            .then(|| Self {
                need,
                program: quote(first),
                components: u32::try_from(line.programs.len()).unwrap_or(u32::MAX),
                offered: quote(offered),
                by_user: chosen.is_some(),
                by_site: by_site.is_some(),
                usable: types.find(|name| offers(host, site, env, name)),
            })
    }

    /// `tasks` is `None` before the options are read, when only the repair matters.
    pub(crate) fn observe(&self, tasks: Option<u32>) -> Option<Observation> {
        let mut seen = self.need.unmet(
            &self.program,
            &self.offered,
            tasks.map(|tasks| tasks.max(self.components)),
        )?;
        let Some(usable) = self.usable else {
            let admin = format!("install Slurm's {} plugin and its library", self.need.best);
            return Some(seen.remedy("launch with mpirun in a batch script", admin));
        };
        if !self.by_site && self.need.family == Family::OpenMpi {
            seen.remedy.admin = "set MpiDefault=pmix".into();
        }
        let kind = match self.need.family {
            _ if self.by_user => return Some(seen),
            Family::OpenMpi if self.by_site => return Some(seen),
            Family::OpenMpi => FixKind::Complete,
            _ => FixKind::StrictOnly,
        };
        Some(seen.fix(
            kind,
            format!("chose --mpi={usable}"),
            vec![Repair::set(TYPE, usable)],
        ))
    }
}

/// Whether srun has this MPI plugin, and for pmix the library that it will open. srun dies if either is missing.
fn offers(host: &Host, site: &SrunConfig, env: &Environment, name: &str) -> bool {
    let mut files = std::env::split_paths(&site.plugin_dir)
        .map(|directory| directory.join(format!("mpi_{name}.so")));
    if name != "pmix" {
        return files.any(|file| host.is_file(&file));
    }
    let Some(plugin) = files.find_map(|file| host.read_foreign(&file, 16 << 20)) else {
        return false;
    };
    // The library's name, and the directory that Slurm was built with, are strings in the plugin.
    let strings_with = |part: &'static str| {
        memchr::memmem::find_iter(&plugin, part).filter_map(|at| {
            let (before, after) = plugin.split_at_checked(at)?;
            std::str::from_utf8(
                plugin.get(memchr::memrchr(0, before)? + 1..at + memchr::memchr(0, after)?)?,
            )
            .ok()
        })
    };
    let directories: Vec<_> = strings_with("/lib")
        .filter(|text| text.starts_with('/'))
        .take(64)
        .map(PathBuf::from)
        .collect();
    strings_with("libpmix.so")
        .any(|library| host.find_library(library, &directories, env).is_some())
}

/// Under `run`, where srun has chosen already. The plugin has said all that there is to say in srun.
pub(crate) fn check(cx: &Context<'_>) -> Vec<Observation> {
    let env = cx.env();
    let under_srun = env.has("SLURM_STEP_NUM_TASKS")
        && !env.has("OMPI_COMM_WORLD_RANK")
        && !env.has("MPI_LOCALRANKID");
    if cx.launch.role != Role::Wrapped || !under_srun {
        return vec![];
    }
    let offered = [("PMIX_RANK", "pmix"), ("PMI_FD", "pmi2")]
        .into_iter()
        .find(|(name, _)| env.has(name));
    let offered = offered.map_or("none", |(_, offered)| offered);
    let program = cx.launch.command.first().map(quote).unwrap_or_default();
    let need = Need::of(cx).filter(|need| !need.is_met_by(offered));
    need.and_then(|need| need.unmet(&program, offered, Some(cx.launch.shape.ranks)))
        .into_iter()
        .collect()
}
