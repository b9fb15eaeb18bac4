//! A job that is run twice on one cluster: without the plugin, and with it.

use crate::oracle::{self, Flaw, Proof};
use crate::{Cluster, OK, Output, Plan, assert_has, assert_lacks, assert_told_once, explain};

#[derive(Clone)]
#[must_use]
pub struct Scenario {
    plan: Plan,
    fault: &'static str,
    setup: String,
    job: String,
    site: &'static str,
    proof: Proof,
    /// More that its output holds when it works.
    more_proofs: Vec<Proof>,
    /// What the failure prints, where that is not left to `explain`.
    silent: Option<&'static str>,
    /// The fault that the failure's output points to, where it cannot tell that from the true one.
    lookalike: Option<&'static str>,
}

/// The two runs of a healthy job.
struct Runs {
    without: Output,
    with: Output,
}

/// A job that fails without the plugin, and whose output `explain` then puts down to this fault.
pub fn fault(id: &'static str, job: &str) -> Scenario {
    Scenario {
        fault: id,
        ..healthy(job)
    }
}

/// A job that works without the plugin: it ends with status 0, and prints its proof.
pub fn healthy(job: &str) -> Scenario {
    Scenario {
        plan: Plan::default(),
        fault: "",
        setup: String::new(),
        job: format!("set -o pipefail\n{job}"),
        site: "",
        proof: Proof {
            text: OK,
            times: None,
        },
        more_proofs: Vec::new(),
        silent: None,
        lookalike: None,
    }
}

/// Jobs that run one after another. The status of each is printed, and has to be 0.
pub fn all_healthy(jobs: &[&str]) -> Scenario {
    let mut script = String::new();
    for job in jobs {
        script += &format!("{job}\necho \"job's status: $?\"\n");
    }
    healthy(&script).prints("job's status: 0\n", jobs.len())
}

impl Scenario {
    /// What its output holds when it works, and lacks when it fails. The default is [`OK`].
    pub fn proof(mut self, text: &'static str) -> Self {
        self.proof.text = text;
        self
    }

    /// Exactly how often the proof is printed.
    pub fn times(mut self, times: usize) -> Self {
        self.proof.times = Some(times);
        self
    }

    /// When it works it also prints this, exactly so often.
    pub fn prints(mut self, text: &'static str, times: usize) -> Self {
        let times = Some(times);
        self.more_proofs.push(Proof { text, times });
        self
    }

    pub fn setup(mut self, script: &str) -> Self {
        self.setup += &format!("{script}\n");
        self
    }

    pub fn conf(mut self, lines: &str) -> Self {
        self.plan.conf = lines.into();
        self
    }

    pub fn site(self, site: &'static str) -> Self {
        Self { site, ..self }
    }

    pub fn suite(mut self, suite: &'static str) -> Self {
        self.plan.suite = Some(suite);
        self
    }

    pub fn stacks(mut self) -> Self {
        self.plan.stacks = true;
        self
    }

    pub fn cloud(mut self, parameters: &'static str) -> Self {
        self.plan.cloud = Some(parameters);
        self
    }

    /// Its failure leaves this in its output. `explain` may find no telling line there, and must
    /// not name another fault.
    pub fn silently(mut self, sign: &'static str) -> Self {
        self.silent = Some(sign);
        self
    }

    /// Its failure prints what this other fault's does.
    pub fn looks_like(mut self, fault: &'static str) -> Self {
        self.lookalike = Some(fault);
        self
    }

    /// With the plugin it works. Returns its output.
    pub fn works(self) -> String {
        let cluster = self.show_failure().plugged(self.site);
        self.run_to_success(&cluster).text
    }

    /// With the plugin it works, and nothing is said.
    pub fn is_fixed(self) {
        assert_lacks(&self.works(), "ucx-check:");
    }

    /// With the plugin it is told the cause, once, and is left to fail or hang as it did.
    pub fn is_warned(self, words: &[&str]) {
        let cluster = self.show_failure().plugged(self.site);
        let warning = format!("warning [{}]", self.fault);
        let has_all =
            |text: &str| text.contains(&warning) && words.iter().all(|it| text.contains(it));
        let output = cluster.run_until(&self.job, &has_all);
        cluster.settle();
        assert_eq!(output.text.matches(&warning).count(), 1, "{output}");
        assert_has(&output.text, words);
        assert_lacks(&output.text, "refused [");
    }

    /// With the plugin it ends promptly, with the cause told once. The plugin is `required`, under which a
    /// slip would drain the node.
    pub fn is_refused(self, words: &[&str]) {
        self.assert_refused(&self.show_failure(), "required", words);
    }

