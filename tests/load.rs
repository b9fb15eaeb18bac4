//! `make test-load`: many nodes, many steps, and valgrind.

use std::time::Duration;

use lab::{Cluster, Plan, assert_has};

fn number(cluster: &Cluster, node: &str, script: &str) -> u64 {
    let text = cluster.root(node, script).text;
    text.trim()
        .parse()
        .unwrap_or_else(|_| panic!("{script}: {text}"))
}

/// The bound of docs/reference.md on the nodes that print one fault into a file, and so on those that
/// end its step.
const MOST_NODES: usize = 8;
/// The milliseconds between the first node's start and the last's.
const SKEWS: [u32; 2] = [0, 1000];

fn sixty_four_nodes() -> Cluster {
    let plan = Plan {
        nodes: Some(64),
        ..Plan::default()
    };
    let cluster = plan.start().plugged("");
    cluster.build_plugin("skew.c", "skew.so");
    set_skew(&cluster, 0);
    cluster
}

fn set_skew(cluster: &Cluster, milliseconds: u32) {
    cluster.stack(&format!(
        "required $LAB/skew.so $LAB/work {milliseconds}\noptional $LAB/spank_ucx_check.so"
    ));
}

#[test]
fn of_sixty_four_nodes_that_refuse_few_speak_or_kill() {
    let cluster = sixty_four_nodes();
    let refuse = |what: &str, job: &str, skew: u32| {
        set_skew(&cluster, skew);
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
        println!(
            "a fault of {what}, over {skew} ms: {kills} kills, {refusals} refusals in {lines} lines"
        );
        assert!(
            output.status.is_some_and(|status| status != 0) && (1..=MOST_NODES).contains(&refusals),
            "{}",
            output.text
        );
        // srun sends one of its own, once it sees that its step is killed.
        assert!((1..=refusals as u64 + 1).contains(&kills));
    };
    for skew in SKEWS {
        refuse(
            "the job",
            "UCX_NET_DEVICES=mlx5_0:1 srun --ucx-check=strict -N64 --mpi=pmi2 $MPICH",
            skew,
        );
    }
    cluster.setup("fill \"$(echo n{1..64})\" /dev/shm");
    for skew in SKEWS {
        refuse(
            "each node",
            "srun -N64 --ntasks-per-node=2 --mpi=pmi2 $MPICH",
            skew,
        );
    }
}

#[test]
fn of_sixty_four_nodes_that_fail_few_speak() {
    let cluster = sixty_four_nodes();
    for skew in SKEWS {
        set_skew(&cluster, skew);
        for job in [
            "srun -N64 ./absent",
            "srun -N64 ./absent 2>&1 | cat",
            "srun -N64 -o out ./absent; cat out",
        ] {
            let text = cluster.run(job).text;
            let causes = text.matches("likely cause [").count();
            println!("{job}, over {skew} ms: {causes} causes");
            let most = if skew == 0 { 4 } else { MOST_NODES };
            assert!((1..=most).contains(&causes), "{text}");
        }
    }
    cluster.settle();
}

/// Each node waits for an answer from the first, which drops it.
#[test]
fn of_sixty_four_nodes_that_hang_at_once_few_speak() {
    let cluster = sixty_four_nodes();
    cluster.setup("drop n1 'tcp dport 9999'");
    cluster.root("ctl", "sdiag -r");
    let job = "srun -N64 bash -c 'exec 3<>/dev/tcp/n1/9999'";
    let text = cluster.run_until(job, &|text| text.contains("admin:")).text;
    let requests = number(
        &cluster,
        "ctl",
        "sdiag | grep -oP '^\\tnobody .*?count:\\K[0-9]+'",
    );
    let warnings = text.matches("warning [network-unavailable]").count();
    println!("a hang: {warnings} warnings, and {requests} requests of the job's in all");
    assert!(
        (1..=MOST_NODES).contains(&warnings) && requests < 10,
        "{text}"
    );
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

/// Of each hundred steps ten fail, one hangs until it is killed, and nine meet a mishap in one of our looks.
/// Ten last for over two minutes of the watch's clock.
const STEP: &str = r#"script step 'run() { srun -Q --overlap -N1 -n2 "$@"; }
    node=n$(($1 / 100 % 3 + 1)) mishaps=(panic stall die)
    case $(($1 % 100)) in
        0 | 1 | 2 | 3 | 4) run -w n4 --mpi=pmi2 $MPICH &>/dev/null; echo refused $? ;;
        5 | 6 | 7 | 8 | 9) run -w $node ./absent &>/dev/null; echo failed $? ;;
        10) run -w $node timeout -s KILL 2.5 sleep 600 &>/dev/null; echo hung $? ;;
        11 | 12) SLURM_UCX_CHECK_INJECT=${mishaps[$1 % 100 - 11]}:shm-unusable run -w $node true; echo unharmed $? ;;
        13 | 14 | 15) SLURM_UCX_CHECK_INJECT=${mishaps[$1 % 100 - 13]}:watch run -w $node sleep 1.2; echo unharmed $? ;;
        16 | 17 | 18) SLURM_UCX_CHECK_INJECT=${mishaps[$1 % 100 - 16]}:after run -w $node false &>/dev/null; echo own $? ;;
        19) SLURM_UCX_CHECK_INJECT=panic:task_init run -w $node true; echo unharmed $? ;;
        3[0-9]) SLURM_UCX_CHECK_INJECT=hurry:64 run -w $node sleep 2.2; echo watched $? ;;
        2?) run -w n4 sh -c "echo moved \$UCX_POSIX_DIR" | uniq ;;
        *) run -w $node bash -c "[[ \$(ulimit -Sl) != 64 ]] && echo fine\$UCX_POSIX_DIR" | uniq ;;
    esac'
    script command 'case $((RANDOM % 3)) in 0) sleep 600 ;; 1) kill -KILL $$ ;; *) exec yes ;; esac'"#;

