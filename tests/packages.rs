//! `make test-packages`: what an administrator installs.

use std::path::PathBuf;
use std::process::Command;

use lab::{Plan, assert_has, assert_lacks, debian_root, own_suite, project, succeed};

fn package(ending: &str) -> PathBuf {
    let files = std::fs::read_dir(project().join("target"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .into_iter()
        .find(|file| file.extension().is_some_and(|own| own == ending))
        .expect("make deb rpm")
}

fn sh(script: &str, arguments: &[&std::path::Path]) -> String {
    succeed(
        Command::new("bash")
            .args(["-ec", script, "-"])
            .args(arguments),
    )
}

/// The commands in the README's section on rolling out.
fn readme_commands() -> Vec<String> {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let block = readme
        .split_once("## Install")
        .unwrap()
        .1
        .split("```")
        .nth(1)
        .unwrap();
    block
        .lines()
        .skip(1)
        .map(|line| line.split("  #").next().unwrap().replace("sudo ", ""))
        .collect()
}

#[test]
fn the_deb_is_switched_on_as_the_readme_says_and_a_broken_job_runs() {
    let clean = tempfile::tempdir_in(project().join("target")).unwrap();
    let root = clean.path().join("root");
    sh(
        "cp -a $1 $2; mkdir $2/root/target; cp $3 $2/root/target",
        &[&debian_root(&own_suite()), &root, &package("deb")],
    );
    let cluster = Plan {
        root: Some(root),
        ..Plan::default()
    }
    .start();
    // The lab's Slurm reads its files from its own directory, where a real one's is /etc/slurm.
    cluster.setup("on n2 'chmod 755 /dev/shm'; rm $LAB/bin/ucx-check $LAB/spank_ucx_check.so; ln -sf /etc/slurm/plugstack.conf $LAB/etc");
    let job = || cluster.run("srun -K -N2 --mpi=pmi2 $MPICH").text;
    assert_has(&job(), &["Permission denied"]);

    let [build, install, audit, doctor, fix] = &readme_commands()[..] else {
        panic!("the README's commands have changed")
    };
    assert_eq!(build, "make deb");
    let administer = |command: &str| {
        let output = cluster.root(
            "ctl",
            &format!("cd /root; export DEBIAN_FRONTEND=noninteractive; {command}"),
        );
        assert_eq!(output.status, Some(0), "{command}: {}", output.text);
    };
    administer(install);
    assert_lacks(&cluster.run("srun --help").text, "ucx-check");
    administer(audit);
    administer(doctor);
    assert_has(&job(), &["Permission denied"]);
    assert_has(&cluster.log("n2"), &["mode=audit fault=shm-unusable"]);
    administer(fix);
    assert_has(&job(), &["ALLREDUCE OK n=2 "]);
}

#[test]
fn both_packages_name_their_series_and_hold_the_manual() {
    let series = sh("slurmd -V | grep -oE '[0-9]+[.][0-9]+' | head -n 1", &[]);
    for listing in [
        sh("dpkg-deb -f $1 Version; dpkg-deb -c $1", &[&package("deb")]),
        sh("rpm -qpil $1", &[&package("rpm")]),
    ] {
        assert_has(
            &listing,
            &[
                &format!("0.1.0+slurm{series}"),
                "spank_ucx_check.so",
                "plugstack.conf.d/ucx-check.conf",
            ],
        );
        assert_has(
            &listing,
            &[
                "ucx-check.1",
                "ucx-check-faults.7",
                "spank_ucx_check.8",
                "completions/ucx-check",
                "_ucx-check",
            ],
        );
    }
}

#[test]
fn install_replaces_the_plugin_by_rename_and_uninstall_leaves_no_file() {
    let destination = tempfile::tempdir().unwrap();
    let script = r#"cd $1; run() { make -s "$1" CARGO=none DESTDIR="$2/a b" PREFIX=/opt/x >/dev/null; }
        run install $2; plugin=$(find $2 -name '*.so'); exec 3<"$plugin"; run install $2
        [[ ! /dev/fd/3 -ef $plugin ]] && echo renamed; "$2/a b/opt/x/bin/ucx-check" --version; run uninstall $2; find $2 -type f"#;
    assert_eq!(
        sh(script, &[project(), destination.path()]),
        "renamed\nucx-check 0.1.0\n"
    );
}