    /// The same when it is `optional` too. That depends on the launcher, and not on the fault.
    pub fn is_refused_under_either_keyword(self, words: &[&str]) {
        let cluster = self.show_failure();
        self.assert_refused(&cluster, "optional", words);
        self.assert_refused(&self.as_at_first(cluster), "required", words);
    }

    /// With the plugin it fails and ends promptly, with the cause told once.
    pub fn is_explained(self, words: &[&str]) {
        let cluster = self.show_failure().plugged(self.site);
        let output = cluster.run_told(&self.job, &format!(" [{}]: ", self.fault));
        cluster.settle();
        assert_ne!(output.status, Some(0), "{output}");
        assert_told_once(&output.text, self.fault);
        assert_has(&output.text, words);
        assert_lacks(&output.text, "refused [");
    }

    /// It has the same output and status with the plugin as without.
    pub fn is_untouched(self) {
        let runs = self.run_both();
        runs.assert(oracle::same);
    }

    /// The same, but that it may be warned. Returns its output with the plugin.
    pub fn still_works(self) -> String {
        let runs = self.run_both();
        runs.assert(oracle::same_but_for_messages);
        runs.with.text
    }

    fn start(&self) -> Cluster {
        let cluster = self.plan.start();
        cluster.setup(&self.setup);
        cluster
    }

    /// The cluster for another run. Cloud nodes have to be off again, which takes a new one.
    fn as_at_first(&self, used: Cluster) -> Cluster {
        if self.plan.cloud.is_some() {
            drop(used);
            return self.start();
        }
        used.settle();
        used
    }

    fn run_to_success(&self, cluster: &Cluster) -> Output {
        let output = cluster.run(&self.job);
        cluster.settle();
        let proofs = [&[self.proof], self.more_proofs.as_slice()].concat();
        if let Err(flaw) = oracle::worked(&output, &proofs) {
            panic!("{flaw:?}\n{}, {output}", cluster.plugin_state());
        }
        output
    }

    fn run_both(&self) -> Runs {
        let cluster = self.start();
        let without = self.run_to_success(&cluster);
        let cluster = self.as_at_first(cluster).plugged(self.site);
        let with = self.run_to_success(&cluster);
        if self.plan.cloud.is_some() {
            cluster.assert_loaded_on("cloud", "ec0");
            cluster.assert_loaded_on("cloud", "ec1");
        } else {
            cluster.assert_loaded_on("main", "n1");
        }
        Runs { without, with }
    }

    fn shows_its_fault(&self, text: &str) -> bool {
        match self.silent {
            Some(sign) => text.contains(sign),
            None => explain(text).is_some(),
        }
    }

    /// Runs it without the plugin, and returns the cluster for the run with it.
    fn show_failure(&self) -> Cluster {
        let cluster = self.start();
        // srun would not know our option.
        let job = self.job.replace(" --ucx-check=strict", "");
        let output = cluster.run_until(&job, &|text| self.shows_its_fault(text));
        assert_lacks(&output.text, self.proof.text);
        let explained = explain(&output.text);
        if let Some(sign) = self.silent {
            assert_has(&output.text, &[sign]);
            let is_right = explained.is_none_or(|id| id == self.lookalike.unwrap_or(self.fault));
            assert!(is_right, "explain is wrong about {output}");
        } else {
            let expected = self.lookalike.unwrap_or(self.fault);
            assert_eq!(explained.as_deref(), Some(expected), "explain, of {output}");
        }
        self.as_at_first(cluster)
    }

    fn assert_refused(&self, cluster: &Cluster, keyword: &str, words: &[&str]) {
        cluster.plug(keyword, self.site);
        let output = cluster.run_refused(&self.job);
        cluster.settle();
        if let Err(flaw) = oracle::refused(&output, self.fault) {
            panic!("{flaw:?}\nunder {keyword}, {output}");
        }
        assert_has(&output.text, words);
        assert_lacks(&output.text, self.proof.text);
        let explained = explain(&output.text);
        assert_eq!(
            explained.as_deref(),
            Some(self.fault),
            "explain, of {output}"
        );
    }
}

impl Runs {
    fn assert(&self, judge: fn(&Output, &Output) -> Result<(), Flaw>) {
        if let Err(flaw) = judge(&self.without, &self.with) {
            panic!("{flaw:?}\nwithout, {}\nwith, {}", self.without, self.with);
        }
    }
}
