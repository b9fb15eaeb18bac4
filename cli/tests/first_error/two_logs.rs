//! The work is in one file, and the errors are in another.

use ucx_check_core::JobState;

use crate::{EXITED, GPU_MEMORY, NO_LIBRARY, NO_MODULE, OOM_KILL, brief, epochs, explain, raised};

#[test]
fn work_in_the_other_file_and_slurms_state_are_evidence() {
    let (work, crash) = (epochs(9), raised("KeyError: 1") + "cleaned up 3 files\n");
    for (logs, state, expected) in [
        ([&work, NO_MODULE], JobState::Unknown, "no-failure-seen"),
        ([&work, NO_LIBRARY], JobState::Unknown, "no-failure-seen"),
        (
            [&work, GPU_MEMORY],
            JobState::Unknown,
            "failed 1 gpu-out-of-memory",
        ),
        (
            ["", NO_LIBRARY],
            JobState::Failed(Some(127)),
            "failed 1 missing-library",
        ),
        (["", NO_LIBRARY], JobState::Stopped, "stopped"),
        (["", NO_MODULE], JobState::Completed, "no-failure-seen"),
        (["", &crash], JobState::Unknown, "failed 3"),
        (["", &crash], JobState::Completed, "no-failure-seen"),
        ([&work, ""], JobState::Failed(Some(1)), "failed"),
    ] {
        assert_eq!(
            brief(&explain(&logs, state)),
            expected,
            "{logs:?} {state:?}"
        );
    }
}

/// Each fault that is found, with its certainty.
fn causes_beside_work(errors: &[&str]) -> String {
    let explanation = explain(&[&epochs(40), &errors.concat()], JobState::Failed(Some(1)));
    let causes = explanation.causes.iter();
    let words = causes.map(|it| format!("{} {}", it.finding.id, it.certainty.as_str()));
    words.collect::<Vec<_>>().join(", ")
}

#[test]
fn an_error_that_programs_catch_is_in_doubt_where_the_work_is_in_another_log() {
    let full = "cp: error writing x: No space left on device\n";
    let caught = raised(GPU_MEMORY).replace("<module>", "train");
    let of_a_module = caught.replace(", in train", ", in _run_module_as_main");
    let no_package = raised("ModuleNotFoundError: No module named 'solver'");
    let thrown = "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA out of memory.\n";
    for (errors, expected) in [
        (vec![GPU_MEMORY], "gpu-out-of-memory likely"),
        (vec![&caught, EXITED], "gpu-out-of-memory likely"),
        (
            vec![GPU_MEMORY, full, &no_package],
            "software-environment sure",
        ),
        (vec![&caught, &raised("KeyError: 'label'")], ""),
        (vec![&raised(GPU_MEMORY), EXITED], "gpu-out-of-memory sure"),
        (vec![&of_a_module], "gpu-out-of-memory sure"),
        (
            vec![full, "Fatal error in internal_Init: Other MPI error\n"],
            "",
        ),
        (vec![thrown], "gpu-out-of-memory sure"),
        (vec![OOM_KILL], "out-of-memory sure"),
    ] {
        assert_eq!(causes_beside_work(&errors), expected, "{errors:?}");
    }
}
