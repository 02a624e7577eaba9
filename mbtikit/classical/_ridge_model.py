"""The features and the fit that `MBTIClassifier` and `TraitRegressor` share."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy import sparse

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.estimator import RandomState, random_generator
from mbtikit._core.ragged import offsets_of
from mbtikit._core.rows import Rows
from mbtikit._core.target import Target
from mbtikit._core.trials import Trials
from mbtikit._core.users import Users
from mbtikit.classical import _ridge
from mbtikit.classical._features import Matrix, default_vectorizer, masking_at_least, trial_matrix
from mbtikit.classical._linear import LinearWeights
from mbtikit.neural._post_encoder import PostEncoder
from mbtikit.neural._pretrained import MODEL_NAME
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._counting.words import is_mostly_syllabic
from mbtikit.text._model import TextModel
from mbtikit.text._scripts import scripts_in
from mbtikit.text._tokenized_once import TokenizedOnce
from mbtikit.text._vectorizer import NoTermsError

Encoder = str | os.PathLike[str] | PostEncoder | None

# Each block of TF-IDF features, and its weight.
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


class RidgeModel(LinearWeights, TextModel):
    """Linear in TF-IDF words, word pairs, character 4-grams and any encoder's vectors."""

    _rules = {
        "encoder": MODEL_NAME | rules.instance_of("a PostEncoder", PostEncoder) | rules.NONE,
        "alpha": rules.POSITIVE | rules.one_of("auto"),
        "random_state": rules.RANDOM_STATE,
    }
    encoder: Encoder
    alpha: float | Literal["auto"]
    random_state: RandomState

    def _fit_ridge(self, users: Users, target: Target, rows: Rows) -> tuple[Trials, Users, Scores]:
        """Fit features and raw weights to masked users.

        Return what to calibrate on: the trials, their cut texts, and their held-out scores.
        """
        self.scripts_, self.evidence_unit_ = scripts_in(users), "terms"
        blocks, gains = self._fit_features(users, rows.n_authors)
        trials, excerpts = Trials.of(users, np.arange(len(users)))
        tried = [
            trial_matrix(extractor, block, cut, trials, rows.groups)
            for extractor, block, cut in zip(
                self.features_, blocks, self._blocks(excerpts), strict=True
            )
        ]
        weighted: list[sparse.csr_array] = list(map(sparse.csr_array, blocks))
        for block, gain in zip(weighted, gains, strict=True):
            block.data *= gain[block.indices]
        held_out = [
            test for _, test in rows.folds(_INNER_FOLDS, random_generator(self.random_state))
        ]
        alphas = _ALPHAS if self.alpha == "auto" else np.array([self.alpha])
        coefs, self.alpha_ = _ridge.solve(
            weighted, target.columns(), _contrasts(target), rows.weights, held_out, alphas
        )
        coef = np.concatenate(coefs) * np.concatenate(gains)[:, None, None]
        self.raw_coef_ = np.ascontiguousarray(coef[:, 0].T)
        self.raw_intercept_ = np.zeros(len(self.raw_coef_))

        def on_trials(fit: int) -> Callable[[np.ndarray], Scores]:
            return lambda chosen: _scored([block[chosen] for block in tried], coef[:, fit].T)

        folds = [(test, on_trials(fit)) for fit, test in enumerate(held_out, 1)]
        return trials, excerpts, trials.score(on_trials(0), folds)

    def _fit_features(self, users: Users, n_authors: int) -> tuple[list[Matrix], list[np.ndarray]]:
        """Fit the extractors. Return each one's features, and the weight to give each column."""
        self.features_: list[FeatureExtractor] = []
        blocks, gains, words = [], [], TokenizedOnce.of(users)
        for settings, gain in _SYLLABIC_BLOCKS if is_mostly_syllabic(users) else _BLOCKS:
            vectorizer = default_vectorizer(n_authors).set_params(
                **settings, max_features=_MOST_TERMS_PER_BLOCK, mask=self.mask
            )
            # One-word posts have no pairs, and Chinese has no Korean stems.
            with suppress(NoTermsError):
                blocks.append(vectorizer.fit_masked(words))
                self.features_.append(vectorizer)
                gains.append(gain * _favouring_rare_terms(blocks[-1], vectorizer.idf_))
        if not blocks:
            raise ValueError(f"The {len(users)} users' masked posts hold no words to learn from.")
        if (encoder := self.encoder) is not None:
            if not isinstance(encoder, PostEncoder):
                encoder = PostEncoder(model_name=encoder, mask=None)
            self.features_.append(encoder := masking_at_least(encoder, self.mask))
            blocks.append(encoder.fit_transform(users))
            spread = np.sqrt(blocks[-1].var(axis=0).sum())
            gain = _ENCODER_SPREAD / max(float(spread), _LEAST_ENCODER_SPREAD)
            gains.append(np.full(blocks[-1].shape[1], gain, np.float32))
        return blocks, gains

    def _blocks(self, users: Users) -> list[Matrix]:
        words = TokenizedOnce.of(users)
        # An encoder may mask more than this model does.
        return [
            each.transform(users) if isinstance(each, PostEncoder) else each.transform_masked(words)
            for each in self.features_
        ]

    def _scores(self, users: Users) -> Scores:
        values, terms = _scored(self._blocks(users), self.raw_coef_)
        evidence = terms if self.evidence_unit_ == "terms" else users.sizes()
        return Scores(values + self.raw_intercept_, evidence)


def _favouring_rare_terms(block: sparse.csr_array, idf: np.ndarray) -> np.ndarray:
    """Return column weights that keep the block's size. Rare terms say more than TF-IDF allows."""
    squares = np.square(block.data)
    return np.sqrt(idf * np.float32(squares.sum() / (squares @ idf[block.indices])))


def _contrasts(target: Target) -> np.ndarray:
    """Return the functions of the labels by which the features are weighed."""
    columns, n_traits = target.columns(), len(target.names)
    if not target.has_traits or n_traits > _MOST_TRAITS_COMBINED:
        return columns
    # Whether an odd number of some traits holds: together, these tell all types apart.
    subsets = (s for size in range(n_traits) for s in combinations(range(n_traits), size + 1))
    return np.column_stack([columns[:, subset].sum(axis=1) % 2 for subset in subsets])


def _scored(blocks: list[Matrix], coef: np.ndarray) -> Scores:
    """Return the scores under (outputs, features) weights, and the distinct known terms."""
    coefs = np.split(coef, offsets_of(block.shape[1] for block in blocks)[1:-1], axis=1)
    terms = [np.diff(block.indptr) for block in blocks if not isinstance(block, np.ndarray)]
    return Scores(np.sum(list(map(_products, blocks, coefs)), axis=0), np.sum(terms, axis=0))


def _products(block: Matrix, coef: np.ndarray) -> np.ndarray:
    """Return ``block @ coef.T`` in float64, so that a user's batch mates change nothing."""
    if not isinstance(block, np.ndarray) and block.nnz < block.shape[1]:
        # A few users have few of the terms, and converting every weight would take longest.
        coef, columns = coef[:, block.indices], np.arange(block.nnz)
        block = sparse.csr_array((block.data, columns, block.indptr), (block.shape[0], block.nnz))
    return block @ coef.T.astype(np.float64, order="C")
