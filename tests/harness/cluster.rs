//! One throw-away cluster.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::output::{Output, without_waiting};
use crate::{built, debian_root, plugin, project, stock, succeed};

/// No job of a test needs nearly this long.
const PATIENCE: Duration = Duration::from_secs(90);
/// A failed MPI job often hangs. One that has shown its failure gets this long to say the rest.
const EXIT: Duration = Duration::from_secs(3);

/// What kind of cluster to start. The default is two static nodes of this machine's Slurm.
#[derive(Clone, Default)]
pub struct Plan {
    pub suite: Option<&'static str>,
    /// A root of this machine's release, in place of `/`.
    pub root: Option<PathBuf>,
    pub nodes: Option<usize>,
    /// Two cloud nodes, with these `SlurmctldParameters`. They replace the static ones, unless `nodes` is given.
    pub cloud: Option<&'static str>,
    pub conf: String,
    /// Start from slurm.conf.example.
    pub example: bool,
    /// Use the plugin that fails on request.
    pub injectable: bool,
}

pub struct Cluster {
    directory: PathBuf,
    server: Child,
}

impl Plan {
    pub fn start(&self) -> Cluster {
        let root = self
            .suite
            .map(debian_root)
            .or(self.root.clone())
            .unwrap_or("/".into());
        let plugin = match self.suite {
            Some(suite) => built(&format!("suites/{suite}/spank_ucx_check.so")),
            None if self.injectable => built("injectable/debug/libspank_ucx_check.so"),
            None => plugin(),
        };
        let directory = stock(&root, &plugin).keep();
        let count = self
            .nodes
            .unwrap_or(if self.cloud.is_some() { 0 } else { 2 });
        let mut server = Command::new(directory.join("cluster.sh"));
        server
            .arg("serve")
            .env("LAB", &directory)
            .env("LAB_ROOT", root)
            .env("LAB_CONF", &self.conf);
        server.env(
            "LAB_NODES",
            (1..=count)
                .map(|n| format!("n{n}"))
                .collect::<Vec<_>>()
                .join(" "),
        );
        server.envs(
            self.cloud
                .into_iter()
                .flat_map(|parameters| [("LAB_CLOUD", "ec0 ec1"), ("LAB_CTLD", parameters)]),
        );
        server.envs(
            self.example
                .then(|| ("LAB_EXAMPLE", project().join("slurm.conf.example"))),
        );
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
        crate::assert_has(&self.run("srun --help").text, &["--ucx-check"]);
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
            .stdin(Stdio::null());
        bash
    }

    #[track_caller]
    pub fn setup(&self, script: &str) -> String {
        succeed(&mut self.shell(script))
    }

    /// As root on a node.
    pub fn root(&self, node: &str, script: &str) -> Output {
        self.execute(["exec", node], script, PATIENCE, &|_| false)
    }

    /// As a plain user on the submitting host, with the functions of job.sh.
    pub fn run(&self, script: &str) -> Output {
        self.run_until(script, &|_| false)
    }

    /// The same, cut off after `limit`.
    pub fn run_for(&self, script: &str, limit: Duration) -> Output {
        self.run_job(script, limit, &|_| false)
    }

    /// The same for a job that may hang: it is cut off soon after its output satisfies `enough`.
    pub fn run_until(&self, script: &str, enough: &dyn Fn(&str) -> bool) -> Output {
        self.run_job(script, PATIENCE, enough)
    }

    fn run_job(&self, script: &str, limit: Duration, enough: &dyn Fn(&str) -> bool) -> Output {
        let output = self.execute(
            ["user", "ctl"],
            &format!(". $LAB/job.sh\n{script}"),
            limit,
            enough,
        );
        if output.status.is_none() {
            // This is the node's own PID namespace, where that user has only the job.
            self.root("ctl", "scancel --user=nobody; pkill -KILL -u nobody");
        }
        output
    }

    fn execute(
        &self,
        how: [&str; 2],
        script: &str,
        limit: Duration,
        enough: &dyn Fn(&str) -> bool,
    ) -> Output {
        // A file, since a stuck srun would hold a pipe open.
        let file = tempfile::NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(&file).unwrap();
        let mut command = Command::new(self.directory.join("cluster.sh"));
        command
            .args(how)
            .args(["bash", "-c", script])
            .env("LAB", &self.directory);
        let mut child = command
            .stdin(Stdio::null())
            .stdout(sink())
            .stderr(sink())
            .spawn()
            .unwrap();
        let read = || {
            let text = without_waiting(&String::from_utf8_lossy(&fs::read(&file).unwrap()));
            text.replace(self.directory.to_str().unwrap(), "$LAB")
        };
        let (mut end, mut judged) = (Instant::now() + limit, String::new());
        let status = loop {
            match child.try_wait().unwrap() {
                Some(status) => break Some(status.code().unwrap_or(-1)),
                None if Instant::now() > end => break None,
                None => {}
            }
            let text = read();
            if text != judged && enough(&text) {
                end = end.min(Instant::now() + EXIT);
            }
            judged = text;
            std::thread::sleep(Duration::from_millis(20));
        };
        let text = read();
        std::thread::spawn(move || child.wait());
        Output { text, status }
    }

    /// What a node's slurmd has logged.
    pub fn log(&self, node: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.join(node).join("slurmd.log")).unwrap())
            .into_owned()
    }

    /// Waits until no job is left, and asserts that no node was drained.
    #[track_caller]
    pub fn settle(&self) {
        let states = self.root("ctl", ". $LAB/job.sh; drain; sinfo -h -N -o '%N %T %E'");
        assert_eq!(
            states.status,
            Some(0),
            "jobs are left behind:\n{}",
            self.root("ctl", "squeue").text
        );
        crate::assert_lacks(&states.text, "drain");
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}
