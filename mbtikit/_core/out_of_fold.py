"""Score held-out training users, whole and cut short, so that a model can be calibrated."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from mbtikit._core.ragged import fingerprints_of, offsets_of, ranges, strings
from mbtikit._core.users import Users, take_rows

#: The share of a user's text that is kept, from the whole down to about one post in fifty.
TEXT_SHARES = (1, 1 / 6, 1 / 36)
# With this many, the mean score at a length is known to a twentieth of the scores' spread.
_MOST_USERS_CUT = 400
_MOST_USERS_SCORED = 10_000
# Posts begin and end in their own ways, so one is cut only if it is this many times too long.
_LONGEST_KEPT_WHOLE = 3
_LONGEST_WORD = 20


#: A fitted model, as a function from features to its (texts, outputs) raw scores.
type Scorer = Callable[[Any], np.ndarray]


class HeldOutScores(NamedTuple):
    """The scores of `CalibrationTexts`, each from a model that never saw the text's author."""

    rows: np.ndarray
    levels: np.ndarray
    values: np.ndarray
    evidence: np.ndarray

    def where(self, is_kept: np.ndarray) -> HeldOutScores:
        return HeldOutScores(*(part[is_kept] for part in self))

    def whole(self) -> HeldOutScores:
        """Return the scores of the users' whole texts."""
        return self.where(self.levels == 0)


class CalibrationTexts(NamedTuple):
    """Some training users' whole texts, and then `excerpts` of those.

    Text ``i`` is ``TEXT_SHARES[levels[i]]`` of what training row ``rows[i]`` wrote, so level 0 is
    the whole.
    """

    rows: np.ndarray
    levels: np.ndarray
    excerpts: Users

    @classmethod
    def of(cls, users: Users, rows: np.ndarray | None = None) -> CalibrationTexts:
        """Draw on the given `rows` of the users, or on all."""
        rows = _sample(np.arange(len(users)) if rows is None else rows, _MOST_USERS_SCORED)
        cut = _sample(rows, _MOST_USERS_CUT)
        # The posts are a set, so their order here follows their text alone.
        chosen = users.take(cut)
        shuffled = chosen.sorted(fingerprints_of(chosen.posts))
        parts = [rows, *[cut] * (len(TEXT_SHARES) - 1)]
        levels = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return cls(np.concatenate(parts), levels, _excerpts(shuffled, np.array(TEXT_SHARES[1:])))

    @property
    def whole_rows(self) -> np.ndarray:
        return self.rows[self.levels == 0]

    def as_users(self, users: Users) -> Users:
        """Return every text, given the training `users`."""
        return users.take(self.whole_rows).followed_by(self.excerpts)

    def score_out_of_fold(
        self,
        features: Any,
        evidence: np.ndarray,
        n_outputs: int,
        folds: Sequence[tuple[np.ndarray, Scorer]],
        final: Scorer | None = None,
    ) -> HeldOutScores:
        """Score each text's `features` with the model of the fold that tests its row.

        A fold is its test rows and its model. A text that no fold tests gets no evidence. Given
        the `final` model, the excerpts' scores are moved to where that one would put them.
        """
        values, is_tested = np.zeros((len(self.rows), n_outputs)), np.zeros(len(self.rows), bool)
        for test, model in folds:
            if len(tested := np.flatnonzero(np.isin(self.rows, test))):
                values[tested], is_tested[tested] = model(take_rows(features, tested)), True
        if final and len(folds) > 1:
            values += self._drift(features, folds, final)[self.levels]
        return HeldOutScores(self.rows, self.levels, values, evidence * is_tested)

    def _drift(
        self, features: Any, folds: Sequence[tuple[np.ndarray, Scorer]], final: Scorer
    ) -> np.ndarray:
        """Return, for each level, how much higher the final model scores than the folds' do.

        Shortening a text shifts the final model's score more than theirs, as they learned from
        fewer users. The difference is estimated on users that both were trained on.
        """
        cut = np.flatnonzero(self.levels)
        excerpts = take_rows(features, cut)
        learned_by_fold = [~np.isin(self.rows[cut], test) for test, _ in folds]
        n_models, gaps = np.maximum(sum(learned_by_fold), 1), final(excerpts).astype(np.float64)
        for is_learned, (_, model) in zip(learned_by_fold, folds, strict=True):
            gaps -= (is_learned / n_models)[:, None] * model(excerpts)
        means = [gaps[self.levels[cut] == n].mean(axis=0) for n in range(1, len(TEXT_SHARES))]
        return np.vstack([0 * means[0], *means])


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
