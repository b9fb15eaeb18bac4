//! What a binary and its own libraries are able to do, told from the functions that they import.
//!
//! What they will do cannot be seen before the exec. But a program that imports no way to set a
//! variable sets none, whatever its input says, and one that cannot start another starts none.

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::host::Host;

const SET_A_VARIABLE: [&str; 3] = ["setenv", "putenv", "MPI_T_cvar_write"];
const LOAD_MORE_CODE: [&str; 2] = ["dlopen", "dlmopen"];
/// Those of the C library, and of the runtimes of GNU's and Intel's Fortran.
const START_A_PROGRAM: &str = "system popen posix_spawn posix_spawnp execl execle execlp execv \
    execve execvp execvpe fexecve _gfortran_system _gfortran_system_sub \
    _gfortran_execute_command_line_i4 _gfortran_execute_command_line_i8 system_ systemqq_ \
    for_execute_command_line";
/// Parts of the names that start MPI from C, Fortran and C++, in lower case.
const START_MPI: [&str; 4] = [
    "mpi_init",
    "mpi_session_init",
    "mpi4init",
    "mpi11init_thread",
];

/// How many bytes are searched for a word. More could use up a look's time on a cold file system.
const MAX_SEARCHED: u64 = 32 << 20;

/// The program and its libraries, less those of the stacks and of the compiler.
pub(crate) struct OwnCode<'a> {
    host: &'a Host,
    files: Vec<PathBuf>,
    /// Some library was not found.
    is_incomplete: bool,
    /// `None` if those of some file cannot be read, so that anything is possible.
    imports: OnceCell<Option<Vec<String>>>,
}

impl<'a> OwnCode<'a> {
    pub fn new(host: &'a Host, files: Vec<PathBuf>, is_incomplete: bool) -> Self {
        Self {
            host,
            files,
            is_incomplete,
            imports: OnceCell::new(),
        }
    }

    fn read_imports(&self) -> Option<Vec<String>> {
        if self.is_incomplete {
            return None;
        }
        let mut imports = Vec::new();
        for file in &self.files {
            imports.extend(self.host.imports_of(file)?);
        }
        Some(imports)
    }

    fn may_import(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        match self.imports.get_or_init(|| self.read_imports()) {
            Some(imports) => imports.iter().any(|name| is_wanted(name)),
            None => true,
        }
    }

    /// By itself, or through code that it loads.
    pub fn may_start_a_program(&self) -> bool {
        self.may_import(|name| START_A_PROGRAM.split(' ').any(|known| known == name))
            || self.may_load_more_code()
    }

    fn may_load_more_code(&self) -> bool {
        self.may_import(|name| LOAD_MORE_CODE.contains(&name))
    }

    pub fn may_start_mpi(&self) -> bool {
        let starts_mpi = |name: &str| {
            let name = name.to_ascii_lowercase();
            START_MPI.iter().any(|part| name.contains(part))
        };
        self.may_import(starts_mpi) || self.may_load_more_code()
    }

    /// Whether it, or code that it loads or starts, may give any variable a value of its own.
    pub fn may_set_any_variable(&self) -> bool {
        self.may_import(|name| SET_A_VARIABLE.contains(&name)) || self.may_start_a_program()
    }

    /// Whether it may do so, and also has this part of a variable's name.
    pub fn is_likely_to_set(&self, name: &str) -> bool {
        self.may_set_any_variable() && self.may_have_text(name)
    }

    /// A program that is too large to search may have any. Of the libraries the largest are left out,
    /// since they are a vendor's, such as cuBLAS, and not the user's own.
    pub fn may_have_text(&self, text: &str) -> bool {
        let length = |file: &PathBuf| self.host.length_of(file).unwrap_or(0);
        let mut files = self.files.clone();
        let Some((program, libraries)) = files.split_first_mut() else {
            return true;
        };
        if length(program) > MAX_SEARCHED {
            return true;
        }
        libraries.sort_by_cached_key(length);
        let find = |piece: &[u8]| memchr::memmem::find(piece, text.as_bytes());
        let mut searched = 0;
        for file in &files {
            searched = length(file).saturating_add(searched);
            if searched > MAX_SEARCHED {
                break;
            }
            if self.host.search_file(file, find).is_some() {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_a_word_is_bounded() {
        let tree = crate::host::tree::Tree::new();
        let large = "word".to_owned() + &" ".repeat(32 << 20);
        for (path, text) in [("/small", "word"), ("/other", "none"), ("/large", &large)] {
            tree.write(path, text);
        }
        for (files, word, expected) in [
            ("/other /large /small", "word", true),
            ("/other /large", "word", false),
            ("/large", "absent", true),
        ] {
            let host = tree.host();
            let code = OwnCode::new(&host, files.split(' ').map(PathBuf::from).collect(), false);
            assert_eq!(code.may_have_text(word), expected, "{files}");
        }
    }
}
