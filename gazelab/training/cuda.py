"""CUDA fast paths: graph replay, torch.compile, and the check that a custom kernel can run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import torch

from ..model import seeded

P = ParamSpec("P")
R = TypeVar("R")

OUTPUT_TOLERANCE = 0.01
GRADIENT_TOLERANCE = 0.1  # rounding flips some ReLUs

log = logging.getLogger("gazelab")
_is_compiling = ContextVar("is_compiling", default=False)


def can_run_kernel(check: Callable[..., object], device: torch.device, *arguments: Any) -> bool:
    """Return whether `check(device, *arguments)`, a small test of a Triton kernel, passes on a CUDA device."""
    return device.type == "cuda" and _try_kernel(check, device, *arguments)


@cache
def _try_kernel(check: Callable[..., object], device: torch.device, *arguments: Any) -> bool:
    try:
        with torch.enable_grad(), torch.autocast(device.type, enabled=False), seeded(0):
            check(device, *arguments)
    except (
        Exception
    ) as error:  # no Triton, no C compiler, an old GPU and too little shared memory all raise differently
        log_fallback("A Triton kernel", error)
        return False
    return True


def validate_kernel(actual: torch.Tensor, expected: torch.Tensor, inputs: list[torch.Tensor]) -> None:
    """Raise unless a kernel's output, and its gradients for `inputs`, match plain PyTorch's in half precision."""
    comparisons = [(actual, expected, OUTPUT_TOLERANCE)]
    if inputs:
        direction = torch.randn_like(expected)
        gradients = (torch.autograd.grad(output, inputs, direction) for output in (actual, expected))
        comparisons += [(result, reference, GRADIENT_TOLERANCE) for result, reference in zip(*gradients, strict=True)]
    for result, reference, tolerance in comparisons:
        error = ((result - reference).norm() / reference.norm()).item()
        if not error < tolerance:
            raise FloatingPointError(f"its relative error is {error:.2g}, expected under {tolerance}")


def log_fallback(fast_path: str, error: Exception) -> None:
    log.warning(
        "%s cannot run (%s: %.200s). Using plain PyTorch, which is slower.", fast_path, type(error).__name__, error
    )


@contextmanager
def use_deterministic_convolutions() -> Iterator[None]:
    """Exclude cuDNN algorithms whose summation order varies between calls."""
    previous = torch.backends.cudnn.deterministic
    torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = previous


def compile_in_graph(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function for torch.compile inside `CudaGraph(compile=True)`. It compiles far sooner than a whole loss."""
    get_compiled = cache(lambda: torch.compile(function, dynamic=False))

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return (get_compiled() if _is_compiling.get() else function)(*args, **kwargs)

    return run


class CudaGraph:
    """Replays a function of a dictionary of fixed-shape CUDA tensors without Python's launch overhead."""

    def __init__(
        self,
        function: Callable[[dict[str, torch.Tensor]], Any],
        example: dict[str, torch.Tensor],
        *,
        warm_up_count: int = 2,
        compile: bool = False,
    ) -> None:
        self.function = function  # keeps alive the tensors in its closure, whose addresses the graph reads
        self.inputs = {name: tensor.clone() for name, tensor in example.items()}
        self.graph = torch.cuda.CUDAGraph()
        self.device = next(iter(example.values())).device
        stream = torch.cuda.Stream(self.device)
        stream.wait_stream(torch.cuda.current_stream(self.device))
        token = _is_compiling.set(compile)
        try:
            with torch.cuda.device(self.device), torch.cuda.stream(stream):
                for _ in range(warm_up_count):  # compilation and library initialisation cannot be captured
                    function(self.inputs)
                if warm_up_count:
                    torch.cuda.empty_cache()  # the capture allocates from a pool of its own
                # torch.cuda.graph would also synchronise and collect garbage, which takes longer than sampling does.
                self.graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self.output = function(self.inputs)
                finally:
                    self.graph.capture_end()
        finally:
            _is_compiling.reset(token)
            torch.cuda.current_stream(self.device).wait_stream(stream)

    def __call__(self, inputs: dict[str, torch.Tensor]) -> Any:
        for name, tensor in inputs.items():
            self.inputs[name].copy_(tensor)
        with torch.cuda.device(self.device):
            self.graph.replay()
        return self.output
