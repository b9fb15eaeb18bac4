//! `make test-rdma`: Slurm's cgroups, which need the guest's kernel. There no process can leave its
//! step, so one that cannot be killed drains the node, and a step has a limit on its memory.

use std::path::Path;
use std::process::Command;

use lab::{OK, assert_has, assert_lacks, in_guest, succeed};

const CLUSTER: &str = r#"modprobe fuse; mkdir -p /etc/slurm /sys/fs/cgroup/system.slice /dead
    for group in /sys/fs/cgroup /sys/fs/cgroup/system.slice; do echo +cpuset +cpu +memory +pids >$group/cgroup.subtree_control; done
    printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes ConstrainRAMSpace=yes >/etc/slurm/cgroup.conf
    stuckfs /dead >/tmp/asked
    slurm_up ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup SelectTypeParameters=CR_Core_Memory DefMemPerCPU=300 UnkillableStepTimeout=10"#;

/// Each job that is started with `$DEAD` has dead paths, and a list that makes us want their files.
const JOBS: &str = r#"export DEAD="env HOME=/dead UCX_CONFIG_DIR=/dead UCX_POSIX_DIR=/dead XDG_RUNTIME_DIR=/dead
        NCCL_CONF_FILE=/dead/nccl PATH=$PATH:/dead UCX_NET_DEVICES=eth0 NCCL_SOCKET_IFNAME=eth0 OMPI_MCA_btl=self,tcp"
    for mode in audit fix strict; do
        plugin mode=$mode
        try $mode '$DEAD srun -N2 echo ran && $DEAD srun -N2 sh -c "echo ran" &&
            $DEAD sbatch -Q -W -N2 -o out --wrap "srun ucx-check run --site deadline=20s echo ran" && cat out'
    done
    plugin
    try failing '$DEAD srun -N2 sh -c "exit 3; /dead/app; no-such-program"; echo status $?'
    try mpi 'XDG_RUNTIME_DIR=/dead NCCL_CONF_FILE=/dead/nccl UCX_NET_DEVICES=eth0 srun -N2 --mpi=pmi2 $MPICH'
    try loaded 'srun --ucx-check -w n1 true'
    echo '=== asked'; cat /tmp/asked"#;

/// `tail` keeps a line without end in memory. The last job outlives that.
const MEMORY: &str = r#"plugin
    try task 'srun -w n1 -n2 --mem=60M sh -c "[ \$SLURM_PROCID = 0 ] || exec tail /dev/zero"'
    try script 'sbatch -Q -W --mem=60M -o out --wrap "tail /dev/zero; exit"; cat out'
    try outlived 'sbatch -Q -W --mem=60M -o out --wrap "tail /dev/zero; seq 50; exit 3"; cat out'
    for _ in {1..600}; do grep -qs you: /tmp/pool && break; sleep 0.2; done
    echo '=== pool'; cat /tmp/pool; scancel -u root"#;
/// It has to hang for over a minute, so it does that beside the other jobs.
const START_THE_POOL: &str = "plugin; srun -w n2 --mem=100M /lab/pool &>/tmp/pool &
    until pgrep -x pool >/dev/null; do sleep 0.2; done; sleep 5";

/// A parent that waits for a result, a worker that waits for work, and one that takes too much memory.
const POOL: &str = "int main(void) { int ends[2]; pipe(ends);
    if (fork() && !fork()) for (;;) memset(malloc(1 << 20), 1, 1 << 20);
    return read(ends[0], ends, 1); }";

fn build_pool(lab: &Path) {
    std::fs::write(lab.join("pool.c"), POOL).unwrap();
    let headers = ["stdlib.h", "string.h", "unistd.h"].map(|name| ["-include", name]);
    succeed(
        Command::new("cc")
            .args(headers.concat())
            .args(["-w", "-o", "pool", "pool.c"])
            .current_dir(lab),
    );
}

