import functools
import os
from pathlib import Path

import pytest

from mbtikit.datasets import make_users
from tests import estimators  # noqa: F401  (loads the public classes, whose doctests then run)
from tests.tiny_models import build_backbone

_SHARED_NLTK_DATA = Path(__file__).parents[2] / "shared" / "nltk_data"
if _SHARED_NLTK_DATA.is_dir():
    os.environ.setdefault("NLTK_DATA", str(_SHARED_NLTK_DATA))


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Return a function that gives the folder of a tiny random model of an architecture."""
    return functools.cache(lambda kind="bert": build_backbone(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(scope="session")
def users():
    """Training users and labels, then test users and labels, with a strong signal."""
    X, y = make_users(260, n_posts=6, signal=0.4, random_state=0)
    return X[:180], y[:180], X[180:], y[180:]
