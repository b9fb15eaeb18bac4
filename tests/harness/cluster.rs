//! One throw-away cluster.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::output::{Output, without_waiting};
use crate::{
    assert_has, built, command, debian_root, plugin, project, slurm_prefix, stock, succeed,
};

/// No job of a test needs nearly this long.
const PATIENCE: Duration = Duration::from_secs(90);
/// A failed MPI job often hangs. One that has shown its failure gets this long to say the rest.
const EXIT: Duration = Duration::from_secs(3);
/// A refused step has to end within 2 s. The rest is for a loaded machine, and is still short of
/// the 30 s and more after which Slurm gives up on a step by itself.
const PROMPTLY: Duration = Duration::from_secs(12);

/// What kind of cluster to start. The default is two static nodes of this machine's Slurm.
#[derive(Clone, Default)]
pub struct Plan {
    pub suite: Option<&'static str>,
    /// A root of this machine's release, in place of `/`.
    pub root: Option<PathBuf>,
    pub nodes: Option<usize>,
    /// Two cloud nodes, with these `SlurmctldParameters`. They replace the static ones, unless
    /// `nodes` is given.
    pub cloud: Option<&'static str>,
    pub conf: String,
    /// Start from slurm.conf.example.
    pub example: bool,
    /// Use the plugin that fails on request.
    pub injectable: bool,
    /// The nodes have conda-forge's stacks in /run/stacks.
    pub stacks: bool,
}

pub struct Cluster {
    directory: PathBuf,
    server: Child,
}

/// When a command is cut off.
struct Limit<'a> {
    in_all: Duration,
    /// Once its output satisfies this, it has only `grace` left.
    enough: &'a dyn Fn(&str) -> bool,
    grace: Duration,
}

impl Limit<'_> {
    fn of(in_all: Duration) -> Self {
        Self {
            in_all,
            enough: &|_| false,
            grace: Duration::ZERO,
        }
    }
}

impl Plan {
    pub fn with_stacks() -> Self {
        Self {
            stacks: true,
            ..Self::default()
        }
    }

    fn root(&self) -> PathBuf {
        match self.suite {
            Some(suite) => debian_root(suite),
            None => self.root.clone().unwrap_or("/".into()),
        }
    }

    fn plugin(&self) -> PathBuf {
        match self.suite {
            Some(suite) => built(&format!("suites/{suite}/spank_ucx_check.so")),
            None if self.injectable => built("injectable/debug/libspank_ucx_check.so"),
            None => plugin(),
        }
    }

    fn command(&self) -> PathBuf {
        match self.suite {
            Some(suite) => built(&format!("suites/{suite}/ucx-check")),
            None => command(),
        }
    }

    fn static_nodes(&self) -> String {
        let default = if self.cloud.is_some() { 0 } else { 2 };
        let numbers = 1..=self.nodes.unwrap_or(default);
        let names: Vec<_> = numbers.map(|number| format!("n{number}")).collect();
        names.join(" ")
    }

    pub fn start(&self) -> Cluster {
        self.start_in(stock(&self.root(), &self.plugin(), &self.command()).keep())
    }

    fn start_in(&self, directory: PathBuf) -> Cluster {
        let root = self.root();
        if let Some(prefix) = slurm_prefix().filter(|_| root == Path::new("/")) {
            fs::write(directory.join("prefix"), prefix).unwrap();
        }
        let mut server = Command::new(directory.join("cluster.sh"));
        server
            .arg("serve")
            .env("LAB", &directory)
            .env("LAB_ROOT", root)
            .env("LAB_CONF", &self.conf)
            .env("LAB_NODES", self.static_nodes());
        if let Some(parameters) = self.cloud {
            server
                .env("LAB_CLOUD", "ec0 ec1")
                .env("LAB_CTLD", parameters);
        }
        if self.stacks {
            server.env("LAB_STACKS", built("stacks"));
        }
        if self.example {
            server.env("LAB_EXAMPLE", project().join("slurm.conf.example"));
        }
        let server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut cluster = Cluster { directory, server };
        let mut line = String::new();
        BufReader::new(cluster.server.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(
            line, "ready\n",
            "the cluster did not start; the reason is on standard error"
        );
        cluster
    }
}

impl Cluster {
    /// Two static nodes, with the plugin and these site arguments.
    pub fn with(arguments: &str) -> Self {
        Plan::default().start().plugged(arguments)
    }

    pub fn plugged(self, arguments: &str) -> Self {
        self.plug("optional", arguments);
        self
    }

    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// Loads the plugin from the next step on, and proves that srun has it.
    pub fn plug(&self, keyword: &str, arguments: &str) {
        self.stack(&format!("{keyword} $LAB/spank_ucx_check.so {arguments}"));
        assert_has(&self.run("srun --help").text, &["--ucx-check"]);
    }

