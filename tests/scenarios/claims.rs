//! `fixed` is said only of what then works, and `checked` only of what could be seen.

use lab::{Cluster, OK, Plan, assert_has, assert_lacks};

const DOCKER: &str = "bridge 'n1 n2' docker0 172.17.0.1/16";

#[test]
fn a_bridge_that_could_not_be_kept_from_a_script() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup(DOCKER);
    cluster.setup("script wrap '. /dev/null; exec $OMPI --help'");
    for job in [
        "srun -N2 --mpi=pmix ./wrap",
        "batch -N2 '$MPIRUN -n 2 ./wrap'",
    ] {
        assert_lacks(&cluster.run(job).text, "fixed [unroutable-interface]");
    }
    assert_has(
        &cluster.run("srun -N2 --mpi=pmix ./wrap").text,
        &["warning [unroutable-interface]"],
    );
    assert_has(
        &cluster.run("srun -N2 --mpi=pmix $OMPI").text,
        &["fixed [unroutable-interface]", OK],
    );
}

#[test]
fn a_bridge_in_a_container_with_no_cache_of_libraries() {
    let cluster = Plan::default().start();
    cluster.setup(DOCKER);
    cluster.setup("on 'n1 n2' 'mount --bind /dev/null /etc/ld.so.cache'");
    let job = "srun -N2 --mpi=pmi2 ucx-check run --mode strict $MPICH";
    let output = cluster.run_until(job, &|text| text.contains("ERROR"));
    assert_has(&output.text, &["fixed [unroutable-interface]", OK]);
}

#[test]
fn open_files_that_the_hard_limit_keeps_too_few() {
    let cluster = Plan::default().start();
    let run = |hard: u32| {
        let job = format!("ulimit -Sn 12; ulimit -Hn {hard}; ucx-check run --mode strict $MPICH");
        cluster.run(&job).text
    };
    let short = run(14);
    assert_has(&short, &["warning [other-rlimit]", "Too many open files"]);
    assert_lacks(&short, "fixed [other-rlimit]");
    assert_has(&run(64), &["fixed [other-rlimit]", "OK n=1 "]);
}

#[test]
fn segments_that_cannot_all_be_moved() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup("on n1 'chmod 755 /dev/shm /tmp'");
    let text = cluster.run_refused("srun -w n1 -n2 --mpi=pmi2 $MPICH").text;
    assert_lacks(&text, "fixed [shm-unusable]");
    cluster.settle();
}

/// The library has only MPICH's name, and the name that MPICH 5 gives its segment.
#[test]
fn a_lone_rank_of_mpich_5_needs_dev_shm_too() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup("on n1 'chmod 755 /dev/shm'; fill n2 /dev/shm");
    cluster.setup(
        "stand_in app libmpi.so.12 libucp.so.0; echo /mpich_shm_ >>$LAB/work/app.d/lib/libmpi.so.12",
    );
    for (node, fault) in [("n1", "shm-unusable"), ("n2", "shm-too-small")] {
        let text = cluster.run_refused(&format!("srun -w {node} ./app")).text;
        assert_has(&text, &[&format!("refused [{fault}]")]);
        assert_lacks(&text, "fixed [");
    }
    cluster.settle();
}

#[test]
fn a_program_that_could_not_be_seen() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup(
        "script wrap '. /dev/null; exec $MPICH --help'; cd $LAB/work
        install -m 711 $LAB/bin/allreduce.mpich unreadable; echo '0 ./wrap' >list
        echo 'int main(void) {}' | cc -static -o static -x c -",
    );
    for program in [
        "./wrap",
        "env -i $MPICH --help",
        "./unreadable --help",
        "./static",
        "--multi-prog list",
        "unshare $MPICH --help",
    ] {
        let text = cluster.run(&format!("srun --mpi=pmi2 {program}")).text;
        assert_has(&text, &["cannot see what"]);
        assert_lacks(&text, "checked");
    }
    assert_has(
        &cluster.run("srun --mpi=pmi2 $MPICH --help").text,
        &["checked 1 task"],
    );
}
