//! Seeded properties of the grammars. UCX's are held against the real `ucx_info`.

use std::collections::BTreeSet;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use crate::host::Interface;
use crate::launchers::srun::SrunLine;
use crate::model::hostlist::{Hostlist, HostlistError, fold};
use crate::model::text::escape;
use crate::policy::Site;
use crate::stacks::open_mpi::lists as ompi;
use crate::stacks::ucx::lists::{Devices, Transports};
use crate::stacks::{exercise::parse_variables, nccl, ucx};
use crate::workload::exercise::parse_wrappers;
use crate::{Host, Mode};

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn parse_everything(bytes: &[u8]) {
    parse_variables(bytes);
    parse_wrappers(bytes);
    let text = String::from_utf8_lossy(bytes);
    let words: Vec<_> = text.split(' ').collect();
    let _ = (Site::parse(&words), SrunLine::parse(&words), fold(&words));
    let _ = text
        .parse::<Hostlist>()
        .map(|list| list.sample(16).all(|name| list.contains(&name)));
}

fn ucx_info(arguments: &[&str], variables: &[(&str, &str)]) -> String {
    let output = Command::new("ucx_info")
        .args(arguments)
        .envs(variables.iter().copied())
        .output();
    String::from_utf8(output.expect("ucx_info, from ucx-utils").stdout).unwrap()
}

/// The transports and devices of a context with these settings. Making one sends nothing.
fn resources(variables: &[(&str, &str)]) -> BTreeSet<(String, String)> {
    let listing = ucx_info(&["-p", "-u", "t"], variables);
    let resource = |line: &str| {
        let (transport, device) = line.split_whitespace().last()?.split_once('/')?;
        Some((transport.to_owned(), device.to_owned()))
    };
    listing
        .lines()
        .filter(|line| line.starts_with('#') && line.contains(" resource "))
        .filter_map(resource)
        .collect()
}

fn release() -> Option<u32> {
    ucx_info(&["-v"], &[])
        .split_once("1.")
        .unwrap()
        .1
        .split('.')
        .next()
        .unwrap()
        .parse()
        .ok()
}

fn list(items: Vec<String>) -> impl Strategy<Value = String> {
    (any::<bool>(), prop::collection::vec(select(items), 1..4))
        .prop_map(|(not, items)| format!("{}{}", if not { "^" } else { "" }, items.join(",")))
}

fn transport_lists() -> impl Strategy<Value = String> {
    let items = "tcp self sm shm mm posix sysv cma rc ib ud dc \\tcp \\sm TCP ^tcp cuda"
        .split(' ')
        .chain([" tcp"]);
    list(items.map(String::from).collect())
}

fn device_lists() -> impl Strategy<Value = String> {
    let own = Host::local()
        .interfaces()
        .unwrap()
        .into_iter()
        .map(|interface| interface.name);
    list(
        own.flat_map(|name| [format!("{name}:1"), format!("{name}*"), name])
            .chain(["l".into(), "mlx5_0:1".into()])
            .collect(),
    )
}

fn interface(name: &str, subnet: &str) -> Interface {
    Interface {
        name: name.into(),
        running: true,
        subnets: vec![subnet.parse().unwrap()],
    }
}

/// The value that UCX takes from a file, for a setting that holds any text.
fn as_ucx_reads(file: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("ucx.conf"), file).unwrap();
    let listing = ucx_info(
        &["-c"],
        &[("UCX_CONFIG_DIR", directory.path().to_str().unwrap())],
    );
    let mut lines = listing.lines();
    lines
        .find_map(|line| line.strip_prefix("UCX_POSIX_DIR="))
        .unwrap()
        .to_owned()
}

