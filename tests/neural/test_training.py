import tempfile

import numpy as np
import pytest
import torch
from sklearn.base import clone

from mbtikit import TRAITS, LSTMClassifier, TransformerMDClassifier
from mbtikit._engine import cache, devices
from mbtikit._engine.trainer import Trainer
from mbtikit._engine.transformer import TransformerNetwork


@pytest.fixture
def model(backbone):
    return TransformerMDClassifier(
        model_name=backbone(),
        word_features=False,
        patience=3,
        max_epochs=2,
        device="cpu",
        verbose=0,
    )


@pytest.fixture
def train(users):
    return users[0][:60], users[1][:60]


def script_scores(monkeypatch, scores):
    """Dictate each epoch's validation score; return the weights that each epoch ended with."""
    record, snapshots = Trainer._record, []

    def scripted(self, epoch, *others):
        record(self, epoch, *others)
        self.history[-1]["validation_f1"] = scores[epoch]
        snapshots.append(self.network.arrays()["layer2.expand.weight"].copy())

    monkeypatch.setattr(Trainer, "_record", scripted)
    return snapshots


def test_history_has_each_trait_and_the_probe(model, train):
    history = model.fit(*train).history_
    assert [record["epoch"] for record in history] == [0, 1, 2]
    for record in history:
        by_trait = [record[f"validation_f1_{trait}"] for trait in TRAITS]
        assert record["validation_f1"] == pytest.approx(np.mean(by_trait))


@pytest.mark.parametrize(
    ("scores", "best", "last"), [([0.5, 0.7, 0.6, 0.6, 0.9], 1, 3), ([0.7, 0.6, 0.6, 0.9], 0, 2)]
)
def test_stops_early_and_keeps_the_best_epoch(model, train, monkeypatch, scores, best, last):
    snapshots = script_scores(monkeypatch, scores)
    model.set_params(max_epochs=9, patience=2, validation_fraction=0.3).fit(*train)
    assert (model.best_epoch_, model.history_[-1]["epoch"]) == (best, last)
    np.testing.assert_array_equal(model.weights_["layer2.expand.weight"], snapshots[best])
    assert not np.array_equal(snapshots[best], snapshots[last])


def test_a_few_validation_users_do_not_choose_the_epoch(model, train, monkeypatch):
    script_scores(monkeypatch, [0.9, 0.5, 0.5])
    assert model.fit(*train).best_epoch_ == 2


def test_only_the_unfrozen_layers_change(model, train):
    model.set_params(validation_fraction=None)
    start = clone(model).set_params(max_epochs=0).fit(*train).weights_
    changed = {
        name.partition(".")[0]
        for name, array in model.fit(*train).weights_.items()
        if not np.array_equal(array, start[name])
    }
    assert changed - {"standard"} == {"layer1", "layer2", "attention", "memory", "head"}


def test_accumulating_under_a_token_budget_changes_nothing(model, train, monkeypatch):
    model.set_params(precision="float32")
    model.set_params(validation_fraction=None, head_init="random", learning_rate=1e-3, dropout=0.0)
    results = []
    for budget in (10**6, 200):
        monkeypatch.setattr(devices, "_CPU_TOKENS", budget)
        results.append(model.fit(*train).predict_trait_proba(train[0]))
    np.testing.assert_allclose(*results, atol=1e-3)
    assert model.history_[1]["train_loss"] < model.history_[0]["train_loss"] - 0.01


def test_frozen_layers_run_once_a_post(model, train, monkeypatch):
    lower, windows = TransformerNetwork._lower_states, []

    def counting(self, batch):
        windows.extend(batch.windows)
        return lower(self, batch)

    monkeypatch.setattr(TransformerNetwork, "_lower_states", counting)
    model.set_params(class_weight=None, head_init="random").fit(*train)
    assert sorted(windows) == list(range(len(model._corpus(model.read(train[0])).lengths)))


def test_the_cache_spills_to_disk_then_gives_way(model, train, monkeypatch, tmp_path):
    def probabilities():
        return model.fit(*train).predict_trait_proba(train[0])

    model.set_params(validation_fraction=None)
    in_memory = probabilities()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(cache.MemoryCache, "__init__", None)
    np.testing.assert_array_equal(probabilities(), in_memory)
    assert not list(tmp_path.iterdir())
    full = cache.shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(cache.shutil, "disk_usage", lambda path: full)
    monkeypatch.setattr(cache.DiskCache, "__init__", None)
    np.testing.assert_allclose(probabilities(), in_memory, atol=0.02)


@pytest.mark.parametrize("told_by", ["groups", "copies"])
def test_an_author_stays_on_one_side_of_the_validation_split(told_by):
    # The labels are arbitrary, so only an author who is on both sides can be told.
    authors = np.tile(np.arange(80), 4)
    y = np.random.default_rng(0).integers(2, size=80)[authors]
    model = LSTMClassifier(embedding_size=16, hidden_size=16, validation_fraction=0.25, verbose=0)
    model.set_params(head_init="random", learning_rate=0.03, max_epochs=4, batch_size=48)
    names = [f"name{author}" for author in authors]
    distinct = [f"{name} word{row // 80}" for row, name in enumerate(names)]
    honest = (names, y) if told_by == "copies" else (distinct, y, None, authors)
    assert model.fit(*honest).history_[-1]["validation_f1"] < 0.75
    assert model.fit(distinct, y).history_[-1]["validation_f1"] > 0.9


def test_a_non_finite_loss_is_an_error(model, train):
    with pytest.raises(FloatingPointError, match="learning_rate"):
        model.set_params(learning_rate=1e30).fit(*train)
    assert not hasattr(model, "backbone_")


def test_trains_under_no_grad(model, train):
    with torch.no_grad():
        history = model.set_params(head_init="random", learning_rate=1e-3).fit(*train).history_
    assert history[1]["train_loss"] < history[0]["train_loss"] - 0.01
