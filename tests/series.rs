//! `make test-series`: Debian's other Slurm series, each with the plugin and the command that were built in its own root.

use std::process::Command;

use lab::common::cloud_job;
use lab::{Plan, assert_has, assert_lacks, built, fault, healthy, succeed};

const NAMES: &str = "'10.77.0.11 ec0' '10.77.0.12 ec1'";

macro_rules! on_each_series {
    ($($name:ident),*) => {
        mod slurm_20_11 { $(#[test] fn $name() { lab::common::$name(Some("bullseye")) })* }
        mod slurm_24_11 { $(#[test] fn $name() { lab::common::$name(Some("trixie")) })* }
    };
}

on_each_series!(
    memlock_reaches_every_task,
    options_beat_variables_and_are_the_defaults_of_steps,
    a_step_that_has_to_wait_for_another,
    a_healthy_cloud_launch_is_untouched,
    unresolved_names_get_the_controllers_addresses,
    a_task_that_cannot_start_is_told_why_while_the_others_wait,
    a_failed_step_is_explained_from_its_output,
    a_firewalled_job_is_told_why_while_it_hangs,
    worlds_of_one_behind_a_wrapper_are_told,
    a_healthy_job_that_is_watched_is_untouched,
    a_refusal_ends_the_whole_step,
    a_refusal_ends_the_launcher_too
);

#[test]
fn address_family_0_word_for_word_on_20_11() {
    let setup =
        format!("touch $LAB/etc/no-nodeaddr; hosts 'ctl ec0 ec1' {NAMES}; other_cluster_name");
    let scenario = fault(
        "slurm-node-address",
        &cloud_job("srun hostname | sed s/^/up:/"),
    )
    .suite("bullseye")
    .cloud("cloud_dns");
    scenario
        .setup(&setup)
        .silently("slurm_get_port: Address family '0' not supported")
        .proof("up:ec1")
        .is_fixed();
}

/// The controller fills a job's addresses once, and keeps an empty one for a NodeAddr that it cannot resolve then.
#[test]
fn address_family_0_from_the_controller_on_24_11() {
    let setup = "on ctl 'scontrol update nodename=ec[0-1] state=power_up
            until [[ $(sinfo -h -p cloud -o %t) == idle ]]; do sleep 0.2; done; scontrol update nodename=ec1 nodeaddr=nowhere'";
    let scenario = fault(
        "slurm-node-address",
        "srun -p cloud -N2 hostname | sed s/^/up:/",
    )
    .suite("trixie");
    let scenario = scenario
        .cloud("")
        .conf("MessageTimeout=60")
        .setup(setup)
        .proof("up:ec1");
    scenario
        .silently("Address family '0' not supported")
        .is_refused(&["ec1: refused", "address family 0"]);
}

// The MPICH of Debian 11 uses neither UCX nor /dev/shm, so these faults do not stop it.

#[test]
fn a_wrapped_rank_that_refuses_ends_the_mpiexec_of_mpich_4_2() {
    lab::common::a_wrapped_rank_that_refuses_ends_mpiexec(Some("trixie"));
}

#[test]
fn a_held_finding_is_told_once_a_task_fails_on_24_11() {
    lab::common::a_held_finding_is_told_once_a_task_fails(Some("trixie"));
}

#[test]
fn a_held_finding_is_told_once_a_task_fails_on_20_11() {
    let launch = "OMPI_MCA_pml=ucx srun --mpi=pmix $OMPI";
    lab::common::a_held_finding_is_told_once_it_fails(Some("bullseye"), launch);
}

#[test]
fn open_mpi_5_gets_pmix() {
    fault("pmi-mismatch", "srun -N2 $OMPI")
        .suite("trixie")
        .silently("OK n=1 ")
        .is_fixed();
}

#[test]
fn open_mpi_5_needs_no_protocol_for_one_task() {
    let scenario = healthy("srun -n1 $OMPI")
        .suite("trixie")
        .conf("MpiDefault=pmi2")
        .proof("OK n=1 ");
    assert_lacks(&scenario.still_works(), "ucx-check:");
}

#[test]
fn open_mpi_5_accepts_the_repairs_of_a_bridge_and_a_full_shm() {
    let cluster = Plan {
        suite: Some("trixie"),
        ..Plan::default()
    }
    .start()
    .plugged("");
    // This release cannot pair interfaces that have addresses of both families.
    cluster.setup("on 'n1 n2' 'ip -6 addr flush eth0'; bridge 'n1 n2' docker0 172.17.0.1/16; fill n2 /dev/shm");
    let job = "srun -N2 --ntasks-per-node=2 $OMPI; batch -N2 -n4 --ntasks-per-node=2 '$MPIRUN -n 4 $OMPI'";
    let text = cluster.run(job).text;
    assert!(
        text.lines().count() == 2
            && text
                .lines()
                .all(|line| line.starts_with("ALLREDUCE OK n=4 ")),
        "{text}"
    );
}

#[test]
fn a_plugin_for_another_series_does_nothing() {
    // 20.11 has no version check of its own.
    let cluster = Plan {
        suite: Some("bullseye"),
        ..Plan::default()
    }
    .start();
    cluster.setup("sed -i 's/20\\.1/21.1/g' $LAB/spank_ucx_check.so");
    cluster.stack("required $LAB/spank_ucx_check.so");
    assert_eq!(
        cluster
            .run("ulimit -l 64; srun -w n1 sh -c 'ulimit -Sl'")
            .text,
        "64\n"
    );
    assert_has(
        &cluster.log("n1"),
        &["built for Slurm 21.11, and this is Slurm 20.11"],
    );
}

#[test]
fn the_plugin_needs_nothing_newer_than_glibc_2_28() {
    let symbols = succeed(
        Command::new("objdump")
            .arg("-T")
            .arg(built("suites/bullseye/spank_ucx_check.so")),
    );
    // A weak symbol is one that Rust's library does without where it is absent.
    let needed = symbols
        .lines()
        .filter(|line| line.contains("*UND*") && !line.contains(" w "));
    let minors: Vec<u32> = needed
        .filter_map(|line| {
            line.split_once("GLIBC_2.")?
                .1
                .split(['.', ')', ' '])
                .next()?
                .parse()
                .ok()
        })
        .collect();
    assert!(
        !minors.is_empty() && minors.iter().all(|&minor| minor <= 28),
        "{symbols}"
    );
}

#[test]
fn a_series_that_is_too_new_fails_the_build_unless_overridden() {
    let prefix = tempfile::tempdir().unwrap();
    let future = "mkdir $0/include; cp -r /usr/include/slurm $0/include; sed -i 's/\\(define SLURM_VERSION_NUMBER\\) 0x.*/\\1 0x1b0500/' $0/include/slurm/*.h";
    succeed(Command::new("sh").args(["-ec", future]).arg(prefix.path()));
    let script = std::fs::read_dir(built("release/build"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let script = script
        .filter(|path| path.to_string_lossy().contains("spank-ucx-check"))
        .map(|path| path.join("build-script-build"));
    let script = script
        .filter(|path| path.exists())
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .unwrap();
    let said = |allow: &str| {
        let mut build = Command::new(&script);
        let output = build
            .env("SLURM_PREFIX", prefix.path())
            .env("SLURM_ALLOW_UNKNOWN_SERIES", allow)
            .env_remove("OUT_DIR")
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_has(
        &said(""),
        &[
            "Slurm 27.05 is newer than 26.05",
            "SLURM_ALLOW_UNKNOWN_SERIES=1",
        ],
    );
    assert_has(&said("1"), &["SLURM_SERIES=27.05"]);
}
