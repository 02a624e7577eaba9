import os
import shutil
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, GPT2Config

from mbtikit import TransformerMDClassifier
from mbtikit._core.users import check_users
from mbtikit.datasets import make_users
from tests.tiny_models import DEVICES, KINDS, needs_cuda

FEW = make_users(12, n_posts=2, random_state=0)
# A probe would find the signal without a single gradient step.
NO_PROBE = {"head_init": "random", "learning_rate": 5e-3, "validation_fraction": None}


def quick(folder, **params):
    return TransformerMDClassifier(
        model_name=folder, verbose=0, **{"max_epochs": 1, "word_features": False, **params}
    )


def windows(model, user):
    corpus = model._corpus(check_users([user]))
    return [ids.tolist() for ids in np.split(corpus.token_ids, corpus.window_offsets[1:-1])]


def has_learned_to_attend(model):
    """Attention starts uniform, and only gradient steps change it."""
    return model.token_attention(FEW[0][:1])[0].EI.nunique() > 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "frozen_layers"), [*((kind, "auto") for kind in KINDS), ("bert", 0)]
)
def test_every_architecture_learns_the_signal(backbone, kind, frozen_layers, device):
    rng, fillers = np.random.default_rng(0), ["the", "a", "day", "time", "go", "we"]
    y = rng.choice(["logic", "hug"], 100)
    X = [[" ".join(rng.permutation([word, *rng.choice(fillers, 2)])) for _ in "ab"] for word in y]
    model = quick(backbone(kind), device=device, frozen_layers=frozen_layers, **NO_PROBE)
    history = model.set_params(max_epochs=5, dropout=0.1).fit(X[:64], y[:64]).history_
    assert history[-1]["train_loss"] < history[0]["train_loss"] / 2
    assert model.score(X[64:], y[64:]) > 0.9


def test_real_minilm_weights_with_default_settings(users):
    model = TransformerMDClassifier(max_epochs=1).fit(users[0][:50], users[1][:50])
    assert model.score(users[2][:40], users[3][:40]) > 0.7
    assert has_learned_to_attend(model)


@pytest.mark.parametrize("fusion_layers", [0, 2])
def test_a_post_is_read_in_the_light_of_the_others_only_with_fusion(backbone, fusion_layers):
    # Unfused, the vector of two posts is just the mean of each one's.
    model = quick(backbone(), fusion_layers=fusion_layers, pooling="cls_mean", max_epochs=0)
    posts = ["logic and proof", "a party with friends"]
    model.set_params(precision="float32").fit(*FEW)
    gap = np.abs(model.transform([posts]) - model.transform(posts).mean(axis=0)).max()
    assert gap > 1e-2 if fusion_layers else gap < 1e-4


@pytest.mark.parametrize("kind", ["bert", "xlnet"])
def test_a_long_post_becomes_even_windows_unless_cut(backbone, kind):
    model = quick(backbone(kind), max_length=12).fit(*FEW)
    essay = " ".join(["the quiet party"] * 7)
    start = len(model.backbone_["prefix"])
    parts = windows(model, [essay])
    assert [len(part) for part in parts] == [9, 9, 9]
    whole = windows(model.set_params(max_length=99), [essay])[0][start : start + 21]
    assert [token for part in parts for token in part[start : start + 7]] == whole
    (cut,) = windows(model.set_params(max_length=12, truncate=True), [essay])
    assert (len(cut), cut[start : start + 10]) == (12, whole[:10])


def test_max_posts_chooses_by_content_before_windowing(backbone):
    model = quick(backbone(), max_posts=3, max_length=5).fit(*FEW)
    posts = [f"the time {number} of day to go" for number in range(10)]
    assert len(windows(model, posts)) == 9
    assert windows(model, posts) == windows(model, posts[::-1])


