//! `ucx-check doctor`.

use lab::{Cluster, Plan, assert_has, assert_lacks};

const TIDY: &str = "PropagateResourceLimitsExcept=MEMLOCK\nMpiDefault=pmix";

fn tidy() -> Cluster {
    Plan {
        conf: TIDY.into(),
        ..Plan::default()
    }
    .start()
}

#[test]
fn each_way_to_install_it_wrong() {
    let cluster = tidy();
    // Another series: the plugin's version is the one word of its data that holds Slurm's number.
    cluster.setup(
        "cd $LAB; mkdir etc/stack.d; echo \"optional $LAB/spank_ucx_check.so\" | tee etc/stack.d/ucx.conf >etc/stack.d/ucx.conf.dpkg-old
        echo 'const char plugin_name[] = \"ucx-check\"; const unsigned plugin_version = 0x130500;' | cc -shared -x c -o old.so -",
    );
    for (stack, expected) in [
        (
            "",
            &[
                "plugstack.conf: error [plugin-not-registered]",
                "add:   optional /",
            ][..],
        ),
        (
            "\n# optional $LAB/spank_ucx_check.so",
            &[
                "plugstack.conf:2: error [plugin-not-registered]",
                "write: optional $LAB/spank_ucx_check.so\n",
            ],
        ),
        (
            "Required $LAB/spank_ucx_check.so",
            &["write: required $LAB/spank_ucx_check.so\n"],
        ),
        (
            "optional /gone/spank_ucx_check.so",
            &["plugstack.conf:1: error [plugin-missing]"],
        ),
        (
            "optional $LAB/old.so",
            &["[plugin-wrong-series]", "built for Slurm 19.05"],
        ),
        (
            "optional $LAB/spank_ucx_check.so mode=fxi skip=shm-unusable",
            &[
                "[bad-site-argument]",
                "spank_ucx_check.so mode=fix skip=shm-unusable\n",
            ],
        ),
        (
            "include stack.d/*",
            &[
                "ucx.conf.dpkg-old:1: error [plugin-registered-twice]",
                "[stray-include]",
                "write: include stack.d/*.conf\n",
            ],
        ),
    ] {
        cluster.stack(stack);
        let output = cluster.run("ucx-check doctor");
        assert_has(&output.text, expected);
        assert_eq!(output.status, Some(1), "{stack}");
    }
    cluster.stack("include stack.d/*.conf");
    assert_has(&cluster.run("ucx-check doctor").text, &["nothing is wrong"]);
}

#[test]
fn settings_that_invite_faults_are_found_through_includes_and_in_any_case() {
    let cluster = tidy().plugged("");
    cluster.setup(
        r"cd $LAB/etc; cp slurm.conf other.conf; hosts n1 'fd77::99 far1'
        printf 'INCLUDE more.conf\r\n' >>other.conf
        printf '# comment\npropagateresourcelimitsexcept = CORE\nmpidefault=None\nclustername=image\n' >more.conf
        printf 'SlurmctldParameters=idle_on_node_suspend,\\\ncloud_dns\nNodeName=DEFAULT state=Cloud\nNodeName=far[1-2]\n' >>more.conf
        on n1 'prlimit --pid $(</run/slurmd.pid) --memlock=65536:'",
    );
    let output = cluster.root("n1", "ucx-check doctor --config $LAB/etc/other.conf");
    assert_eq!(output.status, Some(0));
    assert_has(
        &output.text,
        &[
            "more.conf:2: warning [memlock-limit]",
            "write: PropagateResourceLimitsExcept=CORE,MEMLOCK\n",
            "slurmd's own limit on locked memory is 64 KiB",
            "more.conf:3: warning [pmi-mismatch]",
            "more.conf:4: warning [slurm-node-address]",
            "write: ClusterName=lab\n",
            "more.conf:5: warning [slurm-node-address]",
            "write: SlurmctldParameters=idle_on_node_suspend,cloud_reg_addrs\n",
            "add:   CommunicationParameters=EnableIPv6\n",
        ],
    );
}

#[test]
fn a_configless_node_is_read_from_slurmds_cache() {
    let cluster = Plan {
        conf: "SlurmctldParameters=enable_configless".into(),
        ..Plan::default()
    }
    .start()
    .plugged("mode=fxi");
    cluster.setup("on ctl 'scontrol reconfigure'");
    let hide = "unset SLURM_CONF; mkdir -p /etc/slurm; mount -t tmpfs tmpfs /etc/slurm";
    let restart = "pid=$(</run/slurmd.pid); kill $pid; while [[ -e /proc/$pid/exe ]]; do sleep 0.05; done; slurmd --conf-server ctl -N n1";
    let wait = "until [[ -e /run/slurm/conf/slurm.conf ]]; do sleep 0.05; done";
    let text = cluster
        .root(
            "n1",
            &format!("{hide}; {restart}; {wait}; ucx-check doctor"),
        )
        .text;
    assert_has(
        &text,
        &["/run/slurm/conf/plugstack.conf:1: error [bad-site-argument]"],
    );

    let text = cluster
        .root(
            "n2",
            &format!("{hide}; SLURM_CONF_SERVER=ctl ucx-check doctor"),
        )
        .text;
    assert_has(
        &text,
        &["the controller's slurm.conf", "MEMLOCK is propagated"],
    );
    assert_lacks(&text, "plugin-not-registered");
}
