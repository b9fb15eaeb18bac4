//! The MPI type that srun is given does no harm to a program that never starts its MPI.

use lab::{Cluster, all_healthy, assert_has, assert_lacks, fault, healthy};

const PMI: &str = "pmi-mismatch";
/// Both could start Open MPI, and do not unless they are given two words.
const TOOLS: &str = r#"program convert mpicc.openmpi 'int main(int n) { return n > 2 ? MPI_Init(0, 0) : puts("converted") < 0; }'
    program driver mpicc.openmpi 'int main(int n, char **v) { return n > 2 ? MPI_Init(0, 0) : system(v[1]) != 0; }'"#;
const NO_LIBPMIX: &str = "on n2 'for dir in /usr/lib/*/pmix2/lib; do mount --bind /dev/null $(realpath $dir/libpmix.so); done'";

#[test]
fn a_node_where_pmix_cannot_make_its_directory() {
    for broken in ["on n2 'mount -o remount,ro /tmp'", "no_inodes n2 /tmp"] {
        all_healthy(&[
            "TMPDIR=/dev/shm srun -w n2 ./convert",
            "TMPDIR=/dev/shm srun -N2 ./convert",
        ])
        .setup(TOOLS)
        .setup(broken)
        .proof("converted\n")
        .times(3)
        .is_untouched();
    }
}

#[test]
fn the_same_node_under_the_users_own_pmix() {
    for broken in ["on n2 'mount -o remount,ro /tmp'", "no_inodes n2 /tmp"] {
        fault(
            "tmpdir-unusable",
            "TMPDIR=/dev/shm srun -N2 --mpi=pmix $OMPI",
        )
        .setup(broken)
        .silently("launch failed")
        .is_fixed();
    }
    healthy("SLURM_PMIX_TMPDIR=/var/tmp TMPDIR=/dev/shm srun -N2 --mpi=pmix $OMPI")
        .setup("on n2 'mount -o remount,ro /tmp'")
        .is_untouched();
}

#[test]
fn one_task_needs_no_pmix() {
    fault(PMI, "srun -n1 $OMPI").proof("OK n=1 ").is_fixed();
    fault(PMI, "srun -N1-2 $OMPI").proof("OK n=2 ").is_fixed();
    fault(PMI, "printf 'n1\nn2\n' >hosts; srun -w ./hosts $OMPI")
        .proof("OK n=2 ")
        .is_fixed();
    healthy("srun -w n2 ./convert")
        .setup(TOOLS)
        .setup(NO_LIBPMIX)
        .proof("converted\n")
        .is_untouched();
}

#[test]
fn a_launch_that_fails_under_our_type_says_so_and_is_no_success() {
    let cluster = Cluster::with("");
    cluster.setup(&format!("{TOOLS}\n{NO_LIBPMIX}"));
    let output = cluster.run("srun -N2 ./convert");
    assert_eq!(output.status, Some(78), "{output}");
    assert_has(
        &output.text,
        &[
            "likely cause [pmi-mismatch]",
            "ucx-check had chosen",
            "--mpi=none",
        ],
    );
    cluster.settle();
    assert_eq!(
        cluster.run("srun -N2 --mpi=none ./convert").text,
        "converted\nconverted\n"
    );
}

#[test]
fn a_program_that_starts_others_gets_no_type_and_is_told_if_it_needs_one() {
    healthy("srun -N2 ./driver 'echo type: $SLURM_MPI_TYPE$PMIX_RANK.'")
        .setup(TOOLS)
        .proof("type: .\n")
        .is_untouched();
    fault(PMI, "srun -N2 ./driver with mpi")
        .setup(TOOLS)
        .is_explained(&["driver uses Open MPI", "use srun --mpi=pmix"]);
}

#[test]
fn our_type_is_not_handed_down() {
    let cluster = Cluster::with("");
    cluster.setup(
        r#"printf '%s\n' 'from mpi4py import MPI' 'import os' 'if MPI.COMM_WORLD.rank == 1:' \
        '    os.system("sbatch -Q -o inner --wrap env")' >$LAB/work/submit.py"#,
    );
    let text = cluster
        .run("srun -N2 /usr/bin/python3 submit.py; drain; cat inner")
        .text;
    assert_has(&text, &["SLURM_JOB_ID="]);
    assert_lacks(&text, "SLURM_MPI_TYPE");
    assert_lacks(&text, "PMIX_RANK");
}

#[test]
fn a_tool_that_does_not_start_its_mpich_is_no_world_of_one() {
    all_healthy(&["srun -N2 ./cannot", "srun -N2 sh -c '. /dev/null; ./could'"])
        .setup(
            r#"program cannot mpicc.mpich 'int main(void) { sleep(3); return puts("ran") < 0; }' -Wl,--no-as-needed -lmpich
            program could mpicc.mpich 'int main(int n) { sleep(3); return n > 1 ? MPI_Init(0, 0) : puts("ran") < 0; }'"#,
        )
        .proof("ran\n")
        .times(4)
        .is_untouched();
}

#[test]
fn a_node_that_lacks_the_sites_tmpfs() {
    healthy("srun -N2 ./convert")
        .conf("TmpFS=/run/local")
        .setup(TOOLS)
        .setup("on n1 'mkdir -m 1777 /run/local'")
        .proof("converted\n")
        .times(2)
        .is_untouched();
}

#[test]
fn a_program_that_loads_more_code_gets_no_type() {
    healthy("srun -N2 ./host").setup(r#"program module.so cc '__attribute__((constructor)) void go(void) { system("echo rank: $PMIX_RANK."); }' -shared -fPIC
            program host mpicc.openmpi 'int main(int n) { return n > 2 ? MPI_Init(0, 0) : !dlopen("./module.so", 2); }'"#)
.proof("rank: .\n").times(2).is_untouched();
}

#[test]
fn the_programs_own_library_may_have_a_name_like_an_mpis() {
    fault(PMI, "srun -N2 ./app").setup(r#"program libmpiutil.so mpicc.openmpi 'int go(void) { MPI_Init(0, 0); puts("started"); return MPI_Finalize(); }' -shared -fPIC -Wl,-soname,libmpiutil.so
            program app cc 'int main(void) { return go(); }' $LAB/work/libmpiutil.so -Wl,-rpath,$LAB/work"#)
.proof("started\n").is_fixed();
}

#[test]
fn a_stray_word_of_pytorchs_does_not_excuse_worlds_of_one() {
    let cluster = Cluster::with("");
    for job in [
        "MASTER_ADDR=n1 LINGER=600 srun -N2 sh -c '. /dev/null; $MPICH'",
        "ln -s $MPICH ajax; LINGER=600 srun -N2 sh -c '. /dev/null; ./ajax'",
    ] {
        assert_has(&cluster.run_until_advised(job), &["warning [pmi-mismatch]"]);
    }
}

/// MPICH's ch3 has no epoll descriptor and, in a world of one, no shared memory. It only listens.
#[test]
fn a_world_of_one_whose_mpi_only_listens() {
    let cluster = Cluster::with("");
    cluster.setup(r#"program ch3 mpicc.mpich 'int main(int n) { listen(socket(2, 1, 0), 1); sleep(600); return n > 1 ? MPI_Init(0, 0) : 0; }'"#);
    let job = "srun -N2 sh -c '. /dev/null; ./ch3'";
    assert_has(&cluster.run_until_advised(job), &["warning [pmi-mismatch]"]);
}
