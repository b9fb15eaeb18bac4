//! Which program a command runs, and which libraries the loader will give it. Nothing is executed.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Host;
use super::elf::{self, Dynamic};
use crate::model::environment::Environment;

/// The most libraries that are opened for one program.
const MAX_LIBRARIES: usize = 200;
const MAX_DIRECTORIES: usize = 256;
const DEFAULT_DIRECTORIES: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];
/// Libraries that are known to lead to no MPI, and so are not opened.
const RUNTIME: &str = "libc libm libdl librt libpthread libutil libstdc++ libgcc_s libgomp libgfortran libquadmath libz \
    libselinux libtinfo libacl libhwloc libudev libnuma libmunge libevent_core-2.1 libevent_pthreads-2.1 libucs libucm \
    libnl-3 libnl-route-3";

/// A program's libraries, direct and indirect.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linkage {
    /// Each name, and where it was found.
    libraries: Vec<(String, Option<PathBuf>)>,
    /// Some library was not found or not opened, so more may lie behind it.
    pub incomplete: bool,
}

impl Linkage {
    /// The full name of the library called `stem`, such as `libmpi.so.40` for `libmpi`.
    pub fn name(&self, wanted: &str) -> Option<&str> {
        self.names().find(|name| stem(name) == wanted)
    }

    pub fn needs(&self, wanted: &str) -> bool {
        self.name(wanted).is_some()
    }

    pub fn path(&self, wanted: &str) -> Option<&Path> {
        self.libraries
            .iter()
            .find(|(name, _)| stem(name) == wanted)?
            .1
            .as_deref()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.libraries.iter().map(|(name, _)| name.as_str())
    }
}

fn stem(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.split_once(".so").map_or(file, |(stem, _)| stem)
}

impl Host {
    /// The file that `word` starts, found as a shell would find it.
    pub(crate) fn find_program(&self, word: &OsStr, environment: &Environment) -> Option<PathBuf> {
        if word.as_encoded_bytes().contains(&b'/') {
            return Some(PathBuf::from(word)).filter(|path| self.is_file(path));
        }
        let directories = std::env::split_paths(environment.get("PATH")?).take(MAX_DIRECTORIES);
        directories
            .map(|directory| directory.join(word))
            .find(|path| self.is_file(path))
    }

    /// `None` for a script, a static program, or a file that cannot be read.
    pub(crate) fn linkage(
        &self,
        program: &Path,
        preloaded: &str,
        environment: &Environment,
    ) -> Option<Linkage> {
        let mut main =
            elf::read(&self.open_foreign(program)?).filter(|main| !main.needed.is_empty())?;
        main.needed.extend(
            preloaded
                .split([':', ' '])
                .filter(|name| !name.is_empty())
                .take(16)
                .map(String::from),
        );
        let search = Search::new(self, environment, Some(main.machine));
        let mut linkage = Linkage::default();
        let mut queue = VecDeque::from([(program.to_owned(), main, Vec::new())]);
        while let Some((path, object, inherited)) = queue.pop_front() {
            let expand =
                |list: &Option<String>| list.as_deref().map(|list| self.directories(list, &path));
            // RPATH is handed down to a library's own needs; RUNPATH is not, and switches RPATH off.
            let runpath = expand(&object.runpath);
            let rpath = [
                expand(&object.rpath)
                    .filter(|_| runpath.is_none())
                    .unwrap_or_default(),
                inherited,
            ]
            .concat();
            for name in object.needed {
                if RUNTIME.split(' ').any(|known| known == stem(&name))
                    || name.starts_with("ld")
                    || linkage.names().any(|seen| seen == name)
                {
                    continue;
                }
                if linkage.libraries.len() == MAX_LIBRARIES {
                    linkage.incomplete = true;
                    return Some(linkage);
                }
                let first = if runpath.is_some() {
                    &[]
                } else {
                    rpath.as_slice()
                };
                let found = search.find(&name, first, runpath.as_deref().unwrap_or_default());
                linkage.incomplete |= found.is_none();
                linkage
                    .libraries
                    .push((name, found.as_ref().map(|(path, _)| path.clone())));
                queue.extend(found.map(|(path, object)| (path, object, rpath.clone())));
            }
        }
        Some(linkage)
    }

    /// Where `dlopen(name)` would find a library, trying `first` before the usual places.
    pub(crate) fn find_library(
        &self,
        name: &str,
        first: &[PathBuf],
        environment: &Environment,
    ) -> Option<PathBuf> {
        Search::new(self, environment, None)
            .find(name, first, &[])
            .map(|(path, _)| path)
    }

    fn directories(&self, list: &str, object: &Path) -> Vec<PathBuf> {
        let origin = OnceCell::new();
        let expand = |directory: &str| match directory
            .strip_prefix("$ORIGIN")
            .or(directory.strip_prefix("${ORIGIN}"))
        {
            Some(rest) => origin
                .get_or_init(|| self.real_path(object))
                .with_file_name(rest.trim_start_matches('/')),
            None => directory.into(),
        };
        list.split(':').take(MAX_DIRECTORIES).map(expand).collect()
    }
}

struct Search<'a> {
    host: &'a Host,
    machine: Option<u16>,
    library_path: Vec<PathBuf>,
    cache: OnceCell<Vec<u8>>,
}

impl<'a> Search<'a> {
    fn new(host: &'a Host, environment: &Environment, machine: Option<u16>) -> Self {
        let library_path = environment
            .get("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(std::env::split_paths);
        Self {
            host,
            machine,
            library_path: library_path.take(MAX_DIRECTORIES).collect(),
            cache: OnceCell::new(),
        }
    }

    fn find(
        &self,
        name: &str,
        rpath: &[PathBuf],
        runpath: &[PathBuf],
    ) -> Option<(PathBuf, Dynamic)> {
        let load = |path: PathBuf| {
            let object = elf::read(&self.host.open_foreign(&path)?)?;
            self.machine
                .is_none_or(|machine| machine == object.machine)
                .then_some((path, object))
        };
        if name.contains('/') {
            return load(name.into());
        }
        let given = rpath.iter().chain(&self.library_path).chain(runpath);
        given
            .map(|directory| directory.join(name))
            .find_map(load)
            .or_else(|| self.cached(name).into_iter().find_map(load))
            .or_else(|| {
                DEFAULT_DIRECTORIES
                    .iter()
                    .map(|directory| Path::new(directory).join(name))
                    .find_map(load)
            })
    }

    /// Every format of ld.so.cache holds full paths as C strings, which is all that is needed of it.
    fn cached(&self, name: &str) -> Vec<PathBuf> {
        let read = || {
            self.host
                .read_foreign(Path::new("/etc/ld.so.cache"), 16 << 20)
                .unwrap_or_default()
        };
        let (cache, ending) = (self.cache.get_or_init(read), format!("/{name}\0"));
        let path = |at: usize| {
            let directory = cache.get(..at)?.rsplit(|&byte| byte == 0).next()?;
            Some(Path::new(std::str::from_utf8(directory).ok()?).join(name))
        };
        memchr::memmem::find_iter(cache, &ending)
            .filter_map(path)
            .collect()
    }
}
