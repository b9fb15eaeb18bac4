#!/bin/bash
# install-stacks.sh [NAME...]: install today's MPI and AI stacks from conda-forge under target/stacks, each once. With no
# name, it installs those that CI uses. They work only on a lab's nodes, which have that directory as /run/stacks.
set -euo pipefail
cd "$(dirname "$0")/.."
declare -A stacks=(
    [ompi5]="python=3.12 openmpi=5.0.11 mpi4py=4.1.2 ucx=1.22.0"
    [mpich5]="python=3.12 mpich=5.0.2 mpi4py=4.1.2 ucx=1.22.0 libfabric=2.6.0"
    [impi]="python=3.12 impi_rt=2021.17.0 mpi4py=4.1.1"
    [torch]="python=3.12 pytorch-cpu=2.13.0 numpy lightning=2.6.6 accelerate=1.13.0"
    [apptainer]="apptainer=1.4.5"
    [cuda12]="cuda-cudart=12.6 cuda-driver-dev=12.6"
    [cuda13]="cuda-cudart=13.2"
    [driver575]="cuda-compat-impl=575.57.08"
    [frameworks]="python=3.12 pip pytorch-cpu=2.13.0 numpy"
)
# What a stack takes from PyPI besides, since conda-forge has no builds of these that go together.
declare -A from_pypi=([frameworks]="deepspeed==0.20.4 jax==0.10.2 ray==2.61.0")
(($#)) || set -- ompi5 mpich5 impi torch apptainer cuda12 cuda13 driver575
if ! command -v micromamba >/dev/null; then
    echo "These tests need micromamba on PATH. It is one file: take bin/micromamba from conda-forge's package of that" \
        "name, or see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
fi
place=$PWD/target/stacks
# Another suite may be running it, so it is left alone if it is the same.
install --compare -D -m 755 "$(command -v micromamba)" "$place/micromamba"
for name in "$@"; do
    [[ $(cat "$place/$name.installed" 2>/dev/null) != "${stacks[$name]}" ]] || continue
    echo "Installing: ${stacks[$name]}"
    rm -rf "${place:?}/$name"
    read -ra packages <<<"${stacks[$name]}"
    micromamba create -q -y --override-channels -c conda-forge -p "$place/$name" \
        --relocate-prefix "/run/stacks/$name" "${packages[@]}"
    if [[ ${from_pypi[$name]-} ]]; then
        read -ra packages <<<"${from_pypi[$name]}"
        DS_ACCELERATOR=cpu "$place/$name/bin/python" -m pip install -q --no-build-isolation "${packages[@]}"
        sed -i "1s,^#!.*,#!/run/stacks/$name/bin/python," "$place/$name"/bin/{deepspeed,ray}
    fi
    chmod -R a+rX "$place/$name"
    echo "${stacks[$name]}" >"$place/$name.installed"
done
chmod a+rx "$place"
