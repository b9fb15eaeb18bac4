# shellcheck shell=bash disable=SC2034
# What a scenario's job can use. It is sourced on the submitting host, as a plain user.
export OMPI=$LAB/bin/allreduce.openmpi MPICH=$LAB/bin/allreduce.mpich
export MPIRUN="mpirun.openmpi --bind-to none --map-by node" MPIEXEC=mpiexec.mpich
# On so few nodes, the default fence of Slurm 22.05 waits for nobody. A rank of Open MPI then sometimes crashes, on a
# message that comes while it is still in MPI_Init.
export SLURM_PMIX_FENCE=ring
# Open MPI over UCX, with no RDMA.
OVER_UCX="OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any"

# drain: wait until no job is left, but for one that stays completing on a cloud node that the controller cannot resolve.
drain() { while grep -qv 'cloud CG' < <(squeue -h -o '%P %t'); do sleep 0.1; done; }

# batch [OPTION...] SCRIPT: submit it, and show its output until it and any job that it submits have ended. The status is
# the script's; of an array, the highest.
batch() {
    local out id status signal highest=0
    out=$(mktemp -p "$HOME")
    id=$(sbatch --parsable -o "$out" --open-mode=append "${@:1:$#-1}" --wrap "OUT=$out; ${*: -1}") || return
    drain &
    tail -s 0.05 -n +1 -f --pid=$! "$out"
    while IFS=: read -r status signal; do
        ((signal == 0)) || status=$((128 + signal))
        ((status <= highest)) || highest=$status
    done <<<"$(scontrol show job "$id" | grep -oP ' ExitCode=\K[0-9:]+' || echo 255:0)"
    return "$highest"
}
