"""Seeding torch's generators for a while, without starting CUDA."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial

import torch


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """`torch.manual_seed(seed)`, undone at the end. `fork_rng` would start CUDA to do that."""
    state, restore_gpus = torch.get_rng_state(), _gpu_restorer()
    torch.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(state)
        restore_gpus()


def _gpu_restorer() -> Callable[[], None]:
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        return partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    # Until CUDA starts, a GPU's generator is only the seeding calls that torch has put off.
    waiting = copy(torch.cuda._lazy_seed_tracker)

    def restore() -> None:
        torch.cuda._lazy_seed_tracker = waiting
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.seed_all()
            for call, _ in filter(None, waiting.get_calls()):
                call()

    return restore
