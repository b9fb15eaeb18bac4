//! A message goes only to standard error, and starts a line there.

use lab::{Cluster, assert_has};

#[test]
fn a_job_that_discards_its_errors_keeps_its_output_to_itself() {
    let cluster = Cluster::with("");
    let worlds_of_one = "LINGER=3 $MPIRUN -n 2 $MPICH >/dev/null";
    for job in [
        format!("sbatch -QW -N2 -o out -e /dev/null --wrap '{worlds_of_one}; echo data'"),
        "sbatch -QW -o out -e /dev/null --wrap 'UCX_TLS=dc $MPICH >&2; echo data; exit 1'".into(),
        "sbatch -QW -N2 -o out --wrap \"LINGER=3 srun -o /dev/null sh -c '. /dev/null; $MPICH'; echo data\"".into(),
    ] {
        assert_eq!(cluster.run(&format!("{job}; cat out")).text, "data\n", "{job}");
    }
    assert_has(
        &cluster.log("n1"),
        &["fault=mpi-install-mismatch", "fault=pmi-mismatch"],
    );
}

#[test]
fn a_line_that_the_job_has_begun_is_left_whole() {
    let cluster = Cluster::with("");
    for job in [
        "batch 'UCX_TLS=dc $MPICH; printf begun; exit 1'",
        "batch -N2 'printf begun; srun $MPICH'",
        "batch -N2 'printf begun; srun --ucx-check=strict true'",
        "printf begun; UCX_TLS=dc ucx-check run $MPICH",
        "LINGER=3 srun -N2 sh -c '[ $SLURM_PROCID = 1 ] || printf begun >&2; . /dev/null; $MPICH >/dev/null'",
    ] {
        assert_has(&cluster.run(job).text, &["begun\nucx-check: "]);
    }
}
