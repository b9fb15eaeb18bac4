//! What jobs are made of. In the texts, `$W` is the directory of the programs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    OpenMpi,
    Mpich,
    PyTorch,
    /// It links an MPI, and never starts it.
    Tool,
}

use Stack::{Mpich, OpenMpi, PyTorch, Tool};

#[rustfmt::skip]
pub const PROGRAMS: [(Stack, &str); 17] = [
    (OpenMpi, "$W/lammps"), (OpenMpi, "$W/lammps"),
    (OpenMpi, "/usr/bin/python3 $W/solve.py"), (Mpich, "/run/stacks/mpich5/bin/python $W/solve.py"),
    (OpenMpi, "$W/openmpi.plain"), (OpenMpi, "$W/openmpi.window"), (OpenMpi, "$W/openmpi.sets"), (OpenMpi, "$W/openmpi.child"),
    (Mpich, "$W/mpich.plain"), (Mpich, "$W/mpich.plain"), (Mpich, "$W/mpich.window"), (Mpich, "$W/mpich.sets"),
    (OpenMpi, "/run/stacks/apptainer/bin/apptainer exec -B /usr,/etc/alternatives,/etc/openmpi,/run/scratch,$LAB $W/box $W/openmpi.window"),
    (Tool, "$W/openmpi.plain --help"), (Tool, "$W/mpich.plain --help"),
    (Tool, "$W/openmpi.child 'SLURM_STEP_ID= /run/stacks/mpich5/bin/python $W/solve.py'"),
    (PyTorch, "/run/stacks/torch/bin/python $W/train.py"),
];

/// What a script does before its launch.
#[rustfmt::skip]
pub const OPENINGS: [&str; 12] = [
    "", "", "", "",
    // Errors that it outlives
    "echo 'RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB' >&2
echo 'cp: error writing x: No space left on device' >&2; echo retrying; seq -f 'step %g done' 40\n",
    "/usr/bin/python3 $W/outlives.py\n",
    "module purge\n",
    // A retry, a farm and a monitor
    "srun -N1 -n1 sh -c 'echo connect: Connection refused >&2; exit 1' || echo once more\n",
    "srun --mpi=pmi2 -K0 sh -c '[ $SLURM_PROCID = 1 ] && exit 1; sleep 1; exec $W/mpich.plain --help >/dev/null'\n",
    "srun --overlap sleep 600 &\nexport SLURM_OVERLAP=1\n",
    // A setting in a file, and another job's error in the same output
    "echo UCX_NET_DEVICES=eth0 >ucx.conf\n",
    "echo 'error while loading shared libraries: libold.so.1: cannot open shared object file' >&2\n",
];

/// What it does after its launch, and the status with which it then ends.
#[rustfmt::skip]
pub const ENDINGS: [(&str, u8); 9] = [
    ("", 0), ("", 0), ("", 0), ("", 0), ("", 0),
    (" | sort | gzip -n | gunzip", 0),
    ("\necho 'ValueError: the mesh is not closed' >&2; exit 3", 3),
    ("\n[ -e converged ] || exit 3", 3),
    ("\nexport SLURM_STEP_COUNTER=7 PMI_SIZE_GB=2\nsbatch -Q -N1 -n1 -o next --wrap 'echo next: $SLURM_STEP_COUNTER $PMI_SIZE_GB'", 0),
];

/// Where its standard error goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    WithTheOutput,
    Apart,
    /// To a file that an earlier job has left its own failure in.
    Appended,
    Discarded,
}

use Errors::{Apart, Appended, Discarded, WithTheOutput};

#[rustfmt::skip]
pub const ERRORS: [Errors; 16] = [
    WithTheOutput, WithTheOutput, WithTheOutput, WithTheOutput, WithTheOutput, WithTheOutput, WithTheOutput,
    Apart, Apart, Apart, Apart, Apart, Apart, Appended, Appended, Discarded,
];
