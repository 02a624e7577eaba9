"""The LSTM and the hierarchical GRU against plain modules that see one unpadded post at a time."""

import numpy as np
import pytest
import torch
from torch import nn
from transformers import AutoModel

from mbtikit import HierarchicalGRUClassifier, LSTMClassifier
from mbtikit._engine.trainer import Trainer
from mbtikit.datasets import make_users
from tests.tiny_models import DEVICES

X, Y = make_users(12, n_posts=4, random_state=0)
QUICK = {
    "head_init": "random",
    "max_epochs": 1,
    "verbose": 0,
    "precision": "float32",
    "validation_fraction": None,
    "class_weight": "balanced",  # so that the probabilities are the network's own
}


def scrambled(model, prefixes):
    rng = np.random.default_rng(0)
    for name, array in model.weights_.items():
        if name.startswith(prefixes):
            array[...] = rng.normal(0, 0.3, array.shape)
    return {name: torch.tensor(array) for name, array in model.weights_.items()}


def stock(kind, weights, names):
    module = kind(*(weights[f"{names[0]}.weight_{p}"].shape[1] for p in ("ih", "hh")), len(names))
    keys = (key.rpartition("_l") for key in module.state_dict())
    module.load_state_dict({f"{a}_l{b}": weights[f"{names[int(b)]}.{a}"] for a, _, b in keys})
    return module


def windows(model, user):
    corpus = model._corpus(model.read([user]))
    return torch.tensor(corpus.token_ids).long().split(corpus.lengths.tolist())


def probabilities(vectors, weights):
    logits = (vectors[:, None] * weights["head.weight"]).sum(2) + weights["head.bias"]
    return logits.softmax(1)[:, 1].numpy()


@torch.no_grad()
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("post_vector", ["mean", "last"])
def test_the_lstm_equals_a_stock_one_without_padding(post_vector, device):
    model = LSTMClassifier(embedding_size=6, hidden_size=9, n_layers=2, post_vector=post_vector)
    model.set_params(device=device, **QUICK).fit(X, Y)
    weights = scrambled(model, ("embedding", "lstm", "decoder", "head"))
    lstm, expected = stock(nn.LSTM, weights, ["lstm0", "lstm1"]), []
    for user in X:
        states = [lstm(weights["embedding.words"][ids])[0] for ids in windows(model, user)]
        vector = torch.stack([s.mean(0) if post_vector == "mean" else s[-1] for s in states]).mean(
            0
        )
        for name in ("decoder0", "decoder1"):
            vector = (weights[f"{name}.weight"] @ vector + weights[f"{name}.bias"]).relu()
        expected.append(probabilities(vector[None], weights))
    np.testing.assert_allclose(model.predict_trait_proba(X), expected, atol=1e-5)


@torch.no_grad()
@pytest.mark.parametrize("device", DEVICES)
def test_the_hierarchy_equals_stock_modules_without_padding(backbone, device):
    def attend(states, name):
        hidden = (states @ weights[f"{name}.project.weight"].T).tanh()
        return (hidden @ weights[f"{name}.score.weight"].T).softmax(0).T @ states

    model = HierarchicalGRUClassifier(model_name=backbone(), hidden_size=7, device=device, **QUICK)
    weights = scrambled(model.fit(X, Y), ("word_", "post_", "head"))
    words, posts = (stock(nn.GRU, weights, [name]) for name in ("word_gru", "post_gru"))
    bert, expected = AutoModel.from_pretrained(backbone()), []
    for user in X:
        states = [words(bert(ids[None])[0][0])[0] for ids in windows(model, user)]
        vectors = torch.cat([attend(post, "word_attention") for post in states])
        expected.append(probabilities(attend(posts(vectors)[0], "post_attention"), weights))
    np.testing.assert_allclose(model.predict_trait_proba(X), expected, atol=1e-5)


def test_embeddings_start_from_a_glove_file(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 2 3\nabsent 4 5 6\n")
    model = LSTMClassifier(vectors=tmp_path / "glove.txt", learning_rate=1e-9, **QUICK).fit(X, Y)
    the, other, _ = model.weights_["embedding.words"][windows(model, ["The and"])[0]]
    np.testing.assert_allclose(the, [1, 2, 3], atol=1e-6)
    assert np.abs(other).max() < 0.5


def test_the_surveys_optimisers_share_out_every_weight():
    model = LSTMClassifier(optimizer="rmsprop_adam", **QUICK).fit(X, Y)
    network = model._network(model.weights_)
    owners = {
        name.partition(".")[0]: type(optimizer).__name__
        for optimizer in network.optimizers(0.1)
        for name in network.weights
        if any(network.weights[name] is weight for weight in optimizer.param_groups[0]["params"])
    }
    assert owners == {"embedding": "RMSprop", "lstm0": "RMSprop"} | dict.fromkeys(
        ["decoder0", "decoder1", "head"], "Adam"
    )


def test_one_head_over_the_types():
    model = LSTMClassifier(multiclass=True, **QUICK).fit(X, Y)
    assert model.weights_["head.bias"].shape == (1, len(set(Y)))
    assert set(model.predict(X)) <= set(Y)
    with pytest.raises(ValueError, match="one head"):
        model.predict_traits(X)


def test_classes_are_equalised_after_the_split(monkeypatch):
    trainers, run = [], Trainer.restore_best
    monkeypatch.setattr(
        Trainer, "restore_best", lambda trainer: trainers.append(trainer) or run(trainer)
    )
    model = LSTMClassifier(equalize=True, validation_fraction=0.25, max_epochs=0)
    model.fit([f"post {n}" for n in range(48)], ["a"] * 40 + ["b"] * 8)
    train, validation = (
        trainers[0].heads[0].rows.take(rows) for rows in (trainers[0].train, trainers[0].validation)
    )
    assert np.bincount(train.labels).tolist() == [15, 12]
    assert np.bincount(validation.labels).tolist() == [10, 2]
    assert not set(train.groups) & set(validation.groups)
