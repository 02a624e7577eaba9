"""A pretrained encoder, optional fusion between posts, and pooling into a user."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from mbtikit._core.progress import progress_bar
from mbtikit._core.ragged import runs_within
from mbtikit.neural._backbone import Backbone
from mbtikit.neural._corpus import Corpus
from mbtikit.neural._torch.backbones.fusion import NO_FUSION, Fusion, weakest_links
from mbtikit.neural._torch.backbones.loading import encoder_class
from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.networks.base import Network
from mbtikit.neural._torch.networks.pooling import (
    Pooled,
    attention_arrays,
    attention_logits,
    pool,
    pool_windows,
)
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.training.cache import Cache, WindowCache, open_cache
from mbtikit.neural._torch.weights import NO_DROPOUT, Arrays, Dropout

# How many tokens of several users are sorted by length together, in prediction.
_TOKENS_PER_SORT = 65536


def added_arrays(
    backbone: Backbone, fusion: Fusion, pooling: str, heads: int, rng: np.random.Generator
) -> Arrays:
    """Return the starting values of the weights that the pretrained model lacks."""
    width = backbone["width"]
    attends = pooling.endswith("attention")
    arrays = attention_arrays(rng, "attention", heads, width) if attends else {}
    return arrays | encoder_class(backbone).fusion_arrays(width, fusion, rng)


class TransformerNetwork(Network):
    def __init__(
        self,
        arrays: Arrays,
        hardware: Hardware,
        *,
        backbone: Backbone,
        frozen_layers: int,
        fusion: Fusion = NO_FUSION,
        pooling: str = "cls_mean",
    ) -> None:
        super().__init__(arrays, hardware)
        self.encoder = encoder_class(backbone)(backbone, self.weights, fusion)
        self._pooling = pooling
        self._width = backbone["width"]
        self._frozen_names = self.encoder.frozen_names(frozen_layers)
        self._cached_layers = self.encoder.cached_layers(frozen_layers)
        self._cache: Cache | None = None

    def activations_per_token(self) -> int:
        return self._width * max(self.encoder.layers - self._cached_layers, 1)

    def trained_names(self) -> list[str]:
        return [name for name in super().trained_names() if name not in self._frozen_names]

    @contextmanager
    def training_on(self, corpus: Corpus, verbose: bool) -> Iterator[None]:
        if not self._cached_layers:
            yield
            return
        dtype = torch.float16 if self.encoder.has_normal_states else torch.float32
        with open_cache(corpus, self._width, dtype, self.hardware) as cache:
            if cache:
                windows = np.arange(len(corpus.lengths))
                self._fill(cache, corpus, windows, "frozen layers" if verbose else None)
            self._cache = cache
            try:
                yield
            finally:
                self._cache = None

    def _fill(
        self, cache: Cache, corpus: Corpus, windows: np.ndarray, progress: str | None = None
    ) -> None:
        with progress_bar(progress, len(windows), "post") as bar:
            for batch, states in self._by_length(corpus, windows, self._lower_states):
                cache.write(batch, states)
                bar.update(len(batch.windows))

    def pool_bags(self, corpus: Corpus, bags: list[np.ndarray]) -> Iterator[Pooled]:
        if self._cache or not self._cached_layers or not self.hardware.is_cpu:
            yield from super().pool_bags(corpus, bags)
            return
        # The frozen layers read each window alone, so they are fastest on windows of one length.
        for run in runs_within(corpus.sizes(bags), _TOKENS_PER_SORT):
            twin = copy.copy(self)  # other threads may be using this network
            twin._cache = WindowCache()
            self._fill(twin._cache, corpus, np.concatenate(bags[run]))
            yield from twin.pool_bags(corpus, bags[run])

    def _by_length(
        self, corpus: Corpus, windows: np.ndarray, work: Callable[[PackedBatch], torch.Tensor]
    ) -> Iterator[tuple[PackedBatch, torch.Tensor]]:
        """Apply `work` to `windows`, whoever wrote them, in batches of near lengths."""
        order = windows[np.argsort(corpus.lengths[windows], kind="stable")]
        runs = runs_within(corpus.lengths[order], self.hardware.token_budget(self._width))
        batches = (PackedBatch(corpus, [order[run]], self.hardware, by_length=True) for run in runs)
        return self.hardware.infer(lambda batch: (batch, work(batch)), batches)

    def _lower_states(self, batch: PackedBatch) -> torch.Tensor:
        return self.encoder.lower(batch, self._cached_layers)

    def states(self, batch: PackedBatch, dropout: Dropout = NO_DROPOUT) -> torch.Tensor:
        """Return the last layer's (tokens, width) states."""
        lower = self._cache.read(batch) if self._cache else self._lower_states(batch)
        cut = self._cut(lower, batch)
        return self.encoder.upper(lower, batch, self._cached_layers, dropout, cut)

    def _cut(self, lower: torch.Tensor, batch: PackedBatch) -> np.ndarray | None:
        share = self.encoder.fusion.kept_links
        return weakest_links(self._links(lower, batch, None), batch, share) if share < 1 else None

    def _links(self, lower: torch.Tensor, batch: PackedBatch, cut: np.ndarray | None) -> np.ndarray:
        parts: list[torch.Tensor] = []
        self.encoder.upper(lower, batch, self._cached_layers, NO_DROPOUT, cut, parts)
        return torch.cat(parts).unflatten(0, (self.encoder.fusion.layers, -1)).mean(0).cpu().numpy()

    @torch.no_grad()
    def links(self, batch: PackedBatch) -> np.ndarray:
        """Return each window's attention to each memory slot, averaged over the fusion layers."""
        lower = self._lower_states(batch)
        return self._links(lower, batch, self._cut(lower, batch))

    def window_vectors(self, corpus: Corpus, pooling: str, skipped: int = 0) -> np.ndarray:
        """Return a vector for each window, without fusion or its first `skipped` tokens."""

        def summarize(batch: PackedBatch) -> torch.Tensor:
            states = self.states(batch)
            if pooling == "cls":
                return self.encoder.cls_states(states, batch)
            return pool_windows(states, batch, pooling, skipped)

        vectors = np.empty((len(corpus.lengths), self._width), np.float32)
        for batch, pooled in self._by_length(corpus, np.arange(len(vectors)), summarize):
            vectors[batch.windows] = pooled.cpu().numpy()
        return vectors

    def pooled_rows(self, batch: PackedBatch) -> np.ndarray:
        """Return the rows of `states` that are pooled."""
        if not self._pooling.startswith("cls"):
            return np.arange(batch.offsets[-1])
        return self.encoder.cls_rows(batch)

    def pooling_inputs(
        self, batch: PackedBatch, dropout: Dropout
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Return the states that are pooled, and any (rows, heads) attention logits."""
        rows = self.states(batch, dropout)
        if self._pooling.startswith("cls"):
            rows = self.encoder.cls_states(rows, batch)
        attends = self._pooling.endswith("attention")
        return rows, attention_logits(rows, self.weights, "attention") if attends else None

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        rows, logits = self.pooling_inputs(batch, dropout)
        bag = np.repeat(batch.bag, batch.lengths)[self.pooled_rows(batch)]
        return pool(rows, self.hardware.tensor(bag), len(batch.bag_sizes), logits)
