//! `inherited-slurm-env`.

use lab::{Cluster, assert_has, assert_lacks, fault};

const FAULT: &str = "inherited-slurm-env";
const INNER: &str = "sbatch -Q -o inner -N2 -n2 --wrap 'srun -N2 --mpi=pmix $OMPI'";

#[test]
fn a_cpu_mask() {
    fault(FAULT, &format!("srun -n1 -c2 {INNER}; drain; cat inner"))
        .conf("TaskPlugin=task/affinity")
        .is_fixed();
}

#[test]
fn a_memory_request() {
    let conf =
        "SelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=10\nNodeName=DEFAULT RealMemory=1000";
    fault(FAULT, &format!("batch --mem=100 \"{INNER}\"; cat inner"))
        .conf(conf)
        .is_fixed();
}

#[test]
fn a_task_count() {
    let job =
        "srun -n1 sbatch -Q -o inner -N2 --wrap 'srun -N2 --mpi=pmix $OMPI'; drain; cat inner";
    fault(FAULT, job).is_fixed();
}

#[test]
fn pmi_handles() {
    let job = "srun -n2 --mpi=pmi2 sh -c '[ $SLURM_PROCID = 1 ] || sbatch -Q -o inner --wrap $MPICH'; drain; cat inner";
    fault(FAULT, job)
        .proof("OK n=1 ")
        .looks_like("pmi-mismatch")
        .is_fixed();
}

#[test]
fn what_the_user_set_stays_and_off_keeps_everything() {
    let cluster = Cluster::with("");
    cluster.setup(
        r##"script submit 'export SLURM_CPU_BIND=cores SLURM_GPU_BIND=closest PMIX_MCA_gds=hash
        printf "#!/bin/sh\n#SBATCH $1\nenv\n" | sbatch -Q -o inner; true'"##,
    );
    let inner = |directive| {
        cluster
            .run(&format!(
                "srun -n1 -c1 --mpi=pmix ./submit {directive}; drain; cat inner"
            ))
            .text
    };
    let fixed = inner("-n2");
    assert_has(
        &fixed,
        &[
            "SLURM_CPU_BIND=cores\n",
            "SLURM_GPU_BIND=closest\n",
            "PMIX_MCA_gds=hash\n",
            "SLURM_NTASKS=2\n",
            "inherited-slurm-env",
        ],
    );
    ["PMIX_RANK", "SLURM_STEP_ID", "HANDOFF"]
        .iter()
        .for_each(|name| assert_lacks(&fixed, name));
    // From then on Slurm gives a batch script a step id of its own.
    let step_id = if lab::slurm_is_at_least("26.05") {
        "SLURM_STEP_ID="
    } else {
        "SLURM_STEP_ID=0\n"
    };
    assert_has(
        &inner("--ucx-check=off"),
        &["PMIX_RANK=0\n", step_id, "SLURM_NTASKS=1\n"],
    );
}

#[test]
fn settings_that_look_like_handles_stay() {
    let job = "batch 'export PMIX_SYSTEM_TMPDIR=/var/tmp SLURM_STEP_GRES=none; sbatch -Q -o inner --wrap env'; cat inner";
    assert_has(
        &Cluster::with("").run(job).text,
        &["PMIX_SYSTEM_TMPDIR=/var/tmp\n", "SLURM_STEP_GRES=none\n"],
    );
}
