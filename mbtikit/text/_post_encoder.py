import hashlib
import os
import sqlite3
import warnings
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import public
from mbtikit._core.messages import progress_bar
from mbtikit._core.ragged import factorize, strings
from mbtikit._core.rules import Device, FilePath, PositiveInt, Precision, Verbose
from mbtikit._core.users import Users
from mbtikit._engine import advice_on_gpu_memory
from mbtikit._engine.corpus import WindowLength, select_posts, subword_corpus, subword_tokenizer
from mbtikit.text._base import WHOLE_POST, FeatureExtractor, Parts
from mbtikit.text._masking import Mask
from mbtikit.text._sentence_settings import sentence_settings
lazy from mbtikit._engine.backbones.loading import load_backbone
lazy from mbtikit._engine.devices import Hardware
lazy from mbtikit._engine.transformer import TransformerNetwork

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@public
class PostEncoder(FeatureExtractor):
    """Embed each user as the mean of a frozen pretrained encoder's post vectors.

    With the defaults, a post that fits one window gets the vector that sentence-transformers
    gives. `fit` only loads the encoder, which is then saved with the model.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        A hub name or a folder with any text model that transformers loads.
    pooling : {"auto", "mean", "cls", "max", "last", "weighted_mean"}, default="auto"
        How a post's token states become one vector; "weighted_mean" weighs them by position.
        "auto" is a sentence-transformers model's own choice, else "mean". It refuses a model whose
        vectors cannot be reproduced, such as one with a dense layer after the pooling.
    prompt : str or None, default=None
        Text to put before every window, such as "query: ". None is a sentence-transformers
        model's default prompt, if it has one.
    normalize : bool, default=True
        Give each post's vector unit length.
    max_posts : int or None, default=None
        Read only this many posts of a user, chosen by their content.
    max_length : int or "auto", default="auto"
        Most tokens in a window, special ones included. A longer post becomes several windows.
        "auto" is a sentence-transformers model's own length, else 256.
    truncate : bool, default=False
        Cut a longer post to one window instead, as sentence-transformers does.
    cache : str, path-like or None, default=None
        A folder in which to keep each post's vector, keyed by the weights, the settings and the
        masked text. Folds, searches and other processes then encode a post only once.
    mask : {"types", "jargon"}, list of str or None, default="types"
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
    reading_ : dict
        The `max_length`, `pooling` and `prompt` in use.

    Examples
    --------
    >>> from mbtikit import PostEncoder
    >>> PostEncoder().fit_transform([["first post", "second post"]]).shape
    (1, 384)
    """

    model_name: FilePath = DEFAULT_MODEL
    pooling: Literal["auto", "mean", "cls", "max", "last", "weighted_mean"] = "auto"
    prompt: str | None = None
    normalize: bool = True
    max_posts: PositiveInt | None = None
    max_length: WindowLength | Literal["auto"] = "auto"
    truncate: bool = False
    cache: FilePath | None = None
    mask: Mask = "types"
    device: Device = "auto"
    precision: Precision = "auto"
    verbose: Verbose = 1

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return a name for each dimension."""
        check_is_fitted(self)
        return np.array([f"postencoder{i}" for i in range(self.backbone_["width"])], dtype=object)

    def _fit(self, users: Users) -> None:
        Hardware.choose(self.device, self.precision, required=True)
        self.backbone_, self.weights_ = load_backbone(self.model_name)
        self.fingerprint_ = joblib.hash((self.backbone_, self.weights_))
        chosen: dict[str, Any] = {
            "max_length": None if self.max_length == "auto" else int(self.max_length),
            "pooling": None if self.pooling == "auto" else str(self.pooling),
            "prompt": None if self.prompt is None else str(self.prompt),
        }
        chosen = {name: value for name, value in chosen.items() if value is not None}
        self.reading_ = sentence_settings(os.fspath(self.model_name), self.backbone_, chosen)

    def _fit_transform(self, users: Users) -> np.ndarray:
        self._fit(users)
        return self._transform(users)

    def _transform(self, users: Users) -> np.ndarray:
        parts = []
        with progress_bar("encode" if self.verbose else None, len(users)) as bar:
            for chunk in users.chunks(500_000):
                chunk = select_posts(chunk, self.max_posts, keep_order=False)
                ids, posts = factorize(chunk.posts)
                vectors = self._post_vectors(posts.to_pylist())
                parts.append(_means(vectors, ids, np.ones(len(ids)), chunk.offsets))
                bar.update(len(chunk))
        return np.vstack(parts)

    def _split_features(self, posts: Users) -> Parts:
        whole = Users(posts.posts, posts.offsets[[0, -1]])
        read = Counter(select_posts(whole, self.max_posts, keep_order=False).posts.to_pylist())
        vectors = self._post_vectors(list(read))
        # A repeated post's copies share its part, and a post that was not read has none.
        texts, row_of = posts.as_strings(), {text: row for row, text in enumerate(read)}
        copies = Counter(texts)
        shares = np.array([read[text] / copies[text] for text in texts]) / read.total()
        pieces = shares[:, None] * vectors[[row_of.get(text, 0) for text in texts]]
        features = np.average(vectors, axis=0, weights=list(read.values())).astype(np.float32)
        words = np.full(len(texts), WHOLE_POST, object)
        return Parts(features, np.arange(len(texts)), words, pieces)

    @advice_on_gpu_memory()
    def _post_vectors(self, posts: list[str]) -> np.ndarray:
        self._check_params()
        hardware = Hardware.choose(self.device, self.precision, required=False)
        if hardware not in self._prepared:
            self._prepared[hardware] = TransformerNetwork(
                self.weights_, hardware, backbone=self.backbone_, frozen_layers=0
            )
        encode = partial(self._encode, self._prepared[hardware])
        if self.cache is not None:
            settings = self.reading_, bool(self.truncate), hardware.bfloat16
            fingerprint = joblib.hash(repr((self.fingerprint_, settings)))
            encode = partial(_cached_vectors, self.cache, fingerprint, encode=encode)
        return normalize(encode(posts)) if self.normalize else encode(posts)

    def _encode(self, network: TransformerNetwork, posts: list[str]) -> np.ndarray:
        reading = self.reading_
        # Every window starts with the prompt, whose trailing space is tokenised with the post.
        prompt = reading["prompt"].rstrip(" ")
        texts = [prompt, *(reading["prompt"][len(prompt) :] + post for post in posts)]
        prompt, *posts = map(str.lower, texts) if reading["lowercase"] else texts
        prompt_ids = subword_tokenizer(self.backbone_["tokenizer"])([prompt])[0].tolist()
        prefix = self.backbone_["prefix"] + prompt_ids
        corpus = subword_corpus(
            Users.one_per_post(strings(posts)),
            self.backbone_ | {"prefix": prefix},
            reading["max_length"],
            self.truncate,
        )
        skipped = len(prefix) if prompt and not reading["pools_prompt"] else 0
        vectors = network.window_vectors(corpus, reading["pooling"], skipped)
        return _means(vectors, np.arange(len(vectors)), corpus.lengths, corpus.user_offsets)


def _means(
    vectors: np.ndarray, rows: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the weighted mean of each run of ``vectors[rows]``."""
    shares = sparse.csr_array((weights.astype(np.float64), rows, offsets))
    return (normalize(shares, "l1") @ vectors).astype(np.float32)


