//! plugstack.conf.

use std::path::{Path, PathBuf};

use ucx_check_core::Host;

use super::{Budget, Place, beside, included_from};
use crate::Failure;

/// A line that loads a plugin.
#[derive(Clone, Debug)]
pub struct Plugin {
    pub place: Place,
    pub keyword: String,
    pub path: String,
    pub arguments: Vec<String>,
}

impl Plugin {
    pub fn has_our_name(&self) -> bool {
        self.path
            .rsplit('/')
            .next()
            .is_some_and(|file| file.replace('-', "_").contains("ucx_check"))
    }

    /// The line, with another path and arguments.
    pub fn rewritten(&self, path: &str, arguments: &[String]) -> String {
        let words: Vec<_> = [self.keyword.as_str(), path]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .collect();
        words.join(" ")
    }
}

#[derive(Clone, Debug)]
pub struct Include {
    pub place: Place,
    pub pattern: String,
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub plugins: Vec<Plugin>,
    pub includes: Vec<Include>,
    /// Lines that name us and that Slurm passes over: comments, and those with a wrong keyword.
    pub inactive: Vec<Plugin>,
}

impl Stack {
    /// A missing file is an empty stack, as it is for Slurm.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::read_on(&Host::local(), path)
    }

    /// The same, less any file that `host` avoids.
    pub fn read_on(host: &Host, path: &Path) -> Result<Self, Failure> {
        let mut stack = Self::default();
        if host.avoids(path) || path.try_exists().unwrap_or(true) {
            stack.include(path, &mut Budget::new(host), 0)?;
        }
        Ok(stack)
    }

    fn include(&mut self, path: &Path, budget: &mut Budget, depth: usize) -> Result<(), Failure> {
        for (index, line) in budget.read(path, depth)?.lines().enumerate() {
            let place = Place {
                file: path.into(),
                line: index + 1,
            };
            let commented = line.trim_start().starts_with('#');
            let line = line.trim_start_matches(['#', ' ', '\t']);
            let mut words = line
                .split('#')
                .next()
                .unwrap_or_default()
                .split_whitespace()
                .map(String::from);
            let (Some(keyword), Some(target)) = (words.next(), words.next()) else {
                continue;
            };
            if keyword == "include" && !commented {
                if budget.host.avoids(&beside(path, &target)) {
                    continue;
                }
                let found = glob::glob_with(
                    &beside(path, &target).to_string_lossy(),
                    glob::MatchOptions {
                        require_literal_leading_dot: true,
                        ..glob::MatchOptions::new()
                    },
                );
                let files: Vec<_> = found
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter(|file| !file.is_dir())
                    .collect();
                for file in &files {
                    self.include(file, budget, depth + 1)
                        .map_err(|failure| included_from(&place, &target, failure))?;
                }
                self.includes.push(Include {
                    place,
                    pattern: target,
                    files,
                });
                continue;
            }
            let plugin = Plugin {
                place,
                keyword,
                path: target,
                arguments: words.collect(),
            };
            match plugin.keyword.as_str() {
                "optional" | "required" if !commented => self.plugins.push(plugin),
                _ if plugin.has_our_name() && plugin.path.ends_with(".so") => {
                    self.inactive.push(plugin)
                }
                _ => {}
            }
        }
        Ok(())
    }
}
