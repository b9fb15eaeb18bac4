//! `make test-packages`: what an administrator installs.

use std::path::{Path, PathBuf};
use std::process::Command;

use lab::{
    Cluster, Plan, assert_has, assert_lacks, built, debian_root, own_suite, project, succeed,
};

const STILL_LISTED: [&str; 2] = ["still told to load it", "plugstack.conf:"];

fn package(ending: &str) -> PathBuf {
    let files = std::fs::read_dir(project().join("target"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .into_iter()
        .find(|file| file.extension().is_some_and(|own| own == ending))
        .expect("make deb rpm")
}

fn series() -> String {
    let version = sh("dpkg-query -W -f '${Version}' slurmd", &[]);
    version.split('.').take(2).collect::<Vec<_>>().join(".")
}

fn sh(script: &str, arguments: &[&Path]) -> String {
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

/// A cluster in a clean root of this machine's release, with a broken node and the package at hand.
fn clean_cluster(place: &Path, package: &Path) -> Cluster {
    let root = place.join("root");
    sh(
        "cp -a $1 $2; mkdir $2/root/target; cp $3 $2/root/target",
        &[&debian_root(&own_suite()), &root, package],
    );
    let cluster = Plan {
        root: Some(root),
        ..Plan::default()
    }
    .start();
    // The lab's Slurm reads its files from its own directory, where a real one's is /etc/slurm.
    cluster.setup("on n2 'chmod 755 /dev/shm'; rm $LAB/bin/ucx-check $LAB/spank_ucx_check.so; ln -sf /etc/slurm/plugstack.conf $LAB/etc");
    cluster
}

#[test]
fn the_deb_is_switched_on_as_the_readme_says_and_a_broken_job_runs() {
    let clean = tempfile::tempdir_in(project().join("target")).unwrap();
    let cluster = clean_cluster(clean.path(), &package("deb"));
    // The nodes write the output, since srun can drop that of a step with a killed task.
    let script = "srun -K -N2 --mpi=pmi2 -o out.%t $MPICH; cat out.*; rm out.*";
    let job = || cluster.run(script).text;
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
        output.text
    };
    administer(install);
    assert_lacks(&cluster.run("srun --help").text, "ucx-check");
    administer(audit);
    administer(doctor);
    assert_has(&job(), &["Permission denied"]);
    assert_has(&cluster.log("n2"), &["mode=audit fault=shm-unusable"]);
    administer(fix);
    assert_has(&job(), &["ALLREDUCE OK n=2 "]);
    assert_lacks(&administer(&format!("{install} --reinstall")), "WARNING");
    assert_has(&administer("dpkg -r ucx-check"), &STILL_LISTED);
}

/// The root is Debian's, so rpm knows of none of its libraries.
#[test]
fn the_rpm_is_installed_by_rpm_and_a_broken_job_runs() {
    let clean = tempfile::tempdir_in(project().join("target")).unwrap();
    let cluster = clean_cluster(clean.path(), &package("rpm"));
    let root = clean.path().join("root");
    let rpm = "rpm --root $1 --dbpath /var/lib/rpm --nodeps 2>&1";
    sh(
        &format!("{rpm} --force-debian -i $2"),
        &[&root, &package("rpm")],
    );
    let switch_on = "sed 's/^# optional/optional/; s/=audit$/=fix/' /etc/slurm/plugstack.conf.d/ucx-check.conf >/etc/slurm/plugstack.conf";
    assert_eq!(cluster.root("ctl", switch_on).status, Some(0));
    assert_has(
        &cluster.run("srun -K -N2 --mpi=pmi2 $MPICH").text,
        &[lab::OK],
    );
    assert_has(
        &sh(&format!("{rpm} --force-debian -e ucx-check"), &[&root]),
        &STILL_LISTED,
    );
}

#[test]
fn neither_package_can_stay_beside_another_series() {
    let series = series();
    let deb = sh("dpkg-deb -f $1 Depends Breaks", &[&package("deb")]);
    let rpm = sh("rpm -qp --conflicts $1", &[&package("rpm")]);
    for (listing, tie) in [
        (&deb, format!("slurm-wlm-basic-plugins (>= {series})")),
        (&deb, format!("slurm-smd (>> {series}.9999)")),
        (&rpm, format!("slurm < {series}\nslurm > {series}.9999")),
    ] {
        assert_has(listing, &[&tie]);
    }
}

#[test]
fn the_static_command_runs_with_no_library_at_all() {
    let root = tempfile::tempdir().unwrap();
    let script =
        "cp $1 $2/ucx-check; echo 'Too many open files' | chroot $2 /ucx-check explain || true
        chroot $2 /ucx-check node --probe 2>&1 || true";
    let text = sh(script, &[&built("ucx-check-static"), root.path()]);
    assert_has(&text, &["other-rlimit", "a static build cannot load UCX"]);
}

/// Only the headers' place matters, and no compiler is run.
#[test]
fn a_build_for_one_slurm_is_not_redone_for_another_unasked() {
    let place = tempfile::tempdir().unwrap();
    let script = r#"cd $2; mkdir target; make() { env -u SLURM_PREFIX -u MAKEFLAGS make -s -f $Makefile "$@" 2>&1; }; Makefile=$1/Makefile
        make plugin CARGO=true SLURM_PREFIX=/opt/a >/dev/null
        make plugin CARGO='printenv SLURM_PREFIX #'
        make install CARGO=none SLURM_PREFIX=/opt/b || true"#;
    assert_has(
        &sh(script, &[project(), place.path()]),
        &["chooses.\n/opt/a\n", "built for another Slurm"],
    );
}

#[test]
fn both_packages_name_their_series_and_hold_the_manual() {
    let series = series();
    for listing in [
        sh("dpkg-deb -f $1 Version; dpkg-deb -c $1", &[&package("deb")]),
        sh("rpm -qpil $1", &[&package("rpm")]),
    ] {
        assert_has(
            &listing,
            &[
                &format!("0.1.0+slurm{series}\n"),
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
