"""The output of the frozen layers, computed once a window and kept for every epoch."""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import torch

from mbtikit.neural._corpus import Corpus
from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.packing import PackedBatch

MOST_BYTES_IN_MEMORY = 2**30
# States are layer-normalised, so float16 keeps three digits of each at half the size.
_BYTES_PER_VALUE = 2


class MemoryCache:
    def __init__(self, corpus: Corpus, width: int, hardware: Hardware) -> None:
        shape = (len(corpus.token_ids), width)
        self._states = torch.empty(shape, dtype=torch.float16, device=hardware.device)

    def write(self, batch: PackedBatch, states: torch.Tensor) -> None:
        self._states[batch.hardware.tensor(batch.corpus_rows)] = states.half()

    def read(self, batch: PackedBatch) -> torch.Tensor:
        return self._states.index_select(0, batch.hardware.tensor(batch.corpus_rows)).float()


class DiskCache:
    def __init__(self, file: IO[bytes], width: int) -> None:
        self._file = file
        self._width = width
        self._lock = threading.Lock()  # workers share the file's position

    def _seek_each(self, batch: PackedBatch, states: np.ndarray) -> Iterator[memoryview]:
        starts = batch.corpus.window_offsets[batch.windows] * self._width * _BYTES_PER_VALUE
        for start, rows in zip(starts.tolist(), np.split(states, batch.offsets[1:-1]), strict=True):
            self._file.seek(start)
            yield rows.data

    def write(self, batch: PackedBatch, states: torch.Tensor) -> None:
        with self._lock:
            for rows in self._seek_each(batch, states.half().cpu().numpy()):
                self._file.write(rows)

    def read(self, batch: PackedBatch) -> torch.Tensor:
        states = np.empty((batch.offsets[-1], self._width), np.float16)
        with self._lock:
            for rows in self._seek_each(batch, states):
                self._file.readinto(rows)  # type: ignore[attr-defined]
        return batch.hardware.tensor(states).float()


Cache = MemoryCache | DiskCache


@contextmanager
def open_cache(corpus: Corpus, width: int, hardware: Hardware) -> Iterator[Cache | None]:
    """Yield a cache in memory if it is small, else on disk, else None: recompute."""
    size = len(corpus.token_ids) * width * _BYTES_PER_VALUE
    if hardware.device.type == "cuda":
        # A GPU recomputes about as fast as a disk reads.
        fits = size <= torch.cuda.mem_get_info(hardware.device)[0] // 4
        yield MemoryCache(corpus, width, hardware) if fits else None
    elif size <= MOST_BYTES_IN_MEMORY:
        yield MemoryCache(corpus, width, hardware)
    elif size <= shutil.disk_usage(tempfile.gettempdir()).free // 2:
        # The file has no name, so not even a killed process leaves it behind.
        with tempfile.TemporaryFile() as file:
            yield DiskCache(file, width)
    else:
        yield None
