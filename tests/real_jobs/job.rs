//! A batch job, made from a seed.

use std::fmt;
use std::time::Duration;

use lab::Dice;

use crate::faults::{Edit, FAULTS, Fault, Kind};
use crate::parts::{ENDINGS, ERRORS, Errors, OPENINGS, PROGRAMS, Stack};

const MARKS: [&str; 7] = [
    "#SET\n",
    "#LAUNCH\n",
    "#WRAP ",
    "#TYPE",
    "#END",
    "#LAST",
    "#FROM ",
];

#[derive(Clone)]
pub struct Job {
    pub seed: u64,
    pub errors: Errors,
    pub fault: Option<Fault>,
    /// With which it ends when nothing but its own code stops it.
    pub status: u8,
    stack: Stack,
    /// The commands that write the script and submit it, with the marks at which a fault or a cure edits them.
    text: String,
    /// What its output holds when it has done its work.
    pub proof: String,
}

impl Job {
    pub fn of(seed: u64) -> Self {
        let dice = &mut Dice(seed);
        let (mut stack, mut program) = dice.pick(&PROGRAMS);
        // PyTorch takes a core for seconds to start.
        if stack == Stack::PyTorch && dice.below(2) == 0 {
            (stack, program) = dice.pick(&PROGRAMS);
        }
        let mut each = dice.pick(&[1, 1, 2]);
        // Debian's Open MPI makes a window only for several ranks of one node.
        if program.ends_with("openmpi.window") {
            each = 2;
        }
        // After a window of several ranks, Debian's MPICH hangs in one MPI_Finalize of a dozen, with no plugin too.
        if program.ends_with("mpich.window") {
            each = 1;
        }
        let launcher = match (stack, dice.below(4)) {
            (Stack::OpenMpi, 0) => "$MPIRUN",
            (Stack::OpenMpi, _) => "srun --mpi=pmix",
            (Stack::Mpich, 0) if program.starts_with("$W") => "$MPIEXEC",
            (Stack::Mpich, _) => "srun --mpi=pmi2",
            (Stack::PyTorch, _) => "MASTER_ADDR=$(hostname) MASTER_PORT=29500 srun",
            // As in a script that was written for the solver, on another cluster.
            (Stack::Tool, 1 | 2) if program == "$W/openmpi.plain --help" => {
                program = "$W/openmpi.plain --convert";
                "OMPI_MCA_pml=ucx srun --mpi=pmix"
            }
            (Stack::Tool, 1 | 2) if program == "$W/mpich.plain --help" => {
                program = "$W/mpich.plain --convert";
                "UCX_TLS=dc srun --mpi=pmi2"
            }
            (Stack::Tool, _) => "srun",
        };
        let (opening, (ending, status)) = (dice.pick(&OPENINGS), dice.pick(&ENDINGS));
        let errors = dice.pick(&ERRORS);
        let options = match errors {
            Errors::WithTheOutput => "",
            Errors::Apart => "-e err",
            Errors::Appended => "-e err --open-mode=append",
            Errors::Discarded => "-e /dev/null",
        };
        let text = format!(
            "cat >job <<'EOF'\n#!/bin/bash\n#SBATCH --nodes=2 --ntasks-per-node={each}\nset -o pipefail\n\
            {opening}#SET\n#LAUNCH\n{launcher} #WRAP {program}#END{ending}\n#LAST\nEOF\n\
            id=$(#FROM sbatch --parsable -o out {options} job)"
        );
        let job = Self {
            seed,
            errors,
            fault: None,
            status,
            stack,
            text,
            proof: proof_of(stack, program, 2 * each),
        };
        if dice.below(3) > 0 {
            return job;
        }
        let mut possible = FAULTS.to_vec();
        possible.retain(|fault| fault.edits.iter().all(|edit| job.text.contains(edit.0)));
        let fault = dice.pick(&possible);
        // A program that is kept to the first node works too, as one rank.
        let proof = match fault.id {
            "idle-allocation" => "RESULT n=".into(),
            _ => job.proof.clone(),
        };
        Self {
            fault: Some(fault),
            proof,
            ..fault.edits.iter().fold(job, |job, edit| job.edited(*edit))
        }
    }

    pub fn edited(&self, (from, to): Edit) -> Self {
        Self {
            text: self.text.replacen(from, to, 1),
            ..self.clone()
        }
    }

    pub fn nodes(&self) -> &'static str {
        self.fault.map_or("", |it| it.nodes)
    }

    pub fn has_a(&self, kind: Kind) -> bool {
        self.fault.is_some_and(|it| it.kind == kind)
    }

    /// Whether each task starts an MPI of its own. The manual lists the warning of that as an exception.
    pub fn has_worlds_of_one(&self) -> bool {
        self.text.contains("SLURM_STEP_ID= ")
    }

    /// No run that works takes as long.
    pub fn patience(&self) -> Duration {
        if self.has_a(Kind::Waste) {
            return Duration::from_secs(120);
        }
        Duration::from_secs(if self.stack == Stack::PyTorch { 60 } else { 30 })
    }

    /// A hang has to be told within this.
    pub fn time_to_be_told(&self) -> Duration {
        if self.has_a(Kind::LateHang) {
            return Duration::from_secs(120);
        }
        self.patience()
    }

    /// Submits it, shows its errors as they come, and ends with its status and its results. An output
    /// that has a file to itself is also summed, less the time and the process in UCX's lines.
    pub fn command(&self) -> String {
        let (errors, results) = match self.errors {
            Errors::WithTheOutput => ("out", "grep -ah '^RESULT\\|^next:' out next | sort"),
            _ => (
                "err",
                "grep -ah 'RESULT\\|ucx-check\\|next:' out next | sort
                sed -E 's/^.[0-9.]+. .n[0-9]:[0-9 :]+. +//' out | sort | md5sum",
            ),
        };
        let earlier = match self.errors {
            Errors::Appended => "echo 'OSError: [Errno 28] No space left on device' >err",
            _ => "",
        };
        format!(
            "export W=$LAB/work; HOME=$(mktemp -dp $W); cd; touch out err next; {earlier}\n{}
            drain & tail -s 0.05 -n +1 -f --pid=$! {errors}
            echo; echo '==== ended'; scontrol show job $id | grep -o ' ExitCode=[0-9:]*'; {results}",
            self.without_marks()
        )
    }

    fn without_marks(&self) -> String {
        let without = |text: String, mark: &&str| text.replace(mark, "");
        MARKS.iter().fold(self.text.clone(), without)
    }
}

/// Each task of a tool prints a line. Of an MPI program, rank 0 prints how many ranks it has met.
fn proof_of(stack: Stack, program: &str, tasks: usize) -> String {
    match stack {
        Stack::Tool if program.ends_with("--help") => "RESULT usage\n".repeat(tasks),
        Stack::Tool if program.ends_with("--convert") => "RESULT converted\n".repeat(tasks),
        Stack::Tool => "RESULT n=1\n".repeat(tasks),
        _ => format!("RESULT n={tasks}\n"),
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = self.fault.map_or("no fault", |it| it.id);
        write!(
            f,
            "make test-real-jobs SEEDS={} ({fault})\nnodes: {}\n{}",
            self.seed,
            self.nodes(),
            self.without_marks()
        )
    }
}
