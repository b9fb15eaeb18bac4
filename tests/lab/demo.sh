#!/bin/bash
# Real failures on a throw-away cluster, each without the plugin and then with it. Needs root, and `make`.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
LAB=$(mktemp -d /tmp/ucx-check-demo.XXXXXX)
export LAB
# Until the cluster takes the directory over. It goes down when its input closes, however we end.
trap 'rm -rf "$LAB"' EXIT
chmod 755 "$LAB"
install -m 755 "$here/cluster.sh" "$LAB"
install -m 755 "$here/../../target/release/libspank_ucx_check.so" "$LAB/spank_ucx_check.so"
install -m 755 "$here/../../target/release/ucx-check" "$LAB"
mpicc.mpich -o "$LAB/allreduce" "$here/allreduce.c"
# shellcheck source=tests/lab/setup.sh
. "$here/setup.sh"

echo "Starting Slurm in private namespaces..."
coproc CLUSTER { LAB_CLOUD="ec0 ec1" LAB_CTLD=cloud_dns exec setsid "$LAB/cluster.sh" serve; }
# shellcheck disable=SC2034 # The trap closes it.
cluster=$CLUSTER_PID input=${CLUSTER[1]}
trap 'exec {input}>&-; wait "$cluster"; echo "The cluster is gone."' EXIT
trap 'exit 130' INT TERM HUP
read -r -u "${CLUSTER[0]}" _

attempt() {
    "$LAB/cluster.sh" user ctl bash -c "$1" </dev/null >"$LAB/output" 2>&1 || true
    sed -E 's/^\[[0-9.]+\] +//; s/ {4,}/ /g; /get_addr_info/d' "$LAB/output" |
        awk '!seen[$0]++ && (/^ucx-check:/ || shown++ < 3) { print "    " (/^ucx-check:/ ? $0 : substr($0, 1, 116)) }'
    on ctl 'scancel --user=nobody; while squeue -h | grep -q .; do sleep 0.1; done'
}

# show TITLE COMMAND PROOF: the job must lack PROOF in its output without the plugin, and have it with the plugin.
show() {
    printf '\n== %s\n$ %s\n  without the plugin:\n' "$1" "${2//$LAB/..}"
    : >"$LAB/etc/plugstack.conf"
    attempt "$2"
    if grep -q "$3" "$LAB/output"; then echo "It should have failed." >&2 && exit 1; fi
    echo "  with the plugin:"
    echo "optional $LAB/spank_ucx_check.so" >"$LAB/etc/plugstack.conf"
    attempt "$2"
    grep -q "$3" "$LAB/output" || { echo "It should have worked." >&2 && exit 1; }
}

# It stands in for RDMA, which pins its buffers; `make test-rdma` shows the real thing.
cc -x c -o "$LAB/pin" - <<'END'
#include <stdio.h>
#include <sys/mman.h>
static char buffer[1 << 20];
int main(void) { return mlock(buffer, sizeof buffer) ? perror("cannot pin 1 MiB"), 1 : puts("pinned 1 MiB") < 0; }
END
show "The login node's memlock limit is carried into the job" "ulimit -l 64; srun -N2 $LAB/pin" "^pinned"

show "Cloud nodes' names do not resolve where srun runs (Slurm alone takes a while to give up)" \
    "timeout -k 1 60 srun -Q -p cloud -N2 hostname" "^ec1"

cat >"$LAB/train.py" <<'END'
import ctypes
import os

os.environ["UCX_NET_DEVICES"] = "mlx5_0:1"  # As on the cluster that this was written for.
ctypes.CDLL("libmpich.so.12").MPI_Init(None, None)
END
show "A Python job fails, and explains itself" \
    "timeout -k 1 20 srun -N2 --mpi=pmi2 python3 $LAB/train.py" "likely cause"

firewall "n1 n2"
show "A firewall between the nodes makes a job hang" \
    "timeout -k 1 12 srun -N2 --mpi=pmi2 $LAB/allreduce" "network-unavailable"
on "n1 n2" "nft flush ruleset"

on n2 "chmod 755 /dev/shm"
show "/dev/shm is not writable on one node" "timeout -k 1 8 srun -K -N2 --mpi=pmi2 $LAB/allreduce" "ALLREDUCE OK n=2"

fill n2 /dev/shm
show "/dev/shm is full, which cannot be repaired for MPICH" \
    "timeout -k 1 8 srun -K -N2 --ntasks-per-node=2 --mpi=pmi2 $LAB/allreduce" "refused"
echo
