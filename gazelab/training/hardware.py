"""Devices, precision and multiple processes, as the training loop needs them."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import torch

from ..model import pick_device


class Team:
    """The processes that train together: this one alone, or all that torchrun started."""

    def __init__(self, device: str | None) -> None:
        self.device, self.rank, self.size = pick_device(device), 0, int(os.environ.get("WORLD_SIZE", 1))
        if self.size > 1:
            from accelerate import PartialState

            state = PartialState(cpu=self.device.type != "cuda")
            self.device, self.rank = state.device, state.process_index

    def average(self, tensors: list[torch.Tensor]) -> None:
        """Replace each tensor with its mean over the processes."""
        if self.size > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            torch.distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def wait(self) -> None:
        if self.size > 1:
            torch.distributed.barrier()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 on CUDA, and no change elsewhere."""
    on_cuda = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if on_cuda else "cpu", torch.bfloat16, enabled=on_cuda, cache_enabled=False)


@contextmanager
def use_device(device: torch.device) -> Iterator[None]:
    """Inside the block, make a CUDA device the current one and enable its TF32 matrix products."""
    if device.type != "cuda":
        yield
        return
    matmul = torch.backends.cuda.matmul
    previous = matmul.fp32_precision
    matmul.fp32_precision = "tf32"
    try:
        with torch.cuda.device(device):
            yield
    finally:
        matmul.fp32_precision = previous


@contextmanager
def suppress_spin_waiting() -> Iterator[None]:
    """Inside the block, torch's idle CPU threads sleep instead of spinning.

    A spinning thread takes the core from the thread that it waits for, so one other busy process can slow training
    tenfold. OMP_WAIT_POLICY cannot change once torch is imported, and using fewer threads would change the results.
    But GNU OpenMP stops spinning while it has more threads than CPUs, so the block keeps idle thread pools alive.
    """
    worker_count = torch.get_num_threads() - 1
    pool_count = (os.cpu_count() or 1) // worker_count if worker_count else 0
    with ExitStack() as stack:
        for _ in range(pool_count):
            # Each thread gets an OpenMP pool of its own with its first parallel operation.
            stack.enter_context(ThreadPoolExecutor(1)).submit(torch.ones, 1 << 17).result()
        yield
