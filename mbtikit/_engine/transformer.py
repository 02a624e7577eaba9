"""A pretrained encoder, optional fusion between posts, pooling, and maps of its attention."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from tokenizers import Tokenizer
from torch import nn

from mbtikit._core.estimator import draw_seed
from mbtikit._core.messages import progress_bar
from mbtikit._core.ragged import runs_within
from mbtikit._engine.backbones.loading import encoder_class
from mbtikit._engine.backbones.packed import PackedEncoder
from mbtikit._engine.cache import Cache, open_cache
from mbtikit._engine.corpus import MOST_WINDOWS_PER_BAG, Backbone, Corpus
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import NO_DROPOUT, Arrays, Dropout, xavier, zeros
from mbtikit._engine.network import (
    Network,
    Pooled,
    attention_arrays,
    attention_logits,
    pool,
    pool_windows,
)
from mbtikit._engine.packing import NO_FUSION, Fusion, PackedBatch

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
    # XLNet has relative positions and segments of its own.
    if fusion.layers and backbone["family"] != "xlnet":
        if fusion.segment_embedding:
            arrays["memory.segment"] = zeros(width)
        if not fusion.shared_position:
            arrays["memory.slots"] = xavier(rng, MOST_WINDOWS_PER_BAG, width)
    return arrays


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
        self.encoder = encoder_class(backbone["family"])(backbone, self.weights, fusion)
        self._pooling = "module" if callable(pooling) else pooling
        self._width = backbone["width"]
        self.frozen |= self.encoder.frozen_names(frozen_layers)
        self._cached_layers = self.encoder.cached_layers(frozen_layers)
        self.activations_per_token = self._width * max(backbone["layers"] - self._cached_layers, 1)
        self._cache: Cache | None = None
        self._cached_corpus: Corpus | None = None
        if callable(pooling):
            self._module = _pooling_module(pooling, self._width, 0).to(hardware.device)
            self._module.load_state_dict(self.weights.under("pooling."), assign=True)
            # The network trains and saves the very tensors that the module computes with.
            self.weights.update(self._module.named_parameters("pooling"))
            self.frozen |= dict(self._module.named_buffers("pooling")).keys()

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

    def _lower_states(self, batch: PackedBatch) -> torch.Tensor:
        return self.encoder.lower(batch, self._cached_layers)

    def states(self, batch: PackedBatch, dropout: Dropout = NO_DROPOUT) -> torch.Tensor:
        """Return the last layer's (tokens, width) states."""
        cache = self._cache if batch.corpus is self._cached_corpus else None
        lower = cache.read(batch) if cache else self._lower_states(batch)
        return self.encoder.upper(lower, batch, self._cached_layers, dropout)

    def window_vectors(self, corpus: Corpus, pooling: str, skipped: int = 0) -> np.ndarray:
        """Return a vector for each window, without fusion or its first `skipped` tokens."""
        if pooling == "cls":
            pooling, skipped = "last" if self.encoder.cls_is_last else "first", 0

        def summarize(batch: PackedBatch) -> torch.Tensor:
            return pool_windows(self.states(batch), batch, pooling, skipped)

        vectors = np.empty((len(corpus.lengths), self._width), np.float32)
        for batch, pooled in self._by_length(corpus, summarize):
            vectors[batch.windows] = pooled.cpu().numpy()
        return vectors

    def pooling_inputs(
        self, batch: PackedBatch, dropout: Dropout
    ) -> tuple[np.ndarray, torch.Tensor, torch.Tensor | None]:
        """Return the rows that are pooled, their states, and any (rows, heads) attention logits."""
        rows, states = np.arange(batch.n_tokens), self.states(batch, dropout)
        if self._pooling.startswith("cls"):
            rows = batch.cls_rows(self.encoder.cls_is_last)
            states = states.index_select(0, self.hardware.tensor(rows))
        if not self._pooling.endswith("attention"):
            return rows, states, None
        return rows, states, attention_logits(states, self.weights, "attention")

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        rows, states, logits = self.pooling_inputs(batch, dropout)
        bag = np.repeat(batch.bag, batch.lengths)[rows]
        tensor, n_bags = self.hardware.tensor, len(batch.bag_sizes)
        if self._pooling != "module":
            return pool(states, tensor(bag), n_bags, logits)
        vectors = [self._module(states[tensor(np.flatnonzero(bag == i))]) for i in range(n_bags)]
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
                rows, _, scores = network.pooling_inputs(batch, NO_DROPOUT)
            logits[batch.corpus_rows[rows]] = 0 if scores is None else scores.float().cpu().numpy()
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

    @torch.no_grad()
    def post_links(self) -> pd.DataFrame:
        encoder = cast(PackedEncoder, self._network.encoder)
        posts, post_of_window = np.unique(self._post_of_window, return_inverse=True)
        tokens_per_post = np.bincount(post_of_window, self._corpus.lengths)
        links = np.zeros((len(posts), len(posts)))
        for batch in self._batches:
            windows = np.sort(batch.windows)
            with self._network.hardware.autocast():
                weights = encoder.links(batch)[np.argsort(batch.order)]
            readers, read = windows[np.array(np.nonzero(~np.eye(len(windows), dtype=bool)))]
            pairs = post_of_window[readers], post_of_window[read]
            shares = self._corpus.lengths[readers] / tokens_per_post[pairs[0]]
            np.add.at(links, pairs, weights.ravel() * shares)
        return pd.DataFrame(links, pd.Index(posts, name="post"), posts)