def _cached_vectors(
    folder: FilePath, fingerprint: str, posts: list[str], encode: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """Return ``encode(posts)``, encoding only the posts that `folder` lacks for this encoder."""
    path = Path(folder).expanduser() / f"{fingerprint}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        # A saved model may name a folder of another machine.
        warnings.warn(f"The cache {folder} is not used: {error.strerror}.", stacklevel=2)
        return encode(posts)
    keys = [hashlib.blake2b(post.encode(), digest_size=16).digest() for post in posts]
    try:
        # Several processes may share the file, so wait up to ten minutes for one that is writing.
        with closing(sqlite3.connect(path, timeout=600)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS posts (key BLOB PRIMARY KEY, vector BLOB)")
            found = _stored_vectors(store, keys)
            if missing := [index for index, key in enumerate(keys) if key not in found]:
                vectors = encode([posts[index] for index in missing]).astype("<f4")
                new = {keys[i]: row.tobytes() for i, row in zip(missing, vectors, strict=True)}
                with store:
                    rows = ((key, _with_checksum(key, vector)) for key, vector in new.items())
                    store.executemany("INSERT OR REPLACE INTO posts VALUES (?, ?)", rows)
                found |= new
    except sqlite3.DatabaseError as error:
        raise OSError(
            f"The cache {path} cannot be used: {error}. Free some disk space, delete that file, "
            "or set cache= to another folder."
        ) from error
    return np.frombuffer(b"".join(found[key] for key in keys), "<f4").reshape(len(keys), -1)


def _with_checksum(key: bytes, vector: bytes) -> bytes:
    return zlib.crc32(key + vector).to_bytes(4) + vector


def _stored_vectors(store: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    """Return the vectors whose checksum is right; SQLite itself does not notice damaged rows."""
    with store:
        store.execute("BEGIN")  # one lock for all the look-ups
        query = "SELECT vector FROM posts WHERE key = ? AND typeof(vector) = 'blob'"
        rows = {key: row for key in keys for (row,) in store.execute(query, [key])}
    return {key: row[4:] for key, row in rows.items() if row == _with_checksum(key, row[4:])}
