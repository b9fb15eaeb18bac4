"""allreduce.c for mpi4py."""

import os
import time

from mpi4py import MPI

world: MPI.Intracomm = MPI.COMM_WORLD
if world.allreduce(1) == world.size and world.rank == 0:
    print(f"ALLREDUCE OK n={world.size} ", flush=True)
# Without a pause, MPICH can hang at its exit over TCP.
time.sleep(float(os.environ.get("LINGER", "0.5")))
