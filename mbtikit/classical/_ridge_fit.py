"""The features and the fit that `MBTIClassifier` and `TraitRegressor` share."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from mbtikit._core.estimator import random_generator
from mbtikit._core.out_of_fold import CalibrationTexts, HeldOutScores
from mbtikit._core.ragged import offsets_of
from mbtikit._core.rows import Rows
from mbtikit._core.rules import FilePath, RandomState
from mbtikit._core.target import Target
from mbtikit._core.users import Users
from mbtikit.classical._base import Matrix, default_vectorizer, masking_at_least, unseen_features
from mbtikit.classical._linear import LinearHead
from mbtikit.classical._ridge_solver import solve
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._counting.tokens import is_mostly_syllabic
from mbtikit.text._masking import Mask
from mbtikit.text._post_encoder import PostEncoder
from mbtikit.text._vectorizer import NoTermsError, TokenizedOnce

type Encoder = FilePath | PostEncoder | None

# Each block of TF-IDF features, and how much it counts.
_BLOCKS: list[tuple[dict[str, Any], float]] = [
    ({"token_pattern": None}, 1.0),
    ({"token_pattern": None, "ngram_range": (2, 2)}, 1.0),
    ({"analyzer": "char_wb", "ngram_range": (4, 4)}, 1.0),
]
# In Korean, Chinese and Japanese a character says as much as several letters, and a Korean word is
# a short stem with any of many endings.
_SYLLABIC_BLOCKS: list[tuple[dict[str, Any], float]] = [
    ({"token_pattern": "^[가-힣]{1,2}"}, 0.6),
    ({"analyzer": "char_wb", "ngram_range": (1, 1)}, 0.5),
    ({"analyzer": "char_wb", "ngram_range": (2, 2)}, 0.7),
    ({"analyzer": "char_wb", "ngram_range": (3, 3)}, 0.7),
]
_MOST_TERMS_PER_BLOCK = 300_000
# The encoder's block gets this standard deviation; the others' is about their weight.
_ENCODER_SPREAD = 0.3
_LEAST_ENCODER_SPREAD = 1e-3
# The first stands if there are too few users to choose.
_ALPHAS = np.array([1.0, 0.7, 0.85, 1.2, 1.4, 1.7, 2.0, 2.4, 3.0, 4.5, 7.0])
_INNER_FOLDS = 4
_MOST_TRAITS_COMBINED = 5


@dataclass(frozen=True)
class Blocks:
    """Several extractors' matrices, which act as one with all their columns side by side."""

    matrices: list[Matrix]

    @classmethod
    def of(cls, extractors: list[FeatureExtractor], users: Users) -> Blocks:
        users = TokenizedOnce(users.posts, users.offsets)
        # An encoder may mask more than the model does.
        return cls(
            [
                e.transform(users) if isinstance(e, PostEncoder) else e.transform_masked(users)
                for e in extractors
            ]
        )

    def __getitem__(self, rows: np.ndarray) -> Blocks:
        return Blocks([matrix[rows] for matrix in self.matrices])

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        # In float64, so that a user's batch mates change nothing.
        weights = weights.astype(np.float64, order="C")
        parts = np.split(weights, offsets_of(matrix.shape[1] for matrix in self.matrices)[1:-1])
        return np.sum([m @ part for m, part in zip(self.matrices, parts, strict=True)], axis=0)

    def count_terms(self) -> np.ndarray:
        """Return each user's distinct known terms, which are the evidence."""
        return np.sum([np.diff(m.indptr) for m in self.matrices if sparse.issparse(m)], axis=0)


class RidgeFeatures(NamedTuple):
    """Fitted extractors, the training users' matrix from each, and how much each counts."""

    extractors: list[FeatureExtractor]
    matrices: list[Matrix]
    weights: list[float]


