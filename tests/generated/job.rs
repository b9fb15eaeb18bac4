//! A job, and the state of its nodes, made from a seed.

use std::fmt;

use lab::Dice;

/// A choice, and the faults that it may cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub text: &'static str,
    faults: &'static str,
}

const fn plain(text: &'static str) -> Part {
    Part { text, faults: "" }
}

const fn risky(text: &'static str, faults: &'static str) -> Part {
    Part { text, faults }
}

const SHM: &str = "shm-unusable shm-too-small";
/// A list that leaves no way prints the same words, whichever list it is.
const LISTS: &str = "bad-device-selection bad-transport-selection";
const MPI_TYPE: &str = "pmi-mismatch";

/// Each is a scenario's set-up.
#[rustfmt::skip]
const STATES: [Part; 10] = [
    plain(""), plain(""), plain(""),
    risky("on n2 'chmod 755 /dev/shm'", SHM),
    risky("fill n2 /dev/shm", SHM),
    risky("fill 'n1 n2' /dev/shm 9000", SHM),
    risky("bridge 'n1 n2' docker0 172.17.0.1/16", "unroutable-interface"),
    risky("bridge n2 virbr0 192.168.122.1/24", "unroutable-interface"),
    risky("for n in n1 n2; do forget $n $n; hosts $n \"127.0.1.1 $n\"; done", "hostname-resolution"),
    risky("fill n2 /run/scratch; on 'ctl n1' 'mkdir -m 1777 /run/scratch'", "tmpdir-unusable"),
];

/// Variables and parameter files that are stale, overridden or odd.
#[rustfmt::skip]
const SETTINGS: [Part; 24] = [
    risky("export UCX_NET_DEVICES=mlx5_0:1", LISTS),
    risky("export UCX_TLS=rc,sm,self", LISTS),
    risky("export OMPI_MCA_btl_tcp_if_include=ib0", LISTS),
    risky("export OMPI_MCA_btl=self,vader", LISTS),
    risky("export OMPI_MCA_pml=ucx", LISTS),
    risky("export FI_PROVIDER=verbs", LISTS),
    risky("export I_MPI_FABRICS=shm", LISTS),
    risky("echo UCX_NET_DEVICES=mlx5_0:1 >ucx.conf", LISTS),
    risky("mkdir -p .openmpi; echo 'btl_tcp_if_include = ib0' >.openmpi/mca-params.conf", LISTS),
    risky("export TMPDIR=/run/scratch", "tmpdir-unusable"),
    risky("export TMPDIR=/absent/tmp", "tmpdir-unusable"),
    risky("export UCX_POSIX_DIR=/run", SHM),
    risky("echo UCX_TLS=rc >ucx.conf; export UCX_TLS=tcp,self,sm", LISTS),
    plain("mkdir -p .openmpi; printf 'btl_tcp_if_include = eth0\\n# x\\r\\n' >.openmpi/mca-params.conf"),
    plain("export UCX_NET_DEVICES=eth0"),
    plain("export UCX_TLS=^rc,ud"),
    plain("export UCX_TLS=tcp,self"),
    plain("export OMPI_MCA_btl_tcp_if_include=10.77.0.0/24"),
    plain("export OMPI_MCA_btl=^openib OMPI_MCA_pml=ob1"),
    plain("export NCCL_SOCKET_IFNAME=ib0 NCCL_IB_HCA=mlx5"),
    plain("export MASTER_ADDR=localhost MASTER_PORT=none"),
    plain("export MASTER_ADDR='n[1-2]' LC_ALL=C NOTE=$'\\xff\\n\\e['"),
    plain("ulimit -Sl 64"),
    plain("ulimit -Sn 4096"),
];

#[rustfmt::skip]
const WRAPPERS: [&str; 14] = [
    "", "", "", "env OMP_NUM_THREADS=1", "nice timeout 80 stdbuf -oL", "$W/bind", "$W/bind env A=1",
    "$W/sources", "$W/corrects", "$W/defaults", "$W/pin", "$W/waits", "sh -c '\"$@\"' sh",
    "env -u UCX_TLS -u UCX_NET_DEVICES",
];