/// With no plugin, a task that does touch the mount costs the node.
const CONTROL: &str = r#"no_plugin; echo '=== control'
    srun -w n1 sh -c 'cat /dead/file >/dev/null 2>&1 & until [ -s /tmp/asked ]; do sleep 0.1; done' &>/dev/null &
    for _ in {1..300}; do sinfo -h -R -o '%N %E' | grep n1 && break; sleep 0.2; done"#;

/// Of each ten steps one cannot start, one is killed, one leaves a child behind, and two are watched.
const MANY_STEPS: &str = r#"plugin; cat >/tmp/step <<'END'
run() { srun -Q --overlap -N1 -n2 -w n$(($1 / 10 % 2 + 1)) "${@:2}" &>/dev/null; echo status $?; }
case $(($1 % 10)) in
    0) run $1 ./absent ;;
    1) run $1 timeout -s KILL 1.5 sleep 600 ;;
    2) run $1 sh -c 'sleep 600 >/dev/null 2>&1 &' ;;
    3 | 4) run $1 sleep 2.5 ;;
    *) run $1 bash -c '[[ $(ulimit -Sl) != 64 ]]' ;;
esac
END
    traces() {
        for _ in {1..100}; do pgrep -f 'slurmstepd: .[0-9]' >/dev/null || break; sleep 0.2; done
        find /sys/fs/cgroup -name 'job_*'; pgrep -au user1
        # The least of several counts, since slurmd may be answering a message.
        for _ in {1..10}; do ls /proc/$(</run/slurmd-n1.pid)/fd | wc -l; sleep 0.2; done | sort -n | head -n 1
    }
    echo '=== before'; traces
    for _ in $(seq $ROUNDS); do
        try round "ulimit -Sl 64; salloc -Q -N2 --ntasks-per-node=2 sh -c 'seq 20 | xargs -P 4 -n 1 bash /tmp/step' | sort | uniq -c | xargs"
    done
    echo '=== after'; traces
    echo '=== logged'; grep -ci 'panicked\|cut short\|unkillable' /tmp/slurmd-n?.log"#;

/// One step for each fifty of `STEPS`.
#[test]
fn many_steps_leave_no_cgroup_and_no_process() {
    let steps: usize = std::env::var("STEPS").unwrap().parse().unwrap();
    let rounds = steps.div_ceil(1000);
    let run = in_guest(&format!("ROUNDS={rounds}\n{CLUSTER}\n{MANY_STEPS}"), |_| ());
    let expected = "16 status 0 2 status 137 2 status 2\n";
    assert_eq!(run.0.matches(expected).count(), rounds, "{}", run.0);
    assert_eq!(run.get("after"), run.get("before"));
    assert_eq!(run.get("logged").matches(":0\n").count(), 2);
}

#[test]
fn a_dead_mount_costs_no_node_and_a_kill_for_memory_is_told() {
    let run = in_guest(
        &[CLUSTER, START_THE_POOL, JOBS, MEMORY, CONTROL].join("\n"),
        build_pool,
    );
    // Shown when the test fails.
    println!("{}", run.0);
    assert_eq!(run.get("asked"), "");
    for mode in ["audit", "fix", "strict"] {
        assert_eq!(run.get(mode).matches("ran\n").count(), 6, "{mode}");
    }
    assert_has(run.get("failing"), &["status 3\n"]);
    assert_has(run.get("mpi"), &[OK]);
    for name in ["audit", "fix", "failing", "mpi"] {
        assert_lacks(run.get(name), "ucx-check:");
    }
    assert_has(run.get("loaded"), &["n1: checked 1 task"]);
    let limit = "for lack of memory; the limit on this node is 60 MiB";
    assert_has(
        run.get("task"),
        &["n1: likely cause [out-of-memory]", "killed task 1", limit],
    );
    assert_has(run.get("script"), &["killed a process", limit]);
    assert_has(run.get("outlived"), &["Killed"]);
    assert_lacks(run.get("outlived"), "ucx-check:");
    assert_has(
        run.get("pool"),
        &["warning [rank-lost]", "for lack of memory", "100 MiB"],
    );
    assert_has(run.get("control"), &["n1 Kill task failed"]);
}
