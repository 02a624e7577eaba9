import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from mbtikit import TransformerConcatClassifier
from mbtikit._engine.trainer import Trainer
from mbtikit.datasets import make_users

X, Y = make_users(20, n_posts=8, random_state=0)


@torch.no_grad()
@pytest.mark.parametrize(("kind", "cls"), [("bert", 0), ("xlnet", -1)])
def test_a_user_is_the_cls_state_of_the_joined_posts(backbone, kind, cls):
    model = TransformerConcatClassifier(model_name=backbone(kind), max_length=120, truncate=True)
    model.set_params(max_epochs=0, precision="float32", verbose=0).fit(X, Y)
    network = model._network(model.weights_)
    ours = torch.from_numpy(network.vectors(model._corpus(model.read(X[:4]))))
    tokenizer = AutoTokenizer.from_pretrained(backbone(kind))
    stock = AutoModel.from_pretrained(backbone(kind))
    for posts, vector in zip(X[:4], ours, strict=True):
        inputs = tokenizer(
            " ".join(posts),
            truncation=True,
            max_length=120,
            return_tensors="pt",
            return_token_type_ids=kind == "xlnet",
        )
        np.testing.assert_allclose(vector[0], stock(**inputs)[0][0, cls], atol=1e-4)


def test_only_training_users_are_copied_in_other_orders(backbone, monkeypatch):
    trainers, run = [], Trainer.restore_best
    monkeypatch.setattr(
        Trainer, "restore_best", lambda trainer: trainers.append(trainer) or run(trainer)
    )
    TransformerConcatClassifier(
        model_name=backbone(), n_orders=5, validation_fraction=0.2, max_epochs=0
    ).fit(X, Y)
    (trainer,) = trainers
    authors, corpus = trainer.heads[0].rows.groups, trainer.corpus
    assert len(trainer.train) == 5 * (len(X) - len(trainer.validation))
    assert not set(authors[trainer.train]) & set(authors[trainer.validation])
    texts = np.split(corpus.token_ids, corpus.window_offsets[corpus.user_offsets[1:-1]])
    copies = [texts[row].tolist() for row in np.flatnonzero(authors == authors[0])]
    assert len(set(map(tuple, copies))) > 3
    assert len({tuple(sorted(copy)) for copy in copies}) == 1
