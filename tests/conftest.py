import functools
import os
from pathlib import Path

import pytest

from mbtikit.datasets import make_users
from tests import estimators

_SHARED_NLTK_DATA = Path(__file__).parents[2] / "shared" / "nltk_data"
if _SHARED_NLTK_DATA.is_dir():
    os.environ.setdefault("NLTK_DATA", str(_SHARED_NLTK_DATA))


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Return a function that gives the folder of a tiny random model of an architecture."""

    @functools.cache
    def folder(kind="bert"):
        from tests.tiny_models import build_backbone

        return build_backbone(kind, tmp_path_factory.mktemp(kind))

    return folder


@pytest.fixture(scope="session")
def users():
    """Training users and labels, then test users and labels, with a strong signal."""
    X, y = make_users(260, n_posts=6, signal=0.4, random_state=0)
    return X[:180], y[:180], X[180:], y[180:]


@pytest.fixture(scope="session")
def fit_once(backbone, users):
    """Return a function that gives a case's estimator, fitted on `users`. Do not change it."""

    def fit(case):
        model = estimators.build(case, backbone)
        return model.fit(users[0], estimators.labels_for(model, users[1]))

    return functools.cache(fit)
