//! What is said unasked of a failed job's output.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use ucx_check_core::internal::logs::{Reading, likely_fault};
use ucx_check_core::{FaultId, Finding, JobState};

const NO_LIBRARY: &str = "./app: error while loading shared libraries: libmesh.so.2: cannot open \
    shared object file: No such file or directory\n";
const NO_DIRECTORY: &str = "slurmstepd-n2: error: couldn't chdir to `/proj/a': No such file or \
    directory: going to /tmp instead\n";
const CANCELLED: &str = "slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT \
    2026-01-01T00:00:00 ***\nsrun: error: n1: task 0: Terminated\n";
const OWN_ERROR: &str = "Traceback (most recent call last):\n  File \"fit.py\", line 3, in \
    <module>\nZeroDivisionError: division by zero\n";

fn exited(status: u8) -> String {
    format!("srun: error: n2: task 1: Exited with exit code {status}\n")
}

fn sure(lines: &[&str]) -> Vec<Finding> {
    Reading::of(&[lines.concat()], JobState::Failed(None)).sure
}

#[test]
fn a_stated_fault_is_told_with_its_node_and_value() {
    for (lines, fault, words) in [
        (
            [&exited(127), NO_LIBRARY, CANCELLED],
            FaultId::MissingLibrary,
            "n2 lacks libmesh.so.2",
        ),
        (
            [
                NO_DIRECTORY,
                "sh: 1: cannot open mesh.in: No such file\n",
                CANCELLED,
            ],
            FaultId::PathUnusable,
            "n2 cannot enter the working directory /proj/a",
        ),
        (
            [
                NO_DIRECTORY,
                "slurmstepd-n2: error: execve(): ./app: No such file or directory\n",
                "",
            ],
            FaultId::PathUnusable,
            "n2 cannot enter the working directory /proj/a",
        ),
        (
            [
                "slurmstepd-n2: error: execve(): bad interpreter(/bin/sh\r): No such file\n",
                "",
                "",
            ],
            FaultId::PathUnusable,
            "DOS line ends",
        ),
        (
            [
                "srun: error: Unable to create step for job 7: ",
                "More processors requested than permitted\n",
                "",
            ],
            FaultId::StepExceedsAllocation,
            "more tasks or CPUs than the job holds",
        ),
        (
            [
                "Traceback (most recent call last):\n",
                "ValueError: Error initializing torch.distributed using env:// rendezvous: ",
                "environment variable MASTER_PORT expected, but not set\n",
            ],
            FaultId::RendezvousFailure,
            "needs MASTER_PORT",
        ),
    ] {
        let found = sure(&lines);
        assert_eq!(found.len(), 1, "{lines:?}");
        assert_eq!(found[0].id, fault);
        assert!(found[0].message.contains(words), "{}", found[0].message);
    }
}

#[test]
fn a_cause_is_told_from_the_head_of_a_log_that_shows_no_other_end() {
    let noise = "waiting for rank 1\n".repeat(5000);
    assert_eq!(sure(&[NO_LIBRARY, &noise])[0].id, FaultId::MissingLibrary);
}

#[test]
fn a_symptom_is_told_only_when_a_stack_could_not_start() {
    let symptom =
        "ib_iface.c:690 UCX ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory\n";
    let start = "Abort(1) on node 0: Fatal error in PMPI_Init: Other MPI error\n";
    assert_eq!(sure(&[symptom, start])[0].id, FaultId::MemlockLimit);
    assert!(sure(&[symptom, &exited(1)]).is_empty());
    let second_try = "epoch 1\nepoch 2\nepoch 3\n";
    assert!(sure(&[symptom, start, second_try, OWN_ERROR]).is_empty());
    let of_a_peer = "  File \"c10d.py\", line 9, in init_process_group\n\
        [c10d] The client socket has timed out after 60s\n";
    assert!(sure(&[of_a_peer]).is_empty());
}

#[test]
fn a_job_that_failed_by_itself_gets_no_line() {
    let alone = "MPI startup(): PMI server not found. Please set I_MPI_PMI_LIBRARY variable\n";
    let long_run = "step done\n".repeat(5000);
    for lines in [
        [OWN_ERROR, &exited(1), ""],
        [CANCELLED, "", ""],
        [NO_LIBRARY, OWN_ERROR, &exited(1)],
        [NO_LIBRARY, &long_run, CANCELLED],
        [NO_DIRECTORY, "the mesh is not closed\n", &exited(1)],
        [
            NO_DIRECTORY,
            "sh: 1: cannot open /in/mesh: No such file\n",
            &exited(2),
        ],
        [NO_DIRECTORY, CANCELLED, ""],
        [alone, "the mesh is not closed\n", ""],
        [
            "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.\n",
            CANCELLED,
            "",
        ],
    ] {
        assert!(sure(&lines).is_empty(), "{:.300}", lines.concat());
    }
}

