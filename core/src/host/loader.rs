//! Which program a command runs, and which libraries the loader will give it. Nothing is executed.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::elf::{self, Dynamic};
use super::{FileState, Host, ld_cache};
use crate::model::environment::Environment;

/// The most libraries that are opened for one program.
const MAX_LIBRARIES: usize = 200;
const MAX_DIRECTORIES: usize = 256;
const MAX_PRELOADS: usize = 16;
/// The system's own libraries, which lead to nothing that matters here, and so are not opened.
const RUNTIME: &str = "libc libm libdl librt libpthread libutil libstdc++ libgcc_s libgomp \
    libgfortran libquadmath libz libselinux libtinfo libacl libhwloc libudev libnuma libmunge \
    libevent_core-2.1 libevent_pthreads-2.1 libnl-3 libnl-route-3";

#[derive(Clone, Debug)]
struct Library {
    name: String,
    /// `None` if it was not found.
    path: Option<PathBuf>,
    /// The names of the libraries that it needs itself.
    needs: Vec<String>,
}

/// A library that the loader will not find.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MissingLibrary {
    pub name: String,
    /// The library that needs it, unless the program itself does.
    pub through: Option<String>,
    /// A directory in which it was sought: one that does not exist, or else the first that was named.
    pub directory: Option<PathBuf>,
}

/// A program's libraries, direct and indirect.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linkage {
    libraries: Vec<Library>,
    /// Some library was not found or not opened, so more may lie behind it.
    pub incomplete: bool,
}

impl Linkage {
    /// Libraries that are known by name alone.
    pub fn of_names(names: &[String]) -> Self {
        let libraries = names.iter().map(|name| Library {
            name: name.clone(),
            path: None,
            needs: Vec::new(),
        });
        Self {
            libraries: libraries.collect(),
            incomplete: false,
        }
    }

    /// The libraries among the files that a process has mapped. A file's name has more of the
    /// version than the name by which it is needed.
    pub fn of_mapped(files: &[PathBuf]) -> Self {
        let mut linkage = Self::default();
        for path in files {
            let file = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            let Some((stem, version)) = file.split_once(".so") else {
                continue;
            };
            let major: Vec<_> = version.split('.').take(2).collect();
            linkage.libraries.push(Library {
                name: format!("{stem}.so{}", major.join(".")),
                path: Some(path.clone()),
                needs: Vec::new(),
            });
        }
        linkage
    }

    fn find(&self, wanted: &str) -> Option<&Library> {
        self.libraries
            .iter()
            .find(|library| stem(&library.name) == wanted)
    }

    /// The full name of the library with this stem, such as `libz.so.1` for `libz`.
    pub fn name(&self, wanted: &str) -> Option<&str> {
        Some(&self.find(wanted)?.name)
    }

    pub fn path(&self, wanted: &str) -> Option<&Path> {
        self.find(wanted)?.path.as_deref()
    }

    pub fn needs(&self, wanted: &str) -> bool {
        self.find(wanted).is_some()
    }

    pub fn needs_any(&self, stems: &[&str]) -> bool {
        stems.iter().any(|wanted| self.needs(wanted))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.libraries.iter().map(|library| library.name.as_str())
    }

    /// The files of the libraries, less those that `is_left_out` selects and all that those need.
    pub fn files_apart_from(&self, is_left_out: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let mut left_out: Vec<&str> = self.names().filter(|name| is_left_out(name)).collect();
        let mut next = 0;
        while let Some(name) = left_out.get(next) {
            let library = self.libraries.iter().find(|library| library.name == *name);
            for needed in library.iter().flat_map(|library| &library.needs) {
                if !left_out.contains(&needed.as_str()) {
                    left_out.push(needed);
                }
            }
            next += 1;
        }
        let others = self
            .libraries
            .iter()
            .filter(|library| !left_out.contains(&library.name.as_str()));
        others.filter_map(|library| library.path.clone()).collect()
    }
}

/// A library's name without its directory, `.so` and version.
pub(crate) fn stem(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.split_once(".so").map_or(file, |(stem, _)| stem)
}

fn is_runtime(name: &str) -> bool {
    name.starts_with("ld") || RUNTIME.split(' ').any(|known| known == stem(name))
}

/// An ELF file that the loader would map.
struct Object {
    path: PathBuf,
    dynamic: Dynamic,
}

/// The directories that an object names for its own needs.
#[derive(Default)]
struct OwnDirectories {
    /// RPATH, its own and that of the objects that led to it. It comes before LD_LIBRARY_PATH.
    rpath: Vec<PathBuf>,
    /// RUNPATH, which comes after LD_LIBRARY_PATH, switches RPATH off and is not handed down.
    runpath: Option<Vec<PathBuf>>,
}

impl Host {
    /// The file that `word` starts: the first on the path that has an execute bit.
    pub(crate) fn find_program(&self, word: &OsStr, environment: &Environment) -> Option<PathBuf> {
        if word.as_encoded_bytes().contains(&b'/') {
            return Some(PathBuf::from(word)).filter(|path| self.is_executable(path));
        }
        std::env::split_paths(environment.get("PATH")?)
            .take(MAX_DIRECTORIES)
            .map(|directory| directory.join(word))
            .find(|path| self.is_executable(path))
    }

