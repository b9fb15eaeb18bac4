//! A line of a script fails, and the script goes on.

use ucx_check_core::JobState;

use crate::{CANCELLED, EXITED, NO_LIBRARY, NO_MODULE, assert_each, epochs, explain, raised};

#[test]
fn a_failed_set_up_is_the_cause_only_of_what_it_leads_to() {
    let no_package = raised("ModuleNotFoundError: No module named 'h5py'");
    let no_input = raised("FileNotFoundError: [Errno 2] No such file or directory: 'in.dat'");
    assert_each(&[
        (
            &[NO_MODULE, &epochs(300), &no_package],
            "failed 1 software-environment",
        ),
        (
            &[NO_MODULE, "job: line 5: solver: command not found\n"],
            "failed 1 software-environment",
        ),
        (&[NO_MODULE, NO_LIBRARY], "failed 1 software-environment"),
        (&[NO_MODULE, &no_input], "failed 4"),
        (&[NO_MODULE, CANCELLED], "stopped"),
        (
            &[
                "job: line 2: activate: No such file or directory\n",
                &no_input,
            ],
            "failed 4",
        ),
        (
            &[
                "a.c:3: error: no type\nmake: *** [a.o] Error 1\n",
                "error: execve(): ./a: No such file or directory\n",
            ],
            "failed 1",
        ),
        (
            &["slurmstepd: error: Unable to move pid 7 to init root cgroup (null)\n"],
            "no-failure-seen",
        ),
        (&[NO_LIBRARY, &no_input], "failed 4"),
        (
            &["job: line 2: Export: command not found\n", &no_package],
            "failed 4 software-environment",
        ),
    ]);
}

#[test]
fn the_status_of_a_missing_library_outweighs_that_of_an_earlier_step() {
    let log = [
        EXITED,
        NO_LIBRARY,
        "-----\nPrimary job  terminated normally, but 1 process returned\n",
    ]
    .concat();
    for (status, expected) in [(127, "sure"), (1, "likely")] {
        let explanation = explain(&[&log], JobState::Failed(Some(status)));
        assert_eq!(explanation.causes[0].certainty.as_str(), expected);
    }
}

#[test]
fn a_program_that_did_not_load_gives_way_to_a_later_ones_fault() {
    let no_driver = "CUDA error: CUDA driver version is insufficient for CUDA runtime version\n";
    let by_mpirun = "mpirun detected that one or more processes exited with non-zero status\n";
    let by_srun = "srun: error: n2: task 1: Exited with exit code 127\n";
    for (end, state, line) in [
        ("", JobState::Unknown, 2),
        ("", JobState::Failed(Some(1)), 2),
        (by_mpirun, JobState::Failed(Some(1)), 2),
        // One rank does without a GPU, and another does not load.
        (by_mpirun, JobState::Failed(Some(127)), 1),
        (by_mpirun, JobState::Unknown, 1),
        (by_srun, JobState::Failed(Some(137)), 1),
    ] {
        let log = format!("{NO_LIBRARY}{no_driver}{end}");
        let first = explain(&[&log], state).first_error.unwrap();
        assert_eq!(first.line, line, "{state:?}: {log}");
    }
}

#[test]
fn a_failed_module_is_blamed_only_for_a_program_that_mpiexec_sought_on_path() {
    for (program, expected) in [
        ("solver", "failed 1 software-environment"),
        ("./solver", "failed 2 path-unusable"),
        ("/home/u/solver", "failed 2 path-unusable"),
    ] {
        let error = format!(
            "[proxy:0:0@n1] HYDU_create_process (utils/launch/launch.c:73): execvp error on file {program} (No such file or directory)\n"
        );
        let no_command = "job: line 4: module: command not found\n";
        assert_each(&[
            (&[NO_MODULE, &error], expected),
            (&[no_command, &error], expected),
        ]);
    }
}

/// mpirun says in one sentence that it has failed, and why.
fn of_mpirun(what: &str) -> String {
    format!(
        "-----\nmpirun was unable to launch the specified application as it could not {what}\n\n\
        while attempting to start process rank 0.\n-----\n"
    )
}

#[test]
fn a_failed_set_up_still_accounts_for_a_program_that_mpirun_does_not_find() {
    let end = of_mpirun("find an executable:\n\nExecutable: solver\nNode: n1");
    let no_directory = "job: line 3: cd: /w/run: No such file or directory\n";
    assert_each(&[
        (&[NO_MODULE, &end], "failed 1 software-environment"),
        (&[no_directory, &end], "failed 1 path-unusable"),
    ]);
}

#[test]
fn a_helper_that_did_not_start_is_not_blamed_where_a_launcher_could_not_start_its_program() {
    let ends = [
        of_mpirun("access\nor execute an executable:\n\nExecutable: /w/app\nNode: n1"),
        of_mpirun("find an\nexecutable:\n\nExecutable: /w/app\nNode: n1"),
        of_mpirun("change to the\nspecified working directory:\n\nWorking directory: /w\nNode: n1"),
        "-----\nOpen MPI tried to fork a new process via the \"execve\" system call but\nfailed.\n"
            .into(),
        "[proxy:0:0@n1] HYDU_create_process (launch.c:73): execvp error on file /w/app (Permission denied)\n".into(),
        format!("slurmstepd: error: execve(): /w/app: Permission denied\n{}", EXITED.replace("code 1", "code 13")),
    ];
    for end in ends {
        for state in [JobState::Unknown, JobState::Failed(Some(132))] {
            let explanation = explain(&[&format!("{NO_LIBRARY}{end}")], state);
            let causes = explanation.causes.iter();
            let ids: Vec<_> = causes.map(|it| it.finding.id.to_string()).collect();
            assert_eq!(ids, ["path-unusable"], "{state:?}: {end}");
        }
    }
}
