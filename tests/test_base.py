"""The examples of new methods, and the shape of the package that makes them short."""

import ast
from pathlib import Path
from typing import Literal

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold, cross_val_score

import mbtikit
from examples.new_linear_method import CentroidClassifier
from examples.new_neural_method import MaxPooledTransformerMD
from mbtikit.base import LinearClassifier, parameters
from mbtikit.inspection import explain, top_terms
from tests.estimators import PUBLIC

# Each may import only those before it.
LAYERS = ["_core", "_engine", "text", "meta", "classical", "neural", "base", "recipes", "metrics"]
LAYERS += ["datasets", "evaluation", "inspection", "cli", "__main__", "__init__"]


@pytest.fixture
def max_pooled(backbone):
    return MaxPooledTransformerMD(model_name=backbone(), precision="float32", verbose=0)


@pytest.mark.parametrize("kind", ["linear", "neural"])
def test_a_new_method_is_scored_explained_and_saved(kind, max_pooled, users, tmp_path):
    model = max_pooled if kind == "neural" else mbtikit.MultiTraitWrapper(CentroidClassifier())
    assert cross_val_score(model, *users[:2], cv=KFold(2)).min() > 0.85
    explanation = explain(model.fit(*users[:2]), ["the day", "a proof"])
    assert explanation.words.word[explanation.words.TF.idxmax()] == "proof"
    assert explanation.attention is None
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    np.testing.assert_array_equal(loaded.predict_proba(users[2]), model.predict_proba(users[2]))
    if kind == "linear":
        assert "party" in top_terms(model).query("letter == 'E'").term.tolist()


def test_a_pooling_module_is_seeded_used_and_trained(max_pooled, users):
    X, y, state = users[0][:40], users[1][:40], torch.get_rng_state()
    model = max_pooled.set_params(word_features=False, validation_fraction=None)
    untrained, again = (clone(model).set_params(max_epochs=0).fit(X, y) for _ in range(2))
    np.testing.assert_array_equal(untrained.transform(X), again.transform(X))
    assert torch.equal(torch.get_rng_state(), state)
    name = "pooling.project.weight"
    assert not np.array_equal(model.fit(X, y).weights_[name], untrained.weights_[name])
    # Without fusion, a maximum over two posts is the maximum of each one's.
    model.set_params(fusion_layers=0).fit(X, y)
    first, second, both = model.transform([X[0][:1], X[1][:1], X[0][:1] + X[1][:1]])
    np.testing.assert_allclose(both, np.maximum(first, second), atol=1e-4)
    with pytest.raises(ValueError, match=r"pooling must turn.*got \(2, 48\)"):
        model.set_params(pooling=torch.nn.Identity).fit(X, y)


@pytest.mark.parametrize(("name", "value"), [("depth", 1.5), ("mode", "c"), ("sizes", 3)])
def test_a_new_parameter_is_checked_against_its_annotation(name, value, users):
    @parameters
    class Method(LinearClassifier):
        depth: int | None = None
        mode: Literal["a", "b"] = "a"
        sizes: tuple[int, ...] = ()

    with pytest.raises(ValueError, match=f"Method's {name} must be"):
        Method(**{name: value}).fit(*users[:2])


@pytest.mark.parametrize("cls", PUBLIC.values())
def test_an_estimator_is_at_most_four_steps_from_scikit_learn_through_public_bases(cls):
    def steps(cls):
        return max((1 + steps(b) for b in cls.__bases__ if issubclass(b, BaseEstimator)), default=0)

    assert steps(cls) <= 4
    ours = {base for base in cls.__mro__ if base.__module__.startswith("mbtikit.")}
    assert {base.__name__ for base in ours} <= set(mbtikit.base.__all__)


def test_imports_run_one_way():
    root = Path(mbtikit.__file__).parent
    for path in root.rglob("*.py"):
        layer = path.relative_to(root).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("mbtikit."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), path
