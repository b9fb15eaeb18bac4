//! Our own failures, and hostile surroundings. The job runs, nothing is left behind, and no node drains.

use lab::{Cluster, Plan, assert_has, assert_lacks};
use ucx_check_core::FaultId;

/// A step of four tasks, each of which says whether its limit was put right.
const JOBS: &str = "ulimit -Sl 64; srun -N2 --ntasks-per-node=2 ./limit";

fn cluster(keyword: &str, arguments: &str) -> Cluster {
    let cluster = Plan {
        injectable: true,
        ..Plan::default()
    }
    .start();
    cluster.setup("script limit '[[ $(ulimit -Sl) == 64 ]] && echo low || echo raised'");
    cluster.plug(keyword, arguments);
    cluster
}

fn assert_nothing_is_left(cluster: &Cluster) {
    cluster.settle();
    let wait = "for _ in {1..100}; do pgrep -u nobody >/dev/null || break; sleep 0.1; done";
    for node in ["n1", "n2"] {
        assert_eq!(
            cluster
                .root(
                    node,
                    &format!(
                        "{wait}; pgrep -u nobody; find /dev/shm /tmp /var/tmp -path $LAB -prune -o -user nobody -print"
                    )
                )
                .text,
            ""
        );
    }
}

#[test]
fn a_panic_in_each_hook() {
    let cluster = cluster("required", "");
    for hook in [
        "init",
        "init_post_opt",
        "local_user_init",
        "task_init_privileged",
        "task_init",
        "task_exit",
    ] {
        let output = cluster.run(&format!(
            "export SLURM_UCX_CHECK_INJECT=panic:{hook}; srun -N2 echo ran; batch 'echo ran'"
        ));
        assert_eq!(
            (output.text.as_str(), output.status),
            ("ran\nran\nran\n", Some(0)),
            "{hook}"
        );
        match hook {
            "local_user_init" => assert_has(
                &cluster
                    .run(&format!("SLURM_UCX_CHECK_INJECT=panic:{hook} srun -v true"))
                    .text,
                &["injected in"],
            ),
            _ => assert_has(
                &cluster.log("n1"),
                &[
                    &format!("injected in {hook}\n"),
                    &format!("{hook} was cut short"),
                ],
            ),
        }
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_panic_in_each_check_costs_only_that_check() {
    let cluster = cluster("required", "");
    for fault in FaultId::ALL
        .iter()
        .filter(|fault| fault.launch_check().is_some())
    {
        let inject = format!("export SLURM_UCX_CHECK_INJECT=panic:{fault}");
        let expected = if *fault == FaultId::MemlockLimit {
            "low\n"
        } else {
            "raised\n"
        };
        assert_eq!(
            cluster.run(&format!("{inject}; {JOBS}")).text,
            expected.repeat(4),
            "{fault}"
        );
        let log = match fault {
            FaultId::SlurmNodeAddress => cluster.run(&format!("{inject}; srun -v true")).text,
            FaultId::InheritedSlurmEnv | FaultId::PathUnusable => {
                cluster
                    .run(&format!(
                        "{inject}; srun sbatch -v -o /dev/null --wrap true"
                    ))
                    .text
            }
            _ => cluster.log("n1"),
        };
        assert_has(&log, &[&format!("the check for {fault} panicked")]);
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_look_that_never_ends() {
    let cluster = cluster("required", "deadline=300ms");
    for fault in ["shm-unusable", "slurm-node-address", "pmi-mismatch"] {
        assert_eq!(
            cluster
                .run(&format!(
                    "export SLURM_UCX_CHECK_INJECT=stall:{fault}; {JOBS}"
                ))
                .text,
            "raised\n".repeat(4)
        );
    }
    assert_has(&cluster.log("n2"), &["the job runs"]);
    assert_nothing_is_left(&cluster);
}

#[test]
fn the_looking_task_is_killed() {
    let cluster = cluster("required", "deadline=300ms");
    // On one node, since Slurm ends a step once any node has finished with a killed task.
    // The node writes the output, since srun can drop that of such a step.
    let text = cluster
        .run("ulimit -Sl 64; SLURM_UCX_CHECK_INJECT=die:shm-unusable srun -w n1 -n3 -o said.%t ./limit; cat said.*")
        .text;
    assert_eq!(text.matches("raised\n").count(), 2, "{text}");
    assert_has(&cluster.log("n1"), &["gave no verdict in time"]);
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_hung_mount() {
    let cluster = Cluster::with("mode=warn deadline=300ms");
    cluster.setup("hung n1 /run/home; stand_in app libucp.so.0");
    // A real UCX would read this home as soon as it was loaded.
    let job = "HOME=/run/home UCX_TLS=tcp srun -w n1 -n3 ./app UCX_TLS";
    assert_eq!(cluster.run(job).text, "UCX_TLS=tcp\n".repeat(3));
    assert_has(
        &cluster.log("n1"),
        &["the node is not checked: the deadline of 300 ms passed"],
    );
    assert_nothing_is_left(&cluster);
}

#[test]
fn fifos_where_files_are_expected() {
    let cluster = Cluster::with("mode=warn");
    let job = "mkdir .openmpi; mkfifo ucx.conf .nccl.conf .openmpi/mca-params.conf; srun -N2 sh -c 'echo ran'; srun ./ucx.conf";
    assert_has(&cluster.run(job).text, &["ran\nran\n", "Permission denied"]);
    assert_lacks(&cluster.log("n1"), "not checked");
}

#[test]
fn dns_that_never_answers() {
    let cluster = Cluster::with("deadline=300ms");
    // Packets to an unused address of the lab's own network, with a fixed neighbour entry, vanish.
    cluster.setup(
        "on ctl 'ip neigh add 10.77.0.250 lladdr 02:00:00:00:00:01 dev eth0'; forget ctl n2
        printf 'nameserver 10.77.0.250\\noptions timeout:30\\n' >$LAB/ctl/resolv.conf
        printf 'passwd: files\\ngroup: files\\nhosts: files dns\\n' >$LAB/ctl/nsswitch.conf",
    );
    let text = cluster
        .run("salloc -Q -N2 timeout 20 srun -v -N1 -n1 -w n1 echo ran")
        .text;
    assert_has(
        &text,
        &[
            "not checked in srun: the deadline of 300 ms passed",
            "\nran\n",
        ],
    );
}

#[test]
fn a_refusal_while_the_controller_is_stopped() {
    let cluster = Cluster::with("");
    cluster.setup("fill n2 /dev/shm; script stop 'touch stopping; until [[ -e stopped ]]; do sleep 0.05; done'");
    let stop = "until [[ -e $LAB/work/stopping ]]; do sleep 0.05; done; on ctl 'kill -STOP $(</run/slurmctld.pid)'; touch $LAB/work/stopped
        until grep -q 'did not end the step' $LAB/n2/slurmd.log || ((SECONDS > 60)); do sleep 0.1; done
        on ctl 'kill -CONT $(</run/slurmctld.pid)'";
    let mut stopper = cluster.shell(stop).spawn().unwrap();
    let output =
        cluster.run("srun --prolog=$PWD/stop -K -N2 --ntasks-per-node=2 --mpi=pmi2 $MPICH");
    assert!(stopper.wait().unwrap().success() && output.status.is_some_and(|status| status != 0));
    assert_has(&output.text, &["refused [shm-too-small]"]);
    assert_has(
        &cluster.log("n2"),
        &["the controller did not end the step: the deadline"],
    );
    cluster.settle();
}

#[test]
fn forged_variables() {
    let cluster = cluster("required", "");
    let forged = r#"export _SLURM_SPANK_OPTION_ucx_check_ucx_check=%s%n SLURM_UCX_CHECK_UNDO='PATH=x = =a A= ' SLURM_UCX_CHECK_HANDOFF=pcl:::
        export SLURM_HET_SIZE_=9 SLURM_CPUS_ON_NODE=99999999999 SLURMD_NODENAME=$'x\ny' SLURM_STEP_NODELIST='n[0-999999999999]'"#;
    let output = cluster.run(&format!("{forged}; {JOBS}; batch ./limit"));
    assert_eq!(output.text, "raised\n".repeat(5));
    assert_has(
        &cluster.log("n1"),
        &["--ucx-check is ignored: '%s%n' is not a mode"],
    );
    assert_nothing_is_left(&cluster);
}

#[test]
fn root_touches_no_path_that_the_job_named() {
    let cluster = Cluster::with("mode=strict");
    cluster.setup(
        "on n1 'echo UCX_TLS=secret >/run/secret; chmod 600 /run/secret; chmod 755 /dev/shm
            strace -f -qq -e trace=%file,%process,setuid,setreuid,setresuid -o $LAB/trace -p $(</run/slurmd.pid) &>/dev/null &
            until grep -q \"TracerPid:.[1-9]\" /proc/$(</run/slurmd.pid)/status; do sleep 0.05; done'",
    );
    let job = "mkdir -p canary/.openmpi; ln -s /run/secret canary/ucx.conf; ln -s /root canary/dir; cp $MPICH canary/app; cd /
        export HOME=$OLDPWD/canary; export UCX_POSIX_DIR=$HOME/dir UCX_CONFIG_DIR=$HOME LD_LIBRARY_PATH=$HOME
        srun -w n1 $HOME/app --help; srun -w n1 $HOME/absent; sbatch -Q -W -w n1 -o $OLDPWD/out --wrap $HOME/absent";
    let text = cluster.run(job).text;
    assert_has(&text, &["usage", "likely cause [path-unusable]"]);
    assert_lacks(&(text + &cluster.log("n1")), "secret");
    cluster.settle();

    // A process is the user's from its own last change of identity, or from its parent's.
    let trace = std::fs::read_to_string(cluster.path().join("trace")).unwrap();
    let lines = || {
        trace
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(pid, call)| (pid, call.trim_start()))
    };
    let for_good = |call: &str| {
        [
            "setuid(65534",
            "setreuid(65534, 65534",
            "setresuid(65534, 65534, 65534",
        ]
        .iter()
        .any(|s| call.starts_with(s))
    };
    let mut users: Vec<&str> = Vec::new();
    for (pid, call) in lines() {
        if for_good(call) {
            users.push(pid);
        }
    }
    let dropped_by_themselves = users.clone();
    // A child's lines can come before the one in which its parent learns its number.
    for _generation in 0..4 {
        let mut dropped = Vec::new();
        for (pid, call) in lines() {
            if for_good(call) {
                dropped.push(pid);
            }
            let is_user = dropped.contains(&pid)
                || (users.contains(&pid) && !dropped_by_themselves.contains(&pid));
            if is_user && (call.contains("clone") || call.contains("fork")) {
                users.extend(call.rsplit(' ').next());
            }
        }
    }
    users.retain(|pid| !dropped_by_themselves.contains(pid));
    let mut touches = 0;
    for (pid, call) in lines() {
        if for_good(call) {
            users.push(pid);
        }
        if call.contains("canary") {
            assert!(users.contains(&pid), "as root: {pid} {call}");
            touches += 1;
        }
    }
    assert!(touches > 3, "{trace}");
}

#[test]
fn an_unreadable_sys() {
    let cluster = Cluster::with("fabric=all");
    cluster.setup("on 'n1 n2' 'mount -t tmpfs -o mode=700 tmpfs /sys'");
    assert_eq!(
        cluster.run("UCX_TLS=rc srun -N2 sh -c 'echo ran'").text,
        "ran\nran\n"
    );
    assert_lacks(
        &cluster
            .run("UCX_TLS=rc srun --ucx-check -N2 sh -c 'echo ran'")
            .text,
        "refused",
    );
    assert_has(&cluster.log("n1"), &["cannot read /sys/class/infiniband"]);
}

/// Stands in the stack before us, and leaves the task short of something.
const STARVE: &str = r#"
#include <slurm/spank.h>
#include <stdlib.h>
#include <sys/resource.h>
SPANK_PLUGIN(starve, 1);
static struct rlimit was;
int slurm_spank_task_init(spank_t spank, int count, char **words) {
    int resource = atoi(words[0]);
    if (count > 1) return setrlimit(resource, &was);
    getrlimit(resource, &was);
    return setrlimit(resource, &(struct rlimit){0, was.rlim_max});
}"#;

#[test]
fn no_descriptors_processes_or_memory_left() {
    let cluster = cluster("required", "");
    std::fs::write(cluster.path().join("starve.c"), STARVE).unwrap();
    cluster.setup("cc -shared -fPIC -o $LAB/starve.so $LAB/starve.c; chmod 755 $LAB/starve.so");
    std::fs::copy(lab::plugin(), cluster.path().join("spank_ucx_check.so")).unwrap();
    // RLIMIT_NOFILE, RLIMIT_NPROC and RLIMIT_AS.
    for resource in [7, 6, 9] {
        cluster.stack(&format!("required $LAB/starve.so {resource}\nrequired $LAB/spank_ucx_check.so\nrequired $LAB/starve.so {resource} undo"));
        let job =
            format!("export UCX_TLS=rc UCX_POSIX_DIR=/nowhere BIG=$(printf %0100000d 0); {JOBS}");
        assert_eq!(
            cluster.run(&job).text,
            "raised\n".repeat(4),
            "resource {resource}"
        );
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn the_plugin_is_listed_twice() {
    let cluster = Cluster::with("");
    cluster.stack("required $LAB/spank_ucx_check.so mode=warn\nrequired $LAB/spank_ucx_check.so");
    let text = cluster.run("ulimit -l 64; srun -N2 -n4 $MPICH").text;
    assert_eq!(
        (
            text.matches("[memlock-limit]").count(),
            text.matches("[pmi-mismatch]").count()
        ),
        (1, 1),
        "{text}"
    );
    assert_lacks(&text, "error");
}

#[test]
fn the_plugin_is_replaced_while_jobs_run() {
    let cluster = cluster("required", "");
    let replace = "until [[ -e $LAB/work/done ]]; do cp $LAB/spank_ucx_check.so $LAB/new; mv $LAB/new $LAB/spank_ucx_check.so; sleep 0.02; done";
    let mut replacer = cluster.shell(replace).spawn().unwrap();
    let text = cluster
        .run(&format!("for _ in {{1..10}}; do {JOBS}; done; touch done"))
        .text;
    assert!(replacer.wait().unwrap().success());
    assert_eq!(text, "raised\n".repeat(40));
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_job_container_gives_the_job_a_shm_of_its_own() {
    let cluster = Plan::default().start();
    cluster.setup(
        "printf 'AutoBasePath=true\\nBasePath=/run/containers\\n' >$LAB/etc/job_container.conf
        printf 'JobContainerType=job_container/tmpfs\\nPrologFlags=contain\\nTmpFS=/var/tmp\\n' >>$LAB/etc/slurm.conf
        restart",
    );
    cluster.plug("required", "");
    cluster.setup("fill 'n1 n2' /dev/shm");
    let text = cluster
        .run("cd /; srun -N2 -n4 sh -c 'echo $UCX_POSIX_DIR$(ls /dev/shm).'")
        .text;
    assert_eq!(text, ".\n".repeat(4));
    cluster.settle();
}
