"""From log-odds to labels: what all classifiers share."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.calibration import Assessment
from mbtikit._core.mbti import Types, types_hint
from mbtikit._core.scoring import Answers
from mbtikit._core.sklearn_bases import ClassifierMixin
from mbtikit._core.target import Target
from mbtikit._core.users import UsersLike

# Log-odds that stand for certainty, and the least that still favour one answer.
CERTAIN = 50.0
BARELY = 1e-9


class NoEvidenceWarning(UserWarning):
    """Some users have no text that the model can read."""


def warned_outputs(assessment: Assessment) -> np.ndarray:
    """Return the outputs, with one warning if some users had no text to go by."""
    outputs, evidence, _ = assessment
    if len(blank := np.flatnonzero(evidence == 0)):
        warnings.warn(
            f"{len(blank)} of {len(evidence)} users (the first is row {blank[0]}) have no text "
            "that this model can read, so their answers rest on no evidence.",
            NoEvidenceWarning,
            stacklevel=3,
        )
    return outputs


class LabelClassifierMixin(ClassifierMixin):
    """Turns the log-odds of `assess` into labels and probabilities, with one head for all."""

    target_: Target
    #: Whether there is a two-class head for each trait, and not one head over the labels.
    per_trait_: bool

    def assess(self, X: UsersLike) -> Assessment:
        """Return the users' log-odds, and how much evidence stands behind them."""
        raise NotImplementedError

    def _wants_traits(self) -> bool:
        return False

    def _has_probabilities(self) -> bool:
        return True

    def _read_target(self, y: ArrayLike) -> Target:
        return Target.read(y)

    def _keep_target(self, target: Target) -> Target:
        """Remember the labels. Return them as the heads are to learn them."""
        self.per_trait_ = target.has_traits and self._wants_traits()
        if target.kind == "table" and not self.per_trait_:
            raise ValueError(
                f"This {type(self).__name__} has one head, so y must be 1-D; got a table. Put it "
                "in MultiTraitWrapper to fit one for each column."
            )
        self.target_ = target.without_users()
        is_table = target.kind == "table"
        self.classes_ = list(map(np.unique, target.answers)) if is_table else target.classes
        if self.per_trait_:
            target.warn_of_constant_traits()
            return target
        target.require_two_classes()
        return target.as_one_label()

    def predict(self, X: UsersLike) -> np.ndarray:
        """Return each user's most probable label, or row of labels, spelt as in y."""
        outputs = warned_outputs(self.assess(X))
        if self.target_.kind == "table":
            return self.target_.spell(self._positions(outputs))
        return self.target_.classes[self._class_scores(outputs).argmax(axis=1)]

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: UsersLike) -> np.ndarray | list[np.ndarray]:
        """Return each user's probability of each of `classes_`; for a table, a list by trait."""
        outputs = warned_outputs(self.assess(X))
        if self.target_.kind == "table":
            by_trait = zip(self._decisive(outputs).T, self.classes_, strict=True)
            return [expit(np.outer(odds, [-1, 1][-len(seen) :])) for odds, seen in by_trait]
        return softmax(self._class_scores(outputs), axis=1)

    def score(self, X: UsersLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean over traits of macro-F1; of other labels, plain macro-F1."""
        predicted = self.predict(X)
        return float(Answers.like(self.target_, y, predicted).macro_f1(sample_weight).mean())

    def _decisive(self, log_odds: np.ndarray) -> np.ndarray:
        # Without exact ties, the traits' answers and the most probable label cannot disagree.
        log_odds = np.clip(log_odds, -CERTAIN, CERTAIN)
        for trait, position in self.target_.constant_answers().items():
            log_odds[:, trait] = CERTAIN if position else -CERTAIN
        return np.where(log_odds > 0, np.maximum(log_odds, BARELY), np.minimum(log_odds, -BARELY))

    def _positions(self, log_odds: np.ndarray) -> np.ndarray:
        return (self._decisive(log_odds) > 0).astype(np.int64)

    def _class_scores(self, outputs: np.ndarray) -> np.ndarray:
        """Return log-probabilities, up to a constant for each user, in the order of `classes_`."""
        present = self.target_.present
        if self.per_trait_:
            known = self._decisive(outputs) @ (self.target_.profiles[present] - 0.5).T
        else:
            known = class_scores(outputs)
        # A class whose rows all weighed nothing stays in classes_, but no head saw it.
        scores = np.tile(known.min(axis=1, keepdims=True) - CERTAIN, len(self.classes_))
        scores[:, present] = known
        return scores


class TraitClassifierMixin(LabelClassifierMixin):
    """The same with a head for each trait, if y is types or a table."""

    types: Types

    def _wants_traits(self) -> bool:
        return True

    def _read_target(self, y: ArrayLike) -> Target:
        return Target.read(y, self.types)

    def _trait_log_odds(self, X: UsersLike) -> np.ndarray:
        check_is_fitted(self)
        self.target_.require_known_answers()
        if not self.target_.has_traits:
            labels = self.target_.classes
            raise ValueError(
                f"This model has no traits: its labels ({labels[:3].tolist()}...) are neither "
                f"MBTI types nor a table.{types_hint(labels)}"
            )
        if not self.per_trait_:
            raise ValueError("This model has one head over whole types, and none for the traits.")
        return warned_outputs(self.assess(X))

    def predict_traits(self, X: UsersLike) -> np.ndarray:
        """Return (n_users, n_traits) answers. Letters may spell a type that training lacked."""
        log_odds = self._trait_log_odds(X)
        return self.target_.spell(self._positions(log_odds))

    @available_if(lambda self: self._has_probabilities())
    def predict_trait_proba(self, X: UsersLike) -> np.ndarray:
        """Return (n_users, n_traits) probabilities.

        They are of E, S, T and J; for a table, of the second of each trait's `classes_`.
        """
        log_odds = self._trait_log_odds(X)
        return expit(self._decisive(log_odds))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def class_scores(scores: np.ndarray) -> np.ndarray:
    """Give a two-class model's single column of scores its other column."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
