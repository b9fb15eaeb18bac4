//! What the plugin adds to launches on real Slurm.

use std::path::Path;
use std::process::Command;

use lab::{Cluster, Plan, in_guest, project, succeed};

use crate::samples::{Estimate, Samples};

const ARMS: &str = "none control plugin";
const LAUNCH: &str = "srun -w n1 $OPTION $LAB/stamped";

/// The node gets a /dev of its own, in which the adapter's devices are /dev/null.
const ADAPTER: &str = "adapter n1 mlx5_0
    on n1 'mkdir -p /run/dev/{shm,infiniband}; cd /run/dev; cp -a /dev/{null,zero,urandom,fd} .
        cp -a null infiniband/uverbs0; cp -a null infiniband/rdma_cm
        mount --bind /dev/shm shm; mount --rbind . /dev'";

fn equip(lab: &Path) {
    let script = r#"cd "$1"; cc -O2 -shared -fPIC -o stamp.so "$0/stamp.c"; cc -O2 -DTASK -o stamped "$0/stamp.c"
        mpicc.mpich -O2 -Wl,--no-as-needed -o holder "$0/holder.c"
        cc -O2 -shared -fPIC -o floor.so "$0/floor.c"; chmod 755 floor.so
        mpicc.mpich -O2 -DTASK -Wl,--no-as-needed -o stamped-mpi "$0/stamp.c"
        printf '#!/bin/sh\nexport A=$SLURM_LOCALID\nexec "$@"\n' >bind; chmod 755 bind stamped-mpi
        cp "$0/rounds.sh" "$0/timed.sh" .; printf '#!/bin/bash\necho export A=1\n' >prolog; chmod 755 stamp.so stamped holder ./*.sh prolog"#;
    succeed(
        Command::new("sh")
            .args(["-ec", script])
            .arg(project().join("tests/bench"))
            .arg(lab),
    );
}

pub fn start(conf: &str) -> Cluster {
    let cluster = Plan {
        conf: conf.into(),
        ..Plan::default()
    }
    .start();
    equip(cluster.path());
    cluster
}

pub fn rounds(cluster: &Cluster, count: u32, arms: &str, command: &str) -> Samples {
    let rounds = format!(
        "$LAB/cluster.sh exec ctl $LAB/rounds.sh $LAB/etc/plugstack.conf {count} '{arms}' '{command}'"
    );
    Samples(cluster.setup(&rounds))
}

fn against_a_prolog(samples: &Samples) {
    let (ours, prolog) = (
        samples.added("plugin", "node"),
        samples.added("prolog", "to_main"),
    );
    println!("loading and all hooks: {}", samples.line("node", "us"));
    println!(
        "from the last hook to main: {}",
        samples.line("to_main", "us")
    );
    println!(
        "a one-line task prolog: {prolog} us, {:.1} times as much",
        prolog.median / ours.median
    );
}

pub fn node() {
    let cluster = start("");
    let samples = rounds(&cluster, 100, &format!("{ARMS} prolog floor"), LAUNCH);
    against_a_prolog(&samples);
    println!(
        "a C plugin that only repairs: {} us",
        samples.added("floor", "node")
    );
    for program in [
        "$LAB/stamped-mpi",
        "$LAB/bind $LAB/stamped",
        "env A=1 $LAB/stamped",
    ] {
        println!("-- {program}");
        let launch = format!("srun -w n1 --mpi=pmi2 $OPTION {program}");
        against_a_prolog(&rounds(&cluster, 40, &format!("{ARMS} prolog"), &launch));
    }
    // Whether to warn of the absent device depends on the program, which a non-blocking look may not open.
    let doubtful = format!("SLURM_UCX_CHECK=warn UCX_NET_DEVICES=mlx5_0:1 {LAUNCH}");
    println!(
        "where a non-blocking look is not enough: {}",
        rounds(&cluster, 100, ARMS, &doubtful).line("node", "us")
    );
    println!("-- with an adapter described in sysfs");
    cluster.setup(ADAPTER);
    // The lab's hard limit may be too low for an adapter, and such a node is not healthy.
    let launch = format!("SLURM_UCX_CHECK_SKIP=memlock-limit {LAUNCH}");
    against_a_prolog(&rounds(&cluster, 100, &format!("{ARMS} prolog"), &launch));
}

/// In processor time, since so many tasks mostly wait for a processor.
pub fn tasks() {
    let cluster = start("");
    let [one, many] = [1, 128].map(|tasks| {
        rounds(
            &cluster,
            30,
            &format!("{ARMS} floor"),
            &format!("srun -w n1 -O -n{tasks} $LAB/stamped"),
        )
    });
    println!("task hooks, 1 task: {}", one.line("task_cpu", "us"));
    println!("task hooks, 128 tasks: {}", many.line("task_cpu", "us"));
    for arm in ["plugin", "floor"] {
        let [one, many] = [&one, &many].map(|samples| samples.added(arm, "task_cpu").median);
        println!("each extra task, {arm}: {:.0} us", (many - one) / 127.0);
    }
}

/// The same launch before the guest has an adapter and after, so that the adapter's share shows. The
/// plugins are copied, since each open of a file on the shared directory is a request to the emulator.
pub fn guest() {
    let rounds = "cd /; LAB=/opt/lab /lab/rounds.sh /etc/slurm/plugstack.conf";
    let one = format!("{rounds} 20 '{ARMS} prolog floor' '{LAUNCH}'");
    let script = format!(
        "cp -a /lab /opt; slurm_up; echo '=== no adapter'; {one}
        rdma_up; echo '=== an adapter'; {one}
        echo '=== many'; {rounds} 6 '{ARMS}' 'srun -w n1 -O -n32 $LAB/stamped'"
    );
    let run = in_guest(&script, equip);
    let names = ["no adapter", "an adapter", "many"];
    let [bare, one, many] = names.map(|name| Samples(run.get(name).into()));
    for (name, samples) in names.iter().zip([&bare, &one]) {
        println!("-- {name}");
        against_a_prolog(samples);
        println!("the first task's hooks: {}", samples.line("task_cpu", "us"));
        println!(
            "a C plugin that only repairs: {} us",
            samples.added("floor", "node")
        );
    }
    let [one, many] = [one, many].map(|samples| samples.added("plugin", "task_cpu").median);
    println!("each extra task, of 32: {:.0} us", (many - one) / 31.0);
}

pub fn clients() {
    let cluster = start("");
    for (name, command) in [
        ("srun", "srun -N2 true"),
        (
            "srun of Open MPI",
            "srun -N2 --mpi=pmix $LAB/bin/allreduce.openmpi --help",
        ),
        (
            "srun of Open MPI, choosing pmix",
            "srun -N2 $LAB/bin/allreduce.openmpi --help",
        ),
        ("sbatch", "sbatch -Q -H --wrap true"),
    ] {
        println!(
            "{name}: {}",
            rounds(&cluster, 100, ARMS, command).line("client", "us")
        );
        cluster.root("ctl", "scancel --user=nobody");
        // Leaving out the nodes' own requests, and sdiag's.
        let count = r#"sdiag -r >/dev/null; $1 >/dev/null; echo requests=$(sdiag | grep -oP '^\tnobody .*?count:\K[0-9]+')"#;
        let requests = |stack: &str| {
            cluster.stack(stack);
            let command = format!("setpriv --reuid=nobody {command}");
            cluster
                .root(
                    "ctl",
                    &format!("set -- \"{command}\"; {count}; scancel --user=nobody"),
                )
                .text
        };
        print!(
            "  without: {}  with: {}",
            requests(""),
            requests("required $LAB/spank_ucx_check.so")
        );
    }
}

/// The nodes exist only in slurm.conf, and srun is stopped before it would contact one.
pub fn addresses() {
    let cluster = start("NodeName=good[1-10000],bad[1-10000] State=FUTURE");
    cluster.setup(r#"seq 10000 | awk '{ print "127.1." int($1 / 250) "." $1 % 250 + 1, "good" $1 }' >>$LAB/ctl/hosts"#);
    let time = |nodes: &str, ours: &str, runs: u32| {
        cluster.stack(&format!(
            "required $LAB/stamp.so\n{ours}\nrequired $LAB/stamp.so last"
        ));
        let script = format!(
            "for _ in {{1..{runs}}}; do
                STAMP_STOP=1 SLURM_NODELIST='{nodes}' srun -Z -w '{nodes}' true >began 2>said
                echo $((${{EPOCHREALTIME/./}} - $(<began)))
            done"
        );
        Estimate::of(
            cluster
                .root("ctl", &script)
                .text
                .lines()
                .map(|line| line.parse::<f64>().expect(line) / 1000.0),
        )
    };
    for count in [100, 1000, 10000] {
        let (good, bad, ours) = (
            format!("good[1-{count}]"),
            format!("bad[1-{count}]"),
            "required $LAB/spank_ucx_check.so",
        );
        let [none, healthy] = ["", ours].map(|plugin| time(&good, plugin, 15));
        let broken = time(&bad, ours, 3);
        let end = if cluster.root("ctl", "cat said").text.contains("refused [") {
            "refused"
        } else {
            "left to Slurm"
        };
        println!(
            "{count} names: no plugin {none:.1} ms; healthy {healthy:.1} ms; none resolves {broken:.0} ms, {end}"
        );
    }
}

pub fn memory() {
    let cluster = start("");
    cluster.setup(r#"script rss 'awk "/^(VmRSS|RssAnon)/ { printf \"%s=%s \", substr(\$1, 1, 5), \$2 }" /proc/$PPID/status; echo'"#);
    let samples = rounds(&cluster, 20, ARMS, "srun -w n1 ./rss");
    println!("slurmstepd, resident: {}", samples.line("VmRSS", "KiB"));
    println!("of which its own: {}", samples.line("RssAn", "KiB"));
}
