"""The output of the frozen layers, computed once a window and kept for every epoch."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import torch

from mbtikit._engine.corpus import Corpus
from mbtikit._engine.devices import Hardware
from mbtikit._engine.packing import PackedBatch

MOST_BYTES_IN_MEMORY = 2**30


class MemoryCache:
    def __init__(self, corpus: Corpus, row: torch.Tensor) -> None:
        self._states = row.new_empty(len(corpus.token_ids), len(row))

    def write(self, batch: PackedBatch, states: torch.Tensor) -> None:
        self._states[batch.hardware.tensor(batch.corpus_rows)] = states.to(self._states.dtype)

    def read(self, batch: PackedBatch) -> torch.Tensor:
        return self._states.index_select(0, batch.hardware.tensor(batch.corpus_rows)).float()


class DiskCache:
    def __init__(self, file: IO[bytes], row: torch.Tensor) -> None:
        self._file = file
        self._row = row.cpu()
        self._lock = threading.Lock()  # workers share the file's position

    def _seek_each(self, batch: PackedBatch, states: np.ndarray) -> Iterator[memoryview]:
        starts = batch.corpus.window_offsets[batch.windows] * self._row.nbytes
        for start, rows in zip(starts.tolist(), np.split(states, batch.offsets[1:-1]), strict=True):
            self._file.seek(start)
            yield rows.data

    def write(self, batch: PackedBatch, states: torch.Tensor) -> None:
        with self._lock:
            for rows in self._seek_each(batch, states.to(self._row).numpy()):
                self._file.write(rows)

    def read(self, batch: PackedBatch) -> torch.Tensor:
        states = self._row.new_empty(batch.offsets[-1], len(self._row)).numpy()
        with self._lock:
            for rows in self._seek_each(batch, states):
                self._file.readinto(rows)  # type: ignore[attr-defined]
        return batch.hardware.tensor(states).float()


Cache = MemoryCache | DiskCache


@contextmanager
def open_cache(
    corpus: Corpus, width: int, dtype: torch.dtype, hardware: Hardware
) -> Iterator[Cache | None]:
    """Yield a cache in memory if it is small, else on disk, else None: recompute."""
    row = torch.empty(width, dtype=dtype, device=hardware.device)
    size = len(corpus.token_ids) * row.nbytes
    if hardware.device.type == "cuda":
        # A GPU recomputes about as fast as a disk reads.
        fits = size <= torch.cuda.mem_get_info(hardware.device)[0] // 4
        yield MemoryCache(corpus, row) if fits else None
    elif size <= MOST_BYTES_IN_MEMORY:
        yield MemoryCache(corpus, row)
    elif size <= shutil.disk_usage(tempfile.gettempdir()).free // 2:
        # The file has no name, so not even a killed process leaves it behind.
        with tempfile.TemporaryFile() as file:
            yield DiskCache(file, row)
    else:
        yield None
