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
        r#"cd $LAB; mkdir etc/stack.d
        echo "optional $LAB/spank_ucx_check.so" >etc/stack.d/ucx.conf
        cp etc/stack.d/ucx.conf etc/stack.d/ucx.conf.dpkg-old
        echo 'const char plugin_name[] = "ucx-check"; const unsigned plugin_version = 0x130500;' |
            cc -shared -x c -o old.so -"#,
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

/// Each form is for printf, with the plugin for `%s`.
#[test]
fn it_passes_just_the_plugstack_files_that_slurm_reads() {
    let cluster = tidy();
    cluster.setup("echo optional $LAB/spank_ucx_check.so >$LAB/etc/ours.conf");
    for (form, is_read) in [
        (r"optional %s", true),
        (r"# ours\r\noptional\t%s mode=fix\r\n", true),
        (r"required %s \r\n", true),
        (r"optional %s mode=fix\xc2\xa0\n", true),
        (r"optional %s\n#%04094d\n", true),
        (r"include [^p]**rs.conf \r\n", true),
        (r"\xef\xbb\xbfoptional %s\n", false),
        (r"\xef\xbb\xbf# ours\noptional %s\n", false),
        (r"required %s\r\n", false),
        (r"optional %s mode=fix\r\n\r\n", false),
        (r"# ours\roptional %s\r", false),
        (r"optional %s\xc2\xa0mode=audit\n", false),
        (r"optional\xa0%s\n", false),
        (r"optional\f%s\n", false),
        (r"optional %s\xe2\x80\x8b\n", false),
        (r"\xff\xfe#\0\n\0", false),
        (r#"optional "%s"\n"#, false),
        (r"Optional %s\n", false),
        (r"optional %s\nmode=audit\n", false),
        (r"optional %s\n#%04095d\n", false),
        (r"optional ../spank_ucx_check.so\n", false),
        (r"required /gone.so\noptional %s\n", false),
        (r"include ours.conf\r\n", false),
        (r"include gone.conf ours.conf\n", false),
    ] {
        cluster.setup(&format!(
            "printf '{form}' $LAB/spank_ucx_check.so >$LAB/etc/plugstack.conf"
        ));
        let help = cluster.run("cd /; srun --help").text;
        let loads = help.contains("--ucx-check") && !help.contains("error: ");
        assert_eq!(loads, is_read, "{form}:\n{help}");
        let doctor = cluster.run("ucx-check doctor");
        assert_eq!(doctor.status, Some(i32::from(!is_read)), "{form}: {doctor}");
    }
}

#[test]
fn it_passes_just_the_slurm_conf_files_that_slurm_reads() {
    let cluster = tidy().plugged("");
    cluster.setup(
        "cd $LAB/etc; echo TreeWidth=9 >a.conf
        { cat slurm.conf; echo Include more.conf; } >other.conf",
    );
    for (form, is_read) in [
        (r"TreeWidth = 9\r\n\r\n# a\xc2\xa0b\r\n", true),
        (r"\fTreeWidth=\\ \r\n9", true),
        (r"INCLUDE\ta.conf # why\r\n", true),
        (r#"NodeName=n9 Reason="a\xc2\xa0b"\n"#, true),
        (r"\xef\xbb\xbfTreeWidth=9\n", false),
        (r"\xef\xbb\xbf# ours\n", false),
        (r"\xc2\xa0\n", false),
        (r"TreeWidth=9\xc2\xa0\n", false),
        (r"NodeName=n9 CPUs=1\xc2\xa0Weight=2\n", false),
        (r"\xff\xfe#\0\n\0", false),
        (r"TreeWidth 9\n", false),
        (r"TreeWidth=\n", false),
        (r" Include a.conf\n", false),
        (r"Include a.conf a.conf\n", false),
        (r"Include a.conf# a comment\n", false),
        (
            r"# a comment that is longer than the next line\nInclude a.conf",
            false,
        ),
        (r"PlugStackConfig=plugstack.conf\n", false),
    ] {
        cluster.setup(&format!("printf '{form}' >$LAB/etc/more.conf"));
        let other = "cd /; export SLURM_CONF=$LAB/etc/other.conf";
        let help = cluster.run(&format!("{other}; srun --help")).text;
        let loads = help.contains("--ucx-check") && !help.contains("error: ");
        assert_eq!(loads, is_read, "{form}:\n{help}");
        let doctor = cluster.run(&format!("{other}; ucx-check doctor"));
        assert_eq!(doctor.status, Some(i32::from(!is_read)), "{form}: {doctor}");
    }

    // This Slurm waits a minute for a file of that very name, so it is cut off.
    cluster.setup("echo 'Include a*.conf' >$LAB/etc/more.conf");
    let script = "SLURM_CONF=$LAB/etc/other.conf srun --help";
    let output = cluster.run_until(script, &|text| text.contains("error: "));
    assert_has(&output.text, &["error: ", "a*.conf"]);
    let doctor = cluster.run("ucx-check doctor --config $LAB/etc/other.conf");
    assert_has(&doctor.text, &["more.conf:1: error [unreadable-line]"]);
}

#[test]
fn settings_that_invite_faults_are_found_through_includes_and_in_any_case() {
    let cluster = tidy().plugged("");
    cluster.setup(
        r"cd $LAB/etc; grep -v MpiDefault slurm.conf >other.conf; hosts n1 'fd77::99 far1'
        printf 'INCLUDE more.conf\r\n' >>other.conf
        printf '# comment\npropagateresourcelimitsexcept = CORE\n\nclustername=image\n' >more.conf
        printf 'SlurmctldParameters=idle_on_node_suspend,\\\ncloud_dns\n' >>more.conf
        printf 'NodeName=DEFAULT state=Cloud\nNodeName=far[1-2]\n' >>more.conf
        on n1 'prlimit --pid $(</run/slurmd.pid) --memlock=65536:'",
    );
    let parameters = if lab::slurm_is_at_least("23.11") {
        "write: SlurmctldParameters=idle_on_node_suspend\n"
    } else {
        "write: SlurmctldParameters=idle_on_node_suspend,cloud_reg_addrs\n"
    };
    let output = cluster.root("n1", "ucx-check doctor --config $LAB/etc/other.conf");
    assert_eq!(output.status, Some(0));
    assert_has(
        &output.text,
        &[
            "more.conf:2: warning [memlock-limit]",
            "write: PropagateResourceLimitsExcept=CORE,MEMLOCK\n",
            "slurmd's own limit on locked memory is 64 KiB",
            "other.conf: warning [pmi-mismatch]",
            "more.conf:4: warning [slurm-node-address]",
            "write: ClusterName=lab\n",
            "more.conf:5: warning [slurm-node-address]",
            parameters,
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
    let restart = "pid=$(</run/slurmd.pid); kill $pid
        while [[ -e /proc/$pid/exe ]]; do sleep 0.05; done
        slurmd --conf-server ctl -N n1";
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

#[test]
fn a_plugin_that_a_users_srun_cannot_load_is_an_error() {
    let cluster = tidy();
    cluster.setup(
        r"cd $LAB; install -m 600 spank_ucx_check.so private.so; install -D spank_ucx_check.so closed/a.so
        chmod 750 closed; LC_ALL=C sed 's/GLIBC_2\.28/GLIBC_2.99/' spank_ucx_check.so >newer.so",
    );
    for (file, cause) in [
        ("private.so", "$LAB/private.so has mode 600"),
        ("closed/a.so", "$LAB/closed has mode 750"),
        ("newer.so", "needs GLIBC_2.99"),
    ] {
        cluster.stack(&format!("required $LAB/{file}"));
        assert_ne!(cluster.run("srun true").status, Some(0), "{file}");
        let doctor = cluster.root("ctl", "ucx-check doctor");
        assert_has(&doctor.text, &["error [plugin-missing]", cause]);
        assert_eq!(doctor.status, Some(1));
    }
}
