"""A pretrained encoder, optional fusion between posts, and pooling into a user."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from mbtikit.neural._backbones import Backbone
from mbtikit.neural._cache import Cache, open_cache
from mbtikit.neural._corpus import MOST_WINDOWS_A_BAG, Corpus
from mbtikit.neural._devices import Hardware
from mbtikit.neural._encoder import Encoder
from mbtikit.neural._fusion import Fusion
from mbtikit.neural._network import Network, progress_bar
from mbtikit.neural._packing import PackedBatch
from mbtikit.neural._pooling import Pooled, attention_logits, pool
from mbtikit.neural._weights import NO_DROPOUT, Arrays, Dropout, xavier, zeros


def added_arrays(
    backbone: Backbone, fusion: Fusion, pooling: str, heads: int, rng: np.random.Generator
) -> Arrays:
    """Return the starting values of the weights that the pretrained model lacks."""
    width, arrays = backbone["width"], {}
    if pooling.endswith("attention"):
        arrays["attention.project.weight"] = xavier(rng, width, width)
        arrays["attention.score.weight"] = zeros(heads, width)  # attention starts uniform
    # XLNet has relative positions and segments of its own.
    if fusion.layers and not backbone["relative"]:
        if fusion.segment_embedding:
            arrays["memory.segment"] = zeros(width)
        if not fusion.shared_position:
            arrays["memory.slots"] = xavier(rng, MOST_WINDOWS_A_BAG, width)
    return arrays


class TransformerNetwork(Network):
    def __init__(
        self,
        arrays: Arrays,
        hardware: Hardware,
        *,
        backbone: Backbone,
        fusion: Fusion,
        pooling: str,
        frozen_layers: int,
    ) -> None:
        super().__init__(arrays, hardware)
        self.encoder = Encoder(backbone, self.weights, fusion)
        self._pooling = pooling
        self._layers = backbone["layers"]
        self._width = backbone["width"]
        self._frozen_layers = frozen_layers
        # A fused layer depends on which posts were sampled, so even a frozen one is rerun.
        self._cached_layers = min(frozen_layers, self.encoder.first_fused)
        self._cache: Cache | None = None

    def activations_a_token(self) -> int:
        return self._width * max(self._layers - self._cached_layers, 1)

    def trained_names(self) -> list[str]:
        frozen = [f"layer{index}." for index in range(self._frozen_layers)]
        prefixes = ("embedding.", *frozen) if frozen else ()
        return [name for name in super().trained_names() if not name.startswith(prefixes)]

    @contextmanager
    def training_on(self, corpus: Corpus, verbose: bool) -> Iterator[None]:
        if not self._cached_layers:
            yield
            return
        with open_cache(corpus, self._width, self.hardware) as cache:
            if cache:
                self._fill(cache, corpus, "frozen layers" if verbose else None)
            self._cache = cache
            try:
                yield
            finally:
                self._cache = None

    @torch.no_grad()
    def _fill(self, cache: Cache, corpus: Corpus, progress: str | None) -> None:
        bags = [bag for user in range(len(corpus)) for bag in corpus.bags(user)]
        with progress_bar(progress, len(bags)) as bar, self.hardware.autocast():
            for run, batch in self.batches(corpus, bags):
                cache.write(batch, self._lower_states(batch))
                bar.update(run.stop - run.start)

    def _lower_states(self, batch: PackedBatch) -> torch.Tensor:
        embedded = self.encoder.embed(batch)
        return self.encoder.run(embedded, batch, 0, self._cached_layers, NO_DROPOUT)

    def states(self, batch: PackedBatch, dropout: Dropout = NO_DROPOUT) -> torch.Tensor:
        """Return the last layer's (tokens, width) states."""
        lower = self._cache.read(batch) if self._cache else self._lower_states(batch)
        return self.encoder.run(lower, batch, self._cached_layers, self._layers, dropout)

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        rows, bag = self.states(batch, dropout), batch.token_bag
        if self._pooling.startswith("cls"):
            rows, bag = self.encoder.cls_states(rows, batch), self.hardware.tensor(batch.bag)
        logits = None
        if self._pooling.endswith("attention"):
            logits = attention_logits(rows, self.weights, "attention")
        return pool(rows, bag, len(batch.bag_sizes), logits)
