//! A script or a file has its own value for a variable that a repair would set. That value stands.

use lab::{all_healthy, healthy};

const BRIDGES: &str =
    "bridge 'n1 n2' docker0 172.17.0.1/16; bridge 'n1 n2' virbr0 192.168.122.1/24";
/// It would be on our list of devices, and leads to no other node either.
const SECOND_CARD: &str = "on 'n1 n2' 'ip link add slow0 link eth0 type macvlan
    ip addr add 10.78.0.1/24 dev slow0; ip link set slow0 up'";

/// `./app` gives a variable a default, prints the value that is in force, and runs `program`.
fn script_with_default(variable: &str, value: &str, program: &str) -> String {
    format!(
        "script app 'export {variable}=${{{variable}:-{value}}}; echo in force: ${variable}; exec {program}'"
    )
}

#[test]
fn ucxs_devices() {
    all_healthy(&[
        "srun -N2 --mpi=pmi2 ./app",
        "srun -N2 --mpi=pmi2 bash app",
        "srun -N2 --mpi=pmi2 env A=b ./app",
        "batch -N2 '$MPIEXEC -n 2 -ppn 1 ./app'",
    ])
    .times(4)
    .setup(BRIDGES)
    .setup(SECOND_CARD)
    .setup(&script_with_default("UCX_NET_DEVICES", "eth0", "$MPICH"))
    .prints("in force: eth0\n", 8)
    .still_works();
}

#[test]
fn nccls_interfaces() {
    all_healthy(&["srun -N2 ./app", "batch -N2 './app; srun ./app'"])
        .setup(BRIDGES)
        .setup(&script_with_default("NCCL_SOCKET_IFNAME", "eth0", "true"))
        .proof("in force: eth0\n")
        .times(5)
        .is_untouched();
}

#[test]
fn nccl_passes_over_docker0_by_itself() {
    healthy("srun -N2 ./nccl NCCL_SOCKET_IFNAME")
        .setup("bridge 'n1 n2' docker0 172.17.0.1/16; stand_in nccl libnccl.so.2")
        .proof("NCCL_SOCKET_IFNAME=unset\n")
        .is_untouched();
}

#[test]
fn ucxs_directory() {
    all_healthy(&[
        "srun -N2 --mpi=pmi2 ./app",
        "srun -N2 --mpi=pmi2 env A=b ./app",
        "srun -N2 --mpi=pmi2 bash -c 'cd .; ./app'",
        "batch -N2 '. ./app'",
    ])
    .times(3)
    .setup("on 'n1 n2' 'chmod 755 /dev/shm'")
    .setup(&script_with_default("UCX_POSIX_DIR", "/var/tmp", "$MPICH"))
    .prints("in force: /var/tmp\n", 7)
    .is_untouched();
}

#[test]
fn ucxs_listeners() {
    all_healthy(&[
        "srun -N2 --mpi=pmi2 ./app",
        "srun -N2 --mpi=pmi2 bash -e app",
    ])
    .times(2)
    .setup(&script_with_default(
        "UCX_SOCKADDR_TLS_PRIORITY",
        "tcp,rdmacm",
        "$MPICH",
    ))
    .prints("in force: tcp,rdmacm\n", 4)
    .is_untouched();
}

#[test]
fn ucxs_listeners_in_ucx_conf() {
    healthy("srun -N2 ucx_info -c | grep ^UCX_SOCKADDR_TLS_PRIORITY")
        .setup("echo UCX_SOCKADDR_TLS_PRIORITY=tcp,rdmacm >$LAB/work/ucx.conf")
        .proof("=tcp,rdmacm\n")
        .times(2)
        .is_untouched();
}

#[test]
fn a_task_prologs_default() {
    healthy("srun -N2 --mpi=pmi2 --task-prolog=$PWD/prolog $MPICH")
        .setup(BRIDGES)
        .setup("script prolog 'list=${UCX_NET_DEVICES:-eth0}; echo export UCX_NET_DEVICES=$list; echo print in force: $list'")
        .setup(SECOND_CARD)
        .prints("in force: eth0\n", 2)
        .still_works();
}

#[test]
fn a_binarys_own_default() {
    let source = "int main(int n, char **v) {
        setenv(NAME, \"eth0\", 0); printf(\"in force: %s\\n\", getenv(NAME));
        MPI_Init(&n, &v); usleep(500000); return MPI_Finalize(); }";
    let build = |mpi, name| {
        format!(
            "echo '{source}' | mpicc.{mpi} -o $LAB/work/{mpi} -DNAME='\"{name}\"' \
            -include mpi.h -include stdio.h -include stdlib.h -include unistd.h -x c -"
        )
    };
    all_healthy(&[
        "srun -N2 --mpi=pmix ./openmpi",
        "srun -N2 --mpi=pmi2 ./mpich",
    ])
    .setup(BRIDGES)
    .setup(SECOND_CARD)
    .setup(&build("openmpi", "OMPI_MCA_btl_tcp_if_include"))
    .setup(&build("mpich", "UCX_NET_DEVICES"))
    .proof("in force: eth0\n")
    .times(4)
    .is_untouched();
}

#[test]
fn a_list_that_mpirun_is_told_to_give_its_ranks() {
    let list = "OMPI_MCA_mca_base_env_list=OMPI_MCA_btl_tcp_if_include=eth0";
    healthy(&format!("{list} batch -N2 '$MPIRUN -n 2 $OMPI'"))
        .setup(BRIDGES)
        .is_untouched();
}
