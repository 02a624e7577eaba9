import inspect

import pytest
from sklearn.base import clone

from mbtikit import MultiTraitWrapper, recipes
from tests.markers import needs_nltk_data

_SMALL = {"subword_logistic": {"embedder__buckets": 2000, "embedder__epochs": 40, "C": 1e6}}
_NEED_NLTK = ("softmax", "naive_bayes", "regularized_svm")
_WRAPPED = ("tfidf_svm", "tfidf_xgboost", "naive_bayes", "regularized_svm")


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


def test_absent_vectors_matter_only_to_fit():
    model = clone(recipes.subword_logistic("absent.bin"))
    with pytest.raises(FileNotFoundError, match=r"absent\.bin"):
        model.fit(["aa", "bb"], [0, 1])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_nltk_data] * (name in _NEED_NLTK))
        for name in recipes.__all__
    ],
)
def test_learns_the_planted_signal(name, users):
    model = getattr(recipes, name)(**_SMALL.get(name, {}))
    assert model.fit(*users[:2]).score(*users[2:]) > 0.65
