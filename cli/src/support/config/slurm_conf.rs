//! slurm.conf.

use std::path::{Path, PathBuf};

use ucx_check_core::Host;

use super::{Budget, Place, beside, included_from};
use crate::Failure;

/// One logical line: its `Key=value` pairs, with keys in lower case.
#[derive(Clone, Debug)]
pub struct Line {
    pub place: Place,
    pub pairs: Vec<(String, String)>,
}

impl Line {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs
            .iter()
            .rev()
            .find(|(own, _)| own.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    }

    fn describes(&self, thing: &str) -> bool {
        self.pairs.first().is_some_and(|(key, _)| key == thing)
    }
}

#[derive(Clone, Debug, Default)]
pub struct SlurmConf {
    pub path: PathBuf,
    lines: Vec<Line>,
}

impl SlurmConf {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::read_on(&Host::local(), path)
    }

    /// The same, less any file that `host` avoids.
    pub fn read_on(host: &Host, path: &Path) -> Result<Self, Failure> {
        let mut conf = Self {
            path: path.into(),
            lines: vec![],
        };
        conf.include(path, &mut Budget::new(host), 0)?;
        Ok(conf)
    }

    /// From the output of `scontrol show config`, on a host that has no file.
    pub fn from_listing(listing: &str) -> Self {
        let path = PathBuf::from("the controller's slurm.conf");
        let line = |line: &str| {
            let (key, value) = line
                .split_once('=')
                .map(|(key, value)| (key.trim(), value.trim()))?;
            (value != "(null)").then(|| Line {
                place: Place::end_of(&path),
                pairs: vec![(key.to_lowercase(), value.into())],
            })
        };
        Self {
            lines: listing.lines().filter_map(line).collect(),
            path,
        }
    }

    fn include(&mut self, path: &Path, budget: &mut Budget, depth: usize) -> Result<(), Failure> {
        for (number, text) in logical_lines(&budget.read(path, depth)?) {
            let place = Place {
                file: path.into(),
                line: number,
            };
            match text
                .trim()
                .split_once(char::is_whitespace)
                .filter(|(word, _)| word.eq_ignore_ascii_case("include"))
            {
                Some((_, name)) => {
                    let cluster = self.value("ClusterName").unwrap_or_default().to_lowercase();
                    let name = name.trim().replace("%c", &cluster);
                    for file in expand(&beside(path, &name)) {
                        self.include(&file, budget, depth + 1)
                            .map_err(|failure| included_from(&place, &name, failure))?;
                    }
                }
                None => self.lines.push(Line {
                    place,
                    pairs: pairs(&text),
                }),
            }
        }
        Ok(())
    }

    /// A setting of the whole cluster, and its line. The last one counts.
    pub fn setting(&self, key: &str) -> Option<(&str, &Place)> {
        let of_cluster = |line: &&Line| {
            !["nodename", "partitionname", "nodeset", "downnodes"]
                .iter()
                .any(|thing| line.describes(thing))
        };
        self.lines
            .iter()
            .rev()
            .filter(of_cluster)
            .find_map(|line| Some((line.get(key)?, &line.place)))
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|(value, _)| value)
    }

    /// The items of a comma-separated setting.
    pub fn items(&self, key: &str) -> Vec<&str> {
        self.value(key)
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect()
    }

    pub fn has_item(&self, key: &str, item: &str) -> bool {
        self.items(key)
            .iter()
            .any(|own| own.eq_ignore_ascii_case(item))
    }

    /// Where a setting is, or would go.
    pub fn place(&self, key: &str) -> Place {
        self.setting(key)
            .map_or_else(|| Place::end_of(&self.path), |(_, place)| place.clone())
    }

    /// Each `NodeName` line, and whether its nodes are `State=CLOUD`, by its own word or by `NodeName=DEFAULT`.
    pub fn nodes(&self) -> Vec<(&Line, bool)> {
        let (mut by_default, mut nodes) = (false, Vec::new());
        for line in self.lines.iter().filter(|line| line.describes("nodename")) {
            let cloud = line
                .get("State")
                .map_or(by_default, |state| state.eq_ignore_ascii_case("cloud"));
            match line
                .get("NodeName")
                .is_some_and(|name| name.eq_ignore_ascii_case("default"))
            {
                true => by_default = cloud,
                false => nodes.push((line, cloud)),
            }
        }
        nodes
    }

    pub fn plugstack_path(&self) -> PathBuf {
        beside(
            &self.path,
            self.value("PlugStackConfig").unwrap_or("plugstack.conf"),
        )
    }
}

fn expand(pattern: &Path) -> Vec<PathBuf> {
    let matches = pattern
        .to_str()
        .filter(|text| text.contains('*'))
        .and_then(|text| glob::glob(text).ok());
    matches.map_or_else(
        || vec![pattern.into()],
        |matches| matches.flatten().collect(),
    )
}

/// Lines less their comments, joined where one ends in a backslash, each with the number of its first.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continued): (Vec<(usize, String)>, bool) = (Vec::new(), false);
    for (index, line) in text.lines().enumerate() {
        let comment = line
            .match_indices('#')
            .map(|(at, _)| at)
            .find(|&at| !line.get(..at).is_some_and(|s| s.ends_with('\\')));
        let line = comment
            .and_then(|at| line.get(..at))
            .unwrap_or(line)
            .trim_end()
            .replace("\\#", "#");
        let body = line.strip_suffix('\\');
        match lines.last_mut() {
            Some((_, earlier)) if continued => earlier.push_str(body.unwrap_or(&line)),
            _ if line.is_empty() => {}
            _ => lines.push((index + 1, body.unwrap_or(&line).to_owned())),
        }
        continued = body.is_some();
    }
    lines
}

/// `Key=value Other = "two words"`.
fn pairs(mut text: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    while let Some((key, rest)) = text.split_once('=') {
        let rest = rest.trim_start();
        let (value, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        pairs.push((key.trim().to_lowercase(), value.to_owned()));
        text = after;
    }
    pairs
}
