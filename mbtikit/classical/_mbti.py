from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from mbtikit._core import rules
from mbtikit._core.calibration import class_scores, fit_separation
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import fit_method, public, random_generator
from mbtikit._core.ragged import offsets_of
from mbtikit._core.rows import Rows, check_rows, weights_by_code, weights_by_pole
from mbtikit._core.target import TRAITS, Target
from mbtikit._core.users import Users, check_users, user_chunks
from mbtikit.classical import _ridge
from mbtikit.classical._base import default_vectorizer, masking_at_least
from mbtikit.neural._post_encoder import PostEncoder
from mbtikit.neural._pretrained import MODEL_NAME
from mbtikit.text._base import FeatureExtractor, MasksText
from mbtikit.text._vectorizer import Chunk, NoTermsError, PostVectorizer

# Each block of TF-IDF features, and its weight.
_BLOCKS: list[tuple[dict[str, Any], float]] = [
    ({"token_pattern": None}, 1.0),
    ({"token_pattern": None, "ngram_range": (2, 2)}, 0.7),
    ({"analyzer": "char_wb", "ngram_range": (4, 4)}, 1.0),
]
_Tokenized = dict[str, list[Chunk]]
_MOST_TERMS_PER_BLOCK = 300_000
# The encoder's block gets this standard deviation; the others' is about their weight.
_ENCODER_SPREAD = 0.3
_ALPHAS = np.array([1.0, 0.7, 1.4, 2.0, 3.0, 4.5, 7.0, 12.0])
_INNER_FOLDS = 4
# A score is a change in probability, and near one half, log-odds change four times as fast.
_UNCALIBRATED_SCALE = 4.0


