import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from transformers import AutoModel, AutoTokenizer

from mbtikit import PostEncoder
from mbtikit.datasets import make_users
from tests.tiny_models import DEVICES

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
