"""The result of `explain`, and how it shows in a terminal and a notebook."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mbtikit._core.printing import printable

_SHOWN_WORDS, _SHOWN_POSTS, _POST_WIDTH = 6, 2, 76
_WORD = re.compile(r"\w+(?:['’]\w+)*|\S")
# Blue and orange, which the colour-blind can tell apart.
_COLOURS = {True: "0,114,178", False: "230,159,0"}
_EXACT = "Exact contributions, which add up to each score with its baseline."
_LEFT_OUT = "Each post's contribution is the change in the score when it is left out."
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
        For a linear model, each `post` and `word` (or phrase), and its contribution to each trait.
    attention : DataFrame or None
        For Transformer-MD, its `token_attention`.
    sides : dict
        Each trait's positive and negative answer.
    """

    traits: pd.DataFrame
    posts: pd.DataFrame
    words: pd.DataFrame | None
    attention: pd.DataFrame | None
    sides: dict[str, tuple[Any, Any]]

    def _heading(self, trait: str) -> str:
        row = self.traits.loc[trait]
        odds = "" if np.isnan(row.probability) else f"probability {row.probability:.2f}, "
        return f"{trait}: {row.letter} ({odds}score {row.score:+.2f})"

    def _pushes(self, trait: str) -> Iterator[tuple[Any, str, pd.Series]]:
        """Yield each answer, the words that favour it, and the posts that do."""
        for answer, sign in zip(self.sides[trait], (1, -1), strict=True):
            words = ""
            if self.words is not None:
                totals = _strongest(self.words.groupby("word")[trait].sum(), sign, _SHOWN_WORDS)
                words = ", ".join(f"{word} {value:+.2f}" for word, value in totals.items())
            yield answer, words, _strongest(self.posts[trait], sign, _SHOWN_POSTS)

    def _attended(self, trait: str) -> str:
        if self.attention is None or trait not in self.attention:
            return ""
        totals = _strongest(self.attention.groupby("token")[trait].max(), 1, _SHOWN_WORDS)
        return f"{_ATTENTION}: {', '.join(totals.index)}"

    def __repr__(self) -> str:
        lines = [_LEFT_OUT if self.words is None else _EXACT]
        for trait in self.sides:
            lines += ["", printable(self._heading(trait))]
            for answer, words, posts in self._pushes(trait):
                lines.append("  " + printable(f"towards {answer}: {words}"))
                lines += [
                    f"    {value:+.2f}  {printable(self.posts.text[post], _POST_WIDTH)}"
                    for post, value in posts.items()
                ]
            lines += [f"  {printable(attended)}"] if (attended := self._attended(trait)) else []
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [_tag("p", _LEFT_OUT if self.words is None else _EXACT)]
        for trait in self.sides:
            parts.append(_tag("h4", self._heading(trait)))
            for positive, (answer, words, posts) in zip(_COLOURS, self._pushes(trait), strict=True):
                parts.append(
                    f"<p>{_marked(f'towards {answer}', positive, 1)} {html.escape(words)}</p>"
                )
                items = (
                    f"<li><b>{value:+.2f}</b> {self._highlighted(post, trait)}</li>"
                    for post, value in posts.items()
                )
                parts.append(f"<ul>{''.join(items)}</ul>")
            parts += [_tag("p", attended)] if (attended := self._attended(trait)) else []
        # The classes keep a notebook from typesetting a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _highlighted(self, post: int, trait: str) -> str:
        text = self.posts.text[post]
        if self.words is None:
            return html.escape(text)
        values: dict[str, float] = {}
        for phrase, value in self.words.loc[self.words.post == post, ["word", trait]].to_numpy():
            for word in (words := phrase.lower().split()):
                values[word] = values.get(word, 0) + value / len(words)
        largest, parts, position = self.words[trait].abs().max() or 1, [], 0
        for match in _WORD.finditer(text):
            if value := values.get(match[0].lower()):
                parts.append(html.escape(text[position : match.start()]))
                parts.append(_marked(match[0], value > 0, abs(value) / largest))
                position = match.end()
        return "".join(parts) + html.escape(text[position:])


def _strongest(values: pd.Series, sign: int, most: int) -> pd.Series:
    return sign * (sign * values)[sign * values > 0].nlargest(most)


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _marked(text: str, positive: bool, strength: float) -> str:
    colour = f"rgba({_COLOURS[positive]},{0.6 * min(strength, 1):.2f})"
    return f'<span style="background:{colour}">{html.escape(text)}</span>'