    /// Proves that a node loads the plugin too: only nodes print this summary.
    #[track_caller]
    pub fn assert_loaded_on(&self, partition: &str, node: &str) {
        // A socket that is closed with input unread is reset, and loses what it has not sent. So
        // short a step can be over before srun sends the end of its input.
        let srun = format!("srun --ucx-check --input=none -p {partition} -w {node}");
        let output = self.run(&format!("{srun} true"));
        assert_has(&output.text, &[&format!("{node}: checked 1 task")]);
    }

    /// Which of a scenario's runs this is, for the message of a failure.
    pub(crate) fn plugin_state(&self) -> String {
        let stack = fs::read_to_string(self.directory.join("etc/plugstack.conf")).unwrap();
        format!("with {:?} in plugstack.conf", stack.trim())
    }

    /// Two static nodes with these lines in plugstack.conf, where `OURS` is the plugin and `NEIGHBOUR`
    /// the one of neighbour.c.
    pub fn with_a_neighbour(lines: &str) -> Self {
        let cluster = Self::with("");
        cluster.build_plugin("neighbour.c", "neighbour.so");
        let lines = lines.replace("OURS", "required $LAB/spank_ucx_check.so");
        cluster.stack(&lines.replace("NEIGHBOUR", "required $LAB/neighbour.so"));
        cluster
    }

    /// Builds one of the lab's plugins in C, into `$LAB`.
    pub fn build_plugin(&self, source: &str, name: &str) {
        let source = crate::project().join("tests/lab").join(source);
        self.setup(&format!(
            "cc -shared -fPIC -o $LAB/{name} {}",
            source.display()
        ));
    }

    pub fn stack(&self, lines: &str) {
        let lines = lines.replace("$LAB", self.directory.to_str().unwrap());
        fs::write(self.directory.join("etc/plugstack.conf"), lines + "\n").unwrap();
    }

