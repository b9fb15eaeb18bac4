# shellcheck shell=bash
# Builds the jobs' programs and inputs in the jobs' directory. It is sourced as a set-up, with SOURCES set.
cd "$LAB/work" || exit
for mpi in openmpi mpich; do
    for macro in PLAIN WINDOW SETS CHILD; do
        "mpicc.$mpi" -fopenmp "-D$macro" -o "$mpi.${macro,,}" "$SOURCES/solver.c"
    done
done

cat >melt.in <<'END'
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
run 2
END
# shellcheck disable=SC2016
script lammps 'set -o pipefail; nice -n 19 lmp -in $LAB/work/melt.in -log none | sed -n "s/^Loop time of .* on \([0-9]*\) procs.*/RESULT n=\1/p; /ERROR/p"'

cat >solve.py <<'END'
import os, time
os.nice(19)
from mpi4py import MPI
world = MPI.COMM_WORLD
world.barrier()
if os.environ.get("MISHAP") == "kill" and world.rank == world.size - 1:
    os.kill(os.getpid(), 9)
ranks = world.allreduce(1)
if world.rank == 0:
    print(f"RESULT n={ranks}", flush=True)
time.sleep(0.5)
END
cat >outlives.py <<'END'
import traceback
def step(number):
    if number == 3:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
def train():
    for number in range(40):
        try:
            step(number)
        except RuntimeError:
            traceback.print_exc()
        print(f"epoch {number}: loss 0.{99 - number}", flush=True)
train()
END
# The nodes resolve names from their own files alone.
cat >fetch.py <<'END'
import sys, urllib.request
open(sys.argv[1]) if sys.argv[1:] else urllib.request.urlopen("https://data.invalid/mesh")
END
sed 's/ALLREDUCE OK n={size} /RESULT n={size}/' "$LAB/allreduce_torch.py" >train.py

mkdir -p box/{usr,etc/openmpi,tmp,var/tmp,proc,sys,dev,run/stacks,run/scratch}
touch box/etc/{passwd,group,hosts,resolv.conf}
for directory in bin sbin lib lib64; do ln -s "usr/$directory" "box/$directory"; done

# The nodes' own software, which a fault may take away from one.
cc -shared -x c -o libsite.so.1 /dev/null
cc -o needs-library -x c - -Wl,--no-as-needed,-rpath,/run/sw -L. -l:libsite.so.1 <<<'int execvp(); int main(int n, char **v) { return execvp(v[1], v + 1); }'
on 'ctl n1 n2 n3' "install -D $LAB/work/libsite.so.1 /run/sw/libsite.so.1; install -d -m 1777 /run/scratch"
printf '#!/bin/sh\r\nexec "$@"\r\n' >from-windows
tr -d '\r' <from-windows >converted
chmod 755 from-windows converted
install -m 644 converted without-x
# The header of a program for another processor.
cp needs-library foreign
printf '\x15' | dd of=foreign bs=1 seek=18 conv=notrunc status=none

program takes-memory cc 'int main(int n, char **v) { memset(malloc(150 << 20), 1, 150 << 20); sleep(4); return execvp(v[1], v + 1); }'

# Programs that start CUDA's real runtime, and the library of a real driver.
cat >cuda.c <<'END'
int cudaGetDeviceCount(), dprintf(), execvp();
char *cudaGetErrorString();
int main(int n, char **v) {
    int error = cudaGetDeviceCount(&n);
    return error ? dprintf(2, "CUDA error: %s\n", cudaGetErrorString(error)), 1 : execvp(v[1], v + 1);
}
END
for release in 12 13; do
    lib=/run/stacks/cuda$release/lib
    on n1 "cc -o cuda$release cuda.c $lib/libcudart.so.$release -Wl,-rpath,$lib"
done
mkdir driver
ln -s /run/stacks/driver575/cuda-compat/libcuda.so.1 driver/

# cut_on_request NODE: from when a job creates /run/scratch/cut there until it ends, the node drops all that n1 sends
# it, but for Slurm's requests.
cut_on_request() {
    cat >cutter <<'END'
while sleep 0.2; do
    rm /run/scratch/cut || continue
    nft 'add table inet cut; add chain inet cut incoming { type filter hook input priority 0; }
        add rule inet cut incoming ip saddr 10.77.0.11 tcp dport != 6818 drop
        add rule inet cut incoming ip6 saddr fd77::11 drop'
    while pgrep -u nobody plain; do sleep 0.2; done
    nft delete table inet cut
done
END
    on "$1" "bash cutter &>/dev/null &"
}