fn ucx_conf_lines() -> impl Strategy<Value = Vec<&'static str>> {
    let lines = vec![
        "UCX_POSIX_DIR=/a ; why",
        "UCX_POSIX_DIR = '/b' # kept",
        "UCX_POSIX_DIR: /c;d\r",
        "  UCX_POSIX_DIR=/e",
        "\t/f",
        "; UCX_POSIX_DIR=/g",
        "# UCX_POSIX_DIR=/h",
        "[section]",
        "UCX_TCP_NODELAY_OTHER=x",
        "",
    ];
    prop::collection::vec(select(lines), 1..5)
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn ucx_conf_reads_as_it_does_for_ucx(lines in ucx_conf_lines()) {
        let file = lines.join("\n") + "\n";
        let ours = ucx::conf::value_in(&file, "UCX_POSIX_DIR").map(|entry| entry.value);
        prop_assert_eq!(ours.unwrap_or("/dev/shm".into()), as_ucx_reads(&file));
    }

    #[test]
    fn ucx_tls_selects_what_ucx_selects(value in transport_lists()) {
        let (ours, mut expected) = (Transports::parse(&value, release()), resources(&[]));
        prop_assert!(expected.iter().any(|(transport, _)| transport == "tcp"));
        expected.retain(|(transport, _)| ours.allow(transport));
        // UCX opens no context for transports that only copy memory.
        prop_assume!(expected.is_empty() || expected.iter().any(|(transport, _)| transport != "cma"));
        prop_assert_eq!(resources(&[("UCX_TLS", &value)]), expected);
    }

    #[test]
    fn ucx_net_devices_selects_what_ucx_selects(value in device_lists()) {
        let (ours, mut expected) = (Devices::parse(&value, release()), resources(&[]));
        expected.retain(|(_, device)| device.starts_with("memory") || ours.allow(device));
        prop_assert_eq!(resources(&[("UCX_NET_DEVICES", &value)]), expected);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn an_unknown_release_allows_every_port_that_some_release_names(list in "mlx5_(0|1|\\[0-1\\])(:1)?(,eth0)?", minor in 8..23u32) {
        prop_assert!(!Devices::parse(&list, Some(minor)).allow("mlx5_1:1") || Devices::parse(&list, None).allow("mlx5_1:1"));
    }

    #[test]
    fn nccls_caret_negates_and_its_equals_sign_only_narrows(list in "[ab][01]{0,2}(:[12])?(,[ab][01]{0,2}){0,2}", name in "[ab][01]{1,2}") {
        let selects = |marks: &str| nccl::selects(&format!("{marks}{list}"), &name, Some("1"));
        prop_assert_eq!((selects("^"), selects("^=")), (!selects(""), !selects("=")));
        prop_assert!(!selects("=") || selects(""));
        prop_assert!(nccl::selects(&name, &(name.clone() + "0"), None));
    }

    #[test]
    fn open_mpi_excludes_whatever_the_same_list_would_include(items in subsequence(vec!["eth", "eth0", "lo", "10.0.0.0/8", "10.1.0.0/16", "x/y"], 0..4)) {
        let (value, eth0) = (items.join(","), interface("eth0", "10.0.0.5/24"));
        let list = ompi::Interfaces(&value);
        prop_assert_eq!(list.include(&eth0), items.contains(&"eth0") || items.contains(&"10.0.0.0/8"));
        prop_assert_eq!(list.exclude(&eth0), list.include(&eth0) || items.contains(&"eth"));
        prop_assert_eq!(ompi::Components(format!("^{value}")).allow("lo"), !items.contains(&"lo"));
    }

    #[test]
    fn srun_finds_the_program_behind_any_options(
        options in subsequence(vec!["-N 2", "-n4", "-lvn 2", "-K", "-I5", "--exclusive", "--mem 1G", "--ntasks-per-n 2", "--pty", "--foo=bar", "-J -x", "--mpi pmi2", "--ucx-check"], 0..8).prop_shuffle(),
        arguments in "( (--mpi=none|-n|x|--ucx-check=off)){0,3}",
    ) {
        let text = format!("{} ./app{arguments}", options.join(" "));
        let line = SrunLine::parse(&text.split_whitespace().collect::<Vec<_>>());
        prop_assert!(line.programs == ["./app"] && !line.hides_programs());
        prop_assert_eq!(line.value("mpi"), options.contains(&"--mpi pmi2").then(|| "pmi2".into()));
        prop_assert_eq!(line.value("ucx-check"), options.contains(&"--ucx-check").then(String::new));
    }

    #[test]
    fn folding_loses_and_adds_no_name(names in prop::collection::btree_set("(n|gpu|r1n)(0{0,2}[0-9]{1,2})?", 0..40), other in "n[0-9]{1,3}") {
        let list: Hostlist = fold(&names).parse().unwrap();
        prop_assert_eq!((list.len(), list.iter().collect::<BTreeSet<_>>()), (names.len() as u64, names.clone()));
        prop_assert_eq!(list.contains(&other), names.contains(&other));
        prop_assert!(list.sample(16).all(|name| names.contains(&name)));
    }

    #[test]
    fn a_bad_site_argument_changes_only_the_mode(argument in "(mode|memlock|deadline|fabric|max-contexts|x)=?[ -~]{0,8}") {
        let (site, errors) = Site::parse([&argument]);
        prop_assert!(errors.is_empty() || site == Site::parse(["mode=audit"]).0);
        prop_assert!(errors.is_empty() || site.mode == Mode::Audit);
    }

    #[test]
    fn no_command_line_makes_a_wrappers_parser_panic(
        start in select(vec!["env", "timeout", "setarch", "python", "torchrun", "apptainer exec", "conda run", "uv run", "0", "#!"]),
        words in prop::collection::vec("(-|--|-S|-m|-c|--env|--nnodes|-é|=|A=é|\\$\\{|\"|\\[|1){0,3}", 0..6),
    ) {
        parse_wrappers(format!("{start} {}", words.join(" ")).as_bytes());
    }

    #[test]
    fn no_text_makes_a_parser_panic_or_reaches_a_terminal_raw(text in "[n0-9a\\[\\],:=^\\\\ .\\-\u{0}\u{1b}é]{0,40}", bytes in any::<Vec<u8>>()) {
        for input in [text.as_bytes(), &bytes] {
            parse_everything(input);
            prop_assert!(!escape(input, 50).chars().any(char::is_control));
        }
    }
}

#[test]
fn hostlists_past_the_limits_are_rejected() {
    for list in [
        "n[0-999999999999]",
        "a[0-9999]b[0-9999]",
        "n[0-99999999999999999999999]",
        &"n[1]".repeat(9),
        &"n,".repeat(600_000),
    ] {
        assert_eq!(list.parse::<Hostlist>(), Err(HostlistError::TooLarge));
    }
    for list in ["n[1", "n]", "n[2-1]", "n[a]", "n[]", "n[[1]]"] {
        assert_eq!(
            list.parse::<Hostlist>(),
            Err(HostlistError::Malformed),
            "{list}"
        );
    }
}
