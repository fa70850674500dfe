"""One function over many items: in this process, on local processes, or on a Dask cluster."""

import operator
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import joblib

from . import limits
from .errors import InputError, reject_arguments

T = TypeVar("T")
R = TypeVar("R")

WORTH_PROCESSES = 8.0  # seconds of remaining work that repay starting workers
HELD = 64  # results a local worker may finish ahead of their use


def ordered_map(
    function: Callable[[T], R], items: Sequence[T], *, workers: int | None = None, client: Any = None
) -> Iterator[R]:
    """Yield `function(item)` in order, holding few results at a time.

    By default, work starts here and moves to one process a core once it proves long enough. `workers` fixes the
    number of processes, and a Dask `client` sends the work to its cluster.
    """
    elsewhere = partial(_within_limits, limits.SAMPLES, limits.BYTES, function)
    if workers is not None and not (isinstance(workers, Integral) and workers != 0):
        raise InputError(f"workers must be a number of processes, such as 4, got {workers!r}.")
    if client is not None:
        reject_arguments("client= sends the work to its cluster", workers=workers)
        yield from _on_cluster(elsewhere, items, client)
        return
    done, spent = 0, 0.0
    while done < len(items) and workers in (None, 1):
        if workers is None and done > 3 and spent / (done - 1) * (len(items) - done) > WORTH_PROCESSES:
            break
        started = time.perf_counter()
        result = function(items[done])
        spent += time.perf_counter() - started if done else 0  # the first call pays for imports
        done += 1
        yield result
    if done < len(items):
        yield from _on_processes(elsewhere, items[done:], joblib.effective_n_jobs(workers or -1))


def _on_processes(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    # joblib runs ahead of a slow consumer without bound, so it gets a share of the items at a time.
    share = HELD * workers
    with joblib.Parallel(n_jobs=workers, return_as="generator", max_nbytes=None) as pool:
        for first in range(0, len(items), share):
            yield from pool(joblib.delayed(function)(item) for item in items[first : first + share])


def _on_cluster(function: Callable[[T], R], items: Sequence[T], client: Any) -> Iterator[R]:
    # The function, which may hold a model, travels once. As a task's result, it outlives a worker that dies.
    shared = client.submit(lambda: function, pure=False)
    ahead = 4 * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    for item in items:
        pending.append(client.submit(operator.call, shared, item, pure=False))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _within_limits(samples: int, size: int, function: Callable[[T], R], item: T) -> R:
    """Limits that the user changed hold in other processes too."""
    limits.SAMPLES, limits.BYTES = samples, size
    return function(item)
