"""Mix a network's log-odds with those of `MBTIClassifier`, which errs on other users."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.base import clone

from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import skill
from mbtikit._core.users import Users
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.neural._material import HeldOut, Material

#: The words' share where nothing says otherwise; on forum and Reddit users, about the best.
USUAL_WORD_SHARE = 0.7
# That belief weighs as much as this many held-out authors.
_AUTHORS_BEHIND_THE_USUAL = 200
_SHARES = np.linspace(0, 1, 21)


def mixed(network: Scores, words: np.ndarray, word_share: float) -> Scores:
    return network._replace(values=(1 - word_share) * network.values + word_share * words)


def fit_words(
    template: MBTIClassifier, users: Users, material: Material, chosen: np.ndarray
) -> MBTIClassifier:
    """Fit a clone on some rows of `material`, whose text it reads from `users`."""
    rows, y = material.rows.take(chosen), material.target.take(chosen)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every training user")  # the network has said so
        return clone(template).fit(users.take(chosen), y, rows.weights, rows.groups)


def best_mix(
    words_from: Callable[[np.ndarray], MBTIClassifier],
    users: Users,
    material: Material,
    network: HeldOut,
) -> tuple[float, Scores]:
    """Return the words' share under which held-out scores best follow the labels, and those."""
    trials, excerpts, scores, folds = network
    texts = users.take(trials.whole_rows).followed_by(excerpts)
    words = np.zeros(scores.values.shape)
    for train, test in folds:
        tested = np.flatnonzero(np.isin(trials.rows, test))
        words[tested] = words_from(train).assess(texts.take(tested)).outputs
    target, rows = material.target, material.rows
    skills = [skill(trials, mixed(scores, words, share), target, rows) for share in _SHARES]
    weights = rows.take(trials.whole_rows).n_authors, _AUTHORS_BEHIND_THE_USUAL
    share = float(np.average([_SHARES[np.argmax(skills)], USUAL_WORD_SHARE], weights=weights))
    return share, mixed(scores, words, share)
