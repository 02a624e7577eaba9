import hashlib
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import joblib
import numpy as np
import pytest
import torch
from huggingface_hub import constants, snapshot_download
from sklearn.base import clone
from transformers import AutoModel, AutoTokenizer

from mbtikit import PostEncoder
from mbtikit._engine.backbones.loading import load_backbone
from mbtikit.datasets import make_users
from mbtikit.text import _post_encoder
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


def modules(*kinds):
    return [{"path": f"1_{kind}", "type": f"sentence_transformers.models.{kind}"} for kind in kinds]


def sentence_model(source, folder, pooling, changes=()):
    """Give a model sentence-transformers' files: 24 tokens, lower case, and a default prompt."""
    shutil.copytree(source, folder)
    (folder / "1_Pooling").mkdir()
    files = {
        "modules.json": modules("Transformer", "Pooling", "Normalize"),
        "1_Pooling/config.json": pooling,
        "sentence_bert_config.json": {"max_seq_length": 24, "do_lower_case": True},
        "config_sentence_transformers.json": {"prompts": {"q": "Q: "}, "default_prompt_name": "q"},
    }
    for name, content in (files | dict(changes)).items():
        (folder / name).write_text(json.dumps(content))
    return folder


@torch.no_grad()
@pytest.mark.parametrize(
    ("kind", "pooling", "pool"),
    [
        (
            "roberta",
            {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False},
            lambda s: s[0],
        ),
        ("roberta", {"pooling_mode_max_tokens": True}, lambda s: s.amax(0)),
        ("roberta", {"pooling_mode": "lasttoken"}, lambda s: s[-1]),
        ("roberta", {"pooling_mode": "weightedmean"}, lambda s: torch.arange(1.0, len(s) + 1) @ s),
        ("bert", {"pooling_mode": "mean", "include_prompt": False}, lambda s: s[3:].mean(0)),
        ("bert", {"pooling_mode": "cls", "include_prompt": False}, lambda s: s[3]),
        ("gpt2", {"pooling_mode": "cls"}, lambda s: s[0]),
    ],
)
def test_a_sentence_models_own_settings_are_followed(
    backbone, encoder, tmp_path, kind, pooling, pool
):
    folder = sentence_model(backbone(kind), tmp_path / "model", pooling)
    posts = ["Short", "A post that is too long for its window"]
    actual = encoder.set_params(model_name=folder, truncate=True).fit_transform(posts)
    tokenizer, stock = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    for post, vector in zip(posts, actual, strict=True):
        inputs = tokenizer(
            f"q: {post.lower()}", truncation=True, max_length=24, return_tensors="pt"
        )
        expected = pool(stock(**inputs)[0][0])
        np.testing.assert_allclose(vector, expected / expected.norm(), atol=1e-5)


ENCODER, MODEL = "sentence_bert_config.json", "config_sentence_transformers.json"
# As sentence-transformers 6.3 writes it.
USUAL = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}


@pytest.mark.parametrize(
    "changes",
    [
        {ENCODER: USUAL | {"max_seq_length": 24, "processing_kwargs": {"text": {"max_length": 9}}}},
        {ENCODER: {"processing_kwargs": {"text": {"max_length": 24}, "common": {"max_length": 9}}}},
        {ENCODER: {}, "sentence_roberta_config.json": {"max_seq_length": 9}},
    ],
)
def test_the_length_is_found_wherever_it_is_stated(backbone, encoder, tmp_path, changes):
    encoder.set_params(model_name=sentence_model(backbone(), tmp_path / "model", {}, changes))
    assert encoder.fit(X).reading_["max_length"] == 9


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("bert", {"modules.json": modules("Transformer", "Pooling", "Dense")}, "Dense"),
        ("bert", {"modules.json": modules("Transformer", "Normalize", "Pooling")}, "Normalize"),
        ("bert", {"modules.json": [{"path": "", "type": "custom.Transformer"}]}, "custom"),
        ("bert", {"1_Pooling/config.json": {"pooling_mode": ["cls", "max"]}}, r"cls\+max"),
        ("bert", {MODEL: {"truncate_dim": 8}}, "truncate_dim=8"),
        ("bert", {MODEL: {"prompts": {"q": "[SEP] "}, "default_prompt_name": "q"}}, "prompt="),
        ("bert", {ENCODER: {"processing_kwargs": {"text": {"add_special_tokens": False}}}}, "add_"),
        ("bert", {ENCODER: {"modality_config": {"message": {"method": "forward"}}}}, "message"),
        ("bert", {ENCODER: {"unheard_of": 0}}, "unheard_of=0"),
        # sentence-transformers counts the prompt's last space as a token, and so skips a word.
        ("roberta", {"1_Pooling/config.json": {"include_prompt": False}}, "prompt="),
        ("xlnet", {}, "segments"),
    ],
)
def test_what_is_not_followed_is_refused(backbone, encoder, tmp_path, kind, changes, cause):
    expected = encoder.set_params(model_name=backbone(kind)).fit_transform(["rain", "a plan"])
    folder = sentence_model(backbone(kind), tmp_path / "model", {}, changes)
    with pytest.raises(ValueError, match=f"which has .*{cause}.*Set pooling"):
        encoder.set_params(model_name=folder).fit(X)
    encoder.set_params(pooling="mean", prompt="")
    np.testing.assert_array_equal(encoder.fit_transform(["rain", "a plan"]), expected)


