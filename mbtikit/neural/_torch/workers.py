"""Run several batches at once on a CPU, each on its own share of torch's threads.

A pass is hundreds of small operations. Splitting each among the cores leaves them waiting for
one another and for Python; with a batch each, they never wait.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Each worker holds a batch's activations, and all of them share Python's lock.
_MOST_WORKERS = 4
_LARGEST_REUSED_BYTES = 31 * 2**20


def map_on_workers(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Yield ``work(item)`` in order. Autocast and no_grad do not reach into a worker."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it
    # returns each batch's memory to the system, and the next batch faults it back in.
    torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8, device="cpu")
    threads, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, _MOST_WORKERS)) if len(_openmp()) else []
    workers = max((n for n in range(1, len(first) + 1) if threads % n == 0), default=1)
    if workers == 1:
        yield from map(work, chain(first, items))
        return
    pool = ThreadPoolExecutor(workers, initializer=_limit_threads, initargs=(threads // workers,))
    started: deque[Future[_Result]] = deque()
    try:
        for item in chain(first, items):
            started.append(pool.submit(work, item))
            if len(started) == 2 * workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@functools.cache
def _openmp() -> ThreadpoolController:
    """Return the OpenMP runtimes in which a limit holds for the calling thread alone."""
    return ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])


def _limit_threads(threads: int) -> None:
    # torch sets a new thread's count on first use, which would undo the limit.
    torch.get_num_threads()
    _openmp().limit(limits=threads)
