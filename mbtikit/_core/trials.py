"""The texts on which `fit` tries a model: held-out users, whole and cut short."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from mbtikit._core.calibration import Scores
from mbtikit._core.ragged import fingerprints_of, offsets_of, ranges, strings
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
        chosen = users.take(cut)
        shuffled = chosen.sorted(fingerprints_of(chosen.posts))
        parts = [rows, *[cut] * (len(TEXT_SHARES) - 1)]
        lengths = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return cls(np.concatenate(parts), lengths), _excerpts(shuffled, np.array(TEXT_SHARES[1:]))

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
        is_cut = self.lengths > 0
        drift = final(cut := np.flatnonzero(is_cut)).values.astype(np.float64)
        values, evidence = np.zeros((len(self.rows), drift.shape[1])), np.zeros(len(self.rows))
        tested_by_fold = [np.isin(self.rows, held_out) for held_out, _ in folds]
        n_learned = np.maximum(sum(~is_tested[cut] for is_tested in tested_by_fold), 1)
        for is_tested, (_, model) in zip(tested_by_fold, folds, strict=True):
            scores = model(scored := np.flatnonzero(is_tested | is_cut))
            values[is_tested], evidence[is_tested] = (part[is_tested[scored]] for part in scores)
            # Short text pushes the final model further than the folds' models, which learned from
            # fewer users. How much further shows on the users whom both have learned from.
            drift -= (~is_tested[cut] / n_learned)[:, None] * scores.values[is_cut[scored]]
        if len(folds) < 2:
            return Scores(values, evidence)
        for length in np.unique(self.lengths[cut]):
            values[self.lengths == length] += drift[self.lengths[cut] == length].mean(axis=0)
        return Scores(values, evidence)


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    # At random, because every k-th row may be of one class.
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _excerpts(users: Users, shares: np.ndarray) -> Users:
    """Return, for one share after another, each user's first posts that hold about that much."""
    ends = offsets_of(pc.utf8_length(users.posts).to_numpy())
    rooms = np.outer(shares, np.diff(ends[users.offsets])).ravel()
    firsts = np.tile(users.offsets[:-1], len(shares))
    middles = (ends[:-1] + ends[1:]) / 2
    counts = np.maximum(middles.searchsorted(ends[firsts] + rooms) - firsts, 1) * (rooms > 0)
    posts = users.posts.take(ranges(firsts, counts))
    post_rooms = np.repeat(rooms, counts)
    is_long = pc.utf8_length(posts).to_numpy() > _LONGEST_KEPT_WHOLE * post_rooms
    starts = map(_start_of, posts.filter(is_long).to_pylist(), post_rooms[is_long].astype(int))
    return Users(pc.replace_with_mask(posts, is_long, strings(list(starts))), offsets_of(counts))


def _start_of(post: str, size: int) -> str:
    """Cut a post after a word or, without spaces, after any character."""
    end = post.find(" ", size, size + _LONGEST_WORD)
    return post[: end if end > 0 else size + 1]