def test_parameters_prevail_over_a_models_own_settings(backbone, encoder, tmp_path):
    expected = encoder.fit_transform(X)
    folder = sentence_model(backbone(), tmp_path / "model", {"pooling_mode": "max"})
    encoder.set_params(model_name=folder, pooling="mean", max_length=256, prompt="")
    np.testing.assert_array_equal(encoder.fit_transform(X), expected)


COMMIT = "0" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves the folder `server.model` as the hub does, unless `server.outage` has a status."""

    def do_GET(self):
        model, headers = self.server.model, {"X-Repo-Commit": COMMIT}
        files = {str(p.relative_to(model)): p.read_bytes() for p in model.rglob("*") if p.is_file()}
        if "/resolve/" in self.path:
            body = files.get(self.path.split("/", 5)[5])
        elif "/tree/" in self.path:
            tree = [
                {"type": "file", "path": p, "size": len(b), "oid": COMMIT} for p, b in files.items()
            ]
            body = None if "additional_chat" in self.path else json.dumps(tree).encode()
        else:
            body = json.dumps({"id": "some/model", "sha": COMMIT}).encode()
        if body is None and not self.server.is_mirror:
            headers["X-Error-Code"] = "EntryNotFound"
        self.send_response(self.server.outage or (404 if body is None else 200))
        body = b"" if self.server.outage or body is None else body
        headers |= {"ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
        for name, value in {"Content-Length": 0}.items() if self.server.outage else headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def hub(backbone, encoder, tmp_path, monkeypatch):
    """A hub on this machine that has `encoder`'s model, and an empty cache."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model = sentence_model(backbone(), tmp_path / "model", {"pooling_mode": "cls"})
        server.outage, server.is_mirror = None, False
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between retries
        # transformers has its own client, which knows the real hub, so it reads the folder.
        monkeypatch.setattr(_post_encoder, "load_backbone", lambda _: load_backbone(server.model))
        encoder.set_params(model_name="some/model")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("outage", ["offline", 429, 503])
def test_settings_out_of_reach_are_not_taken_for_absent(hub, encoder, monkeypatch, outage):
    hub.outage = 503 if outage == "offline" else outage
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", outage == "offline")
    with pytest.raises(OSError, match=r"not cached.*set pooling, max_length and prompt"):
        encoder.set_params(pooling="max", max_length=9).fit(X)
    with pytest.warns(UserWarning, match="Only yours are used"):
        assert encoder.set_params(prompt="").fit(X).reading_["max_length"] == 9


@pytest.mark.parametrize("lacking", ["modules.json", MODEL])
@pytest.mark.parametrize("source", ["hub", "mirror", "earlier fit", "whole download"])
def test_an_absent_file_is_no_outage(hub, encoder, monkeypatch, source, lacking):
    (hub.model / lacking).unlink()
    hub.is_mirror = source == "mirror"
    if source == "earlier fit":
        encoder.fit(X)
    if source == "whole download":
        snapshot_download("some/model", endpoint=constants.ENDPOINT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", source not in ("hub", "mirror"))
    assert (
        encoder.fit(X).reading_ == clone(encoder).set_params(model_name=hub.model).fit(X).reading_
    )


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
