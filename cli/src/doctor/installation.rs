//! Whether Slurm will load the plugin, once, with arguments that it understands.

use std::path::Path;

use ucx_check_core::internal::Site;
use ucx_check_core::internal::text::quote;

use super::plugin_file::{Installation, identify, usual_places};
use super::{Advice, Cure};
use crate::Failure;
use crate::support::config::Place;
use crate::support::config::plugstack::{Include, Plugin, Stack};
use crate::support::config::slurm_conf::SlurmConf;

const FILE_NAME: &str = "spank_ucx_check.so";

pub(super) fn check(conf: &SlurmConf, slurm: &Installation) -> Result<Vec<Advice>, Failure> {
    let path = conf.plugstack_path();
    let stack = Stack::read(&path)?;
    let is_ours = |plugin: &&Plugin| {
        plugin.has_our_name()
            || slurm
                .locate(&plugin.path)
                .and_then(|file| identify(&file))
                .is_some_and(|it| it.name == "ucx-check")
    };
    let ours: Vec<_> = stack.plugins.iter().filter(is_ours).collect();
    let mut advice: Vec<_> = ours
        .iter()
        .flat_map(|plugin| {
            of_file(plugin, slurm)
                .into_iter()
                .chain(of_arguments(plugin))
        })
        .collect();
    match ours.split_first() {
        None => advice.push(not_registered(&stack, &path, slurm)),
        Some((first, later)) => advice.extend(later.iter().map(|plugin| {
            let message = format!(
                "the plugin is registered twice; the first time is at {}",
                first.place
            );
            Advice::error(
                "plugin-registered-twice",
                plugin.place.clone(),
                message,
                Cure::Do("delete this line".into()),
            )
        })),
    }
    advice.extend(stack.includes.iter().filter_map(stray_files));
    Ok(advice)
}

/// The plugin's file, if it is in one of the usual places.
fn installed(slurm: &Installation) -> Option<String> {
    let mut files = slurm
        .plugin_dirs
        .iter()
        .cloned()
        .chain(usual_places())
        .map(|directory| directory.join(FILE_NAME));
    files
        .find(|file| file.is_file())
        .map(|file| file.to_string_lossy().into_owned())
}

fn not_registered(stack: &Stack, path: &Path, slurm: &Installation) -> Advice {
    let (place, why, line) = match stack.inactive.first() {
        Some(line) => {
            let keyword = if line.keyword.eq_ignore_ascii_case("required") {
                "required"
            } else {
                "optional"
            };
            let why = if line.keyword == keyword {
                ": this line is commented out"
            } else {
                ": Slurm knows only 'optional' and 'required'"
            };
            (
                line.place.clone(),
                why,
                Plugin {
                    keyword: keyword.into(),
                    ..line.clone()
                }
                .rewritten(&line.path, &line.arguments),
            )
        }
        None => {
            let file = installed(slurm).unwrap_or_else(|| {
                format!(
                    "/usr/lib/{}-linux-gnu/slurm/{FILE_NAME}",
                    std::env::consts::ARCH
                )
            });
            (
                Place::end_of(path),
                "",
                format!("optional {file} mode=audit"),
            )
        }
    };
    Advice::error(
        "plugin-not-registered",
        place,
        format!("the plugin is not registered{why}"),
        Cure::Write(line),
    )
}

fn of_file(plugin: &Plugin, slurm: &Installation) -> Option<Advice> {
    let (place, name) = (plugin.place.clone(), Place::end_of(plugin.path.as_ref()));
    let Some(file) = slurm.locate(&plugin.path) else {
        let cure = match installed(slurm) {
            Some(file) => Cure::Write(plugin.rewritten(&file, &plugin.arguments)),
            None => Cure::Do("install the package, or run make install, on this host".into()),
        };
        return Some(Advice::error(
            "plugin-missing",
            place,
            format!("the plugin is missing: there is no file {name}"),
            cure,
        ));
    };
    let Some(built_for) = identify(&file).map(|identity| identity.series) else {
        let message =
            format!("the plugin is missing: {name} cannot be read, or is not a Slurm plugin");
        return Some(Advice::error(
            "plugin-missing",
            place,
            message,
            Cure::Do("install it again".into()),
        ));
    };
    let series = slurm.series.filter(|&series| series != built_for)?;
    let message =
        format!("{name} was built for Slurm {built_for}, and this host has Slurm {series}");
    let cure =
        format!("install the package for Slurm {series}, or rebuild with make SLURM_PREFIX=...");
    Some(Advice::error(
        "plugin-wrong-series",
        place,
        message,
        Cure::Do(cure),
    ))
}

fn of_arguments(plugin: &Plugin) -> Vec<Advice> {
    let errors = |argument: &String| Site::parse([argument]).1;
    let corrected = |argument: &String| match errors(argument).pop() {
        None => Some(argument.clone()),
        Some(error) => error.suggestion.filter(|better| errors(better).is_empty()),
    };
    let line = plugin.rewritten(
        &plugin.path,
        &plugin
            .arguments
            .iter()
            .filter_map(corrected)
            .collect::<Vec<_>>(),
    );
    let advise = |error: ucx_check_core::internal::SiteError| {
        Advice::error(
            "bad-site-argument",
            plugin.place.clone(),
            error.to_string(),
            Cure::Write(line.clone()),
        )
    };
    plugin
        .arguments
        .iter()
        .flat_map(errors)
        .map(advise)
        .collect()
}

/// Slurm loads whatever the pattern matches, an editor's or a package manager's leftovers included.
fn stray_files(include: &Include) -> Option<Advice> {
    let stem = include.pattern.strip_suffix('*')?;
    let strays: Vec<_> = include
        .files
        .iter()
        .filter(|file| file.extension().is_none_or(|ending| ending != "conf"))
        .map(quote)
        .collect();
    let message = match strays.as_slice() {
        [] => "this include would load stray files too, such as backups and *.dpkg-old".into(),
        strays => format!("this include loads stray files: {}", strays.join(", ")),
    };
    let stem = stem
        .strip_suffix(".conf")
        .unwrap_or(stem)
        .trim_end_matches('*');
    Some(Advice::warning(
        "stray-include",
        include.place.clone(),
        message,
        Cure::Write(format!("include {stem}*.conf")),
    ))
}
