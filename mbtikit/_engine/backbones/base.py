"""What the networks need of a pretrained model, and which keys a window attends to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._core.ragged import offsets_of
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import Arrays, Dropout, Weights
from mbtikit._engine.packing import PackedBatch, split_blocks

# A CPU attends fastest to keys that fill whole vector registers.
_CPU_KEY_STEP = 16


@dataclass(frozen=True)
class Fusion:
    """How the top `layers` layers see a user's other posts."""

    layers: int = 0
    shared_position: bool = True
    segment_embedding: bool = True
    damp_memory: bool = False
    kept_links: float = 1.0


NO_FUSION = Fusion()


class KeyLayout:
    """For each bucket, the keys of each window: its token slots, its memory slots, and filler."""

    def __init__(
        self, batch: PackedBatch, fusion: Fusion | None = None, cut: np.ndarray | None = None
    ) -> None:
        """`cut` says, for each window and memory slot, whether to hide that slot."""
        self.batch = batch
        self.fusion = fusion
        #: How many other windows each window remembers.
        self.memory_sizes = batch.bag_sizes[batch.bag] - 1 if fusion else np.zeros_like(batch.bag)
        self.memory_slots = int(self.memory_sizes.max())
        memory_windows, memory_bias = self._memory()
        if cut is not None and fusion:
            memory_bias[cut] = -np.inf
        key_step = _CPU_KEY_STEP if batch.hardware.is_cpu else 1
        rows, biases = [], []
        for bucket in batch.buckets:
            own_rows, real = batch.slot_rows(bucket)
            spare = -(bucket.length + self.memory_slots) % key_step
            filler = np.zeros((bucket.size, spare), np.int64)
            memory_rows = batch.n_rows + memory_windows[bucket.windows]
            rows.append(np.hstack([own_rows, memory_rows, filler]))
            own_bias = np.where(real, 0, -np.inf)
            biases.append(np.hstack([own_bias, memory_bias[bucket.windows], filler - np.inf]))
        self.shapes = [block.shape for block in rows]
        self._rows = batch.hardware.tensor(np.concatenate(rows, axis=None))
        bias = batch.hardware.tensor(np.concatenate(biases, axis=None, dtype=np.float32))
        #: What to add to the attention logits, (windows, 1, 1, keys) a bucket. Each is a copy,
        #: because CUDA's attention faults on a view that starts at an unaligned address.
        self.biases = [
            block[:, None, None].clone() if values.any() else None
            for block, values in zip(split_blocks(bias, self.shapes), biases, strict=True)
        ]

    @cached_property
    def positions(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each bucket's query and key positions. Memory is CLS states, so it stands at 0."""
        steps = torch.arange(max(keys for _, keys in self.shapes), device=self._rows.device)
        return [
            (steps[: bucket.length], steps[:keys] * (steps[:keys] < bucket.length))
            for bucket, (_, keys) in zip(self.batch.buckets, self.shapes, strict=True)
        ]

    def _memory(self) -> tuple[np.ndarray, np.ndarray]:
        batch, sizes = self.batch, self.memory_sizes[:, None]
        steps = np.arange(self.memory_slots)
        other_slots = np.minimum(steps + (steps >= batch.slot[:, None]), sizes)
        windows = np.argsort(batch.order)[
            offsets_of(batch.bag_sizes)[batch.bag, None] + other_slots
        ]
        # Damped, the whole memory weighs as much as one token, however many posts there are.
        damped = self.fusion is not None and self.fusion.damp_memory
        bias = -np.log(np.maximum(sizes, 1)) if damped else 0.0
        return windows, np.where(steps < sizes, bias, -np.inf)

    def to_buckets(self, tokens: torch.Tensor, memory: torch.Tensor | None) -> list[torch.Tensor]:
        """Lay out the keys and values of the tokens, and of each window's CLS as `memory`."""
        if memory is None and not self.batch.hardware.is_cpu:
            return self.batch.to_buckets(tokens)
        rows = tokens if memory is None else torch.cat([tokens, memory])
        return split_blocks(rows.index_select(0, self._rows), self.shapes)

    def on_memory(self, index: int, attention: torch.Tensor) -> torch.Tensor:
        """Return a bucket's attention to each memory slot, averaged over heads and real tokens."""
        bucket = self.batch.buckets[index]
        weights = attention.narrow(3, bucket.length, self.memory_slots).mean(1)
        real = self.batch.hardware.tensor(self.batch.slot_rows(bucket)[1])[..., None]
        return (weights * real).sum(1) / real.sum(1)


def weakest_links(links: np.ndarray, batch: PackedBatch, kept_share: float) -> np.ndarray:
    """Mark, among (windows, memory slots) weights, all but each bag's strongest."""
    cut = np.ones(links.shape, bool)
    for windows in np.split(np.argsort(batch.order), np.cumsum(batch.bag_sizes)[:-1]):
        own = links[windows, : len(windows) - 1]
        ranks = np.argsort(np.argsort(-own, axis=None, kind="stable")).reshape(own.shape)
        cut[windows, : own.shape[1]] = ranks >= round(kept_share * own.size)
    return cut


class Encoder:
    """Takes packed tokens to their (tokens, width) states."""

    can_fuse: ClassVar[bool] = False
    #: Whether the states that layers pass on are layer-normalised, and so fit 16 bits.
    has_normal_states: ClassVar[bool] = True
    #: Whether the last token of a window sums it up, and not the first.
    cls_is_last = False

    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        self.layers, self.width = backbone["layers"], backbone["width"]
        self.fusion = fusion
        self._weights = weights

    @classmethod
    def supports(cls, config: PreTrainedConfig) -> bool:
        """Say whether this class computes just what a model with these options does."""
        return True

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        """Return the model's `Backbone`, but for its configuration and tokeniser."""
        raise NotImplementedError

    @classmethod
    def arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        """Turn the model's state into the arrays that this class runs on."""
        raise NotImplementedError

    @classmethod
    def state(cls, arrays: Arrays, config: PreTrainedConfig) -> Arrays:
        """Undo `arrays`, passing over those that a network has added."""
        raise NotImplementedError

    @classmethod
    def fusion_arrays(cls, width: int, fusion: Fusion, rng: np.random.Generator) -> Arrays:
        """Return the starting values of the weights that fusion adds."""
        return {}

    def frozen_names(self, frozen_layers: int) -> set[str]:
        """Name the weights of that many lower layers and, if there are any, the embeddings."""
        raise NotImplementedError

    def cached_layers(self, frozen_layers: int) -> int:
        """Return how many of the frozen layers can run once, and have their output kept."""
        raise NotImplementedError

    def lower(self, batch: PackedBatch, stop: int) -> torch.Tensor:
        """Return what `upper` needs to go on from layer `stop`."""
        raise NotImplementedError

    def upper(
        self,
        states: torch.Tensor,
        batch: PackedBatch,
        start: int,
        dropout: Dropout,
        cut: np.ndarray | None = None,
        links: list[torch.Tensor] | None = None,
    ) -> torch.Tensor:
        """Run the layers from `start` up.

        `cut` hides memory slots. Each fusion layer appends to `links`, bucket by bucket, the
        (windows, memory slots) attention.
        """
        raise NotImplementedError

    def cls_rows(self, batch: PackedBatch) -> np.ndarray:
        return batch.offsets[1:] - 1 if self.cls_is_last else batch.offsets[:-1]

    def cls_states(self, states: torch.Tensor, batch: PackedBatch) -> torch.Tensor:
        return states.index_select(0, batch.hardware.tensor(self.cls_rows(batch)))