    /// A command for bash outside the nodes, as root, with the functions of setup.sh.
    pub fn shell(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!(". $LAB/setup.sh\n{script}")])
            .env("LAB", &self.directory)
            // cargo's directories may lie on a mount that a scenario has killed.
            .env_remove("LD_LIBRARY_PATH")
            .envs(slurm_prefix().map(|prefix| ("CPATH", prefix + "/include")))
            .stdin(Stdio::null());
        bash
    }

    #[track_caller]
    pub fn setup(&self, script: &str) -> String {
        succeed(&mut self.shell(script))
    }

    /// As root on a node. It has to end by itself.
    #[track_caller]
    pub fn root(&self, node: &str, script: &str) -> Output {
        self.ended(self.execute(["exec", node], script, &Limit::of(PATIENCE)))
    }

    /// As a plain user on the submitting host, with the functions of job.sh. It has to end by
    /// itself.
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        self.ended(self.run_for(script, PATIENCE))
    }

    /// The same for a job that has to be refused, and to end promptly once it is.
    #[track_caller]
    pub fn run_refused(&self, script: &str) -> Output {
        self.run_told(script, "refused [")
    }

    /// The same for a job that has to be told `words`, and then to end promptly.
    #[track_caller]
    pub fn run_told(&self, script: &str, words: &str) -> Output {
        let limit = Limit {
            in_all: PATIENCE,
            enough: &|text| text.contains(words),
            grace: PROMPTLY,
        };
        let output = self.ended(self.run_job(script, &limit));
        assert_has(&output.text, &[words]);
        output
    }

    /// A job that may hang: it is cut off after `limit`.
    pub fn run_for(&self, script: &str, limit: Duration) -> Output {
        self.run_job(script, &Limit::of(limit))
    }

    /// A job that may hang: it is cut off soon after its output satisfies `enough`.
    pub fn run_until(&self, script: &str, enough: &dyn Fn(&str) -> bool) -> Output {
        self.run_until_or_for(script, enough, PATIENCE)
    }

    /// A job that hangs, until it has been told a cure.
    pub fn run_until_advised(&self, script: &str) -> String {
        let output = self.run_until(script, &|text| text.contains("  you: "));
        self.settle();
        output.text
    }

    /// Asserts that a job prints `sign` and is told nothing, however it ends.
    #[track_caller]
    pub fn assert_untold(&self, script: &str, sign: &str) {
        let text = self.run(script).text;
        assert_has(&text, &[sign]);
        crate::assert_lacks(&text, "ucx-check:");
    }

    /// Asserts that a job ends well, prints `proof`, and is told nothing.
    #[track_caller]
    pub fn assert_works_untold(&self, script: &str, proof: &str) {
        let output = self.run(script);
        assert_eq!(output.status, Some(0), "{script}: {output}");
        assert!(
            output.text.contains(proof) && !output.text.contains("ucx-check:"),
            "{script}: {output}"
        );
    }

    /// The same, but that it is cut off after `in_all` in any case.
    pub fn run_until_or_for(
        &self,
        script: &str,
        enough: &dyn Fn(&str) -> bool,
        in_all: Duration,
    ) -> Output {
        let limit = Limit {
            in_all,
            enough,
            grace: EXIT,
        };
        self.run_job(script, &limit)
    }

    #[track_caller]
    fn ended(&self, output: Output) -> Output {
        assert!(output.status.is_some(), "{}, {output}", self.plugin_state());
        output
    }

    fn run_job(&self, script: &str, limit: &Limit<'_>) -> Output {
        let output = self.execute(["user", "ctl"], &format!(". $LAB/job.sh\n{script}"), limit);
        if output.status.is_none() {
            // This is the node's own PID namespace, where that user has only the job.
            self.root(
                "ctl",
                "squeue -h -o %A | xargs -r scancel; pkill -KILL -u nobody",
            );
        }
        output
    }

    fn execute(&self, how: [&str; 2], script: &str, limit: &Limit<'_>) -> Output {
        // A file, since a stuck srun would hold a pipe open. The nodes can read it, as at a site.
        let file = tempfile::NamedTempFile::new_in(&self.directory).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
        let sink = File::options().append(true).open(&file).unwrap();
        let mut child = Command::new(self.directory.join("cluster.sh"))
            .args(how)
            .args(["bash", "-c", script])
            .env("LAB", &self.directory)
            .stdin(Stdio::null())
            .stdout(sink.try_clone().unwrap())
            .stderr(sink)
            .spawn()
            .unwrap();
        let status = self.wait(&mut child, file.path(), limit);
        let text = self.printed(file.path());
        std::thread::spawn(move || child.wait());
        Output { text, status }
    }

    /// `None` if it has not ended within the limit.
    fn wait(&self, child: &mut Child, output: &Path, limit: &Limit<'_>) -> Option<i32> {
        let mut end = Instant::now() + limit.in_all;
        let mut judged = String::new();
        loop {
            if let Some(status) = child.try_wait().unwrap() {
                return Some(status.code().unwrap_or(-1));
            }
            if Instant::now() > end {
                return None;
            }
            let text = self.printed(output);
            if text != judged && (limit.enough)(&text) {
                end = end.min(Instant::now() + limit.grace);
            }
            judged = text;
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn printed(&self, file: &Path) -> String {
        let text = without_waiting(&String::from_utf8_lossy(&fs::read(file).unwrap()));
        text.replace(self.directory.to_str().unwrap(), "$LAB")
    }

    /// What a node's slurmd has logged.
    pub fn log(&self, node: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.join(node).join("slurmd.log")).unwrap())
            .into_owned()
    }

    /// Waits until no job is left, and asserts that no node was drained.
    #[track_caller]
    pub fn settle(&self) {
        let script = ". $LAB/job.sh; drain; sinfo -h -N -o '%N %T %E'";
        let states = self.execute(["exec", "ctl"], script, &Limit::of(PATIENCE));
        assert_eq!(
            states.status,
            Some(0),
            "jobs are left behind:\n{}",
            self.root("ctl", "squeue").text
        );
        assert!(
            !states.text.contains("drain"),
            "{}, a node was drained:\n{}{}",
            self.plugin_state(),
            states.text,
            self.setup("tail -n 20 $LAB/*/slurmd.log")
        );
    }

    /// The same, and that no process of the user's stays on the submitting host or on n1.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        self.settle();
        let left = "for _ in {1..100}; do pgrep -u nobody >/dev/null || break; sleep 0.1; done
            pgrep -au nobody";
        for node in ["ctl", "n1"] {
            assert_eq!(self.root(node, left).text, "");
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assert_lacks;

    /// The lab knows a node's init by its command line, which is empty during an exec. Its last exec is
    /// chroot's, so this one notes which of the node's files are there by then.
    const CHROOT: &str = r#"#!/bin/bash
        ls "$LAB/$HOSTNAME" >"$LAB/$HOSTNAME.files"
        exec /usr/sbin/chroot "$@""#;

    #[test]
    fn a_node_gives_its_pid_only_after_its_last_exec() {
        let directory = stock(Path::new("/"), &plugin(), &command()).keep();
        let chroot = directory.join("bin/chroot");
        fs::write(&chroot, CHROOT).unwrap();
        fs::set_permissions(&chroot, Permissions::from_mode(0o755)).unwrap();
        let cluster = Plan::default().start_in(directory);
        let files = cluster.setup("cat $LAB/{switch,ctl,n1,n2}.files");
        assert_has(&files, &["boot\n"]);
        assert_lacks(&files, "pid\n");
    }
}