/// The set-up that makes them. Slurm ends a step once a node has finished with a killed task, and srun then
/// drops what it has not read. So `killed` waits until every task's last line is in the output, or for 8 s.
pub const TOOLS: &str = r#"script bind 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID; exec "$@"'
    script sources '. /dev/null; exec "$@"'
    script corrects 'if true; then unset UCX_TLS OMPI_MCA_btl OMPI_MCA_pml FI_PROVIDER; fi; UCX_NET_DEVICES=eth0 "$@"'
    script defaults 'export UCX_NET_DEVICES=${UCX_NET_DEVICES:-eth0}
        export OMPI_MCA_btl_tcp_if_include=${OMPI_MCA_btl_tcp_if_include:-eth0}; exec "$@"'
    script waits 'sleep 1.2; LINGER=1 "$@"'
    script serial 'echo "ALLREDUCE OK n=0 "'
    script prolog 'echo export UCX_NET_DEVICES=eth0; echo unset UCX_TLS'
    script exits '"$@" && exit 3'
    script killed '"$@" || exit; echo "it is done"
        for _ in {1..80}; do (($(grep -c "it is done" $OUTPUT) < SLURM_NTASKS)) || break; sleep 0.1; done; kill -KILL $$'
    echo 'int execvp(); int main(int n, char **v) { return execvp(v[1], v + 1); }' | cc -w -x c -o $LAB/work/pin -
    printf '%s\n' 'import sys' 'if "--mpi" in sys.argv:' '    from mpi4py import MPI' 'print("ALLREDUCE OK n=0 ")' >$LAB/work/shard.py"#;

#[derive(Clone, Copy)]
struct Program {
    command: &'static str,
    /// The MPI type that suits it, and its own launcher with the option for a node's ranks.
    mpi: Option<(&'static str, &'static str)>,
}

const fn program(command: &'static str, mpi: Option<(&'static str, &'static str)>) -> Program {
    Program { command, mpi }
}

const OPEN_MPI: Option<(&str, &str)> = Some(("pmix", "$MPIRUN"));
const MPICH: Option<(&str, &str)> = Some(("pmi2", "$MPIEXEC"));

#[rustfmt::skip]
const PROGRAMS: [Program; 17] = [
    program("$OMPI", OPEN_MPI), program("$OMPI", OPEN_MPI), program("$OMPI", OPEN_MPI), program("$OMPI", OPEN_MPI),
    program("$MPICH", MPICH), program("$MPICH", MPICH), program("$MPICH", MPICH), program("$MPICH", MPICH),
    program("/usr/bin/python3 $LAB/allreduce_mpi.py", OPEN_MPI),
    program("/run/stacks/mpich5/bin/python $LAB/allreduce_mpi.py", Some(("pmi2", "/run/stacks/mpich5/bin/mpiexec"))),
    program("/run/stacks/impi/bin/python $LAB/allreduce_mpi.py", Some(("pmi2", "PATH=/run/stacks/impi/bin:$PATH mpiexec"))),
    program("/run/stacks/impi/bin/python $LAB/allreduce_mpi.py", MPICH),
    program("$W/serial", None), program("$W/serial", None),
    program("echo 'ALLREDUCE OK n=0 '", None), program("/usr/bin/printf 'ALLREDUCE OK n=0 \\n'", None),
    program("/usr/bin/python3 $W/shard.py", None),
];

const TORCHRUN: &str =
    "/run/stacks/torch/bin/torchrun --rdzv-backend=c10d --rdzv-endpoint=n1:29500";
/// Its log, and the trace that a node prints when the first has ended before it.
const TORCH_NOISE: &str = "^(.?[WE][0-9]|Exception raised from recvBytes|frame #|$)";
/// Nodes and tasks.
const SHAPES: [(u32, u32); 6] = [(1, 1), (1, 2), (2, 2), (2, 2), (2, 2), (2, 4)];

