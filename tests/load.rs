//! `make test-load`: many nodes, many steps, and valgrind.

use std::time::Duration;

use lab::{Cluster, Plan, assert_has};

fn number(cluster: &Cluster, node: &str, script: &str) -> u64 {
    let text = cluster.root(node, script).text;
    text.trim()
        .parse()
        .unwrap_or_else(|_| panic!("{script}: {text}"))
}

#[test]
fn sixty_four_nodes_refuse_at_once() {
    let cluster = Plan {
        nodes: Some(64),
        ..Plan::default()
    }
    .start()
    .plugged("");
    let refuse = |what: &str, job: &str| {
        cluster.root("ctl", "sdiag -r");
        let output = cluster.run(job);
        cluster.settle();
        let kills = number(
            &cluster,
            "ctl",
            "sdiag | grep -oP 'REQUEST_CANCEL_JOB_STEP.*?count:\\K[0-9]+'",
        );
        let (lines, refusals) = (
            output.text.matches("ucx-check:").count(),
            output.text.matches("refused [").count(),
        );
        println!("a fault of {what}: {kills} kills, {refusals} refusals in {lines} lines");
        assert!(
            output.status.is_some_and(|status| status != 0) && (1..=64).contains(&refusals),
            "{}",
            output.text
        );
        // How many come before the first has taken effect depends on the machine's speed; that not all do does not.
        assert!((1..64).contains(&kills));
    };
    refuse(
        "the job",
        "UCX_NET_DEVICES=mlx5_0:1 srun --ucx-check=strict -N64 --mpi=pmi2 $MPICH",
    );
    cluster.setup("fill \"$(echo n{1..64})\" /dev/shm");
    refuse(
        "each node",
        "srun -N64 --ntasks-per-node=2 --mpi=pmi2 $MPICH",
    );
}

#[test]
fn of_sixty_four_nodes_that_fail_at_once_few_speak() {
    let plan = Plan {
        nodes: Some(64),
        ..Plan::default()
    };
    let cluster = plan.start().plugged("");
    for job in [
        "srun -N64 ./absent",
        "srun -N64 ./absent 2>&1 | cat",
        "srun -N64 -o out ./absent; cat out",
    ] {
        let text = cluster.run(job).text;
        let causes = text.matches("likely cause [").count();
        println!("{job}: {causes} causes");
        assert!((1..=4).contains(&causes), "{text}");
    }
    cluster.settle();
}

#[test]
fn an_address_that_was_not_sampled_is_named_after_the_launch_has_failed() {
    let plan = Plan {
        nodes: Some(20),
        ..Plan::default()
    };
    let cluster = plan.start().plugged("");
    cluster.setup("forget ctl n5");
    let text = cluster.run("srun -N20 true 2>&1 | cat").text;
    assert_has(&text, &["n5: likely cause [slurm-node-address]"]);
}

#[test]
fn two_thousand_steps_get_the_right_verdicts() {
    let cluster = Plan {
        nodes: Some(3),
        ..Plan::default()
    }
    .start()
    .plugged("");
    // Every tenth step is on n3, where a script is repaired and MPICH is refused.
    cluster.setup(
        r#"fill n3 /dev/shm
        script step 'case $(($1 % 20)) in
            0) srun -Q --overlap -N1 -n2 -w n3 --mpi=pmi2 $MPICH &>/dev/null; echo refused $? ;;
            10) srun -Q --overlap -N1 -n2 -w n3 sh -c "echo moved \$UCX_POSIX_DIR" | uniq ;;
            *) srun -Q --overlap -N1 -n2 -w n$(($1 % 2 + 1)) bash -c "[[ \$(ulimit -Sl) != 64 ]] && echo fine\$UCX_POSIX_DIR" | uniq ;;
        esac'"#,
    );
    let steps = |count: u32| {
        let job = format!(
            "ulimit -Sl 64; salloc -Q -N3 -n12 sh -c 'seq {count} | xargs -P 4 -n 1 ./step' | sort | uniq -c | xargs"
        );
        cluster.run_for(&job, Duration::from_secs(1200)).text
    };
    let data = || {
        ["n1", "n3"].map(|node| {
            number(
                &cluster,
                node,
                "awk '/RssAnon/ { print $2 }' /proc/$(</run/slurmd.pid)/status",
            )
        })
    };
    let growth = |run: &dyn Fn()| {
        let before = data();
        run();
        data()
            .into_iter()
            .zip(before)
            .map(|(after, before)| after.saturating_sub(before))
            .max()
            .unwrap()
    };
    steps(200);
    let kib = growth(&|| assert_eq!(steps(2000), "1800 fine 100 moved /tmp 100 refused 78\n"));
    println!("2000 steps: slurmd grew by at most {kib} KiB");
    // slurmd itself remembers each step's credential for a while.
    assert!(kib < 2048);
    cluster.settle();
}

#[test]
fn the_hooks_are_clean_under_valgrind() {
    let cluster = Plan {
        injectable: true,
        conf: "MessageTimeout=100".into(),
        ..Plan::default()
    }
    .start()
    .plugged("deadline=60s");
    let valgrind = "valgrind -q --leak-check=full --show-leak-kinds=definite --fullpath-after= --log-file=$LAB/work/valgrind.%p";
    cluster.setup(&format!(
        "on n2 'chmod 755 /dev/shm'; forget ctl n2; hosts ctl '10.77.0.12 other'; on ctl 'scontrol update nodename=n2 nodeaddr=10.77.0.12'
        script stepd \"exec {valgrind} /run/slurmstepd \\\"\\$@\\\"\"
        on n2 'cp /usr/sbin/slurmstepd /run; mount --bind $LAB/work/stepd /usr/sbin/slurmstepd'"
    ));
    let job = format!(
        "ulimit -Sl 64; {valgrind} srun --ucx-check -w n2 -n2 sh -c 'echo ran $UCX_POSIX_DIR'; SLURM_JOB_ID=9 SLURM_STEP_ID=0 {valgrind} sbatch -Q -w n1 --wrap true"
    );
    assert_has(
        &cluster.run(&job).text,
        &["ran /tmp\nran /tmp\n", "fixed [slurm-node-address]"],
    );
    cluster.settle();
    assert!(
        number(&cluster, "ctl", "ls valgrind.* | wc -l") >= 5,
        "srun, sbatch, slurmstepd and its tasks each write one"
    );
    // Slurm has leaks of its own. Ours would have a frame in our sources.
    let reports = cluster.root("ctl", "cat valgrind.*").text;
    let ours =
        |report: &&str| report.contains("spank-plugin/") || report.contains("core/src/faults");
    // The watching thread holds its own blocks, and is left behind by each fork of slurmstepd.
    let of_the_watch = |report: &&str| {
        report.contains("definitely lost") && report.contains("deadline::in_background")
    };
    let reports = reports.split("== \n").filter(ours);
    let wrong: Vec<_> = reports.filter(|one| !of_the_watch(one)).collect();
    assert_eq!(wrong, [""; 0]);
}
