"""Where a run computes: the device, and its place among the processes that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import distributed


class Place(NamedTuple):
    device: torch.device
    rank: int
    world: int

    @property
    def half(self) -> torch.dtype | None:
        """The type for mixed precision, which pays only on a GPU."""
        if self.device.type != "cuda":
            return None
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16

    def total(self, numbers: torch.Tensor) -> torch.Tensor:
        """The sum over all processes."""
        if self.world > 1:
            distributed.all_reduce(numbers)
        return numbers


def own_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def is_first() -> bool:
    """Whether this is the process that writes and prints."""
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def joined() -> Iterator[Place]:
    """Join the other processes, if there are any. Only the outermost block leaves them."""
    device, world = own_device(), int(os.environ.get("WORLD_SIZE", 1))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    joins = world > 1 and not distributed.is_initialized()
    if joins:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Place(device, int(os.environ.get("RANK", 0)) if world > 1 else 0, world)
    finally:
        if joins:
            distributed.destroy_process_group()