def fit_features(users: Users, n_authors: int, encoder: Encoder, mask: Mask) -> RidgeFeatures:
    """Fit TF-IDF words, word pairs and character n-grams, and any encoder, to masked users."""
    found: list[tuple[FeatureExtractor, Matrix, float]] = []
    users = TokenizedOnce(users.posts, users.offsets)
    for settings, weight in _SYLLABIC_BLOCKS if is_mostly_syllabic(users) else _BLOCKS:
        vectorizer = default_vectorizer(n_authors)
        vectorizer.set_params(**settings, max_features=_MOST_TERMS_PER_BLOCK, mask=mask)
        # One-word posts have no pairs, and Chinese has no Korean stems.
        with suppress(NoTermsError):
            found.append((vectorizer, vectorizer.fit_masked(users), weight))
    if not found:
        raise ValueError(f"The {len(users)} users' masked posts hold no words to learn from.")
    if encoder is not None:
        if not isinstance(encoder, PostEncoder):
            encoder = PostEncoder(model_name=encoder, mask=None)
        encoder = masking_at_least(encoder, mask)
        found.append((encoder, encoder.fit_transform(users), _ENCODER_SPREAD))
    return RidgeFeatures(*map(list, zip(*found, strict=True)))


def fit_ridge(
    features: RidgeFeatures,
    texts: CalibrationTexts,
    target: Target,
    rows: Rows,
    alpha: float | Literal["auto"],
    random_state: RandomState,
) -> tuple[LinearHead, float, HeldOutScores]:
    """Return the weights, the alpha behind them, and the out-of-fold scores of `texts`."""
    scales = list(map(_column_scales, *features))
    scaled = list(map(sparse.csr_array, features.matrices))
    for block, scale in zip(scaled, scales, strict=True):
        block.data = block.data * scale[block.indices]

    tests = [test for _, test in rows.folds(_INNER_FOLDS, random_generator(random_state))]
    alphas = _ALPHAS if alpha == "auto" else np.array([alpha])
    coefs, alpha = solve(scaled, target.columns(), _contrasts(target), rows.weights, tests, alphas)
    by_fit = (np.concatenate(coefs) * np.concatenate(scales)[:, None, None]).transpose(1, 2, 0)
    final, *by_fold = (LinearHead(coef.copy(), np.zeros(len(coef))) for coef in by_fit)

    cut = Blocks.of(features.extractors, texts.excerpts).matrices
    parts = zip(features.extractors, features.matrices, cut, strict=True)
    unseen = Blocks([unseen_features(*part, texts, rows.groups) for part in parts])
    folds = [(test, head.scores) for test, head in zip(tests, by_fold, strict=True)]
    evidence, n_outputs = unseen.count_terms(), len(final.coef)
    return final, alpha, texts.score_out_of_fold(unseen, evidence, n_outputs, folds, final.scores)


def _column_scales(extractor: Any, block: Matrix, weight: float) -> np.ndarray:
    """Return the factor for each of a block's columns."""
    if not sparse.issparse(block):
        spread = max(float(np.sqrt(block.var(axis=0).sum())), _LEAST_ENCODER_SPREAD)
        return np.full(block.shape[1], weight / spread, np.float32)
    # Rare terms say more than TF-IDF allows, so multiply by sqrt(idf) and keep the block's norm.
    squares, idf = np.square(block.data), extractor.idf_
    return weight * np.sqrt(idf * np.float32(squares.sum() / (squares @ idf[block.indices])))


def _contrasts(target: Target) -> np.ndarray:
    """Return the functions of the labels by which the features are weighed."""
    columns, n_traits = target.columns(), len(target.names)
    if not target.has_traits or n_traits > _MOST_TRAITS_COMBINED:
        return columns
    # The parity of each subset of the traits: their main effects and all their interactions.
    subsets = (s for size in range(n_traits) for s in combinations(range(n_traits), size + 1))
    return np.column_stack([columns[:, subset].sum(axis=1) % 2 for subset in subsets])
