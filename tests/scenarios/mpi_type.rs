//! Steps for which srun must not be given `--mpi=pmix`.

use lab::{Cluster, all_healthy, assert_has, fault, healthy};

/// Its library is named as Open MPI 5's, where a lone task needs no PMIx.
const OPEN_MPI_5: &str = "stand_in app libmpi.so.40.40.7 libopen-pal.so.80";
const NO_PMIX: &str = "PMIX_RANK=unset\n";

#[test]
fn one_task_of_open_mpi_5() {
    all_healthy(&[
        "srun ./app PMIX_RANK",
        "srun -n1 ./app PMIX_RANK",
        "srun -N1 -c2 ./app PMIX_RANK",
        "srun --nodes=1 --ntasks-per-node=1 ./app PMIX_RANK",
        "srun -w n2 ./app PMIX_RANK",
        "batch 'srun ./app PMIX_RANK'",
        "batch -N2 -n4 'srun -N1 --ntasks 1 ./app PMIX_RANK'",
        "salloc -Q -n1 srun ./app PMIX_RANK",
    ])
    .setup(OPEN_MPI_5)
    .proof(NO_PMIX)
    .times(8)
    .is_untouched();
}

#[test]
fn several_tasks_of_it_do_get_pmix() {
    let cluster = Cluster::with("");
    cluster.setup(OPEN_MPI_5);
    for job in [
        "srun -n2 ./app PMIX_RANK",
        "srun -w n1,n2 ./app PMIX_RANK",
        "batch -N2 'srun ./app PMIX_RANK'",
        "batch --ntasks-per-node=2 'srun ./app PMIX_RANK'",
    ] {
        assert_has(&cluster.run(job).text, &["PMIX_RANK=1\n"]);
    }
}

#[test]
fn an_open_mpi_that_has_slurms_pmi_built_in() {
    healthy("srun -n2 ./app PMIX_RANK")
        .setup("stand_in app libmpi.so.40 libopen-pal.so.40 libpmi.so.0")
        .proof(NO_PMIX)
        .is_untouched();
}

#[test]
fn the_choice_of_a_cli_filter_stands() {
    // The filter finds the user's home in /etc/passwd.
    let home = r#"on ctl 'sed "/^nobody:/s|/nonexistent|$LAB/work|" /etc/passwd >/run/passwd; mount --bind /run/passwd /etc/passwd'
        mkdir $LAB/work/.slurm; echo mpi=pmi2 >$LAB/work/.slurm/defaults"#;
    all_healthy(&["srun -N2 $MPICH", "srun -n2 ./app PMIX_RANK"])
        .conf("CliFilterPlugins=user_defaults")
        .setup(home)
        .setup("stand_in app libmpi.so.40 libopen-pal.so.40 libpmi2.so.0")
        .prints(NO_PMIX, 2)
        .is_untouched();
}

/// Slurm 26.05 gives a batch script this number by itself.
#[test]
fn open_mpi_that_a_batch_script_runs_by_itself_is_no_task_of_sruns() {
    let job = "SLURM_STEP_ID=-5 SLURM_STEPID=-5 batch $OMPI";
    fault("pmi-mismatch", job).proof("OK n=1 ").is_fixed();
    let uses = "SLURM_STEP_ID=-5 batch 'echo number $SLURM_STEP_ID'";
    healthy(uses).proof("number -5").is_untouched();
    healthy("SLURM_STEP_ID=-5 batch ./inner")
        .setup("script inner 'echo number $SLURM_STEP_ID'")
        .proof("number -5")
        .is_untouched();
}
