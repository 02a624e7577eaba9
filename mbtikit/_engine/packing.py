"""Batches without padding, and the queries and keys that attention gathers from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from mbtikit._core.ragged import offsets_of, owners_of, ranges
from mbtikit._engine.corpus import Corpus
from mbtikit._engine.devices import Hardware

# Each attention call costs more than some padding, so near lengths share one.
_CPU_LENGTH_STEP = 8
_GPU_LENGTH_STEP = 24
# A CPU attends fastest to keys that fill whole vector registers.
_CPU_KEY_STEP = 16


class Bucket(NamedTuple):
    """Consecutive windows of near lengths, padded to the longest."""

    windows: slice
    length: int
    #: (windows, length): each slot's token row, and whether it is real. Padding repeats a row.
    rows: np.ndarray
    real: np.ndarray


class PackedBatch:
    """Where the tokens of some bags lie in a (tokens, features) matrix, short windows first."""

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

    def cls_rows(self, is_last: bool) -> np.ndarray:
        return self.offsets[1:] - 1 if is_last else self.offsets[:-1]

    def buckets(self, step: int) -> Iterator[Bucket]:
        """Group the windows whose lengths fall in one range of `step`."""
        counts = np.unique((self.lengths - 1) // step, return_counts=True)[1]
        for start, stop in pairwise(offsets_of(counts).tolist()):
            lengths, steps = self.lengths[start:stop, None], np.arange(self.lengths[stop - 1])
            rows = self.offsets[start:stop, None] + np.minimum(steps, lengths - 1)
            yield Bucket(slice(start, stop), len(steps), rows, steps < lengths)


def split_blocks(rows: torch.Tensor, shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    # One split, not a slice a block: each slice's gradient would be as large as `rows`.
    blocks = rows.split([windows * length for windows, length in shapes])
    return [block.unflatten(0, shape) for block, shape in zip(blocks, shapes, strict=True)]


@dataclass(frozen=True)
class Fusion:
    """How the top `layers` layers see a user's other posts."""

    layers: int = 0
    shared_position: bool = True
    segment_embedding: bool = True
    damp_memory: bool = False
    kept_links: float = 1.0


NO_FUSION = Fusion()


class AttentionLayout:
    """By bucket, each window's queries and keys: its tokens, others' CLS as memory, and filler."""

    #: If this is a list, each layer adds every bucket's attention to the memory.
    links: list[torch.Tensor] | None = None

    def __init__(
        self, batch: PackedBatch, fusion: Fusion = NO_FUSION, hidden: np.ndarray | None = None
    ) -> None:
        """`hidden` says, for each window and memory slot, whether to leave that slot out."""
        self.batch, self.fusion = batch, fusion
        tensor, is_cpu = batch.hardware.tensor, batch.hardware.is_cpu
        self.buckets = list(batch.buckets(_CPU_LENGTH_STEP if is_cpu else _GPU_LENGTH_STEP))
        self._query_rows = tensor(np.concatenate([b.rows for b in self.buckets], axis=None))
        real = np.concatenate([b.real for b in self.buckets], axis=None)
        self._row_slots = tensor(np.pad(np.flatnonzero(real), (0, batch.n_rows - batch.n_tokens)))

        #: How many other windows each window remembers.
        self.memory_sizes = (batch.bag_sizes[batch.bag] - 1) * bool(fusion.layers)
        self.memory_slots = int(self.memory_sizes.max())
        memory_windows, memory_bias = self._memory()
        if hidden is not None:
            memory_bias[hidden] = -np.inf

        rows, biases = [], []
        for windows, length, own_rows, real in self.buckets:
            spare = -(length + self.memory_slots) % _CPU_KEY_STEP if is_cpu else 0
            filler = np.zeros((len(real), spare), np.int64)
            rows.append(np.hstack([own_rows, batch.n_rows + memory_windows[windows], filler]))
            own_bias = np.where(real, 0, -np.inf)
            biases.append(np.hstack([own_bias, memory_bias[windows], filler - np.inf]))
        self._key_shapes = [block.shape for block in rows]
        self._key_rows = tensor(np.concatenate(rows, axis=None))
        bias = tensor(np.concatenate(biases, axis=None, dtype=np.float32))
        #: What to add to the attention logits, (windows, 1, 1, keys) a bucket. Each is a copy,
        #: because CUDA's attention faults on a view that starts at an unaligned address.
        self.biases = [
            block[:, None, None].clone() if values.any() else None
            for block, values in zip(split_blocks(bias, self._key_shapes), biases, strict=True)
        ]

    @cached_property
    def positions(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each bucket's query and key positions. Memory is CLS states, so it stands at 0."""
        steps = torch.arange(
            max(keys for _, keys in self._key_shapes), device=self.batch.hardware.device
        )
        return [
            (steps[: bucket.length], steps[:keys] * (steps[:keys] < bucket.length))
            for bucket, (_, keys) in zip(self.buckets, self._key_shapes, strict=True)
        ]

    def _memory(self) -> tuple[np.ndarray, np.ndarray]:
        batch, sizes = self.batch, self.memory_sizes[:, None]
        steps = np.arange(self.memory_slots)
        other_slots = np.minimum(steps + (steps >= batch.slot[:, None]), sizes)
        bag_starts = offsets_of(batch.bag_sizes)[batch.bag, None]
        windows = np.argsort(batch.order)[bag_starts + other_slots]
        # Damped, the whole memory weighs as much as one token, however many posts there are.
        bias = -np.log(np.maximum(sizes, 1)) if self.fusion.damp_memory else 0.0
        return windows, np.where(steps < sizes, bias, -np.inf)

    def queries(self, rows: torch.Tensor) -> list[torch.Tensor]:
        """Turn (n_rows, ...) into a (windows, length, ...) block for each bucket."""
        shapes = [bucket.rows.shape for bucket in self.buckets]
        return split_blocks(rows.index_select(0, self._query_rows), shapes)

    def keys(self, tokens: torch.Tensor, memory: torch.Tensor | None) -> list[torch.Tensor]:
        """As `queries`, for the keys and values of the tokens and of each window's CLS."""
        rows = tokens if memory is None else torch.cat([tokens, memory])
        return split_blocks(rows.index_select(0, self._key_rows), self._key_shapes)

    def to_rows(self, blocks: list[torch.Tensor]) -> torch.Tensor:
        """Undo `queries`."""
        return torch.cat([block.flatten(0, 1) for block in blocks]).index_select(0, self._row_slots)

    def on_memory(self, bucket: Bucket, logits: torch.Tensor) -> torch.Tensor:
        """Return a bucket's attention to each memory slot, averaged over heads and real tokens."""
        weights = logits.softmax(3).narrow(3, bucket.length, self.memory_slots).mean(1)
        real = self.batch.hardware.tensor(bucket.real)[..., None]
        return (weights * real).sum(1) / real.sum(1)