    /// `None` for a script, a static program, or a file that cannot be read.
    pub(crate) fn linkage(
        &self,
        program: &Path,
        preloaded: &str,
        environment: &Environment,
    ) -> Option<Linkage> {
        let mut main = self.object(program.to_owned())?;
        if main.dynamic.needed.is_empty() {
            return None;
        }
        let preloads = preloaded.split([':', ' ']).filter(|name| !name.is_empty());
        let preloads = preloads.take(MAX_PRELOADS).map(String::from);
        main.dynamic.needed.extend(preloads);
        Some(Search::new(self, environment, Some(main.dynamic.machine)).everything_for(main))
    }

    /// The first library that the loader will miss. Unlike [`Host::linkage`], it opens them all.
    pub(crate) fn missing_library(
        &self,
        program: &Path,
        environment: &Environment,
    ) -> Option<MissingLibrary> {
        let main = self.object(program.to_owned())?;
        Search::new(self, environment, Some(main.dynamic.machine)).first_missing_for(main)
    }

    /// The symbols that an ELF file takes from others.
    pub(crate) fn imports_of(&self, file: &Path) -> Option<Vec<String>> {
        elf::imports(self.open_foreign(file)?)
    }

    /// The loader that an ELF program names.
    pub(crate) fn loader_of(&self, program: &Path) -> Option<PathBuf> {
        elf::interpreter(&self.open_foreign(program)?).map(PathBuf::from)
    }

    /// Where `dlopen(name)` would find a library, when called from `caller` or from the program.
    pub(crate) fn find_library(
        &self,
        name: &str,
        caller: Option<&Path>,
        environment: &Environment,
    ) -> Option<PathBuf> {
        let own = match caller {
            Some(path) => self.own_directories(&self.object(path.to_owned())?, Vec::new()),
            None => OwnDirectories::default(),
        };
        Some(Search::new(self, environment, None).find(name, &own)?.path)
    }

    /// Whether an ELF file has an RPATH or a RUNPATH.
    pub(crate) fn has_search_path(&self, path: &Path) -> bool {
        self.object(path.to_owned()).is_some_and(|object| {
            object.dynamic.rpath.is_some() || object.dynamic.runpath.is_some()
        })
    }

    fn object(&self, path: PathBuf) -> Option<Object> {
        let dynamic = elf::read(&self.open_foreign(&path)?)?;
        Some(Object { path, dynamic })
    }

    fn own_directories(&self, object: &Object, inherited: Vec<PathBuf>) -> OwnDirectories {
        if let Some(list) = &object.dynamic.runpath {
            return OwnDirectories {
                rpath: inherited,
                runpath: Some(self.expand(list, &object.path)),
            };
        }
        let mut rpath = Vec::new();
        if let Some(list) = &object.dynamic.rpath {
            rpath = self.expand(list, &object.path);
        }
        rpath.extend(inherited);
        OwnDirectories {
            rpath,
            runpath: None,
        }
    }

    /// A colon-separated list of directories, with `$ORIGIN` filled in.
    fn expand(&self, list: &str, object: &Path) -> Vec<PathBuf> {
        let real = OnceCell::new();
        let mut directories = Vec::new();
        for directory in list.split(':').take(MAX_DIRECTORIES) {
            let relative = directory
                .strip_prefix("$ORIGIN")
                .or(directory.strip_prefix("${ORIGIN}"));
            directories.push(match relative {
                Some(rest) => real
                    .get_or_init(|| self.real_path(object))
                    .with_file_name(rest.trim_start_matches('/')),
                None => directory.into(),
            });
        }
        directories
    }
}

/// The loader's search, for one program.
struct Search<'a> {
    host: &'a Host,
    /// The program's processor, since the loader passes over libraries for another.
    machine: Option<u16>,
    library_path: Vec<PathBuf>,
    cache: OnceCell<Vec<u8>>,
}

impl<'a> Search<'a> {
    fn new(host: &'a Host, environment: &Environment, machine: Option<u16>) -> Self {
        let mut library_path = Vec::new();
        if let Some(list) = environment
            .get("LD_LIBRARY_PATH")
            .filter(|list| !list.is_empty())
        {
            library_path.extend(std::env::split_paths(list).take(MAX_DIRECTORIES));
        }
        Self {
            host,
            machine,
            library_path,
            cache: OnceCell::new(),
        }
    }

