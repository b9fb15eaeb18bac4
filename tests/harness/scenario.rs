//! A job that is run twice on one cluster: without the plugin, and with it.

use crate::{Cluster, OK, Output, Plan, assert_has, assert_lacks, explain};

#[derive(Clone, Default)]
#[must_use]
pub struct Scenario {
    plan: Plan,
    fault: &'static str,
    setup: String,
    job: String,
    site: &'static str,
    proof: &'static str,
    /// What the failure prints, where that is not left to `explain`.
    silent: Option<&'static str>,
    /// The fault that the failure's output points to, where it cannot tell that one from the true one.
    lookalike: Option<&'static str>,
}

/// A job that fails without the plugin, and whose output `explain` then puts down to this fault.
pub fn fault(id: &'static str, job: &str) -> Scenario {
    Scenario {
        fault: id,
        ..healthy(job)
    }
}

/// A job that works without the plugin.
pub fn healthy(job: &str) -> Scenario {
    Scenario {
        job: job.into(),
        proof: OK,
        ..Scenario::default()
    }
}

impl Scenario {
    /// What its output holds when it works.
    pub fn proof(self, proof: &'static str) -> Self {
        Self { proof, ..self }
    }

    pub fn setup(self, script: &str) -> Self {
        Self {
            setup: format!("{}\n{script}", self.setup),
            ..self
        }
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

    pub fn cloud(mut self, parameters: &'static str) -> Self {
        self.plan.cloud = Some(parameters);
        self
    }

    /// Its failure leaves this in its output. `explain` may find no telling line there, and must not name another fault.
    pub fn silently(self, sign: &'static str) -> Self {
        Self {
            silent: Some(sign),
            ..self
        }
    }

    /// Its failure prints what this other fault's does.
    pub fn looks_like(self, fault: &'static str) -> Self {
        Self {
            lookalike: Some(fault),
            ..self
        }
    }

    fn start(&self) -> Cluster {
        let cluster = self.plan.start();
        cluster.setup(&self.setup);
        cluster
    }

    fn run(&self, cluster: &Cluster) -> Output {
        let output = cluster.run(&self.job);
        cluster.settle();
        output
    }

    /// Shows the failure. The job's words for our options are left out, since srun would not know them.
    fn fail(&self) -> Cluster {
        let cluster = self.start();
        let named = |text: &str| match self.silent {
            Some(sign) => text.contains(sign),
            None => explain(text).is_some(),
        };
        let text = cluster
            .run_until(&self.job.replace(" --ucx-check=strict", ""), &named)
            .text;
        assert_lacks(&text, self.proof);
        match self.silent {
            Some(sign) => {
                assert_has(&text, &[sign]);
                assert!(
                    explain(&text).is_none_or(|id| id == self.fault),
                    "explain is wrong about:\n{text}"
                );
            }
            None => assert_eq!(
                explain(&text).as_deref(),
                self.lookalike.or(Some(self.fault)),
                "explain, of:\n{text}"
            ),
        }
        // A cloud node's fault can depend on its having been off.
        if self.plan.cloud.is_some() {
            return self.start();
        }
        cluster.settle();
        cluster
    }

    /// With the plugin it works. Returns its output.
    pub fn works(self) -> String {
        let cluster = self.fail().plugged(self.site);
        let text = self.run(&cluster).text;
        assert_has(&text, &[self.proof]);
        text
    }

    /// With the plugin it works, and nothing is said.
    pub fn is_fixed(self) {
        assert_lacks(&self.works(), "ucx-check:");
    }

    /// With the plugin it is told the cause, once, and is left to run.
    pub fn is_warned(self, words: &[&str]) {
        let (cluster, warning) = (
            self.fail().plugged(self.site),
            format!("warning [{}]", self.fault),
        );
        let text = cluster
            .run_until(&self.job, &|text| text.contains(&warning))
            .text;
        cluster.settle();
        assert_eq!(text.matches(&warning).count(), 1, "{text}");
        assert_has(&text, words);
        assert_lacks(&text, "refused [");
    }

    /// With the plugin it ends by itself, with the cause told once, under either keyword.
    pub fn is_refused(self, words: &[&str]) {
        let mut cluster = self.fail();
        for keyword in ["optional", "required"] {
            if keyword == "required" && self.plan.cloud.is_some() {
                cluster = self.start();
            }
            cluster.plug(keyword, self.site);
            let Output { text, status } = self.run(&cluster);
            assert!(
                status.is_some_and(|status| status != 0) || text.contains("launcher failed"),
                "{status:?}:\n{text}"
            );
            assert_eq!(
                text.matches(&format!("refused [{}]", self.fault)).count(),
                1,
                "{text}"
            );
            assert_has(&text, words);
            assert_lacks(&text, self.proof);
            assert_eq!(
                explain(&text).as_deref(),
                Some(self.fault),
                "explain, of:\n{text}"
            );
        }
    }

    fn both(&self) -> [Output; 2] {
        let cluster = self.start();
        let without = self.run(&cluster);
        let cluster = cluster.plugged(self.site);
        let outputs = [without, self.run(&cluster)];
        outputs
            .iter()
            .for_each(|output| assert_has(&output.text, &[self.proof]));
        // The nodes load it too: only they print this summary.
        if self.plan.cloud.is_none() {
            assert_has(
                &cluster.run("srun --ucx-check -w n1 true").text,
                &["checked 1 task"],
            );
        }
        outputs
    }

    /// It has the same output and status with the plugin as without.
    pub fn is_untouched(self) {
        let outputs = self.both();
        // UCX stamps its warnings, and Slurm numbers its jobs.
        let [without, with] = outputs.each_ref().map(|output| {
            let mut lines: Vec<_> = output
                .text
                .lines()
                .map(|line| line.replace(|c: char| c.is_ascii_digit() || c == ' ', ""))
                .collect();
            lines.sort();
            lines
        });
        assert!(
            without == with,
            "without:\n{}\nwith:\n{}",
            outputs[0].text,
            outputs[1].text
        );
        if let [Some(without), Some(with)] = outputs.map(|output| output.status) {
            assert_eq!(without, with);
        }
    }

    /// It works with the plugin as without, though it may be warned. Returns its output with the plugin.
    pub fn still_works(self) -> String {
        let [_, with] = self.both();
        with.text
    }
}
