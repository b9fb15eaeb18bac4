//! What a Python program is certain to load, from the imports at the top of its script.

mod imports;
mod installation;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::program::{Binary, Program, is_python};
use crate::host::Host;
use crate::model::environment::Environment;
pub(super) use imports::imports_at_the_top;
use installation::Installation;

/// Packages that start PyTorch, and leave `MASTER_ADDR` to it.
const OF_PYTORCH: &str = "accelerate deepspeed lightning pytorch_lightning torch torchvision";
/// Modules whose import sets no variable of a stack's.
const HARMLESS: &str = "__future__ argparse collections copy csv dataclasses datetime functools \
    glob itertools json logging math matplotlib mpi4py numpy os pandas pathlib pickle random re \
    scipy shutil socket subprocess sys time typing warnings";
/// With any of these, mpi4py may load another MPI, or not start it.
const OF_MPI4PY: [&str; 3] = ["MPI4PY_LIBMPI", "MPI4PY_MPIABI", "MPI4PY_RC_INITIALIZE"];

/// What the interpreter is told to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target<'a> {
    File(&'a OsStr),
    Module(&'a str),
    Code(&'a str),
}

/// An interpreter's command line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PythonLine<'a> {
    interpreter: &'a OsStr,
    /// It is told to leave out the user's own packages.
    without_user_site: bool,
    pub target: Target<'a>,
    pub arguments: &'a [OsString],
}

impl<'a> PythonLine<'a> {
    /// `None` for any other command, and for an option that changes the search for packages.
    pub fn of(command: &'a [OsString]) -> Option<Self> {
        let (interpreter, mut words) = command.split_first()?;
        if !is_python(interpreter) {
            return None;
        }
        let mut without_user_site = false;
        loop {
            let (word, rest) = words.split_first()?;
            let mut line = Self {
                interpreter,
                without_user_site,
                target: Target::File(word),
                arguments: rest,
            };
            let Some(letters) = word.to_str().and_then(|word| word.strip_prefix('-')) else {
                return Some(line);
            };
            let option = letters.trim_start_matches(['b', 'B', 'O', 'q', 's', 'u', 'v']);
            without_user_site |= letters.strip_suffix(option)?.contains('s');
            words = rest;
            if option.is_empty() && !letters.is_empty() {
                continue;
            }
            let (letter, mut value) = option.split_at_checked(1)?;
            if value.is_empty() {
                value = words.first()?.to_str()?;
                words = words.get(1..)?;
            }
            line.target = match letter {
                "c" => Target::Code(value),
                "m" => Target::Module(value),
                "W" | "X" => continue,
                _ => return None,
            };
            (line.arguments, line.without_user_site) = (words, without_user_site);
            return Some(line.behind_mpi4py());
        }
    }

    /// `python -m mpi4py SCRIPT` only runs that script.
    fn behind_mpi4py(mut self) -> Self {
        if let (Target::Module("mpi4py"), [first, rest @ ..]) = (self.target, self.arguments) {
            if !first.as_encoded_bytes().starts_with(b"-") {
                (self.target, self.arguments) = (Target::File(first), rest);
            }
        }
        self
    }

    /// As messages call the program.
    pub fn name(&self) -> &'a OsStr {
        match self.target {
            Target::File(file) => file,
            Target::Module(module) => module.as_ref(),
            Target::Code(_) => self.interpreter,
        }
    }

    /// `None` if it is not seen to load a stack.
    pub(super) fn identify(&self, host: &Host, env: &Environment) -> Option<Program> {
        let find_installation = || Installation::of(host, self, env);
        let imports = match self.target {
            Target::File(file) => imports_at_the_top(&host.read_text(Path::new(file))?),
            Target::Code(code) => imports_at_the_top(code),
            Target::Module(module) => imports_of_module(host, &find_installation()?, module)?,
        };
        let Some(position) = imports.iter().position(|module| starts_mpi(module)) else {
            imports.iter().find(|module| is_in(OF_PYTORCH, module))?;
            find_installation()?.find(host, "torch/__init__.py")?;
            return Some(Program::PyTorch);
        };
        let has_another_mpi = env
            .text("LD_PRELOAD")
            .is_some_and(|list| list.contains("mpi"));
        if has_another_mpi || OF_MPI4PY.iter().any(|name| env.has(name)) {
            return None;
        }
        let mut linkage = find_installation()?.linkage_of_mpi4py(host, env)?;
        // The script may go on to load any other stack.
        linkage.incomplete = true;
        let mut earlier = imports.iter().take(position);
        Some(Program::Binary(Binary {
            linkage,
            without_preloads: None,
            loads_more: true,
            is_interpreted: true,
            may_change_variables: earlier.any(|module| !is_in(HARMLESS, module)),
        }))
    }

    /// Where Python looks for a package first.
    fn own_directory(&self, host: &Host) -> PathBuf {
        match self.target {
            Target::File(file) => host.real_path(Path::new(file)).with_file_name("."),
            Target::Module(_) | Target::Code(_) => ".".into(),
        }
    }
}

/// The module itself comes first, since its package is imported before it.
fn imports_of_module(host: &Host, python: &Installation, module: &str) -> Option<Vec<String>> {
    if module == "mpi4py.bench" {
        return Some(vec!["mpi4py.MPI".into()]);
    }
    let path = module.replace('.', "/");
    let file = python
        .find(host, &format!("{path}/__main__.py"))
        .or_else(|| python.find(host, &format!("{path}.py")))?;
    let mut imports = imports_at_the_top(&host.read_text(&file)?);
    if module.contains('.') || file.ends_with("__main__.py") {
        imports.insert(0, module.into());
    }
    Some(imports)
}

fn starts_mpi(module: &str) -> bool {
    module == "mpi4py.MPI" || module.starts_with("mpi4py.MPI.")
}

fn is_in(packages: &str, module: &str) -> bool {
    let package = module.split('.').next();
    packages.split(' ').any(|name| Some(name) == package)
}
