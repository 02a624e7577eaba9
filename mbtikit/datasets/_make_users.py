"""Made-up users whose choice of words depends on their type."""

from itertools import pairwise

import numpy as np

from mbtikit._core import rules
from mbtikit._core.estimator import random_generator
from mbtikit._core.mbti import letters_of
from mbtikit._core.ragged import offsets_of

# The shares of E, S, T and J among the 8,675 users of the full forum data set.
_FIRST_LETTER_SHARES = (0.23, 0.14, 0.46, 0.40)
_MEAN_WORDS_PER_POST = 27
_LONGEST_POST = 150

# For each trait, the cue words of its second letter and of its first.
_CUES = np.array(
    """
    quiet alone reading solitude library        party friends crowd dancing festival
    theory imagine abstract universe metaphor   tools garage cooking football engine
    feelings kindness heart hug caring          logic argument evidence analysis proof
    maybe wander random whenever improvise      schedule deadline plan organized checklist
    """.split()  # noqa: SIM905
).reshape(4, 2, -1)
_COMMON_WORDS = np.array(
    """
    the I to and a of it that you is in my but for have with be not this was on so are me if like
    just as or about they what do can at we think when people all would know because one really
    more out some get up an there how from time your them very much well also good things then
    too other see way been had will only make something say even want now never always go lot
    life who most someone than by thing being still sure work actually find any where going pretty
    school person year day those usually first could back take why over though here said into long
    after new little same did while better around few use look best thought try read tell give
    music movie weekend morning coffee city train house water dinner game song picture phone
    window summer winter street garden story dog cat brother sister teacher office road river
    """.split()  # noqa: SIM905
)


def make_users(
    n_users: int = 200,
    *,
    n_posts: int = 20,
    signal: float = 0.1,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[list[list[str]], np.ndarray]:
    """Make up users with a planted signal, for examples and tests.

    Types are as skewed as in the full forum data set, and posts are about as long. The text is
    common words in random order, with cue words for each trait; no one names a type. Scores on
    it say nothing about real people.

    Parameters
    ----------
    n_users : int, default=200
        Number of users. With two or more, both letters of every trait occur.
    n_posts : int, default=20
        Most posts of a user; each has between half as many and this many.
    signal : float, default=0.1
        Share of words that are cues. Nine in ten cues belong to the user's own letter.
    random_state : int, RandomState or None, default=None
        Seed.

    Returns
    -------
    X : list of list of str
        Each user's posts.
    y : ndarray of str
        Each user's type.

    Examples
    --------
    >>> X, y = make_users(n_users=50, random_state=0)
    >>> len(X), y.shape
    (50, (50,))
    """
    rules.integer(1).check("n_users", n_users)
    rules.integer(1).check("n_posts", n_posts)
    rules.FRACTION.check("signal", signal)
    rules.RANDOM_STATE.check("random_state", random_state)
    rng = random_generator(random_state)
    poles = np.column_stack(
        [rng.permutation(n_users) < max(round(s * n_users), 1) for s in _FIRST_LETTER_SHARES]
    ).astype(int)
    # Word frequencies follow Zipf's law.
    cumulative = np.cumsum(1 / np.arange(3, len(_COMMON_WORDS) + 3))
    X = [_posts(user, n_posts, signal, cumulative / cumulative[-1], rng) for user in poles]
    return X, np.array(["".join(letters) for letters in letters_of(poles)])


def _posts(
    poles: np.ndarray, n_posts: int, signal: float, cumulative: np.ndarray, rng: np.random.Generator
) -> list[str]:
    count = rng.integers((n_posts + 1) // 2, n_posts + 1)
    lengths = np.clip(rng.gamma(2.5, _MEAN_WORDS_PER_POST / 2.5, count), 1, _LONGEST_POST)
    offsets = offsets_of(lengths.astype(int))
    words = _COMMON_WORDS[np.searchsorted(cumulative, rng.random(offsets[-1]))].astype(object)
    places = np.flatnonzero(rng.random(len(words)) < signal)
    trait = rng.integers(len(poles), size=len(places))
    pole = poles[trait] ^ (rng.random(len(places)) < 0.1)
    words[places] = _CUES[trait, pole, rng.integers(_CUES.shape[2], size=len(places))]
    posts = (" ".join(words[start:stop]) for start, stop in pairwise(offsets))
    return [f"{post[0].upper()}{post[1:]}." for post in posts]