@public
class MBTIClassifier(TraitClassifier, MasksText):
    """The recommended model: accurate without tuning, quick, and with no download.

    It is linear in TF-IDF words, word pairs and character 4-grams. The penalty, the cut-offs and
    the probabilities come from four inner folds, and the less a user wrote, the less sure the
    answer. Time and memory are linear in the number of users. It takes any labels.

    Parameters
    ----------
    encoder : str, path-like, PostEncoder or None, default=None
        Add a pretrained encoder's features, such as "sentence-transformers/all-MiniLM-L6-v2".
        That takes minutes on a CPU; to cross-validate, pass ``PostEncoder(cache=folder)``.
    alpha : float or "auto", default="auto"
        Strength of the regularisation, typically 0.7 to 3.
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        "auto" puts each cut-off where macro-F1 is best, and folds it into the probabilities.
        None leaves the probabilities calibrated to the training mix. "balanced", or a dict of
        letters, multiplies those odds by the weights.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`. An `encoder` that masks more prevails.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.
    random_state : int, RandomState or None, default=0
        Seed of the inner folds.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`.
    features_ : list of transformers
        The fitted extractors, whose outputs side by side are the features.
    coef_ : ndarray of shape (4, 1 or n_classes, n_features)
        Log-odds for each unit of each feature, for a user who wrote a typical amount.
    intercept_ : ndarray of shape (4, 1 or n_classes,)
        Log-odds of such a user with no known words.
    alpha_ : float
        The value of `alpha` that was used.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> model = MBTIClassifier().fit(*make_users(random_state=0))
    >>> model.predict([["quiet library", "abstract theory", "logic proof", "maybe wander"]])
    array(['INTP'], dtype='<U4')
    """

    _rules = {
        "encoder": MODEL_NAME | rules.instance_of("a PostEncoder", PostEncoder) | rules.NONE,
        "alpha": rules.POSITIVE | rules.one_of("auto"),
        "class_weight": rules.CLASS_WEIGHT,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        encoder: str | os.PathLike[str] | PostEncoder | None = None,
        alpha: float | str = "auto",
        class_weight: Any = "auto",
        mask: str | None = "types",
        types: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.encoder = encoder
        self.alpha = alpha
        self.class_weight = class_weight
        self.mask = mask
        self.types = types
        self.random_state = random_state

    @fit_method
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from users X with labels y.

        Rows with the same value in `groups` stay together in the inner folds.
        """
        users, target = check_users(X), Target.read(y, self.types, guess=True)
        rows, kept = check_rows(len(users), target, sample_weight, groups)
        users, target = users.take(kept), target.take(kept)
        self._choose_heads(target)
        self._store_classes(target)
        targets, contrasts = self._targets(target)
        prior = self._prior_log_odds(target, np.average(targets, 0, rows.weights))
        blocks, gains = self._extract(users)
        folds = rows.folds(_INNER_FOLDS, random_generator(self.random_state))
        alphas = _ALPHAS if self.alpha == "auto" else np.array([self.alpha])
        held_out = [test for _, test in folds]
        solution = _ridge.solve(blocks, targets, contrasts, rows.weights, held_out, alphas)
        self.alpha_ = solution.alpha
        scales = self._calibrate(solution, targets, rows, prior)
        self.coef_ = solution.coef * gains * scales[:, None].astype(np.float32)
        return self

    def _targets(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """Return the 0/1 columns to predict, and those by which to weigh the features."""
        if self._has_trait_heads:
            poles, subsets = target.poles(), np.array(list(product([0, 1], repeat=len(TRAITS))))
            return poles, poles @ subsets[1:].T % 2
        members = (target.codes[:, None] == np.arange(len(target.classes))).astype(int)
        return (members[:, 1:],) * 2 if len(target.classes) == 2 else (members, members)

    def _prior_log_odds(self, target: Target, shares: np.ndarray) -> np.ndarray:
        """Return each column's log-odds before any text is read."""
        shares = np.clip(shares, 1e-9, 1 - 1e-9)
        if self.class_weight in ("auto", "balanced"):
            return np.zeros(len(shares))
        given = self.class_weight or {}
        pairs: list[dict[int, float]]
        if self._has_trait_heads:
            pairs = [weights_by_pole(given, t, target) if given else {} for t in range(len(TRAITS))]
        else:
            pairs = [weights_by_code(given, target.classes)]
        if len(pairs) < len(shares):
            return np.log(shares * [pairs[0].get(code, 1) for code in range(len(shares))])
        return np.log(shares / (1 - shares) * [pair.get(1, 1) / pair.get(0, 1) for pair in pairs])

    def _extract(self, users: Users) -> tuple[list[sparse.csr_matrix], np.ndarray]:
        """Fit the extractors. Return their weighted outputs, and each column's weight."""
        masked, blocks, weights = self._read(users), [], []
        self.features_: list[FeatureExtractor] = []
        self._typical_size = float(max(np.median(_sizes(masked)), 1))
        chunks: _Tokenized = {}
        for settings, weight in _BLOCKS:
            vectorizer = default_vectorizer(len(users)).set_params(
                **settings, max_features=_MOST_TERMS_PER_BLOCK, mask=self.mask
            )
            # One-word posts have no pairs.
            with suppress(NoTermsError):
                blocks.append(
                    vectorizer._fit_chunks(_chunks(vectorizer, masked, chunks), len(users))
                )
                self.features_.append(vectorizer)
                weights.append(weight)
        if not blocks:
            raise ValueError(f"The {len(users)} users' masked posts hold no words to learn from.")
        if (encoder := self.encoder) is not None:
            if not isinstance(encoder, PostEncoder):
                encoder = PostEncoder(model_name=encoder, mask=None)
            self.features_.append(masking_at_least(encoder, self.mask))
            vectors = self.features_[-1].fit_transform(users)
            blocks.append(sparse.csr_matrix(vectors))
            weights.append(_ENCODER_SPREAD / max(np.sqrt(vectors.var(axis=0).sum()), 1e-3))
        for block, weight in zip(blocks, weights, strict=True):
            block.data *= weight
        return blocks, np.repeat(
            np.array(weights, np.float32), [block.shape[1] for block in blocks]
        )

    def _calibrate(
        self, solution: _ridge.Solution, targets: np.ndarray, rows: Rows, prior: np.ndarray
    ) -> np.ndarray:
        """Set the intercepts from the out-of-fold scores; return each column's scale."""
        tested = zip(solution.scores.T, targets[solution.tested].T == 1, strict=True)
        weights = rows.weights[solution.tested]
        cutoffs, scales, midpoints = np.transpose(
            [fit_separation(*column, weights, _UNCALIBRATED_SCALE) for column in tested]
        )
        tuned = self.class_weight == "auto" and (self._has_trait_heads or len(scales) == 1)
        self._prior, self.intercept_ = prior, prior - scales * (cutoffs if tuned else midpoints)
        return scales

    def _reliability(self, masked: Users) -> np.ndarray:
        """Return how much each user's evidence counts: 0 for no text, 1 for a typical amount."""
        sizes = _sizes(masked)
        # Evidence grows as the root of the text, and levels off.
        return np.sqrt(3 * sizes / (sizes + 2 * self._typical_size))

    def _chunk_margins(self, users: Users) -> np.ndarray:
        masked, start = self.features_[0]._read(users), 0
        margins = np.tile(self.intercept_ - self._prior, (len(users), 1))
        chunks: _Tokenized = {}
        for extractor in self.features_:
            if isinstance(extractor, PostVectorizer):
                block = extractor._weigh(extractor._term_counts(_chunks(extractor, masked, chunks)))
            else:
                block = extractor.transform(users)
            coef = self.coef_[:, start : (start := start + block.shape[1])]
            margins += _products(block, coef)
        return self._prior + self._reliability(masked)[:, None] * margins

    def _trait_margins(self, X: Any) -> np.ndarray:
        return np.vstack(list(map(self._chunk_margins, user_chunks(X))))

    def _label_scores(self, X: Any) -> np.ndarray:
        return class_scores(self._trait_margins(X))


def _chunks(vectorizer: PostVectorizer, users: Users, done: _Tokenized) -> list[Chunk]:
    """Tokenise once for all the blocks with one analyzer, which differ only in their n-grams."""
    if vectorizer.analyzer not in done:
        done.clear()
        done[vectorizer.analyzer] = list(vectorizer._chunks(users))
    return list(done[vectorizer.analyzer])


def _products(block: Any, coef: np.ndarray) -> np.ndarray:
    """Return ``block @ coef.T`` in float64, so that a user's batch mates change nothing."""
    if sparse.issparse(block) and block.nnz < block.shape[1]:
        # A few users have few of the terms, and converting every weight would take longest.
        coef, columns = coef[:, block.indices], np.arange(block.nnz)
        block = sparse.csr_matrix((block.data, columns, block.indptr), (block.shape[0], block.nnz))
    return block @ coef.T.astype(np.float64, order="C")


def _sizes(users: Users) -> np.ndarray:
    return np.diff(offsets_of(pc.utf8_length(users.posts).to_numpy())[users.offsets])
