"""The packed network against the stock models and the paper's equations."""

from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.padded import pad, twin
from mbtikit import TransformerMDClassifier
from mbtikit._core.users import check_users
from mbtikit._engine import corpus as _corpus
from mbtikit._engine import layers, packing
from mbtikit._engine.backbones import loading
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import NO_DROPOUT
from mbtikit._engine.packing import AttentionLayout, Fusion, PackedBatch
from mbtikit.datasets import make_users
from tests.tiny_models import DEVICES, KINDS, STOCK_KINDS

USERS = [
    ["I like the quiet library", "rain", "we go dancing at the festival now", "so do I", "me too"],
    ["only one post here"],
    ["logic and proof", "the schedule is a plan for the day and the year", "a hug"],
]
TOLERANCE = {"atol": 1e-4, "rtol": 1e-4}


def untrained(folder, **params):
    """Fit nothing, then randomise what would start at zero, so that every term matters."""
    model = TransformerMDClassifier(
        word_features=False,
        model_name=folder,
        max_epochs=0,
        precision="float32",
        verbose=0,
        **params,
    ).fit(*make_users(8, n_posts=2, random_state=0))
    rng = np.random.default_rng(0)
    for name, array in model.weights_.items():
        if name.startswith(("attention", "memory", "head")):
            array[...] = rng.normal(0, 0.3, array.shape)
    model.weights_["standard.scale"][...] = rng.uniform(0.5, 2, (4, 48))
    return model


def packed(model, users):
    corpus, network = model._corpus(check_users(users)), model._network(model.weights_)
    bags = [corpus.windows(user) for user in range(len(users))]
    return network, PackedBatch(corpus, bags, network.hardware)


def window_states(model, users):
    """Return the last layer's states of each window, keyed by its token ids."""
    network, batch = packed(model, users)
    ids = batch.token_ids.split(batch.lengths.tolist())
    states = network.states(batch).cpu().split(batch.lengths.tolist())
    return {tuple(window.tolist()): rows for window, rows in zip(ids, states, strict=True)}


@pytest.mark.parametrize("kind", KINDS + STOCK_KINDS)
@pytest.mark.parametrize("device", DEVICES)
def test_without_fusion_states_equal_the_stock_model(backbone, kind, device):
    model = untrained(backbone(kind), fusion_layers=0, device=device, max_length=200)
    users = [*USERS, ["far apart," * 15]]
    ours, tokenizer = window_states(model, users), AutoTokenizer.from_pretrained(backbone(kind))
    stock = AutoModel.from_pretrained(backbone(kind))
    for post in (post for user in users for post in user):
        inputs = tokenizer(post, return_tensors="pt", return_token_type_ids=kind == "xlnet")
        states = (stock.encoder if kind == "t5" else stock)(**inputs).last_hidden_state[0]
        torch.testing.assert_close(ours[tuple(inputs.input_ids[0].tolist())], states, **TOLERANCE)


def assert_close(actual, expected, share, name):
    """Allow float32's rounding, and an error of this `share` of the largest value."""
    atol = TOLERANCE["atol"] + share * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, TOLERANCE["rtol"], atol, err_msg=name)


def assert_equals_padded(model, folder, share=0):
    network, batch = packed(model, USERS)
    for weight in network.weights.values():
        weight.requires_grad_()
    with network.hardware.autocast():
        vectors = network.pool(batch, NO_DROPOUT).vectors
    logits = network.logits(vectors).cpu()

    stock, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    reference = twin(model, stock)
    expected = reference(*pad([tokenizer(posts).input_ids for posts in USERS], 7, 80))
    assert_close(logits.detach(), expected.detach().numpy(), share, "logits")

    direction = torch.linspace(-1, 1, logits.numel()).reshape(logits.shape)
    logits.backward(direction)
    expected.backward(direction)
    gradients = {
        name: np.zeros(weight.shape, np.float32)
        if weight.grad is None or "token_type" in name
        else weight.grad.numpy()
        for name, weight in stock.named_parameters()
    }
    gradients = loading.encoder_class(model.backbone_["family"]).arrays(gradients, stock.config)
    for name, weight in network.weights.items():
        if name not in gradients:
            gradients[name] = reference.added[name.replace(".", "_")].grad.numpy()
        assert np.abs(gradients[name]).max() > 0, name
        assert_close(weight.grad.cpu(), gradients[name], share, name)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *product(KINDS, [{"damp_memory": True}, {"shared_position": False}]),
        *product(["bert", "xlnet"], [{"damp_memory": False}, {"segment_embedding": False}]),
        *product(["bert", "xlnet"], [{"pooling": "cls_attention"}]),
        *product(["bert", "xlnet"], [{"pooling": "cls_mean", "fusion_layers": 1}]),
    ],
    ids=str,
)
def test_outputs_and_gradients_equal_the_padded_equations(backbone, kind, params, device):
    assert_equals_padded(untrained(backbone(kind), device=device, **params), backbone(kind))