@pytest.mark.parametrize("kind", KINDS)
def test_special_token_names_in_a_post_are_text(backbone, kind):
    model = quick(backbone(kind), max_epochs=0, max_length=200).fit(*FEW)
    specials = AutoTokenizer.from_pretrained(backbone(kind)).all_special_tokens
    tokens = model.token_attention([[f"a {' '.join(specials)} b{specials[0]}c"]])[0].token
    assert tokens.isin(specials).sum() == 2  # those that frame every post


def test_attention_cost_is_bounded_however_many_posts(backbone):
    model = quick(backbone()).fit(*FEW)
    bags = model._corpus(check_users([[f"post {n}" for n in range(1000)]])).bags(0)
    assert [len(bag) for bag in bags] == [125] * 8


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"fusion_layers": 4}, "fusion_layers can be at most 3"),
        ({"frozen_layers": 4}, "frozen_layers can be at most 3"),
        ({"max_length": 513}, "max_length can be at most 512"),
        ({"device": "cuda:99"}, "not available.*device='cpu'"),
        ({"max_epochs": 0, "head_init": "random"}, "trains nothing"),
    ],
)
def test_impossible_settings_are_refused(backbone, params, message):
    with pytest.raises(ValueError, match=message):
        quick(backbone(), **params).fit(*FEW)


def test_unusable_models_are_refused_by_name(backbone, tmp_path):
    GPT2Config().save_pretrained(tmp_path / "other")
    with pytest.raises(ValueError, match=r"'gpt2' model\. Set fusion_layers=0"):
        quick(tmp_path / "other").fit(*FEW)
    with pytest.raises(OSError, match=r"missing.*could not be loaded"):
        quick(tmp_path / "missing").fit(*FEW)
    shutil.copytree(backbone(), tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(ValueError, match="no tokeniser"):
        quick(tmp_path / "bare").fit(*FEW)


@pytest.mark.parametrize("device", DEVICES)
def test_loads_on_a_cpu_without_the_backbone_or_transformers(backbone, users, tmp_path, device):
    folder = shutil.copytree(backbone(), tmp_path / "backbone")
    model = quick(str(folder), device=device).fit(users[0][:40], users[1][:40])
    expected = model.set_params(precision="float32").predict_trait_proba(users[2])
    joblib.dump((model, users[2]), tmp_path / "saved.joblib")
    shutil.rmtree(folder)
    code = (
        "import sys, joblib; model, X = joblib.load(sys.argv[1]);"
        "joblib.dump(model.predict_trait_proba(X), sys.argv[1]);"
        "assert 'transformers' not in sys.modules"
    )
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "saved.joblib"], env=environment, check=True
    )
    np.testing.assert_allclose(joblib.load(tmp_path / "saved.joblib"), expected, atol=1e-4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_model_set_to_an_absent_gpu_predicts_on_the_cpu(backbone):
    model = quick(backbone()).fit(*FEW)
    expected = model.predict_proba(FEW[0])
    with pytest.warns(UserWarning, match="cuda.*not available"):
        np.testing.assert_array_equal(
            model.set_params(device="cuda").predict_proba(FEW[0]), expected
        )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["bert", "xlnet"])
def test_bfloat16_trains_and_stays_close_to_float32(backbone, users, kind, device):
    model = quick(backbone(kind), device=device, precision="bfloat16", dropout=0.1)
    rough = model.fit(users[0][:40], users[1][:40]).predict_trait_proba(users[2])
    exact = model.set_params(precision="float32").predict_trait_proba(users[2])
    assert 0 < np.abs(rough - exact).mean() < 0.02
    assert has_learned_to_attend(model)


@needs_cuda
def test_a_gpu_is_used_with_bfloat16_by_default(backbone):
    hardware = quick(backbone())._hardware()
    assert (hardware.device.type, hardware.bfloat16) == ("cuda", True)


def test_verbose_0_prints_nothing(backbone, users, capsys):
    model = TransformerMDClassifier(model_name=backbone(), max_epochs=1, verbose=0)
    capsys.readouterr()
    model.fit(users[0][:20], users[1][:20]).predict(users[2][:2])
    assert capsys.readouterr() == ("", "")
