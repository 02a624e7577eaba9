"""A model that answers through a network: where it runs, and how it reads users."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted
lazy import torch

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.ragged import owners_of
from mbtikit._core.sklearn_bases import TransformerMixin
from mbtikit._core.users import Users, UsersLike, user_chunks
from mbtikit.neural._corpus import Corpus
from mbtikit.text._model import TextModel
lazy from mbtikit.neural._torch.devices import Hardware
lazy from mbtikit.neural._torch.networks.base import Network

DEVICE = rules.Rule(
    "'auto', 'cpu', 'mps', 'cuda' or a numbered GPU such as 'cuda:1'",
    lambda value: isinstance(value, str) and bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value)),
)
FOLDER = rules.instance_of("a folder", str, os.PathLike) | rules.NONE
Precision = Literal["auto", "float32", "bfloat16"]
PRECISION = rules.one_of(*get_args(Precision))


@contextmanager
def advice_on_gpu_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator has a class for it; MPS and the CUDA driver just say so.
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
            raise
        raise MemoryError(
            "The GPU ran out of memory. Stop other programs that use it; or lower sampled_posts, "
            "max_posts or max_length; or freeze more layers; or use device='cpu'."
        ) from error


class NetworkModel(TransformerMixin, TextModel):
    _bytes_per_chunk = 1_000_000
    device: str
    precision: Precision
    weights_: dict[str, np.ndarray]

    def _corpus(self, users: Users) -> Corpus:
        raise NotImplementedError

    def _network(self, arrays: dict[str, np.ndarray]) -> Network:
        raise NotImplementedError

    def _hardware(self, *, required: bool = False) -> Hardware:
        return Hardware.choose(self.device, self.precision, required=required)

    def _fitted_network(self) -> Network:
        """Return the network to predict with, which is built once for each device."""
        self._check_params()
        if (hardware := self._hardware()) not in self._prepared:
            self._prepared[hardware] = self._as_fitted()._network(self.weights_)
        return self._prepared[hardware]

    @advice_on_gpu_memory()
    def transform(self, X: UsersLike) -> np.ndarray:
        """Return each user's vector, as the trained network hands it to the heads.

        Where each trait has its own attention, the traits' vectors stand side by side.
        """
        check_is_fitted(self)
        chunks = map(self.readable, user_chunks(X, self._bytes_per_chunk))
        network, corpus_of = self._fitted_network(), self._as_fitted()._corpus
        parts = [vectors_of(network, corpus_of(users)).values for users in chunks]
        return np.vstack([part.reshape(len(part), -1) for part in parts])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return a name for each of `transform`'s columns."""
        check_is_fitted(self)
        blank = self._as_fitted()._corpus(Users.from_lists([[]]))
        width = vectors_of(self._fitted_network(), blank).values.size
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(width)], dtype=object)

    @advice_on_gpu_memory()
    def _network_scores(self, users: Users) -> Scores:
        corpus = self._corpus(users)
        logits = self._fitted_network().user_logits(corpus, np.arange(len(users)))
        values = np.diff(logits)[..., 0] if logits.shape[2] == 2 else logits[:, 0]
        return Scores(values, distinct_tokens(corpus))

    def _scores(self, users: Users) -> Scores:
        return self._network_scores(users)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags


def vectors_of(network: Network, corpus: Corpus) -> Scores:
    """Return the (users, heads or 1, width) vectors, and the evidence behind them."""
    vectors = network.user_vectors(corpus, np.arange(len(corpus)))
    return Scores(vectors.float().cpu().numpy(), distinct_tokens(corpus))


def distinct_tokens(corpus: Corpus) -> np.ndarray:
    """Count each user's different tokens, so that all unknown words count as one."""
    owners = owners_of(np.diff(corpus.window_offsets[corpus.user_offsets]))
    n_ids = int(corpus.token_ids.max()) + 1
    return np.bincount(np.unique(owners * n_ids + corpus.token_ids) // n_ids)
