import inspect

import numpy as np
import pytest
from sklearn.base import clone

from mbtikit import TYPES, MultiTraitWrapper, recipes
from mbtikit.datasets import make_users
from tests.markers import needs_nltk_data

_SMALL = {"subword_logistic": {"embedder__buckets": 2000, "embedder__epochs": 40, "C": 1e6}}
_BRISK = {"learning_rate": 0.003, "max_epochs": 7, "batch_size": 12, "dropout": 0.0, "verbose": 0}
_NEED_NLTK = ("softmax", "naive_bayes", "regularized_svm")
_WRAPPED = ("tfidf_svm", "tfidf_xgboost", "naive_bayes", "regularized_svm", "lstm")


def test_all_lists_every_recipe():
    functions = inspect.getmembers(recipes, inspect.isfunction)
    assert sorted(recipes.__all__) == [name for name, _ in functions if not name.startswith("_")]


@pytest.mark.parametrize("name", recipes.__all__)
def test_builds_clones_and_masks_unless_told_not_to(name):
    def masks(estimator):
        params = clone(estimator).get_params().items()
        return {v for k, v in params if k.endswith("mask") and "normalizer" not in k} - {
            "auto",
            None,
        }

    recipe = getattr(recipes, name)
    assert masks(recipe()) == {"types"}
    assert masks(recipe(mask=None)) == set()
    assert isinstance(recipe(), MultiTraitWrapper) == (name in _WRAPPED)
    with pytest.raises(ValueError, match="misspelt"):
        recipe(misspelt=1)


@pytest.mark.parametrize("recipe", [recipes.subword_logistic, recipes.glove_lstm_mean])
def test_absent_vectors_matter_only_to_fit(recipe):
    model = clone(recipe("absent.bin"))
    with pytest.raises(FileNotFoundError, match=r"absent\.bin"):
        model.fit(["aa", "bb"], [0, 1])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_nltk_data] * (name in _NEED_NLTK))
        for name in recipes.__all__
    ],
)
def test_learns_the_planted_signal(name, backbone, tmp_path):
    recipe = getattr(recipes, name)
    model = recipe(**_SMALL.get(name, {}))
    if "lstm" in name:
        sizes = {"embedding_size": 16, "hidden_size": 24, "n_layers": 1, "post_vector": "mean"}
        model = recipe(**sizes, **_BRISK | {"learning_rate": 0.02, "max_epochs": 12})
    if name == "glove_lstm_mean":
        (tmp_path / "glove.txt").write_text("the" + " 0.1" * 16)
        model.set_params(vectors=tmp_path / "glove.txt")
    if model_name := model.get_params().get("model_name"):
        model.set_params(model_name=backbone("xlnet" if "xlnet" in model_name else "bert"))
        model.set_params(**_BRISK, max_length=32 if "concat" in name else 18)
    if name == "gru_mla_bert":
        model.set_params(hidden_size=24, learning_rate=0.02)
    X, y = make_users(1500, n_posts=3, signal=0.8, random_state=0)
    # About as many of each type, since the papers did not weight the classes.
    rows = np.concatenate([np.flatnonzero(y == code)[:24] for code in TYPES])
    X, y = [X[row] for row in rows], y[rows]
    assert model.fit(X[::2] + X[1::4], [*y[::2], *y[1::4]]).score(X[3::4], y[3::4]) > 0.65
