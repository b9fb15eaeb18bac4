//! Settings that look wrong and work, because of how UCX, Open MPI or MPICH read them. Even `strict`
//! lets them run.

use lab::{all_healthy, healthy};

const MPICH: &str = "srun -N2 --mpi=pmi2 $MPICH";

#[test]
fn the_grammar_of_ucx_conf() {
    let job = |text| format!("printf '{text}' >ucx.conf; {MPICH}");
    all_healthy(&[
        &job(r"UCX_NET_DEVICES=eth0 ; the cluster network\n"),
        &job(r"UCX_TLS=rc\nUCX_TLS: tcp,self\n"),
        &job(r"UCX_TLS=rc\n  tcp,self\n"),
    ])
    .site("mode=strict")
    .times(3)
    .still_works();
}

#[test]
fn a_btl_list_without_tcp_where_libfabric_carries_the_job() {
    healthy(
        "OMPI_MCA_btl=self,vader OMPI_MCA_mtl=^psm,psm2 OMPI_MCA_mtl_ofi_provider_include=tcp \
        srun -N2 --mpi=pmix $OMPI",
    )
    .site("mode=strict")
    .still_works();
}

#[test]
fn mpich_ranks_that_share_no_memory_need_no_room_for_it() {
    let job = |setting| format!("UCX_TLS=tcp,self {setting} srun -w n1 -n2 --mpi=pmi2 $MPICH");
    all_healthy(&[
        &job("MPIR_CVAR_ODD_EVEN_CLIQUES=1"),
        &job("MPIR_CVAR_NUM_CLIQUES=2"),
        &job("MPICH_NO_LOCAL=1"),
    ])
    .setup("fill n1 /dev/shm")
    .times(3)
    .is_untouched();
}

#[test]
fn nccl_and_gloo_take_an_interface_with_only_a_link_local_address() {
    all_healthy(&[
        "GLOO_SOCKET_IFNAME=ll0 srun -N2 ./gloo GLOO_SOCKET_IFNAME",
        "NCCL_SOCKET_IFNAME=ll0 srun -N2 ./nccl NCCL_SOCKET_IFNAME",
    ])
    .setup("stand_in gloo libgloo.so; stand_in nccl libnccl.so.2")
    .setup("on 'n1 n2' 'ip link add ll0 link eth0 type macvlan; ip addr add fe80::1/64 dev ll0 nodad; ip link set ll0 up'")
    .site("mode=strict")
    .proof("IFNAME=ll0\n")
    .times(4)
    .still_works();
}
