//! What sbatch says before a job is queued.

use lab::{Cluster, assert_has, assert_lacks, assert_told_only, slurm_is_at_least};

const IGNORED: &str = "sbatch-lines-ignored";
const PATH: &str = "path-unusable";

fn with_a_late_directive() -> Cluster {
    let cluster = Cluster::with("");
    cluster.setup("script job $'set -e\\n#SBATCH --nodes=2\\necho nodes=$SLURM_JOB_NUM_NODES'");
    cluster
}

#[test]
fn a_directive_below_a_command_is_told_once_and_the_job_is_as_it_was() {
    let cluster = with_a_late_directive();
    let text = cluster
        .run("sbatch -o out job 2>said >id; echo status $?; drain; cat id said out")
        .text;
    assert_told_only(
        &text,
        IGNORED,
        &["(line 2: set -e)", "line 3: #SBATCH --nodes=2", "nodes=1"],
    );
    assert_has(
        &text,
        &["status 0\nSubmitted batch job 1\nucx-check: warning"],
    );
    cluster.assert_works_untold(
        "sed '2{h;d};3G' job >cured; sbatch -o out cured; drain; cat out",
        "nodes=2",
    );
}

#[test]
fn what_sbatch_cannot_read_or_say_is_told_when_the_job_starts() {
    let cluster = with_a_late_directive();
    for submit in [
        "sbatch --parsable -o out <job 2>&1",
        "sbatch --parsable -o out job 2>&1",
    ] {
        let said = cluster.run(submit).text;
        assert!(said.trim().parse::<u32>().is_ok(), "{said}");
        assert_told_only(&cluster.run("drain; cat out").text, IGNORED, &["nodes=1"]);
    }
}

#[test]
fn directives_that_are_meant_so_get_no_word() {
    let cluster = with_a_late_directive();
    cluster.setup(
        r#"script writes $'#SBATCH -n1\ncat >next <<END\n#SBATCH -N2\nEND\necho "\n#SBATCH -c2" >>next\n##SBATCH -N2\necho nodes'
        script notes $'echo nodes\n#SBATCH -N2'"#,
    );
    for submit in [
        "writes",
        "<writes",
        "notes",
        "-N2 job",
        "-N2 <job",
        "--ucx-check=off job",
        "--ucx-check-skip=sbatch-lines-ignored <job",
    ] {
        cluster.assert_works_untold(&format!("sbatch -o out {submit}; drain; cat out"), "nodes");
    }
}

#[test]
fn a_launcher_that_lacks_its_tasks_is_not_told_to_run_fewer() {
    let cluster = Cluster::with("");
    cluster.setup("script job $'set -e\\n#SBATCH --ntasks=4\\nmpirun.openmpi -n 4 $OMPI'");
    let text = cluster
        .run("sbatch -o out job 2>/dev/null; drain; cat out")
        .text;
    assert_has(
        &text,
        &[
            "likely cause [task-layout-mismatch]",
            "warning [sbatch-lines-ignored]",
        ],
    );
    assert_lacks(&text, "leave out");
}

#[test]
fn an_output_that_slurm_cannot_create_is_told_and_explained() {
    let cluster = Cluster::with("");
    cluster.setup("mkdir $LAB/work/{closed,folder}; touch $LAB/work/file");
    let mut cases = vec![
        ("-o closed/%j.out", "you may not write"),
        ("-e folder", "is a directory"),
        ("-o file/out", "is a file"),
    ];
    if !slurm_is_at_least("23.02") {
        cases.push(("-o logs/%j.out", "mkdir -p"));
    }
    for (option, words) in cases {
        let output = cluster.run(&format!("sbatch -W {option} --wrap true"));
        assert_ne!(output.status, Some(0), "{output}");
        assert_told_only(&output.text, PATH, &[words]);
    }
    assert_has(
        &cluster.run("ucx-check explain --job 1").text,
        &[PATH, "could not create", "closed/1.out"],
    );
    cluster.assert_works_untold(
        "mkdir logs; sbatch -W -o logs/%j.out --wrap 'echo ran'; cat logs/*",
        "ran",
    );
}

#[test]
fn an_output_that_only_the_nodes_have_or_that_is_on_a_dead_mount_gets_no_word() {
    let cluster = Cluster::with("");
    cluster.setup(
        "install -d -m 755 $LAB/work/users; install -d -o nobody $LAB/work/users/nobody
        on 'n1 n2' 'install -d -m 777 /run/scratch /tmp/logs'; stuck ctl $LAB/work/dead",
    );
    for path in [
        "/run/scratch/%j.out",
        "/tmp/logs/out",
        "dead/out",
        "users/%u/%j.out",
        "/dev/null",
    ] {
        let is_writable_there = format!("sbatch -H -o {path} --wrap true; scancel -n wrap");
        cluster.assert_works_untold(&is_writable_there, "Submitted");
    }
    assert_eq!(cluster.run("cat asked").text, "");
}
