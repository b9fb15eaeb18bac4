//! `ucx.conf`: its grammar, and which files each release reads.

use std::path::{Path, PathBuf};

use super::lists::Release;

/// A setting's value in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub value: String,
    /// It stands in a section that holds only on some hardware.
    pub conditional: bool,
}

/// The keys that make the rest of a section depend on the hardware, from UCX 1.17.
const FILTERS: [&str; 3] = ["CPU model", "CPU vendor", "Product name"];

/// The last value of `key` in a file. Quotes and ` #` are part of a value, and ` ;` ends it. An
/// indented line gives the key before it a new value.
pub(crate) fn value_in(text: &str, key: &str) -> Option<Entry> {
    let mut found = None;
    let mut last_key = None;
    let mut conditional = false;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let content = line.trim_ascii();
        if content.is_empty() || content.starts_with([';', '#']) {
            continue;
        }
        let value = if last_key.is_some() && line.starts_with([' ', '\t']) {
            content
        } else if content.starts_with('[') {
            (last_key, conditional) = (None, false);
            continue;
        } else if let Some((name, value)) = without_comment(content).split_once(['=', ':']) {
            last_key = Some(name.trim_ascii());
            value.trim_ascii()
        } else {
            continue;
        };
        conditional |= last_key.is_some_and(|name| FILTERS.contains(&name));
        if last_key == Some(key) {
            let value = value.to_owned();
            found = Some(Entry { value, conditional });
        }
    }
    found
}

fn without_comment(line: &str) -> &str {
    let line = line.split(" ;").next().unwrap_or(line);
    line.split("\t;").next().unwrap_or(line)
}

/// Where the user's files may be.
pub(super) struct UserDirectories<'a> {
    pub config: Option<&'a Path>,
    pub home: Option<&'a Path>,
}

/// The files that a release reads, the strongest first. For an unknown one, all that any reads.
pub(super) fn files(
    release: Release,
    user: Option<UserDirectories<'_>>,
    library: Option<&Path>,
) -> Vec<PathBuf> {
    let between = |first, last| release.is_none_or(|minor| (first..=last).contains(&minor));
    let mut files = Vec::new();
    if let Some(user) = user.filter(|_| between(12, u32::MAX)) {
        files.push("ucx.conf".into());
        files.extend(user.config.map(|directory| directory.join("ucx.conf")));
        files.extend(user.home.map(|directory| directory.join("ucx.conf")));
    }
    let prefix = library.and_then(Path::parent).and_then(Path::parent);
    let own_prefix = prefix.filter(|_| !library.is_some_and(super::is_the_systems));
    if let Some(prefix) = own_prefix.filter(|_| between(12, 16)) {
        files.push(prefix.join("etc/ucx.conf"));
    }
    if between(11, u32::MAX) {
        // The directory that it was configured with.
        files.push(
            own_prefix
                .unwrap_or(Path::new("/"))
                .join("etc/ucx/ucx.conf"),
        );
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_as_it_does_for_ucx() {
        for (text, expected) in [
            ("K=eth0 ; why", Some("eth0")),
            ("\u{feff}K = eth0\t;why\r\n", Some("eth0")),
            ("K=a;b", Some("a;b")),
            ("K=\"eth0\" # kept", Some("\"eth0\" # kept")),
            ("K: mlx5_0:1", Some("mlx5_0:1")),
            ("K=a\nK=b\n;K=c\n#K=d", Some("b")),
            ("  K=first line", Some("first line")),
            ("K=a\n  b", Some("b")),
            ("J=a\n  K=b", None),
            ("J=a\n[s]\n  K=b", Some("b")),
            ("KK=a", None),
        ] {
            let found = value_in(text, "K").map(|entry| entry.value);
            assert_eq!(found.as_deref(), expected, "{text:?}");
        }
    }

    #[test]
    fn a_filter_makes_the_rest_of_its_section_conditional() {
        for (text, conditional) in [
            ("[a]\nCPU model=Grace\nK=x", true),
            ("[a]\nK=x\nCPU vendor=AMD", false),
            ("[a]\nProduct name=DGX*\n[b]\nK=x", false),
        ] {
            assert_eq!(
                value_in(text, "K").unwrap().conditional,
                conditional,
                "{text:?}"
            );
        }
    }

    #[test]
    fn each_release_has_its_files() {
        let user = "ucx.conf /h/ucx.conf";
        for (release, library, expected) in [
            (Some(10), "/sw/lib/l.so", String::new()),
            (Some(11), "/sw/lib/l.so", "/sw/etc/ucx/ucx.conf".into()),
            (
                Some(16),
                "/sw/lib/l.so",
                format!("{user} /sw/etc/ucx.conf /sw/etc/ucx/ucx.conf"),
            ),
            (
                Some(17),
                "/sw/lib/l.so",
                format!("{user} /sw/etc/ucx/ucx.conf"),
            ),
            (
                Some(13),
                "/usr/lib64/l.so",
                format!("{user} /etc/ucx/ucx.conf"),
            ),
        ] {
            let directories = UserDirectories {
                config: None,
                home: Some("/h".as_ref()),
            };
            let found = files(release, Some(directories), Some(library.as_ref()));
            let found: Vec<_> = found.iter().map(|file| file.to_str().unwrap()).collect();
            assert_eq!(found.join(" "), expected, "{release:?}");
        }
    }
}
