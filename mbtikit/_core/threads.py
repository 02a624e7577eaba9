"""Run a few large steps side by side. Arrow, NumPy and SciPy do theirs without Python's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import pyarrow as pa

# Each holds its own intermediate arrays, and more would mostly wait for the lock.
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
    """Yield ``work(item)`` in order, running only a few items ahead."""
    threads, items = threads or n_threads(), iter(items)
    first = list(islice(items, min(threads, 2)))
    items, is_alone = chain(emptied(first), items), len(first) < 2
    if is_alone:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=prepare_thread)
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) == 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def emptied[Item](items: list[Item]) -> Iterator[Item]:
    """Take each item out of the list as it is yielded, so that it can be freed after use."""
    while items:
        yield items.pop(0)
