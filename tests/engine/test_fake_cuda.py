"""Every network on fake CUDA tensors, which have a device, a type and a shape but no values."""

import functools
import graphlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd.graph import get_gradient_edge

from examples.new_neural_method import MaxPooling
from mbtikit._engine.backbones.loading import load_backbone
from mbtikit._engine.corpus import Corpus
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import Dropout, xavier
from mbtikit._engine.network import head_arrays
from mbtikit._engine.packing import NO_FUSION, Fusion
from mbtikit._engine.recurrent import (
    HierarchicalNetwork,
    LSTMNetwork,
    hierarchical_arrays,
    lstm_arrays,
)
from mbtikit._engine.transformer import TransformerNetwork, added_arrays
from mbtikit.text._sentence_settings import POOLINGS
from tests.tiny_models import KINDS

CUDA = torch.device("cuda", 0)
HEADS, WIDTH = 4, 48
# Two users with windows of several lengths, so that there is padding and a memory.
CORPUS = Corpus(
    np.arange(10, 23, dtype=np.int32), np.array([0, 3, 9, 13]), np.array([0, 2, 3]), np.ones(3, int)
)
RNG = np.random.default_rng(0)
load = functools.cache(load_backbone)


def gradients(loss, weights, materialize_grads):
    """Do `torch.autograd.grad` node by node, because torch's own engine needs a real GPU."""
    users, pending = {loss.grad_fn: set()}, [loss.grad_fn]
    for node in pending:
        for source, _ in node.next_functions:
            if source is not None:
                pending += [source] * (source not in users)
                users.setdefault(source, set()).add(node)
    found = {(loss.grad_fn, 0): torch.ones_like(loss)}
    for node in graphlib.TopologicalSorter(users).static_order():
        if not node.next_functions:
            continue
        results = node(*(found.get((node, i)) for i in range(len(node._input_metadata))))
        results = results if isinstance(results, tuple) else [results]
        for (source, i), result in zip(node.next_functions, results, strict=True):
            if source is not None and result is not None:
                expected = source._input_metadata[i]
                result = result.sum_to_size(expected.shape).to(expected.dtype)
                found[source, i] = result + found[source, i] if (source, i) in found else result
    return [found[get_gradient_edge(weight).node, 0] for weight in weights]


def as_zeros(tensor):
    assert tensor.is_cpu, "NumPy cannot read a GPU's memory"
    assert tensor.dtype == torch.float32
    return np.zeros(tensor.shape, np.float32)


def move(parameter, moved):
    parameter.fake_device = moved.device


@pytest.fixture(params=[False, True], ids=["float32", "bfloat16"])
def gpu(request, monkeypatch):
    properties = SimpleNamespace(total_memory=2**34, major=9, minor=0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device=None: properties)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**34, 2**34))
    monkeypatch.setattr(torch.autograd, "grad", gradients)
    monkeypatch.setattr(FakeTensor, "numpy", as_zeros)
    # Without these, autocast turns itself off.
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    # cuDNN needs a driver. Fake tensors cannot be loaded in threads, or moved by Module.to.
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")
    monkeypatch.setattr(torch.utils, "swap_tensors", move)
    return Hardware(CUDA, request.param)


def transformer(folder, fusion=NO_FUSION, pooling="dimension_attention", frozen_layers=2):
    backbone, arrays = load(folder)
    arrays = arrays | added_arrays(backbone, fusion, pooling, HEADS, RNG)
    return functools.partial(
        TransformerNetwork,
        arrays | head_arrays(RNG, HEADS, 2, WIDTH),
        backbone=backbone,
        frozen_layers=frozen_layers,
        fusion=fusion,
        pooling=pooling,
    )


def hierarchical(folder):
    backbone, arrays = load(folder)
    arrays = arrays | hierarchical_arrays(RNG, WIDTH, 8, HEADS) | head_arrays(RNG, HEADS, 2, 8)
    return functools.partial(HierarchicalNetwork, arrays, backbone=backbone, frozen_layers=2)


def lstm(post_vector="mean"):
    arrays = lstm_arrays(RNG, 6, 8, 2) | head_arrays(RNG, HEADS, 2, 8)
    arrays["embedding.words"] = xavier(RNG, 30, 6)
    return functools.partial(LSTMNetwork, arrays, post_vector=post_vector, optimizer="adam")