/// n1 has the command, n2 one that hangs or dies, and n3 none. On n4 /dev/shm is full.
#[test]
fn many_steps_with_faults_and_mishaps_leave_nothing_behind() {
    let hundreds = std::env::var("STEPS")
        .expect("STEPS, which the Makefile sets")
        .parse::<u64>()
        .unwrap()
        / 100;
    let plan = Plan {
        nodes: Some(4),
        injectable: true,
        ..Plan::default()
    };
    let cluster = plan.start();
    cluster.plug(
        "required",
        "command@n[1,4]=$LAB/bin/ucx-check command@n2=$LAB/work/command",
    );
    cluster.setup(STEP);
    cluster.setup(
        "fill n4 /dev/shm; rm $LAB/ucx-check; on 'ctl n2 n3' 'mount -t tmpfs tmpfs /usr/local/bin'",
    );
    let steps = |hundreds: u64| {
        let job = format!(
            "ulimit -Sl 64; salloc -Q -N4 -n16 sh -c 'seq {} | xargs -P 10 -n 1 ./step' | sort | uniq -c | xargs",
            100 * hundreds
        );
        let text = cluster
            .run_for(&job, Duration::from_secs(60 * hundreds + 60))
            .text;
        let counts = [
            (5, "failed 2"),
            (60, "fine"),
            (1, "hung 137"),
            (10, "moved /tmp"),
            (3, "own 1"),
            (5, "refused 78"),
            (6, "unharmed 0"),
            (10, "watched 0"),
        ];
        let expected = counts.map(|(count, what)| format!("{} {what}", count * hundreds));
        assert_eq!(text.trim_end(), expected.join(" "));
        cluster.assert_nothing_is_left();
    };
    let nodes = ["n1", "n2", "n3", "n4"];
    let of_each = |script| nodes.map(|node| number(&cluster, node, script));
    let memory = || of_each("awk '/RssAnon/ { print $2 }' /proc/$(</run/slurmd.pid)/status");
    // The least of several counts, since slurmd may be answering a message.
    let traces = || {
        of_each(
            "left() { ps -eo state=,comm= | grep -E '^[DRST] (slurmstepd|ucx-check|command|sleep|yes)'; }
            for _ in {1..100}; do left >/dev/null || break; sleep 0.1; done
            count() { { ls /proc/$(</run/slurmd.pid)/fd /tmp /dev/shm /var/tmp; left; } | wc -l; }
            for _ in {1..5}; do count; sleep 0.1; done | sort -n | head -n 1",
        )
    };
    steps(3);
    let (memory_before, traces_before) = (memory(), traces());
    steps(hundreds);
    assert_eq!(traces(), traces_before, "descriptors, files and processes");
    let growth = memory()
        .into_iter()
        .zip(memory_before)
        .map(|(after, before)| after.saturating_sub(before));
    let kib = growth.max().unwrap();
    println!("{hundreds}00 steps: slurmd grew by at most {kib} KiB");
    // slurmd itself remembers each step's credential for a while.
    assert!(kib < 2048);
    assert_has(
        &cluster.log("n1"),
        &["injected in watch", "injected in after", "look=after"],
    );
    assert_has(&cluster.log("n2"), &["the command gave no answer"]);
    assert_has(
        &cluster.log("n3"),
        &["the command is not beside the plugin"],
    );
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
        |report: &&str| report.contains("spank-plugin/") || report.contains("core/src/checks");
    // The watching thread holds its own blocks, and is left behind by each fork of slurmstepd.
    let of_the_watch = |report: &&str| {
        report.contains("definitely lost") && report.contains("time_limit::in_background")
    };
    let reports = reports.split("== \n").filter(ours);
    let wrong: Vec<_> = reports.filter(|one| !of_the_watch(one)).collect();
    assert_eq!(wrong, [""; 0]);
}
