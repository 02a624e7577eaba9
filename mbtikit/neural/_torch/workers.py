"""Run several batches at once on a CPU, each on its own share of torch's threads.

A pass is hundreds of small operations. Splitting each among the cores leaves them waiting for
one another and for Python; with a batch each, they never wait.
"""

import ctypes
import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import torch

from mbtikit._core.threads import map_in_threads

# Each worker holds a batch's activations, and all of them share Python's lock.
_MOST_WORKERS = 4
_LARGEST_REUSED_BYTES = 31 * 2**20


def map_on_workers[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield ``work(item)`` in order. Autocast and no_grad do not reach into a worker."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it
    # returns each batch's memory to the system, and the next batch faults it back in.
    torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8, device="cpu")
    threads, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, _MOST_WORKERS)) if _thread_limiters() else []
    workers = max((n for n in range(1, len(first) + 1) if threads % n == 0), default=1)
    limit = functools.partial(_limit_threads, threads // workers)
    yield from map_in_threads(work, chain(first, items), workers, limit)


@functools.cache
def _thread_limiters() -> list[Callable[[int], object]]:
    """Return OpenMP's and MKL's functions that limit the calling thread, if torch links them.

    torch.set_num_threads would also change every later thread, and threadpoolctl does not find
    the MKL that is built into torch.
    """
    names = ["omp_set_num_threads"]
    if torch.backends.mkl.is_available():
        names.append("MKL_Set_Num_Threads_Local")
    for file in ("libtorch_cpu.so", "libtorch_cpu.dylib"):
        if (path := Path(torch.__file__).parent / "lib" / file).exists():
            library = ctypes.CDLL(str(path))
            if all(hasattr(library, name) for name in names):
                return [getattr(library, name) for name in names]
    return []


def _limit_threads(threads: int) -> None:
    # torch sets a new thread's count on first use, which would undo the limit.
    torch.get_num_threads()
    for limit in _thread_limiters():
        limit(threads)
