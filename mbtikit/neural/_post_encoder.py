from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.estimator import public
from mbtikit._core.progress import progress_bar
from mbtikit._core.ragged import factorize, strings
from mbtikit._core.users import Users
from mbtikit.neural._base import DEVICE, FOLDER, PRECISION, advice_on_gpu_memory
from mbtikit.neural._corpus import select_posts
from mbtikit.neural._pretrained import DEFAULT_MODEL, MODEL_NAME, subword_corpus
from mbtikit.neural._vector_store import cached_vectors
from mbtikit.text._base import FeatureExtractor

if TYPE_CHECKING:
    from mbtikit.neural._torch.networks.transformer import TransformerNetwork


@public
class PostEncoder(FeatureExtractor):
    """Embed each user as the mean of a frozen pretrained encoder's post vectors.

    With the defaults, a post's vector is the one that sentence-transformers gives. `fit` only
    loads the encoder, which is then saved with the model.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        As in `TransformerMDClassifier`.
    pooling : {"mean", "cls"}, default="mean"
        A post is the mean of its token states, or its CLS state.
    normalize : bool, default=True
        Give each post's vector unit length.
    max_posts : int or None, default=None
        Read only this many posts of a user, chosen by their content.
    max_length : int, default=256
        Most tokens in a window, special ones included. A longer post becomes several windows.
    truncate : bool, default=False
        Cut a longer post to one window instead, as sentence-transformers does.
    cache : str, path-like or None, default=None
        A folder in which to keep each post's vector, keyed by the weights, the settings and the
        masked text. Folds, searches and other processes then encode a post only once.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`.
    device : str, default="auto"
        As in `TransformerMDClassifier`.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        As in `TransformerMDClassifier`.
    verbose : int, default=1
        Show a progress bar if encoding takes over two seconds.

    Attributes
    ----------
    backbone_, weights_
        As in `TransformerMDClassifier`.

    Examples
    --------
    >>> from mbtikit import PostEncoder
    >>> PostEncoder().fit_transform([["first post", "second post"]]).shape
    (1, 384)
    """

    _rules = {
        "model_name": MODEL_NAME,
        "pooling": rules.one_of("mean", "cls"),
        **dict.fromkeys(["normalize", "truncate"], rules.BOOLEAN),
        "max_posts": rules.integer(1) | rules.NONE,
        "max_length": rules.integer(3),
        "cache": FOLDER,
        "device": DEVICE,
        "precision": PRECISION,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        *,
        model_name: str | os.PathLike[str] = DEFAULT_MODEL,
        pooling: str = "mean",
        normalize: bool = True,
        max_posts: int | None = None,
        max_length: int = 256,
        truncate: bool = False,
        cache: str | os.PathLike[str] | None = None,
        mask: str | None = "types",
        device: str = "auto",
        precision: str = "auto",
        verbose: int = 1,
    ) -> None:
        self.model_name = model_name
        self.pooling = pooling
        self.normalize = normalize
        self.max_posts = max_posts
        self.max_length = max_length
        self.truncate = truncate
        self.cache = cache
        self.mask = mask
        self.device = device
        self.precision = precision
        self.verbose = verbose

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each dimension."""
        check_is_fitted(self)
        return np.array([f"postencoder{i}" for i in range(self.backbone_["width"])], dtype=object)

    def _fit(self, users: Users) -> None:
        from mbtikit.neural._torch.backbones.loading import load_backbone
        from mbtikit.neural._torch.devices import Hardware

        Hardware.choose(self.device, self.precision, required=True)
        self.backbone_, self.weights_ = load_backbone(self.model_name)
        self.fingerprint_ = joblib.hash((self.backbone_, self.weights_))

    def _fit_transform(self, users: Users) -> np.ndarray:
        self._fit(users)
        return self._transform(users)

    @advice_on_gpu_memory()
    def _transform(self, users: Users) -> np.ndarray:
        from mbtikit.neural._torch.devices import Hardware
        from mbtikit.neural._torch.networks.transformer import TransformerNetwork

        self._check_params()
        hardware = Hardware.choose(self.device, self.precision, required=False)
        if hardware not in self._prepared:
            self._prepared[hardware] = TransformerNetwork(
                self.weights_, hardware, backbone=self.backbone_, frozen_layers=0
            )
        encode = partial(self._encode, self._prepared[hardware])
        if self.cache is not None:
            settings = self.pooling, int(self.max_length), bool(self.truncate), hardware.bfloat16
            fingerprint = joblib.hash(repr((self.fingerprint_, settings)))
            encode = partial(cached_vectors, self.cache, fingerprint, encode=encode)
        parts = []
        with progress_bar("encode" if self.verbose else None, len(users)) as bar:
            for chunk in users.chunks(500_000):
                chunk = select_posts(chunk, self.max_posts, keep_order=False)
                ids, posts = factorize(chunk.posts)
                vectors = encode(posts.to_pylist())
                vectors = normalize(vectors) if self.normalize else vectors
                parts.append(_means(vectors, ids, np.ones(len(ids)), chunk.offsets))
                bar.update(len(chunk))
        return np.vstack(parts)

    def _encode(self, network: TransformerNetwork, posts: list[str]) -> np.ndarray:
        as_users = Users.one_per_post(strings(posts))
        corpus = subword_corpus(as_users, self.backbone_, self.max_length, self.truncate)
        vectors = network.window_vectors(corpus, cls=self.pooling == "cls")
        return _means(vectors, np.arange(len(vectors)), corpus.lengths, corpus.user_offsets)


def _means(
    vectors: np.ndarray, rows: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the weighted mean of each run of ``vectors[rows]``."""
    shares = sparse.csr_matrix((weights.astype(np.float64), rows, offsets))
    return (normalize(shares, "l1") @ vectors).astype(np.float32)
