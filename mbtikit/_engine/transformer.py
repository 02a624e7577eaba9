"""A pretrained encoder, optional fusion between posts, pooling, and maps of its attention."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from tokenizers import Tokenizer
from torch import nn

from mbtikit._core.estimator import draw_seed
from mbtikit._core.messages import progress_bar
from mbtikit._core.ragged import runs_within
from mbtikit._engine.backbones.base import NO_FUSION, Fusion, weakest_links
from mbtikit._engine.backbones.loading import encoder_class
from mbtikit._engine.cache import Cache, open_cache
from mbtikit._engine.corpus import Backbone, Corpus
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import NO_DROPOUT, Arrays, Dropout
from mbtikit._engine.network import (
    Network,
    Pooled,
    attention_arrays,
    attention_logits,
    pool,
    pool_windows,
)
from mbtikit._engine.packing import PackedBatch

#: A name, or a function from the width to a module that pools a bag's token states.
type Pooling = str | Callable[[int], nn.Module]


def added_arrays(
    backbone: Backbone, fusion: Fusion, pooling: Pooling, heads: int, rng: np.random.Generator
) -> Arrays:
    """Return the starting values of the weights that the pretrained model lacks."""
    width = backbone["width"]
    if callable(pooling):
        state = _pooling_module(pooling, width, draw_seed(rng)).state_dict(prefix="pooling.")
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
    else:
        attends = pooling.endswith("attention")
        arrays = attention_arrays(rng, "attention", heads, width) if attends else {}
    return arrays | encoder_class(backbone).fusion_arrays(width, fusion, rng)


def _pooling_module(make: Callable[[int], nn.Module], width: int, seed: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        module = make(width).eval().requires_grad_(False)
    if (shape := tuple(module(torch.ones(2, width)).shape)) != (width,):
        raise ValueError(f"pooling must turn (tokens, {width}) into ({width},); got {shape}.")
    return module


class TransformerNetwork(Network):
    def __init__(
        self,
        arrays: Arrays,
        hardware: Hardware,
        *,
        backbone: Backbone,
        frozen_layers: int,
        fusion: Fusion = NO_FUSION,
        pooling: Pooling = "cls_mean",
    ) -> None:
        super().__init__(arrays, hardware)
        self.encoder = encoder_class(backbone)(backbone, self.weights, fusion)
        self._pooling = "module" if callable(pooling) else pooling
        self._width = backbone["width"]
        self._frozen_names = self.encoder.frozen_names(frozen_layers)
        self._cached_layers = self.encoder.cached_layers(frozen_layers)
        self._cache: Cache | None = None
        self._cached_corpus: Corpus | None = None
        if callable(pooling):
            self._module = _pooling_module(pooling, self._width, 0).to(hardware.device)
            self._module.load_state_dict(self.weights.under("pooling."), assign=True)
            # The network trains and saves the very tensors that the module computes with.
            self.weights.update(self._module.named_parameters("pooling"))
            self._frozen_names |= dict(self._module.named_buffers("pooling")).keys()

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
                name = "frozen layers" if verbose else None
                with progress_bar(name, len(corpus.lengths), "post") as bar:
                    for batch, states in self._by_length(corpus, self._lower_states):
                        cache.write(batch, states)
                        bar.update(len(batch.windows))
            self._cache, self._cached_corpus = cache, corpus
            try:
                yield
            finally:
                self._cache = self._cached_corpus = None

    def _by_length(
        self, corpus: Corpus, work: Callable[[PackedBatch], torch.Tensor]
    ) -> Iterator[tuple[PackedBatch, torch.Tensor]]:
        """Apply `work` to all windows, whoever wrote them, in batches of near lengths."""
        order = np.argsort(corpus.lengths, kind="stable")
        runs = runs_within(corpus.lengths[order], self.hardware.token_budget(self._width))
        batches = (PackedBatch(corpus, [order[run]], self.hardware) for run in runs)
        return self.hardware.infer(lambda batch: (batch, work(batch)), batches)

    def _cache_of(self, corpus: Corpus) -> Cache | None:
        return self._cache if corpus is self._cached_corpus else None

    def _lower_states(self, batch: PackedBatch) -> torch.Tensor:
        return self.encoder.lower(batch, self._cached_layers)

    def states(self, batch: PackedBatch, dropout: Dropout = NO_DROPOUT) -> torch.Tensor:
        """Return the last layer's (tokens, width) states."""
        cache = self._cache_of(batch.corpus)
        lower = cache.read(batch) if cache else self._lower_states(batch)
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
        for batch, pooled in self._by_length(corpus, summarize):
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
        tensor, n_bags = self.hardware.tensor, len(batch.bag_sizes)
        if self._pooling != "module":
            return pool(rows, tensor(bag), n_bags, logits)
        vectors = [
            self._module(rows[tensor(np.flatnonzero(bag == each))]) for each in range(n_bags)
        ]
        log_mass = tensor(np.log(np.bincount(bag), dtype=np.float32))
        return Pooled(torch.stack(vectors).float()[:, None], log_mass[:, None])


class AttentionMaps:
    """One user's windows, traced back to the posts that they came from."""

    def __init__(
        self, network: TransformerNetwork, corpus: Corpus, texts: pd.Series, head_names: list[str]
    ) -> None:
        """`texts` has the posts in `corpus`, indexed by their positions among the user's."""
        self._network, self._corpus = network, corpus
        self._texts, self._head_names = texts, head_names
        self._post_of_window = texts.index.to_numpy().repeat(corpus.windows_per_post)
        self._batches = [PackedBatch(corpus, [bag], network.hardware) for bag in corpus.bags(0)]

    @torch.no_grad()
    def _token_weights(self) -> pd.DataFrame:
        names, network = self._head_names, self._network
        logits = np.full((len(self._corpus.token_ids), len(names)), -np.inf)
        for batch in self._batches:
            with network.hardware.autocast():
                scores = network.pooling_inputs(batch, NO_DROPOUT)[1]
            rows = batch.corpus_rows[network.pooled_rows(batch)]
            logits[rows] = 0 if scores is None else scores.float().cpu().numpy()
        weights = pd.DataFrame(softmax(logits, axis=0), columns=names)
        weights.insert(0, "post", np.repeat(self._post_of_window, self._corpus.lengths))
        return weights

    def token_attention(self, tokenizer: Tokenizer) -> pd.DataFrame:
        weights = self._token_weights()
        names = pd.Series(map(tokenizer.id_to_token, self._corpus.token_ids.tolist()))
        weights.insert(1, "token", names.str.removesuffix(" "))
        return weights.sort_values("post", kind="stable", ignore_index=True)

    def post_attention(self) -> pd.DataFrame:
        by_post = self._token_weights().groupby("post").sum()
        by_post.insert(0, "text", self._texts)
        return by_post

    def post_links(self) -> pd.DataFrame:
        posts, post_of_window = np.unique(self._post_of_window, return_inverse=True)
        tokens_per_post = np.bincount(post_of_window, self._corpus.lengths)
        links = np.zeros((len(posts), len(posts)))
        for batch in self._batches:
            windows = np.sort(batch.windows)
            with self._network.hardware.autocast():
                weights = self._network.links(batch)[np.argsort(batch.order)]
            readers, read = (
                windows[side] for side in np.nonzero(~np.eye(len(windows), dtype=bool))
            )
            shares = self._corpus.lengths[readers] / tokens_per_post[post_of_window[readers]]
            np.add.at(
                links, (post_of_window[readers], post_of_window[read]), weights.ravel() * shares
            )
        return pd.DataFrame(links, pd.Index(posts, name="post"), posts)
