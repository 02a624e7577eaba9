import json
import shutil

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from transformers import AutoModel, AutoTokenizer

from mbtikit import PostEncoder
from mbtikit.datasets import make_users
from tests.tiny_models import DEVICES, KINDS

X = make_users(6, n_posts=4, random_state=0)[0]


@pytest.fixture
def encoder(backbone):
    return PostEncoder(model_name=backbone(), precision="float32", verbose=0)


@pytest.fixture
def encoded(monkeypatch):
    """The posts that reach the network."""
    posts, encode = [], PostEncoder._encode
    monkeypatch.setattr(PostEncoder, "_encode", lambda *a: posts.extend(a[2]) or encode(*a))
    return posts


@torch.no_grad()
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_user_is_the_mean_of_the_stock_models_post_vectors(encoder, pooling, device):
    encoder.set_params(pooling=pooling, normalize=pooling == "mean", device=device)
    actual = encoder.set_params(max_length=20, truncate=True).fit_transform(X)
    tokenizer = AutoTokenizer.from_pretrained(encoder.model_name)
    stock = AutoModel.from_pretrained(encoder.model_name)
    for posts, vector in zip(X, actual, strict=True):
        inputs = [tokenizer(p, truncation=True, max_length=20, return_tensors="pt") for p in posts]
        states = [stock(**post)[0][0] for post in inputs]
        vectors = [s[0] if pooling == "cls" else s.mean(0) / s.mean(0).norm() for s in states]
        np.testing.assert_allclose(vector, np.mean(vectors, axis=0), atol=1e-5)


def test_the_cache_encodes_each_post_once(encoder, encoded, tmp_path):
    expected = encoder.fit_transform(X)
    encoded.clear()
    encoder.set_params(cache=tmp_path / "new").fit(X)
    assert not encoded
    for users in (X[:4], X[2:], X):
        actual = clone(encoder).fit_transform(users)
    assert sorted(encoded) == sorted({post for posts in X for post in posts})
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_the_cache_tells_models_and_settings_apart(encoder, backbone, tmp_path):
    users = [*X, ["an INTJ here"]]
    changes = [{}, {"pooling": "cls"}, {"max_length": 9}, {"truncate": True}, {"mask": None}]
    for change in [*changes, {"normalize": False}, {"model_name": backbone("distilbert")}]:
        expected = encoder.set_params(cache=None, **change).fit_transform(users)
        actual = encoder.set_params(cache=tmp_path).fit_transform(users)
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_processes_share_a_cache(encoder, encoded, tmp_path):
    encoder.set_params(cache=tmp_path, device="cpu")
    work = joblib.delayed(encoder.fit_transform)
    results = joblib.Parallel(n_jobs=2)(work(X[start:]) for start in (0, 1, 2, 3))
    np.testing.assert_allclose(encoder.fit_transform(X)[3:], results[3], atol=1e-6)
    assert not encoded


def test_a_damaged_cache_is_named(encoder, tmp_path):
    encoder.set_params(cache=tmp_path).fit_transform(X)
    next(tmp_path.iterdir()).write_bytes(b"not a database" * 99)
    with pytest.raises(OSError, match=r"\.sqlite cannot be used.*delete"):
        encoder.transform(X)


@pytest.mark.parametrize("damage", [lambda end: b"", lambda end: bytes(len(end))])
def test_damaged_vectors_in_the_cache_are_encoded_again(encoder, encoded, tmp_path, damage):
    expected = encoder.set_params(cache=tmp_path).fit_transform(X)
    content = (path := next(tmp_path.iterdir())).read_bytes()
    path.write_bytes(content[:-100] + damage(content[-100:]))
    np.testing.assert_allclose(encoder.transform(X), expected, atol=1e-6)
    encoded.clear()
    encoder.transform(X)
    assert not encoded


def sentence_model(source, folder, pooling):
    """Give a model sentence-transformers' files: 24 tokens, lower case, and a default prompt."""
    shutil.copytree(source, folder)
    (folder / "1_Pooling").mkdir()
    files = {
        "modules.json": [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}],
        "1_Pooling/config.json": pooling,
        "sentence_bert_config.json": {"max_seq_length": 24, "do_lower_case": True},
        "config_sentence_transformers.json": {"prompts": {"q": "Q: "}, "default_prompt_name": "q"},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@torch.no_grad()
@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_max_tokens": True}, lambda s: s.amax(0)),
        ({"pooling_mode": "lasttoken"}, lambda s: s[-1]),
        ({"pooling_mode": "weightedmean"}, lambda s: torch.arange(1.0, len(s) + 1) @ s),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda s: s[3:].mean(0)),
    ],
)
def test_a_sentence_models_own_settings_are_followed(backbone, encoder, tmp_path, pooling, pool):
    folder = sentence_model(backbone("roberta"), tmp_path / "model", pooling)
    posts = ["Short", "A post that is too long for its window"]
    actual = encoder.set_params(model_name=folder, truncate=True).fit_transform(posts)
    tokenizer, stock = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    for post, vector in zip(posts, actual, strict=True):
        inputs = tokenizer(
            f"q: {post.lower()}", truncation=True, max_length=24, return_tensors="pt"
        )
        expected = pool(stock(**inputs)[0][0])
        np.testing.assert_allclose(vector, expected / expected.norm(), atol=1e-5)


def test_parameters_prevail_over_a_models_own_settings(backbone, encoder, tmp_path):
    expected = encoder.fit_transform(X)
    folder = sentence_model(backbone(), tmp_path / "model", {"pooling_mode": ["cls", "max"]})
    with pytest.raises(ValueError, match=r"pools by cls\+max.*Set pooling"):
        encoder.set_params(model_name=folder).fit(X)
    encoder.set_params(pooling="mean", max_length=256, prompt="")
    np.testing.assert_array_equal(encoder.fit_transform(X), expected)


@pytest.mark.parametrize("max_posts", [None, 3])
def test_features_split_into_the_posts_that_were_read(encoder, max_posts):
    posts = ["rain", "a plan", "logic", "a hug", "INTJ", "rain", "party", "the day", "me", "you"]
    parts = encoder.set_params(max_posts=max_posts).fit(X).split_features(posts)
    np.testing.assert_allclose(parts.features, encoder.transform([posts])[0], atol=1e-6)
    np.testing.assert_allclose(parts.pieces.sum(axis=0), parts.features, atol=1e-6)
    np.testing.assert_array_equal(parts.pieces[0], parts.pieces[5])
    if max_posts is None:
        alone = encoder.transform(posts[:4])
        np.testing.assert_allclose(parts.pieces[:5], [*alone / 9, 0 * alone[0]], atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_keeps_the_direction_of_every_post(backbone, encoder, kind):
    posts = [post for user in X for post in user]
    exact = encoder.set_params(model_name=backbone(kind)).fit_transform(posts)
    rough = encoder.set_params(precision="bfloat16").transform(posts)
    assert (exact * rough).sum(axis=1).min() > 0.999
    assert np.abs(exact - rough).max() > 1e-5