#[test]
fn a_job_that_ran_out_of_memory_got_past_its_missing_library() {
    let out_of_memory = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n";
    let found = sure(&[NO_LIBRARY, out_of_memory]);
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.id)),
        [FaultId::OutOfMemory]
    );
}

#[test]
fn at_most_two_faults_are_told_from_any_number_of_files() {
    let logs = [
        NO_LIBRARY,
        "srun: error: CPU binding outside of job step allocation\n",
        "srun: error: Application launch failed: Job credential expired\n",
    ];
    let found = Reading::of(&logs, JobState::Failed(None)).sure;
    let faults: Vec<_> = found.iter().map(|finding| finding.id).collect();
    assert_eq!(
        faults,
        [FaultId::MissingLibrary, FaultId::InheritedSlurmEnv]
    );
}

#[test]
fn our_own_lines_are_evidence_only_when_asked() {
    for verb in ["likely cause", "refused"] {
        let line = format!("ucx-check: n[2-3]: {verb} [shm-too-small]: {NO_LIBRARY}");
        assert!(sure(&[&line]).is_empty());
        let line = format!("ucx-check: n[2-3]: {verb} [shm-too-small]: no room\n");
        assert_eq!(likely_fault(line.as_bytes()), Some(FaultId::ShmTooSmall));
    }
}

#[test]
fn a_pytorch_job_gets_no_advice_for_mpi() {
    let torch = "  File \"/env/site-packages/torch/distributed/run.py\", line 9, in main\n";
    for line in [
        "RuntimeError: Gloo connectFullMesh failed: Connection refused, remote=[127.0.1.1]:4011",
        "n1:41:52 [0] NCCL WARN socketStartConnect: Connect to 172.17.0.1<4011> failed",
        "RuntimeError: Unable to find address for: ib9",
        "FileNotFoundError: [Errno 2] No usable temporary directory found in ['/tmp']",
        "n1:41:52 [0] NCCL WARN Error: failed to extend /dev/shm/nccl-a to 4096 bytes",
    ] {
        let cure = &sure(&[torch, line])[0].remedy.user;
        let is_for_mpi = ["MPI", "mpi", "UCX", "HYDRA"].map(|word| cure.contains(word));
        assert_eq!(is_for_mpi, [false; 4], "{line}: {cure}");
    }
}

#[test]
fn a_library_that_is_too_old_gets_a_cure_of_its_own() {
    for (version, cause, cure) in [
        (
            "GLIBC_2.29",
            "built for GLIBC_2.29",
            "build it on a compute node",
        ),
        ("GLIBCXX_3.4.30", "newer compiler", "LD_LIBRARY_PATH"),
        ("CXXABI_1.3.13", "newer compiler", "LD_LIBRARY_PATH"),
    ] {
        let line =
            format!("./app: /lib64/lib.so.6: version `{version}' not found (required by ./app)\n");
        let found = sure(&[&line, &exited(1)]);
        assert!(found[0].message.contains(cause), "{}", found[0].message);
        assert!(
            found[0].remedy.user.contains(cure),
            "{}",
            found[0].remedy.user
        );
    }
}

#[test]
fn ucx_states_the_fault_even_if_open_mpis_last_lines_are_lost() {
    let lines = [
        "[n1:88 :0] select.c:549 UCX ERROR no active messages transport to <no debug data>: Unsupported operation\n",
        "srun: Job step aborted: Waiting up to 32 seconds for job step to finish.\n",
        &exited(16),
    ];
    assert_eq!(sure(&lines)[0].id, FaultId::BadTransportSelection);
}

#[test]
fn a_status_of_ucx_that_several_faults_lead_to_is_not_told() {
    let failed = "Abort(1): Fatal error in internal_Init: Other MPI error, error stack:\n";
    for status in [
        "No resources are available to initiate the operation",
        "Out of memory",
    ] {
        let error = format!(
            "init_worker(86): ucx function returned with failed status(ucx_init.c 86 init_worker {status})\n"
        );
        assert!(sure(&[failed, &error, &exited(143)]).is_empty(), "{status}");
    }
}

#[test]
fn open_mpis_list_of_transports_is_in_its_cure_whoever_raises_the_error() {
    let told = sure(&[
        "At least one pair of MPI processes are unable to reach each other for\n",
        "  BTLs attempted: self\n",
        "mpi4py.MPI.Exception: MPI_ERR_INTERN: internal error\n",
    ]);
    assert!(told[0].remedy.user.contains("OMPI_MCA_btl"), "{told:?}");
}
