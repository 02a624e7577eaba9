"""Run a few large steps side by side. Arrow, NumPy and SciPy release the GIL for theirs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import pyarrow as pa

# Each thread holds its own intermediate arrays, and more of them would mostly wait for the GIL.
_MOST_THREADS = 3


def n_threads() -> int:
    """Follow Arrow, and so OMP_NUM_THREADS, which joblib sets in its workers."""
    return min(pa.cpu_count(), _MOST_THREADS)


def map_in_threads[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    prepare_thread: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Yield ``work(item)`` in order, running only a few items ahead. One item needs no pool."""
    threads, items = threads or n_threads(), iter(items)
    first = list(islice(items, min(threads, 2)))
    if len(first) < 2:
        yield from map(work, chain(first, items))
    else:
        with ThreadPoolExecutor(threads, initializer=prepare_thread) as pool:
            yield from pool.map(work, chain(first, items), buffersize=2 * threads)
