"""What Transformer-MD attends to as it reads one user."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from tokenizers import Tokenizer

from mbtikit._core.ragged import strings
from mbtikit._core.users import Users
from mbtikit.neural._torch.networks.transformer import TransformerNetwork
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import NO_DROPOUT

if TYPE_CHECKING:
    from mbtikit.neural._transformer_md import TransformerMDClassifier


class Reading:
    """One user's windows, traced back to the posts that they came from."""

    def __init__(
        self, model: TransformerMDClassifier, network: TransformerNetwork, posts: list[str]
    ) -> None:
        self._model, self._network = model, network
        masked = model._read(Users.one_per_post(strings(posts)))
        positions: dict[str, deque[int]] = defaultdict(deque)
        for position, text in enumerate(masked.as_strings() or [""]):
            positions[text].append(position)
        user = Users(masked.posts, masked.offsets[[0, -1]])
        texts = model._posts(user).posts.to_pylist()
        self._texts = pd.Series(texts, [positions[text].popleft() for text in texts], name="text")
        self._corpus = model._corpus(user)
        self._post_of_window = self._texts.index.to_numpy().repeat(self._corpus.windows_per_post)
        self._batches = [
            PackedBatch(self._corpus, [b], network.hardware) for b in self._corpus.bags(0)
        ]

    def _head_names(self) -> list[str]:
        return self._model.target_.names if self._model.per_trait_ else ["attention"]

    @torch.no_grad()
    def _token_weights(self) -> pd.DataFrame:
        names, network = self._head_names(), self._network
        logits = np.full((len(self._corpus.token_ids), len(names)), -np.inf)
        for batch in self._batches:
            with network.hardware.autocast():
                scores = network.pooling_inputs(batch, NO_DROPOUT)[1]
            rows = batch.corpus_rows[network.pooled_rows(batch)]
            logits[rows] = 0 if scores is None else scores.float().cpu().numpy()
        weights = pd.DataFrame(softmax(logits, axis=0), columns=names)
        weights.insert(0, "post", np.repeat(self._post_of_window, self._corpus.lengths))
        return weights

    def token_attention(self) -> pd.DataFrame:
        name_of = Tokenizer.from_str(self._model.backbone_["tokenizer"]).id_to_token
        weights = self._token_weights()
        names = pd.Series(map(name_of, self._corpus.token_ids.tolist()))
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
