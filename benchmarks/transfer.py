"""What a prior is worth to a small site: python -m benchmarks.transfer FORUM REDDIT.

Training users are drawn from three quarters of one site, and every model is scored on the other
quarter, which was kept out of all tuning. The prior has all of the other site's users.
"""

import sys

import numpy as np
from sklearn.frozen import FrozenEstimator

from benchmarks.common import folds, header, row, take
from mbtikit import MBTIClassifier
from mbtikit.datasets import load_users

# Training users (None is all), and how many times they are drawn.
DRAWS = {50: 10, 150: 10, None: 1}
USELESS_PRIORS_USERS = 600


def main(*paths):
    forum, reddit = (load_users(path, return_X_y=True) for path in paths)
    rng = np.random.default_rng(0)
    header("site", "users", "alone", "prior alone", "both", "gain", "gain with a useless prior")
    for site, (X, y), (other_X, other_y) in [("forum", forum, reddit), ("Reddit", reddit, forum)]:
        prior = MBTIClassifier().fit(other_X, other_y)
        some = rng.permutation(len(other_y))[:USELESS_PRIORS_USERS]
        useless = MBTIClassifier().fit(take(other_X, some), other_y[rng.permutation(some)])
        pool, test = folds(y)[0]
        tested = take(X, test), y[test]
        of_prior = 100 * prior.score(*tested)
        for n_users, n_draws in DRAWS.items():
            scores = [
                [
                    MBTIClassifier(prior=start).fit(take(X, drawn), y[drawn]).score(*tested)
                    for start in (None, FrozenEstimator(prior), FrozenEstimator(useless))
                ]
                for drawn in (rng.permutation(pool)[:n_users] for _ in range(n_draws))
            ]
            alone, both, misled = 100 * np.transpose(scores)
            better = alone if alone.mean() > of_prior else of_prior
            means = (f"{np.mean(each):.1f}" for each in (alone, of_prior, both))
            row(site, n_users or len(pool), *means, gain(both - better), gain(misled - alone))


def gain(by_draw):
    """Give the mean, and its standard error over the draws."""
    error = f" ± {by_draw.std(ddof=1) / len(by_draw) ** 0.5:.1f}" if len(by_draw) > 1 else ""
    return f"{by_draw.mean():+.1f}{error}"


if __name__ == "__main__":
    main(*sys.argv[1:3])
