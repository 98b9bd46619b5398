"""Run as a program, it forks four ranks that save DTensors with torch's own writer."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

RANKS = 4
PLACEMENTS = {
    "rows.weight": (Shard(0), Replicate()),
    "columns.weight": (Replicate(), Shard(1)),
    "grid.weight": (Shard(0), Shard(2)),
    "uneven.bias": (Shard(0), Shard(0)),
    "position_ids": (Replicate(), Shard(1)),
    "norm.weight": (Replicate(), Replicate()),
}


def state():
    noise = torch.randn(200, generator=torch.Generator().manual_seed(0))
    return {
        "rows.weight": noise[:24].reshape(4, 6).clone(),
        "columns.weight": noise[24:48].reshape(4, 6).bfloat16(),
        "grid.weight": noise[48:153].reshape(5, 3, 7).clone(),
        "uneven.bias": noise[153:156].clone(),
        "position_ids": torch.arange(10)[None],
        "norm.weight": noise[160:166].clone(),
        "temperature": torch.tensor(0.5),
    }


def save(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    mesh, tensors = init_device_mesh("cpu", (2, 2)), state()
    for name, placements in PLACEMENTS.items():
        tensors[name] = distribute_tensor(tensors[name], mesh, placements, src_data_rank=None)
    numbers = {name: 1 + place % 3 for place, name in enumerate(tensors)}
    for name, mapping in ("plain", None), ("numbered", numbers):
        writer = dcp.HuggingFaceStorageWriter(str(folder / name), mapping, save_distributed=True)
        dcp.save(tensors, storage_writer=writer)
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(save, (Path(sys.argv[1]),), RANKS, start_method="fork")
