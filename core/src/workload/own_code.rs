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

    pub fn may_start_a_program(&self) -> bool {
        self.may_import(|name| START_A_PROGRAM.split(' ').any(|known| known == name))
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
        self.may_import(|name| SET_A_VARIABLE.contains(&name))
            || self.may_load_more_code()
            || self.may_start_a_program()
    }

    /// Whether it may do so, and also has this part of a variable's name.
    pub fn is_likely_to_set(&self, name: &str) -> bool {
        self.may_set_any_variable() && self.has_text(name)
    }

    pub fn has_text(&self, text: &str) -> bool {
        let find = |piece: &[u8]| memchr::memmem::find(piece, text.as_bytes());
        self.files
            .iter()
            .any(|file| self.host.search_file(file, find).is_some())
    }
}
