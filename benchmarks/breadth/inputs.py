"""The shapes of input to time, all cut from one file."""

import string

import numpy as np

from benchmarks.common import take
from mbtikit.datasets import load_users, make_users

_CYRILLIC = "абцдефгхийклмнопярстужвьыз"
_TO_CYRILLIC = str.maketrans(string.ascii_letters, _CYRILLIC + _CYRILLIC.upper())

ONE_BY_ONE = "20 users, one a call"


class Inputs:
    def __init__(self, file):
        X, y = (
            load_users(file, return_X_y=True)
            if file
            else make_users(2000, n_posts=50, random_state=0)
        )
        order = np.random.default_rng(1).permutation(len(X))
        self.X, self.y = take(X, order), y[order]
        self.some = self.X[:200], self.y[:200]
        self.user = self.X[-1]

    def one_by_one(self, *calls):
        """Turn each call into twenty, since any one user may write unusual text."""
        return [lambda call=call: [call([user]) for user in self.X[-20:]] for call in calls]

    def shapes(self, n_users=200, everyone=False):
        """Return (X, y) by name, each with about as much text as `n_users` users."""
        X, y, posts = self.X[:n_users], self.y[:n_users], [p for user in self.X for p in user]
        n_prolific = max(n_users // 20, 1)
        return {
            f"{n_users} users": (X, y),
            "1,000 posts a user": (
                [posts[i * 1000 :][:1000] for i in range(n_prolific)],
                y[:n_prolific],
            ),
            "one essay a user": ([[" ".join(user)] for user in X], y),
            "Cyrillic": ([[post.translate(_TO_CYRILLIC) for post in user] for user in X], y),
        } | ({f"all {len(self.X):,} users": (self.X, self.y)} if everyone else {})
