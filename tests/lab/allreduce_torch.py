"""allreduce.c for PyTorch over Gloo. The rank comes from torchrun, or else from Slurm."""

import os

import torch
import torch.distributed as dist

rank: int = int(os.environ.get("RANK", os.environ["SLURM_PROCID"]))
size: int = int(os.environ.get("WORLD_SIZE", os.environ["SLURM_NTASKS"]))
dist.init_process_group("gloo", rank=rank, world_size=size)
total: torch.Tensor = torch.ones(1)
dist.all_reduce(total)
if total.item() == size and rank == 0:
    print(f"ALLREDUCE OK n={size} ", flush=True)
dist.destroy_process_group()
