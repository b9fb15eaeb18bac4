//! The faults that are injected, and the edits that follow their cures.

/// The first of these in a script is replaced with the second. `#SET` stands before the launch, `#WRAP `
/// before the program, `#END` after it, and `#FROM ` before sbatch itself.
pub type Edit = (&'static str, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The job fails or hangs, and has to be told at once.
    Failure,
    /// It hangs in mid-run. The manual allows two minutes to tell that.
    LateHang,
    /// It works for over a minute, on less than it was given.
    Waste,
}

use Kind::{Failure, LateHang, Waste};

/// A fault, and how it is brought about. Some jobs survive it.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub id: &'static str,
    pub kind: Kind,
    /// A set-up.
    pub nodes: &'static str,
    /// The fault fits a job to which all of these apply.
    pub edits: &'static [Edit],
    /// Words of an advice, and the edit that follows them to the letter. It is empty where no edit can help.
    pub cures: &'static [(&'static str, Edit)],
}

const WITHOUT_N2: Edit = ("#SBATCH --nodes", "#SBATCH --exclude=n2\n#SBATCH --nodes");
const WITH_A_GPU: Edit = ("#SBATCH --nodes", "#SBATCH --gres=gpu:1 --nodes");
const EXCLUDE: (&str, Edit) = ("--exclude=n2", WITHOUT_N2);

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // Of the nodes
    Fault { id: "shm-unusable", kind: Failure, nodes: "on n2 'chmod 755 /dev/shm'", edits: &[], cures: &[
        EXCLUDE, ("exclude the node", WITHOUT_N2),
    ] },
    Fault { id: "shm-too-small", kind: Failure, nodes: "fill n2 /dev/shm", edits: &[], cures: &[EXCLUDE, ("exclude it", WITHOUT_N2)] },
    Fault { id: "tmpdir-unusable", kind: Failure, nodes: "on n2 'mount -o remount,ro /tmp'", edits: &[], cures: &[EXCLUDE] },
    Fault { id: "unroutable-interface", kind: Failure, nodes: "bridge 'n1 n2' docker0 172.17.0.1/16", edits: &[], cures: &[
        ("UCX_NET_DEVICES=eth0", ("#SET", "export UCX_NET_DEVICES=eth0")),
        ("OMPI_MCA_btl_tcp_if_include=eth0", ("#SET", "export OMPI_MCA_btl_tcp_if_include=eth0")),
    ] },
    Fault { id: "missing-library", kind: Failure, nodes: "on n2 'rm /run/sw/libsite.so.1'", edits: &[("#WRAP ", "$W/needs-library ")], cures: &[
        EXCLUDE, ("if only some nodes lack it, exclude those", WITHOUT_N2),
    ] },
    Fault { id: "network-unavailable", kind: Failure, nodes: "firewall 'n1 n2'", edits: &[], cures: &[] },
    Fault { id: "slurm-node-address", kind: Failure, nodes: "forget n1 n2", edits: &[("#LAUNCH\nsrun", "srun")], cures: &[] },
    Fault { id: "hostname-resolution", kind: Failure, nodes: "on n1 'hostname image'; hosts n1 '10.77.0.11 image'", edits: &[("$MPIEXEC", "$MPIEXEC")], cures: &[] },
    // Of the settings
    Fault { id: "bad-device-selection", kind: Failure, nodes: "", edits: &[("#SET", "export UCX_NET_DEVICES=mlx5_0:1\n#SET")], cures: &[
        ("unset UCX_NET_DEVICES", ("#SET", "unset UCX_NET_DEVICES")),
    ] },
    Fault { id: "bad-device-selection", kind: Failure, nodes: "", edits: &[("#SET", "export OMPI_MCA_btl_tcp_if_include=ib0 GLOO_SOCKET_IFNAME=ib0\n#SET")], cures: &[
        ("unset OMPI_MCA_btl_tcp_if_include", ("#SET", "unset OMPI_MCA_btl_tcp_if_include")),
        ("unset GLOO_SOCKET_IFNAME", ("#SET", "unset GLOO_SOCKET_IFNAME")),
    ] },
    Fault { id: "bad-transport-selection", kind: Failure, nodes: "", edits: &[("#SET", "export UCX_TLS=rc,sm,self\n#SET")], cures: &[
        ("unset UCX_TLS", ("#SET", "unset UCX_TLS")),
    ] },
    Fault { id: "bad-transport-selection", kind: Failure, nodes: "", edits: &[("#SET", "export OMPI_MCA_btl=self,vader\n#SET")], cures: &[
        ("unset OMPI_MCA_btl", ("#SET", "unset OMPI_MCA_btl")),
        ("unset OMPI_MCA_pml, OMPI_MCA_mtl and OMPI_MCA_btl", ("#SET", "unset OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_btl")),
    ] },
    Fault { id: "other-rlimit", kind: Failure, nodes: "", edits: &[("#SET", "ulimit -Sn 16\n#SET")], cures: &[
        ("ulimit -n hard", ("#SET", "ulimit -n hard")),
    ] },
    Fault { id: "rendezvous-failure", kind: Failure, nodes: "", edits: &[("MASTER_ADDR=$(hostname)", "MASTER_ADDR=localhost")], cures: &[
        ("scontrol show hostnames", ("=localhost", "=$(scontrol show hostnames $SLURM_JOB_NODELIST | head -n 1)")),
    ] },
    Fault { id: "inherited-slurm-env", kind: Failure, nodes: "", edits: &[("#FROM ", "srun -w n3 -n1 --mpi=pmi2 ")], cures: &[] },
    // Over TCP, every job survives this one.
    Fault { id: "memlock-limit", kind: Failure, nodes: "", edits: &[("#FROM ", "ulimit -Sl 64; ")], cures: &[] },
    // Of the GPUs, which are only described, so that no cure can be followed
    Fault { id: "gpu-visibility", kind: Failure, nodes: "", edits: &[("#WRAP ", "$W/cuda12 ")], cures: &[] },
    Fault { id: "gpu-unhealthy", kind: Failure, nodes: "", edits: &[WITH_A_GPU, ("#WRAP ", "$W/cuda12 ")], cures: &[] },
    Fault { id: "gpu-software-mismatch", kind: Failure, nodes: "gpu_driver 'n1 n2' 575.57.08 1", edits: &[
        WITH_A_GPU, ("#SET", "export LD_LIBRARY_PATH=$W/driver\n#SET"), ("#WRAP ", "$W/cuda13 "),
    ], cures: &[] },
    // Of the launch
    Fault { id: "pmi-mismatch", kind: Failure, nodes: "", edits: &[("srun --mpi=pmix", "srun #TYPE")], cures: &[("--mpi=pmix", ("#TYPE", "--mpi=pmix"))] },
    Fault { id: "pmi-mismatch", kind: Failure, nodes: "", edits: &[("#LAUNCH\nsrun --mpi=pmi2", "srun #TYPE")], cures: &[("--mpi=pmi2", ("#TYPE", "--mpi=pmi2"))] },
    Fault { id: "task-layout-mismatch", kind: Failure, nodes: "", edits: &[("$MPIEXEC", "srun $MPIEXEC")], cures: &[("drop srun", ("srun $MPIEXEC", "$MPIEXEC"))] },
    Fault { id: "step-exceeds-allocation", kind: Failure, nodes: "", edits: &[("#LAUNCH\nsrun", "srun -c4 -n8")], cures: &[("ask srun for less", (" -c4 -n8", ""))] },
    Fault { id: "step-exceeds-allocation", kind: Failure, nodes: "", edits: &[("#SET", "srun sleep 600 & sleep 1\n#SET")], cures: &[
        ("--overlap to both", ("srun sleep 600 & sleep 1", "export SLURM_OVERLAP=1; srun sleep 600 & sleep 1")),
    ] },
    Fault { id: "container-launch", kind: Failure, nodes: "", edits: &[("exec -B /usr,", "exec -B /project,/usr,")], cures: &[
        ("mount", ("/project,", "")),
    ] },
    // Of the program and the script
    Fault { id: "path-unusable", kind: Failure, nodes: "", edits: &[("#WRAP ", "$W/from-windows ")], cures: &[("dos2unix", ("$W/from-windows ", "$W/converted "))] },
    Fault { id: "path-unusable", kind: Failure, nodes: "", edits: &[("#WRAP ", "$W/without-x ")], cures: &[("chmod +x", ("$W/without-x ", "$W/converted "))] },
    Fault { id: "cpu-isa-mismatch", kind: Failure, nodes: "", edits: &[("#LAUNCH\nsrun --mpi=pmix #WRAP ", "srun --mpi=pmix $W/foreign ")], cures: &[
        ("build it", ("$W/foreign ", "$W/needs-library ")),
    ] },
    Fault { id: "software-environment", kind: Failure, nodes: "", edits: &[("#SET", "module load solver/2.1; /usr/bin/python3 -c 'import solver' || exit\n#SET")], cures: &[] },
    Fault { id: "no-internet", kind: Failure, nodes: "", edits: &[("#SET", "/usr/bin/python3 $W/fetch.py || exit\n#SET")], cures: &[
        ("give the job the local path", ("$W/fetch.py", "$W/fetch.py $W/melt.in")),
    ] },
    Fault { id: "sbatch-lines-ignored", kind: Failure, nodes: "", edits: &[("#SBATCH --nodes", "set -u\n#SBATCH --nodes")], cures: &[
        ("move the #SBATCH lines above line 2", ("set -u\n", "")),
    ] },
    Fault { id: "background-steps-killed", kind: Failure, nodes: "", edits: &[("#END\n#LAST", " &\n#LAST")], cures: &[
        ("`wait $!`", ("#LAST", "wait $!")), ("`wait`", ("#LAST", "wait")),
    ] },
    // In mid-run
    Fault { id: "disk-full", kind: Failure, nodes: "fill n1 /run/scratch 64", edits: &[("#SET", "export RESULTS=/run/scratch\n#SET")], cures: &[
        ("write elsewhere", ("RESULTS=/run/scratch", "RESULTS=.")),
    ] },
    Fault { id: "out-of-memory", kind: Failure, nodes: "", edits: &[
        ("#SBATCH --nodes", "#SBATCH --mem=100M --acctg-freq=1 --nodes"), ("#WRAP ", "$W/takes-memory "),
    ], cures: &[("--mem", ("--mem=100M", "--mem=4G"))] },
    // Under mpirun and PMIx a dead rank ends the step, and nothing waits for it.
    Fault { id: "rank-lost", kind: Failure, nodes: "", edits: &[("#LAUNCH\nsrun --mpi=pmi2", "MISHAP=kill srun --mpi=pmi2")], cures: &[] },
    Fault { id: "rank-stalled", kind: LateHang, nodes: "", edits: &[("#WRAP $W/mpich.plain#END", "env MISHAP=stop $W/mpich.plain#END")], cures: &[] },
    Fault { id: "rank-stalled", kind: LateHang, nodes: "", edits: &[("#WRAP $W/openmpi.plain#END", "env MISHAP=stop $W/openmpi.plain#END")], cures: &[] },
    Fault { id: "network-unavailable", kind: LateHang, nodes: "cut_on_request n2", edits: &[
        ("#WRAP ", "env MISHAP=cut "), ("plain#END", "plain#END"),
    ], cures: &[] },
    // Waste
    Fault { id: "cpu-crowding", kind: Waste, nodes: "", edits: &[
        ("#SET", "export MISHAP=toil OMP_NUM_THREADS=4\n#SET"), ("plain#END", "plain#END"),
    ], cures: &[("export OMP_NUM_THREADS=1", ("#SET", "export OMP_NUM_THREADS=1"))] },
    Fault { id: "idle-allocation", kind: Waste, nodes: "", edits: &[
        ("#SET", "export MISHAP=toil OMP_NUM_THREADS=1\n#SET"), ("srun --mpi=pmi2 #WRAP $W/mpich.plain#END", "$W/mpich.plain#END"),
    ], cures: &[("put srun --mpi=pmi2 before it", ("#LAUNCH\n", "srun --mpi=pmi2 "))] },
];
