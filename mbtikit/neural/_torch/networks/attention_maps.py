"""What Transformer-MD attends to as it reads one user."""

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from tokenizers import Tokenizer

from mbtikit.neural._corpus import Corpus
from mbtikit.neural._torch.networks.transformer import TransformerNetwork
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import NO_DROPOUT


class Reading:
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
