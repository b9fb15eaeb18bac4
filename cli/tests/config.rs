//! Slurm's configuration files, as people write them.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ucx_check::support::config::plugstack::Stack;
use ucx_check::support::config::slurm_conf::SlurmConf;

fn directory(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes).unwrap());
    directory
}

#[test]
fn includes_name_the_cluster_and_the_last_setting_counts() {
    let place = directory(&[
        (
            "slurm.conf",
            b"ClusterName=Big\nMpiDefault=none\nInclude %c.conf\n",
        ),
        ("big.conf", b"\n\nMpiDefault=pmix # why\n"),
    ]);
    let conf = SlurmConf::read(&place.path().join("slurm.conf")).unwrap();
    assert_eq!(conf.value("mpidefault"), Some("pmix"));
    assert!(conf.place("MpiDefault").to_string().ends_with("big.conf:3"));
}

#[test]
fn past_the_limits_the_answer_is_clear() {
    let large = vec![b'#'; 17 << 20];
    let place = directory(&[
        ("loop", b"include loop\ninclude loop\n"),
        ("large", &large),
        ("lost", b"include gone\n"),
        ("wide", b"a\0=\0"),
    ]);
    for (name, why) in [
        ("loop", "nested more than 16 deep"),
        ("large", "larger than 16 MiB"),
        ("wide", "UTF-16"),
        (".", "not a regular file"),
    ] {
        let path = place.path().join(name);
        for failure in [
            SlurmConf::read(&path).unwrap_err(),
            Stack::read(&path).unwrap_err(),
        ] {
            assert!(failure.contains(why), "{failure}");
        }
    }
    assert!(
        SlurmConf::read(&place.path().join("lost"))
            .unwrap_err()
            .contains("included as gone at")
    );
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_setting_reads_the_same_however_it_is_laid_out(
        key in "(?i-u:mpidefault)", blank in "[ \t]{0,2}", value in "[a-z0-9_,]{1,9}", end in "( # x=y)?\r?\n", mark in "\u{feff}?", quote in "\"?",
    ) {
        let text = format!("{mark}# {key}=no\nNodeName=n1 MpiDefault=no{end}A=b \\\n{blank}{key}{blank}={blank}{quote}{value}{quote}{end}");
        let place = directory(&[("slurm.conf", text.as_bytes())]);
        let conf = SlurmConf::read(&place.path().join("slurm.conf")).unwrap();
        prop_assert_eq!((conf.value("MpiDefault"), conf.place("MpiDefault").line), (Some(value.as_str()), 3));
    }

    #[test]
    fn a_plugin_line_keeps_its_words(words in prop::collection::vec("[a-z=,\\[\\]-]{1,9}", 0..5), blank in "[ \t]{1,2}", end in "( ?#.*)?\r?\n") {
        let text = format!("{blank}optional{blank}/p/spank_ucx_check.so{blank}{}{end}", words.join(&blank)).replace('\0', "");
        let place = directory(&[("plugstack.conf", text.as_bytes())]);
        prop_assert_eq!(&Stack::read(&place.path().join("plugstack.conf")).unwrap().plugins[0].arguments, &words);
    }
}