    fn everything_for(&self, main: Object) -> Linkage {
        let mut linkage = Linkage::default();
        let mut queue = VecDeque::from([(main, Vec::new())]);
        while let Some((object, inherited)) = queue.pop_front() {
            let own = self.host.own_directories(&object, inherited);
            for name in object.dynamic.needed {
                if is_runtime(&name) || linkage.names().any(|seen| seen == name) {
                    continue;
                }
                if linkage.libraries.len() == MAX_LIBRARIES {
                    linkage.incomplete = true;
                    return linkage;
                }
                let found = self.find(&name, &own);
                let path = found.as_ref().map(|found| found.path.clone());
                let needs = found.as_ref().map(|found| found.dynamic.needed.clone());
                linkage.libraries.push(Library {
                    name,
                    path,
                    needs: needs.unwrap_or_default(),
                });
                match found {
                    Some(found) => queue.push_back((found, own.rpath.clone())),
                    None => linkage.incomplete = true,
                }
            }
        }
        linkage
    }

    fn first_missing_for(&self, main: Object) -> Option<MissingLibrary> {
        let mut seen: Vec<String> = Vec::new();
        let mut queue = VecDeque::from([(main, None, Vec::new())]);
        while let Some((object, through, inherited)) = queue.pop_front() {
            let own = self.host.own_directories(&object, inherited);
            for name in object.dynamic.needed {
                if name.starts_with("ld") || seen.contains(&name) || seen.len() == MAX_LIBRARIES {
                    continue;
                }
                let Some(found) = self.find(&name, &own) else {
                    let directory = self.likeliest_directory(&own);
                    return Some(MissingLibrary {
                        name,
                        through,
                        directory,
                    });
                };
                queue.push_back((found, Some(name.clone()), own.rpath.clone()));
                seen.push(name);
            }
        }
        None
    }

    fn likeliest_directory(&self, own: &OwnDirectories) -> Option<PathBuf> {
        let built_in = own.runpath.as_ref().unwrap_or(&own.rpath);
        let mut named = built_in
            .iter()
            .chain(&self.library_path)
            .filter(|path| path.is_absolute());
        let absent = named.find(|path| self.host.file_state(path) == Some(FileState::Absent));
        absent.or(built_in.first()).cloned()
    }

    fn find(&self, name: &str, own: &OwnDirectories) -> Option<Object> {
        if name.contains('/') {
            return self.load(name.into());
        }
        let named = match &own.runpath {
            Some(runpath) => self.library_path.iter().chain(runpath),
            None => own.rpath.iter().chain(&self.library_path),
        };
        self.first_of(named.map(|directory| directory.join(name)))
            .or_else(|| self.first_of(ld_cache::paths(self.cache(), name)))
            .or_else(|| self.first_of(in_default_directories(name)))
    }

    fn first_of(&self, paths: impl IntoIterator<Item = PathBuf>) -> Option<Object> {
        paths.into_iter().find_map(|path| self.load(path))
    }

    fn load(&self, path: PathBuf) -> Option<Object> {
        let object = self.host.object(path)?;
        if self
            .machine
            .is_some_and(|own| own != object.dynamic.machine)
        {
            return None;
        }
        Some(object)
    }

    fn cache(&self) -> &[u8] {
        self.cache.get_or_init(|| {
            self.host
                .read_foreign(Path::new("/etc/ld.so.cache"), 16 << 20)
                .unwrap_or_default()
        })
    }
}

/// Where a loader looks last: Debian's, and then the others'. A container may have no cache.
fn in_default_directories(name: &str) -> [PathBuf; 6] {
    let debian = format!("lib/{ARCH}-linux-gnu");
    let directories = [
        format!("/{debian}"),
        format!("/usr/{debian}"),
        "/lib64".into(),
        "/usr/lib64".into(),
        "/lib".into(),
        "/usr/lib".into(),
    ];
    directories.map(|directory| Path::new(&directory).join(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn with_no_cache_debians_own_directory_is_searched() {
        let tree = Tree::new();
        let [outer, inner] =
            ["outer", "inner"].map(|name| format!("/usr/lib/{ARCH}-linux-gnu/lib{name}.so.1"));
        tree.elf(&inner, &[], "");
        tree.elf(&outer, &[&inner], "");
        tree.elf("/app", &[&outer], "");
        let linkage = tree
            .host()
            .linkage("/app".as_ref(), "", &Environment::default())
            .unwrap();
        assert_eq!(linkage.path("libinner"), Some(inner.as_ref()));
        assert!(!linkage.incomplete);
    }

    #[test]
    fn a_library_that_is_not_found_leaves_the_linkage_incomplete() {
        let tree = Tree::new();
        tree.elf("/opt/libown.so", &[], "");
        tree.elf("/app", &["/opt/libown.so"], "");
        for (variables, incomplete) in [("A=", true), ("LD_LIBRARY_PATH=/x:/opt", false)] {
            let environment = Environment::from_words(variables);
            let linkage = tree
                .host()
                .linkage("/app".as_ref(), "", &environment)
                .unwrap();
            assert!(linkage.needs("libown"));
            assert_eq!(linkage.incomplete, incomplete);
        }
    }

    #[test]
    fn the_path_search_passes_over_a_file_that_cannot_be_executed() {
        let tree = Tree::new();
        tree.write("/a/app", "");
        tree.script("/b/app", "");
        let found = tree
            .host()
            .find_program("app".as_ref(), &Environment::from_words("PATH=/a:/b"));
        assert_eq!(found, Some("/b/app".into()));
    }
}