def train_and_predict(build, gpu, left_on_cpu=None):
    with FakeTensorMode(allow_non_fake_inputs=True):
        network = build(gpu)
        if left_on_cpu:
            network.weights[left_on_cpu].fake_device = torch.device("cpu")
        trained = [weight.requires_grad_() for weight in network.trained()]
        bags = [CORPUS.windows(user) for user in range(2)]
        with network.training_on(CORPUS, verbose=False):
            loss = network.backward(CORPUS, bags, Dropout(0.1), lambda logits, run: logits.sum())
        results = [loss, *(weight.grad for weight in trained)]
        assert {(result.device, result.dtype) for result in results} == {(CUDA, torch.float32)}
        assert network.user_logits(CORPUS, np.arange(2)).shape == (2, HEADS, 2)
        assert network.arrays().keys() == network.weights.keys()


def test_the_fake_gpu_casts_as_a_real_one(gpu):
    with FakeTensorMode(), gpu.autocast():
        matrix = torch.ones(2, 2, device=CUDA)
        assert (matrix @ matrix).dtype == gpu.dtype


@pytest.mark.parametrize("kind", KINDS)
def test_transformer_md(backbone, gpu, kind):
    train_and_predict(transformer(backbone(kind), Fusion(layers=1), frozen_layers=1), gpu)


@pytest.mark.parametrize("kind", ["bert", "xlnet"])
def test_transformer_mds_ablations(backbone, gpu, kind):
    fusion = Fusion(layers=1, shared_position=False, kept_links=0.5)
    train_and_predict(transformer(backbone(kind), fusion, "cls_attention"), gpu)


def test_a_custom_pooling_module(backbone, gpu):
    train_and_predict(transformer(backbone(), Fusion(layers=1), MaxPooling), gpu)


@pytest.mark.parametrize(("kind", "frozen_layers"), [("gpt2", 0), ("albert", 1)])
def test_a_stock_backbone(backbone, gpu, kind, frozen_layers):
    train_and_predict(transformer(backbone(kind), frozen_layers=frozen_layers), gpu)


def test_concatenation(backbone, gpu):
    train_and_predict(transformer(backbone(), pooling="cls_mean", frozen_layers=0), gpu)


def test_the_hierarchy(backbone, gpu):
    train_and_predict(hierarchical(backbone()), gpu)


@pytest.mark.parametrize("post_vector", ["mean", "last"])
def test_the_lstm(gpu, post_vector):
    train_and_predict(lstm(post_vector), gpu)


def test_the_post_encoders_poolings(backbone, gpu):
    build = transformer(backbone(), frozen_layers=0)
    with FakeTensorMode(allow_non_fake_inputs=True):
        for pooling in [*POOLINGS, "first"]:
            assert build(gpu).window_vectors(CORPUS, pooling, skipped=1).shape == (3, WIDTH)


@pytest.mark.parametrize("name", ["embedding.words", "layer2.query.weight", "memory.segment"])
def test_a_tensor_on_the_wrong_device_is_caught(backbone, gpu, name):
    with pytest.raises(RuntimeError, match="same device"):
        train_and_predict(transformer(backbone(), Fusion(layers=1)), gpu, left_on_cpu=name)


@pytest.mark.parametrize("setting", ["none", "ieee", "tf32"])
def test_a_recurrent_layer_is_exact_and_keeps_the_users_flags(gpu, monkeypatch, setting):
    cudnn, forward, seen = torch.backends.cudnn, torch.nn.LSTM.forward, set()

    def spy(module, steps):
        seen.add((cudnn.rnn.fp32_precision, cudnn.deterministic, steps.dtype))
        return forward(module, steps)

    monkeypatch.setattr(torch.nn.LSTM, "forward", spy)
    monkeypatch.setattr(cudnn, "deterministic", True)
    monkeypatch.setattr(torch.backends, "fp32_precision", setting)
    train_and_predict(lstm(), gpu)
    assert seen == {("ieee", True, torch.float32)}
    assert torch.backends.fp32_precision == setting
