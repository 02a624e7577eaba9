"""Models that run through transformers itself."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from sklearn.base import clone

import mbtikit
from mbtikit import PostEncoder, TransformerMDClassifier
from mbtikit.datasets import make_users
from tests.tiny_models import STOCK_KINDS

X, Y = make_users(16, n_posts=2, random_state=0)


def trained(folder, **params):
    model = TransformerMDClassifier(model_name=folder, fusion_layers=0, verbose=0, max_epochs=1)
    return model.set_params(validation_fraction=None, learning_rate=1e-3, **params).fit(X, Y)


@pytest.mark.parametrize("kind", STOCK_KINDS)
def test_a_trained_model_is_saved_whole_and_leaves_the_global_seed(backbone, kind, tmp_path):
    folder, seed = shutil.copytree(backbone(kind), tmp_path / "model"), torch.get_rng_state()
    model = trained(folder, frozen_layers=0, precision="float32", dropout=0.1)
    expected = model.predict_trait_proba([*X, ""])
    shutil.rmtree(folder)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict_trait_proba([*X, ""]), expected)
    np.testing.assert_allclose(loaded.predict_trait_proba([X[3][::-1]])[0], expected[3], atol=1e-5)
    rough = loaded.set_params(precision="bfloat16").predict_trait_proba([*X, ""])
    assert 0 < np.abs(rough - expected).mean() < 0.02
    assert torch.equal(torch.get_rng_state(), seed)


@pytest.mark.parametrize(
    ("frozen_layers", "parts"),
    [(0, "wte wpe h.0 h.1 h.2 ln_f"), ("auto", "h.1 h.2"), (3, "")],
)
def test_only_the_unfrozen_layers_change(backbone, frozen_layers, parts):
    after = trained(backbone("gpt2"), frozen_layers=frozen_layers).weights_
    before = hf.AutoModel.from_pretrained(backbone("gpt2")).state_dict()
    changed = [name for name, w in before.items() if not np.array_equal(w, after[f"model.{name}"])]
    assert changed == [name for name in before if name.startswith(tuple(parts.split()))]


@pytest.mark.parametrize("cls", ["TransformerConcatClassifier", "HierarchicalGRUClassifier"])
def test_the_baselines_learn_on_any_backbone(backbone, users, cls):
    model = getattr(mbtikit, cls)(model_name=backbone("albert"), verbose=0, head_init="random")
    model.set_params(max_epochs=4, learning_rate=0.003, validation_fraction=None, max_length=64)
    history = model.fit([posts[:2] for posts in users[0][:32]], users[1][:32]).history_
    assert history[-1]["train_loss"] < history[0]["train_loss"]


@pytest.mark.parametrize(("kind", "is_last"), [("gpt2", True), ("t5", True), ("albert", False)])
def test_the_token_that_has_read_all_stands_for_cls(backbone, kind, is_last):
    encoder = PostEncoder(model_name=backbone(kind), pooling="cls")
    last = clone(encoder).set_params(pooling="last").fit_transform(X)
    assert np.array_equal(encoder.fit_transform(X), last) == is_last


def test_a_family_with_unusual_options_runs_through_transformers(backbone, tmp_path):
    folder = shutil.copytree(backbone(), tmp_path / "model")
    hf.AutoConfig.from_pretrained(folder, hidden_act="silu").save_pretrained(folder)
    encoder = PostEncoder(model_name=folder, normalize=False, precision="float32")
    inputs = hf.AutoTokenizer.from_pretrained(folder)("rain", return_tensors="pt")
    expected = hf.AutoModel.from_pretrained(folder)(**inputs)[0].mean(1).detach()
    np.testing.assert_allclose(encoder.fit_transform(["rain"]), expected, atol=1e-5)


def test_a_saved_configuration_cannot_choose_other_code(backbone):
    encoder = PostEncoder(model_name=backbone("gpt2"))
    expected = encoder.fit_transform(X)
    config = json.loads(encoder.backbone_["config"]) | {"attn_implementation": "unheard of"}
    encoder.backbone_["config"] = json.dumps(config)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(X), expected)


def test_a_model_for_images_is_refused(tmp_path):
    config = hf.ViTConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    hf.AutoModel.from_config(config).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not a text model"):
        PostEncoder(model_name=tmp_path).fit(X)
