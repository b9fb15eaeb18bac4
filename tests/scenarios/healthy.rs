//! Odd jobs with nothing wrong.

use lab::{all_healthy, common, healthy};

#[test]
fn every_launcher() {
    all_healthy(&[
        "srun -N2 --mpi=pmix $OMPI",
        "srun -N2 --mpi=pmi2 $MPICH",
        "batch -N2 '$MPIRUN -n 2 $OMPI && $MPIEXEC -n 2 -ppn 1 $MPICH'",
        "srun -n1 -c2 mpirun.openmpi --oversubscribe --bind-to none -n 2 $OMPI",
    ])
    .times(5)
    .is_untouched();
}

#[test]
fn a_step_that_has_to_wait_for_another() {
    common::a_step_that_has_to_wait_for_another(None);
}

#[test]
fn a_failing_program_keeps_its_status() {
    let job = "srun -N2 sh -c 'exit 3'; echo status $?
        srun -w n1 /no/such/program; echo status $?
        batch 'exit 5'; echo status $?";
    healthy(job)
        .proof("status 2\n")
        .prints("status 3\n", 1)
        .prints("status 5\n", 1)
        .still_works();
}

#[test]
fn binary_input_and_output() {
    healthy("head -c 900 /bin/ls >in; srun -n1 cat <in | cmp - in && echo same")
        .proof("same")
        .is_untouched();
}

#[test]
fn a_terminal() {
    // Its input never ends: `script` would type that end into the terminal.
    healthy("mkfifo $$; script -qec 'srun --pty tty' /dev/null <>$$")
        .proof("/dev/pts/")
        .is_untouched();
}

#[test]
fn a_heterogeneous_step() {
    healthy("srun -Q --mpi=pmi2 -n1 $MPICH : -n1 $MPICH").is_untouched();
}

#[test]
fn an_array() {
    healthy("batch -a 1-3 'srun $MPICH' | grep -c 'OK n=1 '")
        .proof("3\n")
        .is_untouched();
}

#[test]
fn a_requeue() {
    let job = r#"batch --requeue '[ "$SLURM_RESTART_COUNT" ] && exec srun echo again; scontrol requeue $SLURM_JOB_ID; sleep 60' | grep again"#;
    // This is also how long Slurm holds a requeued job. One that is started any sooner can fail to launch its step.
    healthy(job)
        .conf("AuthInfo=cred_expire=5")
        .proof("again")
        .is_untouched();
}

#[test]
fn several_programs_from_a_file() {
    healthy("printf '0 echo first\\n1 echo second\\n' >list; srun -n2 --multi-prog list")
        .proof("second")
        .is_untouched();
}

#[test]
fn the_task_inherits_no_descriptor_and_no_child() {
    let job = "UCX_TLS=rc srun -N2 --ntasks-per-node=2 bash -c 'cd /proc/$$/fd; echo *; read -r kids </proc/$$/task/$$/children; echo kids=$kids.'";
    let text = healthy(job).proof("kids=.").still_works();
    assert_eq!(text.matches("kids=.\n").count(), 4, "{text}");
    healthy("UCX_TLS=rc srun -N2 sh -c 'ls -l /proc/self/fd | grep -o -e pipe -e socket'")
        .proof("pipe")
        .is_untouched();
}
