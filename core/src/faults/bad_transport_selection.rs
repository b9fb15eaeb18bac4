//! `bad-transport-selection`: a choice of transports that this node cannot serve.

use super::catalogue::{Manual, StackCure, StackId};
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(crate) const CURE_FOR_UCX: &str =
    "unset UCX_TLS, so that UCX takes the fastest transport that joins the nodes";

pub(super) const MANUAL: Manual = Manual {
    title: "The chosen transport does not fit the node",
    scope: Scope::Job,
    cause: "A setting, or a library's default, asks for a transport or provider that the node's hardware cannot \
        serve: `UCX_TLS=rc,sm,self` with no adapter, `pml=ucx` on Ethernet, or psm3 on a card that is not Intel's.",
    user: "unset UCX_TLS, FI_PROVIDER, I_MPI_FABRICS or OMPI_MCA_pml, or choose a transport that the node has",
    admin: "correct the choice if a module file or a site parameter file makes it",
    confirm: "srun sh -c 'ucx_info -d | grep Transport; fi_info -l'",
    by_stack: &[
        StackCure {
            stack: StackId::Nccl,
            user: "unset NCCL_NET and FI_PROVIDER, or load the network plugin that they name",
            confirm: Some(
                "srun --label sh -c 'env | grep -E \"^(NCCL_NET|FI_PROVIDER)\"; fi_info -l'",
            ),
        },
        StackCure {
            stack: StackId::Ucx,
            user: CURE_FOR_UCX,
            confirm: None,
        },
        StackCure {
            stack: StackId::Libfabric,
            user: "unset FI_PROVIDER and I_MPI_FABRICS, or name a provider that `fi_info -l` lists \
                on the node",
            confirm: None,
        },
        StackCure {
            stack: StackId::OpenMpi,
            user: "unset OMPI_MCA_pml, OMPI_MCA_mtl and OMPI_MCA_btl, and leave them out of \
                mpirun's --mca, so that Open MPI takes the fastest transport that the node has",
            confirm: None,
        },
    ],
};

const UCX_LIST: Form = Form::new(
    "UCX_TLS names {transport}, which {node} lacks, and nothing else in it reaches the other ranks",
);

pub(super) const SIGNATURES: &[Signature] = &[
    // UCX 1.8 to 1.22
    Signature::cause("no usable transports/devices").unless(&["UCX WARN network device"]),
    Signature::cause("The TLs list is empty"),
    Signature::cause("UCX WARN transport '{transport}' is not available")
        .with(&["no active messages transport"])
        .unless(&["UCX WARN network device"])
        .means(&UCX_LIST),
    Signature::symptom("no active messages transport").unless(&["UCX WARN network device"]),
    Signature::symptom("no auxiliary transport to"),
    Signature::symptom("no remote registered memory access transport to"),
    Signature::warning("UCX WARN transport '{transport}' is not available"),
    Signature::warning("UCX WARN transports {transport} are not available"),
    // libfabric's psm3 provider on an adapter that it cannot drive
    Signature::symptom("PSM3 can't open nic unit"),
    Signature::symptom(": Failed to get {device} (unit {_} cpu set"),
    Signature::symptom("Failed to modify UD QP to INIT on {device}:"),
    Signature::symptom("Failed to modify UD QP to RTR on {device}:"),
    Signature::symptom("Unable to create UD QP on {device}:").unless(&["Cannot allocate memory"]),
    Signature::symptom("Trying to connect to a HFI (subnet id"),
    // Open MPI 1.x to 5
    Signature::symptom("PML {transport} cannot be selected"),
    Signature::symptom("No components were able to be opened in the pml framework"),
    Signature::symptom("Framework: pml Component: {transport}"),
    Signature::symptom("Framework: mtl Component: {transport}"),
    Signature::symptom("Framework: btl Component: {transport}"),
    Signature::symptom("Open MPI failed an OFI Libfabric library call").unless(&[
        "Function not implemented",
        "Cannot allocate memory",
        "No space left on device",
        "PSM2 can't open hfi unit",
    ]),
    Signature::symptom("At least one pair of MPI processes are unable to reach each other").unless(
        &[
            "BTLs attempted:*tcp",
            "An invalid value was given for btl_tcp_if",
        ],
    ),
    Signature::symptom("the \"sm\" BTL is no longer available"),
    Signature::symptom("] selected pml {_} but peer"),
    // MPICH and Intel MPI over libfabric
    Signature::symptom("OFI addrinfo() failed"),
    Signature::symptom("OFI fi_getinfo() failed"),
    Signature::symptom("No valid libfabric provider"),
    Signature::symptom("OFI Provider name does not match"),
    Signature::symptom("OFI get address vector map failed").unless(&["UCX WARN network device"]),
    Signature::symptom("OFI endpoint open failed").unless(&[
        "Cannot allocate memory",
        "Device or resource busy",
        "No space left on device",
        "Address family not supported",
        "PSM2 can't open hfi unit",
    ]),
    Signature::symptom("fabric is not available and fallback fabric is not enabled"),
    Signature::warning("fabric is unknown or has been removed from the product"),
    // NCCL and its libfabric plugin
    Signature::symptom("NCCL WARN Error: network {transport} not found"),
    Signature::warning("NET/OFI Couldn't find any optimal provider"),
    // libfabric's EFA provider
    Signature::cause(
        "FI_EFA_USE_DEVICE_RDMA=1 was set by user, but EFA device has no rdma-read capability",
    ),
    // Intel MPI
    Signature::symptom("MPI startup(): unsupported scenario. shm fabric"),
];
