//! A job that submits another passes on the variables that are the user's own.

use lab::{Scenario, all_healthy, healthy};

/// It shows its variables, and submits itself until it is the third of its line.
fn chain(job: &str, show: &str) -> Scenario {
    let script = format!(
        "script chain '{show}; (( $1 == 3 )) || sbatch -Q -N2 -o out --open-mode=append chain $(($1 + 1))'"
    );
    healthy(&format!("rm -f out; {job}; drain; cat out"))
        .setup(&script)
        .times(3)
}

#[test]
fn what_the_shell_exported() {
    chain(
        "SLURM_GPU_BIND=single:1 SLURM_CPUS_PER_GPU=2 SLURM_MEM_BIND=local sbatch -Q -N2 -o out chain 1",
        "echo own: $SLURM_GPU_BIND $SLURM_CPUS_PER_GPU $SLURM_MEM_BIND",
    )
    .proof("own: single:1 2 local\n")
    .is_untouched();
}

#[test]
fn what_sbatchs_option_exported() {
    chain(
        "sbatch -Q -N2 -o out --export=ALL,SLURM_GPU_BIND=single:1 chain 1",
        "echo own: $SLURM_GPU_BIND",
    )
    .proof("own: single:1\n")
    .is_untouched();
}

#[test]
fn a_distribution_still_places_the_tasks() {
    chain(
        "SLURM_DISTRIBUTION=cyclic sbatch -Q -N2 -o out chain 1",
        "echo $(srun -O -n4 -l printenv SLURMD_NODENAME | sort)",
    )
    .proof("0: n1 1: n2 2: n1 3: n2\n")
    .is_untouched();
}

#[test]
fn from_a_step_an_allocation_or_the_script_itself() {
    all_healthy(&[
        "SLURM_GPU_BIND=single:1 srun ./submit; drain; cat out",
        "SLURM_GPU_BIND=single:1 salloc -Q ./submit; drain; cat out",
        "salloc -Q bash -c 'SLURM_GPU_BIND=single:1 ./submit; true'; drain; cat out",
        "SLURM_GPU_BIND=single:1 batch 'srun ./submit'; cat out",
        "batch 'SLURM_GPU_BIND=single:1 ./submit'; cat out",
    ])
    .setup(r#"script submit 'sbatch -Q -o out --wrap "echo own: \$SLURM_GPU_BIND"'"#)
    .proof("own: single:1\n")
    .times(5)
    .is_untouched();
}

#[test]
fn names_that_only_start_like_slurms_or_pmis() {
    chain(
        "SLURM_STEP_COUNTER=7 PMI_SIZE_GB=8 sbatch -Q -N2 -o out chain 1",
        "echo own: $SLURM_STEP_COUNTER $PMI_SIZE_GB",
    )
    .proof("own: 7 8\n")
    .is_untouched();
}
