"""Validation users of one's own, warm starts, callbacks and vectors, in every neural estimator."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import FitCallback, ScoringMonitor
from sklearn.model_selection import GridSearchCV

from mbtikit import (
    LSTMClassifier,
    MBTIClassifier,
    MultiTraitWrapper,
    TransformerMDClassifier,
    recipes,
)
from mbtikit._core.mbti import poles_of
from mbtikit._engine.trainer import Trainer
from mbtikit.datasets import make_users
from mbtikit.neural._transformer_md import USUAL_WORD_SHARE
from tests.estimators import CLASSIFIERS, build

every_network = pytest.mark.parametrize("case", [c for c in CLASSIFIERS if c.endswith("-cpu")])
X, Y = make_users(70, n_posts=2, signal=0.4, random_state=5)
TRAIN, VALIDATION = (X[:40], Y[:40]), {"X_val": X[40:], "y_val": Y[40:]}


@pytest.fixture
def model(case, backbone):
    return build(case, backbone).set_params(max_epochs=1, max_length=24, truncate=True)


@pytest.fixture
def fused(backbone):
    return TransformerMDClassifier(model_name=backbone(), precision="float32", verbose=0)


class StopAfter(FitCallback):
    def __init__(self, epochs):
        self.epochs, self.logged = epochs, []

    def on_fit_task_end(self, estimator, context):
        if context.task_name == "epoch":
            self.logged.append(estimator.history_[-1])
        return len(self.logged) == self.epochs


@every_network
def test_given_validation_users_are_scored_but_never_learned_from(model):
    right = clone(model).set_params(head_init="random").fit(*TRAIN, **VALIDATION)
    wrong = clone(right).fit(*TRAIN, X_val=X[40:], y_val=Y[:39:-1])
    assert right.history_[-1]["validation_loss"] != wrong.history_[-1]["validation_loss"]
    np.testing.assert_array_equal(right.transform(X[:5]), wrong.transform(X[:5]))
    alone = clone(right).set_params(validation_fraction=None).fit(*TRAIN)
    np.testing.assert_array_equal(right.transform(X[:5]), alone.transform(X[:5]))
    # The training users' labels, on the other hand, do shape the vectors.
    assert not np.array_equal(alone.fit(X[:40], Y[39::-1]).transform(X[:5]), right.transform(X[:5]))


def test_validation_labels_take_every_form_of_y():
    def loss(y, y_val, **params):
        model = LSTMClassifier(max_epochs=1, head_init="random", verbose=0, **params)
        return model.fit(X[:40], y, X_val=X[40:], y_val=y_val).history_[-1]["validation_loss"]

    table = pd.DataFrame(poles_of(Y), columns=list("abcd"))
    assert loss(table[:40], table[40:][list("dcba")]) == pytest.approx(loss(Y[:40], Y[40:]))
    two = np.where(table.c, "INTP", "INFP")
    assert loss(two[:40], two[40:], multiclass=True) == loss(table.c[:40], table.c[40:])


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"X_val": X[40:]}, "together"),
        ({"X_val": X[40:], "y_val": ["a"]}, "30 users, but y_val"),
        ({"X_val": X[40:42], "y_val": ["a", "c"]}, "y lacks"),
        ({"X_val": [X[50], X[3][::-1]], "y_val": ["a", "b"]}, "row 1.*in X too"),
    ],
)
def test_bad_validation_users_are_refused(validation, message):
    with pytest.raises(ValueError, match=message):
        LSTMClassifier(max_epochs=1).fit(X[:40], ["a", "b"] * 20, **validation)


@every_network
def test_a_loaded_model_trains_on_from_its_weights(model):
    model.set_params(validation_fraction=None).fit(*TRAIN)
    before = model.transform(X[:5])
    loaded = pickle.loads(pickle.dumps(model)).set_params(warm_start=True)
    still = copy.deepcopy(loaded).set_params(learning_rate=1e-12).fit(X[30:], Y[30:])
    np.testing.assert_allclose(still.transform(X[:5]), before, atol=1e-5)
    loaded.set_params(max_epochs=2, learning_rate=0.01).fit(X[30:], Y[30:])
    assert [record["epoch"] for record in loaded.history_][-3:] == [1, 2, 3]
    assert loaded.best_epoch_ == 3
    assert not np.allclose(loaded.transform(X[:5]), before, atol=1e-3)


def test_a_warm_start_keeps_its_validation_users_unseen_and_may_unfreeze(fused):
    fused.set_params(max_epochs=0, validation_fraction=0.4).fit(X, Y)
    fused.set_params(warm_start=True, max_epochs=1, learning_rate=1e-12, frozen_layers=0).fit(X, Y)
    probe, warm = (record["validation_loss"] for record in fused.history_)
    assert warm == pytest.approx(probe, abs=0.01)
    assert fused.frozen_layers_ == 0


def test_a_warm_start_on_a_few_users_keeps_the_words_and_validates_on_none_it_knows(fused):
    X, Y = make_users(70, n_posts=6, random_state=0)
    fused.set_params(max_epochs=1, validation_fraction=0.4).fit(X, Y)
    words = fused.words_
    fused.set_params(warm_start=True, random_state=1).fit(X[:20], Y[:20])
    assert fused.words_ is words
    assert "validation_loss" in fused.history_[0]
    assert "validation_loss" not in fused.history_[-1]
    with pytest.raises(ValueError, match="earlier fit learned from 10 users of X_val"):
        fused.fit(X[:20], Y[:20], X_val=X[20:30], y_val=Y[20:30])


def test_a_warm_start_refuses_another_architecture_or_other_labels(fused):
    fused.set_params(max_epochs=1, warm_start=True).fit(*TRAIN)
    with pytest.raises(ValueError, match="earlier fit's labels"):
        fused.fit(X, poles_of(Y))
    with pytest.raises(ValueError, match="cannot change pooling"):
        fused.set_params(pooling="cls_mean").fit(*TRAIN)


@every_network
def test_a_callback_logs_each_epoch_and_stops_the_fit(model):
    callback = StopAfter(2)
    model.set_params(max_epochs=9, patience=None).set_callbacks(callback).fit(*TRAIN)
    assert [record["epoch"] for record in callback.logged] == [1, 2]
    assert callback.logged[-1] == model.history_[-1]
    assert b"StopAfter" not in pickle.dumps(model)


def test_scikit_learns_monitor_scores_each_epoch(fused):
    monitor = ScoringMonitor(scoring_train="accuracy")
    fused.set_params(max_epochs=2).set_callbacks(monitor).fit(*TRAIN, np.ones(len(TRAIN[0])))
    scores = monitor.get_logs().train_scores_as_pandas.query("task_name == 'epoch'").accuracy
    assert len(scores) == 2
    assert scores.min() > 0.5


def test_the_monitor_is_given_the_validation_users(fused):
    monitor = ScoringMonitor(scoring_val="accuracy")
    with config_context(enable_metadata_routing=True):
        fused.set_params(max_epochs=2, patience=None).set_callbacks(monitor)
        fused.fit(*TRAIN, **VALIDATION)
    scores = monitor.get_logs().val_scores_as_pandas.set_index("task_name").accuracy
    assert scores.index.value_counts().to_dict() == {"epoch": 2, "fit": 1}
    assert scores["fit"] == np.mean(fused.predict(X[40:]) == Y[40:])


def test_weights_are_routed_to_a_network_inside_a_wrapped_search():
    network = LSTMClassifier(embedding_size=4, hidden_size=4, max_epochs=1, verbose=0)
    model = MultiTraitWrapper(GridSearchCV(network, {"dropout": [0]}, cv=2, error_score="raise"))
    even, uneven = np.ones(len(TRAIN[0])), np.arange(1.0, len(TRAIN[0]) + 1)
    first, second = (model.fit(*TRAIN, w).predict_trait_proba(X[40:]) for w in (even, uneven))
    assert abs(first - second).max() > 0.01


def test_the_bar_shows_the_validation_f1(fused, monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.std.tqdm.set_postfix", lambda bar, **values: shown.append(values))
    history = fused.set_params(max_epochs=1).fit(*TRAIN).history_
    assert shown[0]["validation_f1"] == f"{history[0]['validation_f1']:.3f}"


@every_network
def test_the_vectors_are_what_the_heads_read(model):
    model.set_params(
        class_weight=None, **{"word_features": False} if hasattr(model, "word_features") else {}
    )
    weights, vectors = model.fit(*TRAIN).weights_, model.transform(X[:5])
    standard = vectors.reshape(5, -1, weights["head.weight"].shape[2]) - weights["standard.mean"]
    logits = np.einsum("uhw,hcw->uhc", standard / weights["standard.scale"], weights["head.weight"])
    expected = np.diff(logits + weights["head.bias"])[..., 0]
    np.testing.assert_allclose(logit(model.predict_trait_proba(X[:5])), expected, atol=1e-3)


def test_word_features_see_what_the_network_cannot(fused):
    # The network reads a post's first word alone.
    users, y = make_users(200, n_posts=4, signal=0.3, random_state=0)
    fused.set_params(max_length=3, truncate=True, max_epochs=0)
    alone = clone(fused).set_params(word_features=False).fit(users[:140], y[:140])
    assert alone.words_ is None
    assert (
        fused.fit(users[:140], y[:140]).score(users[140:], y[140:])
        > alone.score(users[140:], y[140:]) + 0.15
    )
    expected = MBTIClassifier().fit(users[:140], y[:140]).coef_
    assert np.corrcoef(fused.words_.coef_.ravel(), expected.ravel())[0, 1] > 0.9
    assert not recipes.transformer_md().word_features


def test_a_kept_probe_learns_from_the_validation_users_too(fused):
    fused.set_params(max_epochs=0, word_features=False)
    fewer, more = (clone(fused).set_params(validation_fraction=f).fit(X, Y) for f in (0.1, 0.5))
    first, second = (model.weights_["head.weight"][2].ravel() for model in (fewer, more))
    assert np.corrcoef(first, second)[0, 1] > 0.99
    assert np.corrcoef(first, more.first_heads_["head.weight"][2].ravel())[0, 1] < 0.95


def test_an_epoch_that_beats_the_probe_by_luck_ends_the_fit(fused, monkeypatch):
    record = Trainer._record

    def slightly_better(self, epoch, *others):
        record(self, epoch, *others)
        self.history[-1]["validation_f1"] = 0.7 + 0.01 * epoch

    monkeypatch.setattr(Trainer, "_record", slightly_better)
    fused.fit(*TRAIN, **VALIDATION)
    assert (fused.best_epoch_, len(fused.history_)) == (0, 2)


def test_the_words_lose_their_share_where_the_network_knows_better(fused):
    # No two users write the same word, but the network sees the pieces that words have in common.
    y = np.array(["a", "b"] * 150)
    users = [
        " ".join(f"{'xz'[n % 2]}{n}k{'xz'[n % 2]}{n + i}q" for i in range(3)) + " the"
        for n in range(300)
    ]
    fused.set_params(max_epochs=0, mask=None).fit(users, y)
    assert fused.word_share_ < USUAL_WORD_SHARE - 0.1
