"""Batches without padding: one row a real token, windows sorted by length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from mbtikit._core.ragged import offsets_of, owners_of, ranges
from mbtikit._engine.corpus import Corpus
from mbtikit._engine.devices import Hardware

# Each attention call costs more than some padding, so near lengths share one.
_CPU_LENGTH_STEP = 8
_GPU_LENGTH_STEP = 24


@dataclass(frozen=True)
class Bucket:
    """Consecutive windows that go through attention together, as `length` slots each."""

    windows: slice
    length: int

    @property
    def size(self) -> int:
        return self.windows.stop - self.windows.start

    def split(self, most: int) -> list[Bucket]:
        """Cut into buckets of at most this many windows."""
        stop = self.windows.stop
        starts = range(self.windows.start, stop, most)
        return [Bucket(slice(start, min(start + most, stop)), self.length) for start in starts]


class PackedBatch:
    """Where the tokens of some bags lie in a flat (tokens, features) matrix."""

    def __init__(self, corpus: Corpus, bags: list[np.ndarray], hardware: Hardware) -> None:
        self.corpus = corpus
        self.hardware = hardware
        self.bag_sizes = np.array([len(bag) for bag in bags])
        listed = np.concatenate(bags)
        #: For each packed window, its place in the concatenated bags.
        self.order = np.argsort(corpus.lengths[listed], kind="stable")
        self.windows = listed[self.order]
        self.lengths = corpus.lengths[self.windows]
        self.offsets = offsets_of(self.lengths)
        self.n_tokens = int(self.offsets[-1])
        #: The layers' matrices may have spare rows after the tokens, which no token reads.
        self.n_rows = hardware.rows_for(self.n_tokens)
        self.bag = owners_of(self.bag_sizes)[self.order]
        #: For each packed window, its place in its own bag.
        self.slot = self.order - offsets_of(self.bag_sizes)[self.bag]

    @cached_property
    def corpus_rows(self) -> np.ndarray:
        return ranges(self.corpus.window_offsets[self.windows], self.lengths)

    @cached_property
    def token_ids(self) -> torch.Tensor:
        return self.hardware.tensor(self.corpus.token_ids[self.corpus_rows])

    @cached_property
    def positions(self) -> torch.Tensor:
        return self.hardware.tensor(ranges(np.zeros_like(self.lengths), self.lengths))

    @cached_property
    def buckets(self) -> list[Bucket]:
        return self.buckets_within(_CPU_LENGTH_STEP if self.hardware.is_cpu else _GPU_LENGTH_STEP)

    def buckets_within(self, step: int) -> list[Bucket]:
        """Group the windows whose lengths fall in one range of `step`."""
        counts = np.unique((self.lengths - 1) // step, return_counts=True)[1]
        stops = np.cumsum(counts).tolist()
        return [
            Bucket(slice(stop - count, stop), int(self.lengths[stop - 1]))
            for stop, count in zip(stops, counts.tolist(), strict=True)
        ]

    def slot_rows(self, bucket: Bucket) -> tuple[np.ndarray, np.ndarray]:
        """Return each slot's token row, and whether the slot is real; padding repeats a row."""
        lengths = self.lengths[bucket.windows, None]
        steps = np.arange(bucket.length)
        return self.offsets[bucket.windows, None] + np.minimum(steps, lengths - 1), steps < lengths

    @cached_property
    def _padding(self) -> tuple[torch.Tensor, torch.Tensor] | None:
        """Each slot's row and each row's slot, unless they are the same."""
        if sum(b.size * b.length for b in self.buckets) == self.n_tokens == self.n_rows:
            return None
        rows, real = (
            np.concatenate(parts, axis=None)
            for parts in zip(*map(self.slot_rows, self.buckets), strict=True)
        )
        slots = np.pad(np.flatnonzero(real), (0, self.n_rows - self.n_tokens))
        return self.hardware.tensor(rows), self.hardware.tensor(slots)

    def to_buckets(self, rows: torch.Tensor) -> list[torch.Tensor]:
        """Turn (n_rows, ...) into a (windows, length, ...) block for each bucket."""
        if self._padding is not None:
            rows = rows.index_select(0, self._padding[0])
        return split_blocks(rows, [(bucket.size, bucket.length) for bucket in self.buckets])

    def from_buckets(self, blocks: list[torch.Tensor]) -> torch.Tensor:
        slots = torch.cat([block.flatten(0, 1) for block in blocks])
        return slots if self._padding is None else slots.index_select(0, self._padding[1])


def split_blocks(rows: torch.Tensor, shapes: list[tuple[int, int]]) -> list[torch.Tensor]:
    # One split, not a slice a block: each slice's gradient would be as large as `rows`.
    blocks = rows.split([windows * length for windows, length in shapes])
    return [block.unflatten(0, shape) for block, shape in zip(blocks, shapes, strict=True)]
