"""The result of `explain`, and what it has to say, whether in a terminal or on a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mbtikit._core.mbti import TRAITS
from mbtikit.inspection._doubt import TOO_LITTLE_TEXT, WORTH, sureness, type_with_doubts
from mbtikit.inspection._report import Push, Report, Section, as_html, as_text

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
            sure = sureness(probability)
        if not self._is_of_types:
            title = f"{trait}: {letter}"
        elif sure == "undecided":
            title = " or ".join(map(_LETTER_NAMES.__getitem__, trait))
        else:
            title = f"{_LETTER_NAMES[letter]} ({letter})"
        pushes = sorted(self._pushes(trait), key=lambda push: push.answer != letter)
        return Section(title, probability, sure, pushes, self._attended(trait))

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

    def _attended(self, trait: str) -> str:
        if self.attention is None or trait not in self.attention:
            return ""
        totals = _strongest(self.attention.groupby("token")[trait].max(), _SHOWN_WORDS)
        return f"{_ATTENTION}: {', '.join(totals.index)}"


def _strongest(values: pd.Series, most: int) -> pd.Series:
    return values[values > 0].astype(float).nlargest(most)
