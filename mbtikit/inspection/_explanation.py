"""The result of `explain`: what it has to say, and how sure it may sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mbtikit._core.mbti import TRAITS
from mbtikit.inspection._report import Push, Report, Section, as_html, as_text

TOO_LITTLE_TEXT = "Too little readable text for an answer"
WORTH = "This is a guess from wording, not a test, and it is often wrong."
_UNDECIDED_BELOW = 0.55
_SURENESS = {0.9: "very likely", 0.7: "likely", _UNDECIDED_BELOW: "leaning"}
# For users of 50 posts, this is about one short sentence.
_LEAST_SHARE_OF_USUAL_EVIDENCE = 0.01
_SHOWN_WORDS, _SHOWN_POSTS = 5, 2
_LETTER_NAMES = {
    "E": "Extraversion",
    "I": "Introversion",
    "S": "Sensing",
    "N": "Intuition",
    "T": "Thinking",
    "F": "Feeling",
    "J": "Judging",
    "P": "Perceiving",
}
_EXACT = "Each number is an exact part of the model's score."
_LEFT_OUT = "A post's number is how far the score moves when it is left out."
_BOTH = f"A word's number is an exact part of the score. {_LEFT_OUT}"
_ATTENTION = "attention (where the model looked, not what swayed it)"


def is_undecided(probability: np.ndarray | float) -> np.ndarray | bool:
    """Say whether an answer of this probability, as it is printed, is about a toss of a coin."""
    return np.round(probability, 2) < _UNDECIDED_BELOW


def has_enough_text(predictor: BaseEstimator, evidence: np.ndarray) -> np.ndarray:
    """Say who wrote enough for an answer, going by what the model's training users wrote."""
    parts = [predictor, *getattr(predictor, "estimators_", [])]
    measured = [part.calibration_.evidence for part in parts if hasattr(part, "calibration_")]
    usual = min((amounts[-1] for amounts in measured if len(amounts)), default=0)
    return evidence > _LEAST_SHARE_OF_USUAL_EVIDENCE * usual


def type_with_doubts(letters: Sequence[str], probabilities: Sequence[float] | np.ndarray) -> str:
    """Spell the type, and name the traits that could as well have the other letter."""
    undecided = [
        "/".join(trait)
        for trait, probability in zip(TRAITS, probabilities, strict=True)
        if is_undecided(probability)
    ]
    return "".join(letters) + (f" (undecided: {', '.join(undecided)})" if undecided else "")


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Why a model answered as it did for one user. Print it, or show it in a notebook.

    A positive score or contribution favours the first of a trait's `sides`: E, S, T or J; the
    second of a table's sorted classes; or a higher score.

    Attributes
    ----------
    traits : DataFrame
        For each trait, the `letter`, its `probability` (if the model has any), the `score` in
        log-odds or a regressor's units, and a linear model's `baseline`: the score less all
        contributions.
    posts : DataFrame
        Each non-blank post's `text`, and its contribution to each trait.
    words : DataFrame or None
        For a model that is linear, wholly or in part, each `post` and `word` (or phrase), and its
        contribution to each trait.
    attention : DataFrame or None
        For Transformer-MD, its `token_attention`.
    sides : dict
        Each trait's positive and negative answer.
    has_enough_text : bool
        If False, the model could read too little, and no answer is shown.
    """

    traits: pd.DataFrame
    posts: pd.DataFrame
    words: pd.DataFrame | None
    attention: pd.DataFrame | None
    sides: dict[str, tuple[Any, Any]]
    has_enough_text: bool = True

    @property
    def type(self) -> str | None:
        """The four letters; None with too little text, or for a model of anything but types."""
        return "".join(self.traits.letter) if self.has_enough_text and self._is_of_types else None

    @property
    def _is_of_types(self) -> bool:
        return self.sides == {trait: tuple(trait) for trait in TRAITS}

    def report(self, worth: str = WORTH) -> Report:
        """Return what is shown: the answer, reasons for and against it, and its `worth`."""
        if not self.has_enough_text:
            advice = "Give a few paragraphs or more, in the language that the model was trained on."
            return Report(f"{TOO_LITTLE_TEXT}.", [], [advice])
        letters, probabilities = self.traits.letter.tolist(), self.traits.probability.to_numpy()
        spelt = type_with_doubts(letters, probabilities) if self._is_of_types else ""
        is_exact = self.traits.baseline.notna().all()
        method = _EXACT if is_exact else _LEFT_OUT if self.words is None else _BOTH
        # Of rival classes, the chosen one comes first.
        order = sorted(self.sides, key=lambda name: self.traits.letter[name] == f"not {name}")
        sections = list(map(self._section, order))
        return Report(spelt and f"Best guess: {spelt}", sections, [method, worth])

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())

    def _section(self, trait: str) -> Section:
        letter, probability, score, _ = self.traits.loc[trait]
        if np.isnan(probability):
            probability, sure = None, f"score {score:+.3g}"
        else:
            shown = np.round(probability, 2)
            sure = next((word for least, word in _SURENESS.items() if shown >= least), "undecided")
        if not self._is_of_types:
            title = f"{trait}: {letter}"
        elif sure == "undecided":
            title = " or ".join(map(_LETTER_NAMES.__getitem__, trait))
        else:
            title = f"{_LETTER_NAMES[letter]} ({letter})"
        pushes = sorted(self._pushes(trait), key=lambda push: push.answer != letter)
        remark = ""
        if self.attention is not None and trait in self.attention:
            attended = _strongest(self.attention.groupby("token")[trait].max(), _SHOWN_WORDS)
            remark = f"{_ATTENTION}: {', '.join(attended.index)}"
        return Section(title, probability, sure, pushes, remark)

    def _pushes(self, trait: str) -> Iterator[Push]:
        totals = pd.Series() if self.words is None else self.words.groupby("word")[trait].sum()
        for answer, sign in zip(self.sides[trait], (1, -1), strict=True):
            posts = [
                (self.posts.text[post], value, self._shades(post, trait, sign))
                for post, value in _strongest(sign * self.posts[trait], _SHOWN_POSTS).items()
            ]
            yield Push(answer, _strongest(sign * totals, _SHOWN_WORDS).to_dict(), posts)

    def _shades(self, post: int, trait: str, sign: int) -> dict[str, float]:
        """Return how hard each word of a post pushes in the direction of `sign`, 1 being most."""
        shades: dict[str, float] = {}
        if self.words is None:
            return shades
        largest = self.words[trait].abs().max() or 1
        for phrase, value in self.words.loc[self.words.post == post, ["word", trait]].to_numpy():
            for word in (words := phrase.lower().split()):
                shades[word] = shades.get(word, 0) + sign * value / len(words) / largest
        return shades


def _strongest(values: pd.Series, most: int) -> pd.Series:
    return values[values > 0].astype(float).nlargest(most)
