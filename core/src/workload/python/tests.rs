//! Python's command line, the top of a script, and described environments.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::host::tree::Tree;
use crate::properties::seeded;

const MPI: &str = "from mpi4py import MPI\n";

/// A conda environment with MPICH, a virtual one with a wheel, and the system's with Open MPI.
fn tree() -> Tree {
    let tree = Tree::new();
    tree.elf("/lib/libmpich.so.12", &[], "");
    tree.elf("/lib/libopen-pal.so.40", &[], "");
    tree.elf("/lib/libmpi.so.40", &["/lib/libopen-pal.so.40"], "");
    let package = |place: &str, modules: &[(&str, &str)]| {
        tree.write(&format!("{place}/mpi4py/__init__.py"), "");
        for (name, library) in modules {
            tree.elf(&format!("{place}/mpi4py/MPI.{name}.so"), &[library], "");
        }
    };
    for prefix in ["/conda", "/usr"] {
        tree.script(&format!("{prefix}/bin/python3.12"), "");
        tree.link(&format!("{prefix}/bin/python"), "python3.12");
    }
    package(
        "/conda/lib/python3.12/site-packages",
        &[("cpython", "/lib/libmpich.so.12")],
    );
    tree.write("/conda/lib/python3.12/site-packages/torch/__init__.py", "");
    package(
        "/usr/lib/python3/dist-packages",
        &[("cpython", "/lib/libmpi.so.40")],
    );
    package(
        "/h/.local/lib/python3.12/site-packages",
        &[("cpython", "/lib/libmpich.so.12")],
    );
    for (venv, system) in [("/wheel", false), ("/bare", false), ("/shared", true)] {
        tree.script(&format!("{venv}/bin/python"), "");
        let settings =
            format!("home = /usr/bin\ninclude-system-site-packages = {system}\nversion = 3.12.1\n");
        tree.write(&format!("{venv}/pyvenv.cfg"), &settings);
    }
    let both = [
        ("mpich.cpython", "/lib/libmpich.so.12"),
        ("openmpi.cpython", "/lib/libmpi.so.40"),
    ];
    package("/wheel/lib/python3.12/site-packages", &both);
    tree.write("/w/mpi.py", MPI);
    tree
}

fn seen(tree: &Tree, line: &str, variables: &str) -> String {
    let command: Vec<OsString> = line
        .split(' ')
        .map(|word| word.replace('~', " ").into())
        .collect();
    match Program::identify(&tree.host(), &command, &Environment::from_words(variables)) {
        Program::Binary(binary) => {
            let doubt = if binary.may_change_variables { "?" } else { "" };
            format!("{}{doubt}", binary.linkage.names().next().unwrap())
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn the_mpi_is_that_of_the_interpreters_own_environment() {
    let tree = tree();
    tree.write("/shadow/mpi.py", MPI);
    tree.write("/shadow/mpi4py.py", "");
    tree.write("/w/tool/__main__.py", MPI);
    for (line, variables, expected) in [
        ("python /w/mpi.py", "PATH=/conda/bin", "libmpich.so.12"),
        (
            "/usr/bin/python -uB -W ignore /w/mpi.py -c",
            "",
            "libmpi.so.40",
        ),
        ("/usr/bin/python /w/mpi.py", "HOME=/h", "libmpich.so.12"),
        ("/usr/bin/python -s /w/mpi.py", "HOME=/h", "libmpi.so.40"),
        (
            "/usr/bin/python /w/mpi.py",
            "PYTHONPATH=/conda/lib/python3.12/site-packages",
            "libmpich.so.12",
        ),
        ("/wheel/bin/python /w/mpi.py", "", "libmpi.so.40"),
        ("/shared/bin/python /w/mpi.py", "", "libmpi.so.40"),
        ("/usr/bin/python -m mpi4py /w/mpi.py", "", "libmpi.so.40"),
        ("/usr/bin/python -mmpi", "PYTHONPATH=/w", "libmpi.so.40"),
        ("/usr/bin/python -m tool", "PYTHONPATH=/w", "libmpi.so.40?"),
        (
            "/usr/bin/python -c import~os,mpi4py.MPI;print(1)",
            "",
            "libmpi.so.40",
        ),
        (
            "/usr/bin/python -c import~settings,mpi4py.MPI",
            "",
            "libmpi.so.40?",
        ),
        (
            "/conda/bin/python -c import~torch.distributed",
            "",
            "PyTorch",
        ),
        ("/usr/bin/python -c import~torch", "", "Opaque"),
        ("/usr/bin/python -c import~mpi4py", "", "Opaque"),
        ("/usr/bin/python -I /w/mpi.py", "", "Opaque"),
        ("/usr/bin/python /shadow/mpi.py", "", "Opaque"),
        (
            "/usr/bin/python /w/mpi.py",
            "MPI4PY_RC_INITIALIZE=0",
            "Opaque",
        ),
        ("/bare/bin/python /w/mpi.py", "HOME=/h", "Opaque"),
        ("/usr/bin/python -", "", "Opaque"),
    ] {
        assert_eq!(seen(&tree, line, variables), expected, "{line} {variables}");
    }
}

#[test]
fn a_wheel_takes_the_environments_mpi_before_the_systems() {
    let tree = tree();
    tree.elf("/wheel/lib/libmpi.so.12", &[], "");
    assert_eq!(
        seen(&tree, "/wheel/bin/python /w/mpi.py", ""),
        "libmpich.so.12"
    );
}

#[test]
fn only_unconditional_imports_at_the_top_count() {
    for (script, expected) in [
        (
            "\u{feff}#!/bin/python\r\n\"\"\"Doc\r\nimport no\"\"\"\r\n\r\nimport a.b as c, d\r\n",
            "a.b d",
        ),
        (
            "from a import (b,  # c\n    d as e,\n)\nimport \\\n f; import g",
            "a.b a.d f g",
        ),
        ("import a\nx = 1\nimport b", "a"),
        ("try:\n    import a", ""),
        ("if x: import a", ""),
        ("# import a\n  # b\nimportant = 1\nimport c", ""),
        ("'''open\nimport a", ""),
    ] {
        assert_eq!(imports_at_the_top(script).join(" "), expected, "{script}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn an_import_is_seen_unless_a_statement_stands_before_it(
        lines in prop::collection::vec(select(vec![
            "", "# import x", "import os", "from a import (b,\n c)", "r'''x; y\n'''", "x = 1", "if x:", "def f():",
        ]), 0..6),
        end in select(vec!["\n", "\r\n"]),
    ) {
        let script = format!("{}\n{MPI}", lines.join("\n")).replace('\n', end);
        let is_at_the_top = !lines.iter().any(|line| line.ends_with([':', '1']));
        prop_assert_eq!(imports_at_the_top(&script).contains(&"mpi4py.MPI".into()), is_at_the_top);
    }
}