@pytest.mark.parametrize("kind", ["bert", "xlnet"])
@pytest.mark.parametrize(
    "changes",
    [
        [(packing, "_CPU_LENGTH_STEP", 1)],
        [(Hardware, "rows_for", lambda self, tokens: -(-tokens // 50) * 50)],
        [(packing, "_CPU_LENGTH_STEP", 24), (packing, "_CPU_KEY_STEP", 1)],
        [(layers, "_LEAST_WORK_FOR_ONEDNN", 0), (Hardware, "prefers_convolution", True)],
    ],
    ids=["no padding", "spare rows", "as on a GPU", "convolution"],
)
def test_every_layout_and_kernel_gives_the_same_result(backbone, kind, changes, monkeypatch):
    for change in changes:
        monkeypatch.setattr(*change)
    assert_equals_padded(untrained(backbone(kind), device="cpu"), backbone(kind))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_is_close_to_the_padded_equations(backbone, kind, device):
    model = untrained(backbone(kind), device=device).set_params(precision="bfloat16")
    assert_equals_padded(model, backbone(kind), share=0.08)


@pytest.mark.parametrize("kind", KINDS)
def test_post_order_and_batch_mates_change_nothing(backbone, kind):
    model = untrained(backbone(kind))
    together = model.predict_trait_proba(USERS)
    alone = np.vstack([model.predict_trait_proba([posts[::-1]]) for posts in USERS])
    np.testing.assert_allclose(alone, together, atol=1e-5)

    # The network itself ignores order; it is not only that posts get sorted first.
    network, batch = packed(model, USERS[:1])
    turned = PackedBatch(batch.corpus, [batch.corpus.windows(0)[::-1]], network.hardware)
    torch.testing.assert_close(network.pool(turned, NO_DROPOUT), network.pool(batch, NO_DROPOUT))


@pytest.mark.parametrize("kind", ["bert", "xlnet"])
def test_order_matters_without_the_shared_position(backbone, kind):
    model = untrained(backbone(kind), shared_position=False, damp_memory=False)
    forward, backward = model.predict_trait_proba([USERS[0], USERS[0][::-1]])
    assert np.abs(forward - backward).max() > 1e-5


@pytest.mark.parametrize("fusion_layers", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_posts_affect_each_other_only_with_fusion(backbone, kind, fusion_layers):
    model = untrained(backbone(kind), fusion_layers=fusion_layers)
    before = window_states(model, [USERS[0]])
    after = window_states(model, [[*USERS[0][:-1], "something else entirely"]])
    changes = [(before[post] - after[post]).abs().max() for post in before.keys() & after.keys()]
    assert len(changes) == 4
    assert min(changes) > 1e-3 if fusion_layers else max(changes) < 1e-5


@pytest.mark.parametrize("pooling", ["dimension_attention", "cls_attention", "cls_mean"])
def test_a_user_split_into_bags_is_pooled_as_one(backbone, pooling, monkeypatch):
    model = untrained(backbone(), fusion_layers=0, pooling=pooling)
    whole = model.predict_trait_proba(USERS)
    monkeypatch.setattr(_corpus, "MOST_WINDOWS_PER_BAG", 2)
    assert len(model._corpus(check_users(USERS)).bags(0)) == 3
    np.testing.assert_allclose(model.predict_trait_proba(USERS), whole, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_attention_biases_start_at_aligned_addresses(backbone, device):
    batch = packed(untrained(backbone(), device=device), [*USERS, ["the time " * 30]])[1]
    biases = [b for b in AttentionLayout(batch, Fusion(layers=1), None).biases if b is not None]
    assert len(biases) > 1
    assert {bias.storage_offset() for bias in biases} == {0}