pub struct Job {
    pub seed: u64,
    pub state: Part,
    pub script: String,
    pub tasks: u32,
    /// Its status when it has done its work.
    pub status: i32,
    /// It is slow to start.
    pub is_of_pytorch: bool,
    faults: String,
}

impl Job {
    pub fn of(seed: u64) -> Self {
        Self::with_settings(seed, |_| true)
    }

    /// The same job, less the settings that can cause only other faults than this one.
    pub fn with_only(&self, fault: &str) -> Self {
        Self::with_settings(self.seed, |part| {
            part.faults.is_empty() || part.faults.split(' ').any(|own| own == fault)
        })
    }

    fn with_settings(seed: u64, is_kept: impl Fn(Part) -> bool) -> Self {
        let dice = &mut Dice(seed);
        let (state, (nodes, tasks)) = (dice.pick(&STATES), dice.pick(&SHAPES));
        let mut job = Self {
            seed,
            state,
            script: "W=$LAB/work; HOME=$(mktemp -dp $W); cd; export W OUTPUT=$(readlink /proc/$$/fd/1)\n".into(),
            tasks,
            status: 0,
            is_of_pytorch: dice.below(100) == 0,
            faults: state.faults.into(),
        };
        for _ in 0..dice.pick(&[0, 1, 1, 2]) {
            let setting = dice.pick(&SETTINGS);
            if is_kept(setting) {
                job.add(setting);
            }
        }
        let shape = format!("-N{nodes} -n{tasks} --ntasks-per-node={}", tasks / nodes);
        let command = format!("{} ", dice.pick(&WRAPPERS));
        if job.is_of_pytorch {
            job.tasks = nodes;
            job.script += &format!(
                "srun -w n[1-{nodes}] {command}{TORCHRUN} --nnodes={nodes} $LAB/allreduce_torch.py 2>&1 | grep --line-buffered -vE '{TORCH_NOISE}'"
            );
            return job;
        }
        let program = dice.pick(&PROGRAMS);
        let command = command + program.command;
        let line = match (program.mpi, dice.below(8)) {
            (Some((_, launcher)), 0 | 1) => format!("{launcher} -n {tasks} {command}"),
            (None, 0) => command,
            _ => job.srun(dice, program, &command),
        };
        let is_srun = line.starts_with("srun");
        job.script += &match dice.below(3) {
            0 if is_srun => line.replacen("srun", &format!("srun {shape}"), 1),
            1 if is_srun => format!("salloc -Q {shape} {line}"),
            _ => format!("cat >line <<'END'\n{line}\nEND\nbatch {shape} '. ./line'"),
        };
        job
    }

    fn add(&mut self, part: Part) {
        self.script += &format!("{}\n", part.text);
        self.faults += &format!(" {}", part.faults);
    }

    fn srun(&mut self, dice: &mut Dice, program: Program, command: &str) -> String {
        let suitable = program.mpi.map_or("pmi2", |(mpi_type, _)| mpi_type);
        let mut options = format!("--mpi={suitable}");
        if dice.below(5) == 0 {
            options = dice
                .pick(&["", "", "--mpi=none", "--mpi=pmix", "--mpi=pmi2"])
                .into();
            self.faults += &format!(" {MPI_TYPE}");
        }
        options += dice.pick(&[
            "",
            "",
            "",
            "",
            " -K",
            " -l",
            " --task-prolog=$W/prolog",
            " --export=ALL,A=1",
        ]);
        let ending;
        (ending, self.status) = match dice.below(12) {
            // With -K, the first task's end would cut the others short.
            _ if options.ends_with("-K") => ("", 0),
            0 => ("$W/exits ", 3),
            1 => ("$W/killed ", 137),
            _ => ("", 0),
        };
        format!("srun {options} {ending}{command}")
    }

    /// Whether one of its parts may cause this fault.
    pub fn may_have(&self, fault: &str) -> bool {
        self.faults.split(' ').any(|own| own == fault)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, script, .. } = self;
        write!(
            f,
            "make test-generated SEEDS={seed}\nnodes: {}\n{script}",
            self.state.text
        )
    }
}
