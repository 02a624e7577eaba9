"""The texts on which `fit` tries a model: held-out users, whole and cut short."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mbtikit._core.calibration import Scores
from mbtikit._core.users import Users

#: The share of a user's text that a trial keeps, from the whole down to about one post in fifty.
TEXT_SHARES = (1, 1 / 6, 1 / 36)
# With this many, the mean score at a length is known to a twentieth of the scores' spread.
_MOST_USERS_CUT = 400
_MOST_USERS_TRIED = 10_000
# Posts begin and end in their own ways, so one is cut only if it is this many times too long.
_LONGEST_KEPT_WHOLE = 3
_LONGEST_WORD = 20


@dataclass(frozen=True)
class Trials:
    """Trial ``i`` is ``TEXT_SHARES[lengths[i]]`` of the text of training row ``rows[i]``."""

    rows: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, users: Users, rows: np.ndarray) -> tuple[Trials, Users]:
        """Try `rows` whole, and then some of them cut short. Return the cut texts too."""
        rows = _sample(rows, _MOST_USERS_TRIED)
        cut = _sample(rows, _MOST_USERS_CUT)
        # An order that follows the text alone, since the posts are a set.
        shuffled = [sorted(posts, key=_scrambled) for posts in users.take(cut)]
        excerpts = [_excerpt(posts, share) for share in TEXT_SHARES[1:] for posts in shuffled]
        parts = [rows, *[cut] * (len(TEXT_SHARES) - 1)]
        lengths = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return cls(np.concatenate(parts), lengths), Users.from_lists(excerpts)

    @property
    def whole_rows(self) -> np.ndarray:
        return self.rows[self.lengths == 0]

    def take(self, trials: np.ndarray) -> Trials:
        return Trials(self.rows[trials], self.lengths[trials])

    def score(
        self,
        final: Callable[[np.ndarray], Scores],
        folds: Sequence[tuple[np.ndarray, Callable[[np.ndarray], Scores]]],
    ) -> Scores:
        """Score each trial with the model of the fold that holds its row out.

        A model is a function of trials' numbers. A trial of no fold has no evidence.
        """
        cut = np.flatnonzero(self.lengths > 0)
        drift = final(cut).values.astype(np.float64)
        values, evidence = np.zeros((len(self.rows), drift.shape[1])), np.zeros(len(self.rows))
        for held_out, model in folds:
            tested = np.flatnonzero(np.isin(self.rows, held_out))
            values[tested], evidence[tested] = model(tested)
        if len(folds) < 2:
            return Scores(values, evidence)
        # Short text pushes the final model further than the folds' models, which learned from
        # fewer users. How much further shows on the users whom both have learned from.
        learned = np.array([~np.isin(self.rows[cut], held_out) for held_out, _ in folds])
        for shares, (_, model) in zip(learned / learned.sum(axis=0), folds, strict=True):
            drift -= shares[:, None] * model(cut).values
        for length in np.unique(self.lengths[cut]):
            values[self.lengths == length] += drift[self.lengths[cut] == length].mean(axis=0)
        return Scores(values, evidence)


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    # At random, because every k-th row may be of one class.
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _scrambled(post: str) -> int:
    return zlib.crc32(post.encode())


def _excerpt(posts: list[str], share: float) -> list[str]:
    """Return the first posts that hold about this share of the text."""
    room = share * sum(map(len, posts))
    if posts and len(posts[0]) > _LONGEST_KEPT_WHOLE * room:
        # It ends after a word or, without spaces, after any character.
        end = posts[0].find(" ", int(room), int(room) + _LONGEST_WORD)
        return [posts[0][: end if end > 0 else int(room) + 1]]
    ends = np.cumsum(list(map(len, posts)))
    return posts[: 1 + abs(ends - room).argmin()] if posts else []
