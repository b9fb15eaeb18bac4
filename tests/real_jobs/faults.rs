//! The faults that are injected, and the edits that follow their cures.

/// The first of these in a script is replaced with the second. `#SET` stands before the launch, `#WRAP `
/// before the program, `#END` after it, and `#FROM ` before sbatch itself.
pub type Edit = (&'static str, &'static str);

/// A fault, and how it is brought about. Some jobs survive it.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub id: &'static str,
    /// A set-up.
    pub nodes: &'static str,
    pub edit: Edit,
    /// Words of an advice, and the edit that follows them to the letter. It is empty where no edit can help.
    pub cures: &'static [(&'static str, Edit)],
}

const AS_IT_IS: Edit = ("", "");
const WITHOUT_N2: Edit = ("#SBATCH --nodes", "#SBATCH --exclude=n2\n#SBATCH --nodes");
const EXCLUDE: (&str, Edit) = ("--exclude=n2", WITHOUT_N2);

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // Of the nodes
    Fault { id: "shm-unusable", nodes: "on n2 'chmod 755 /dev/shm'", edit: AS_IT_IS, cures: &[
        EXCLUDE, ("exclude the node", WITHOUT_N2),
    ] },
    Fault { id: "shm-too-small", nodes: "fill n2 /dev/shm", edit: AS_IT_IS, cures: &[EXCLUDE, ("exclude it", WITHOUT_N2)] },
    Fault { id: "tmpdir-unusable", nodes: "on n2 'mount -o remount,ro /tmp'", edit: AS_IT_IS, cures: &[EXCLUDE] },
    Fault { id: "unroutable-interface", nodes: "bridge 'n1 n2' docker0 172.17.0.1/16", edit: AS_IT_IS, cures: &[
        ("UCX_NET_DEVICES=eth0", ("#SET", "export UCX_NET_DEVICES=eth0")),
        ("OMPI_MCA_btl_tcp_if_include=eth0", ("#SET", "export OMPI_MCA_btl_tcp_if_include=eth0")),
    ] },
    Fault { id: "missing-library", nodes: "on n2 'rm /run/sw/libsite.so.1'", edit: ("#WRAP ", "$W/needs-library "), cures: &[
        EXCLUDE, ("if only some nodes lack it, exclude those", WITHOUT_N2),
    ] },
    Fault { id: "network-unavailable", nodes: "firewall 'n1 n2'", edit: AS_IT_IS, cures: &[] },
    Fault { id: "slurm-node-address", nodes: "forget n1 n2", edit: ("#LAUNCH\nsrun", "srun"), cures: &[] },
    Fault { id: "hostname-resolution", nodes: "on n1 'hostname image'; hosts n1 '10.77.0.11 image'", edit: ("$MPIEXEC", "$MPIEXEC"), cures: &[] },
    // Of the settings
    Fault { id: "bad-device-selection", nodes: "", edit: ("#SET", "export UCX_NET_DEVICES=mlx5_0:1\n#SET"), cures: &[
        ("unset UCX_NET_DEVICES", ("#SET", "unset UCX_NET_DEVICES")),
    ] },
    Fault { id: "bad-device-selection", nodes: "", edit: ("#SET", "export OMPI_MCA_btl_tcp_if_include=ib0 GLOO_SOCKET_IFNAME=ib0\n#SET"), cures: &[
        ("unset OMPI_MCA_btl_tcp_if_include", ("#SET", "unset OMPI_MCA_btl_tcp_if_include")),
        ("unset GLOO_SOCKET_IFNAME", ("#SET", "unset GLOO_SOCKET_IFNAME")),
    ] },
    Fault { id: "bad-transport-selection", nodes: "", edit: ("#SET", "export UCX_TLS=rc,sm,self\n#SET"), cures: &[
        ("unset UCX_TLS", ("#SET", "unset UCX_TLS")),
    ] },
    Fault { id: "bad-transport-selection", nodes: "", edit: ("#SET", "export OMPI_MCA_btl=self,vader\n#SET"), cures: &[
        ("unset OMPI_MCA_btl", ("#SET", "unset OMPI_MCA_btl")),
    ] },
    Fault { id: "other-rlimit", nodes: "", edit: ("#SET", "ulimit -Sn 16\n#SET"), cures: &[
        ("ulimit -n hard", ("#SET", "ulimit -n hard")),
    ] },
    Fault { id: "rendezvous-failure", nodes: "", edit: ("MASTER_ADDR=$(hostname)", "MASTER_ADDR=localhost"), cures: &[
        ("scontrol show hostnames", ("=localhost", "=$(scontrol show hostnames $SLURM_JOB_NODELIST | head -n 1)")),
    ] },
    Fault { id: "inherited-slurm-env", nodes: "", edit: ("#FROM ", "srun -w n3 -n1 --mpi=pmi2 "), cures: &[] },
    // Of the launch
    Fault { id: "pmi-mismatch", nodes: "", edit: ("srun --mpi=pmix", "srun #TYPE"), cures: &[("--mpi=pmix", ("#TYPE", "--mpi=pmix"))] },
    Fault { id: "pmi-mismatch", nodes: "", edit: ("#LAUNCH\nsrun --mpi=pmi2", "srun #TYPE"), cures: &[("--mpi=pmi2", ("#TYPE", "--mpi=pmi2"))] },
    Fault { id: "task-layout-mismatch", nodes: "", edit: ("$MPIEXEC", "srun $MPIEXEC"), cures: &[("drop srun", ("srun $MPIEXEC", "$MPIEXEC"))] },
    Fault { id: "step-exceeds-allocation", nodes: "", edit: ("#LAUNCH\nsrun", "srun -c4 -n8"), cures: &[("ask srun for less", (" -c4 -n8", ""))] },
    Fault { id: "step-exceeds-allocation", nodes: "", edit: ("#SET", "srun sleep 600 & sleep 1\n#SET"), cures: &[
        ("--overlap to both", ("srun sleep 600 & sleep 1", "export SLURM_OVERLAP=1; srun sleep 600 & sleep 1")),
    ] },
    // Of the program and the script
    Fault { id: "path-unusable", nodes: "", edit: ("#WRAP ", "$W/from-windows "), cures: &[("dos2unix", ("$W/from-windows ", "$W/converted "))] },
    Fault { id: "path-unusable", nodes: "", edit: ("#WRAP ", "$W/without-x "), cures: &[("chmod +x", ("$W/without-x ", "$W/converted "))] },
    Fault { id: "cpu-isa-mismatch", nodes: "", edit: ("#LAUNCH\nsrun --mpi=pmix #WRAP ", "srun --mpi=pmix $W/foreign "), cures: &[
        ("build it", ("$W/foreign ", "$W/needs-library ")),
    ] },
    Fault { id: "software-environment", nodes: "", edit: ("#SET", "module load solver/2.1; /usr/bin/python3 -c 'import solver' || exit\n#SET"), cures: &[] },
    Fault { id: "no-internet", nodes: "", edit: ("#SET", "/usr/bin/python3 $W/fetch.py || exit\n#SET"), cures: &[
        ("give the job the local path", ("$W/fetch.py", "$W/fetch.py $W/melt.in")),
    ] },
    Fault { id: "sbatch-lines-ignored", nodes: "", edit: ("#SBATCH --nodes", "set -u\n#SBATCH --nodes"), cures: &[
        ("move the #SBATCH lines above line 2", ("set -u\n", "")),
    ] },
    Fault { id: "background-steps-killed", nodes: "", edit: ("#END\n#LAST", " &\n#LAST"), cures: &[
        ("`wait $!`", ("#LAST", "wait $!")), ("`wait`", ("#LAST", "wait")),
    ] },
    // In mid-run
    Fault { id: "disk-full", nodes: "fill n1 /run/scratch 64", edit: ("#SET", "export RESULTS=/run/scratch\n#SET"), cures: &[
        ("write elsewhere", ("RESULTS=/run/scratch", "RESULTS=.")),
    ] },
    // Under mpirun and PMIx a dead rank ends the step, and nothing waits for it.
    Fault { id: "rank-lost", nodes: "", edit: ("#LAUNCH\nsrun --mpi=pmi2", "MISHAP=kill srun --mpi=pmi2"), cures: &[] },
    Fault { id: "rank-stalled", nodes: "", edit: ("#WRAP $W/mpich.plain#END", "env MISHAP=stop $W/mpich.plain#END"), cures: &[] },
    Fault { id: "rank-stalled", nodes: "", edit: ("#WRAP $W/openmpi.plain#END", "env MISHAP=stop $W/openmpi.plain#END"), cures: &[] },
];
