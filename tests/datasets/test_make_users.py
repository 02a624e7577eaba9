import numpy as np
import pytest

from mbtikit import TypeMasker
from mbtikit._core.target import poles_of
from mbtikit.datasets import make_users


def test_skew_and_lengths_are_realistic():
    X, y = make_users(n_users=500, random_state=0)
    assert poles_of(y).mean(axis=0) == pytest.approx([0.23, 0.14, 0.46, 0.40])
    lengths = [len(post.split()) for posts in X for post in posts]
    assert 24 < np.mean(lengths) < 30
    assert min(lengths) < 5 < 70 < max(lengths)
    assert TypeMasker(mask="jargon").transform(X) == TypeMasker(mask=None).transform(X)


def test_the_seed_decides_the_users():
    first, again, other = (make_users(5, random_state=seed)[0] for seed in (0, 0, 1))
    assert first == again != other


def test_a_bad_argument_is_named():
    with pytest.raises(ValueError, match=r"n_users.*got 0"):
        make_users(0)
