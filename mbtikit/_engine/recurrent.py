"""The recurrent networks: an LSTM over words, and GRUs over an encoder's states."""

import threading

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from mbtikit._engine.corpus import Backbone
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import Arrays, Dropout, Weights, xavier, zeros
from mbtikit._engine.network import Network, Pooled, attention_arrays, attention_logits, pool
from mbtikit._engine.packing import PackedBatch, split_blocks
from mbtikit._engine.transformer import TransformerNetwork

_GATES: dict[type, int] = {nn.LSTM: 4, nn.GRU: 3}
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
# The LSTM's decoder has three layers, of which the head is the last.
_DECODER = ("decoder0", "decoder1")
# Windows are padded to share a call. A GPU pays for each step in sequence, and hardly for padding.
_GPU_LENGTH_STEP, _GRU_LENGTH_STEP = 128, 24
# The fewer windows an LSTM reads, the more each is padded: about this many slots in all.
_SPARE_SLOTS, _LEAST_LENGTH_STEP = 1600, 8
# torch has one precision for all threads, so two at once could restore it wrongly.
_SETTING_PRECISION = threading.Lock()


def recurrent_arrays(
    rng: np.random.Generator, kind: type, name: str, inputs: int, width: int
) -> Arrays:
    gates = _GATES[kind]
    values = [xavier(rng, gates, width, size).reshape(-1, size) for size in (inputs, width)]
    values += [zeros(gates * width), zeros(gates * width)]
    return {f"{name}.{part}": value for part, value in zip(_PARTS, values, strict=True)}


class RecurrentLayer:
    """One forward layer, so that padding on the right cannot reach a real step."""

    def __init__(self, kind: type, weights: Weights, name: str) -> None:
        sizes = (weights[f"{name}.{part}"].shape[1] for part in _PARTS[:2])
        # On the meta device, nothing is drawn from the global generator.
        self._module = kind(*sizes, device="meta")
        for part in _PARTS:
            weight = nn.Parameter(weights[f"{name}.{part}"], requires_grad=False)
            weights[f"{name}.{part}"] = weight
            setattr(self._module, f"{part}_l0", weight)
        self._module.flatten_parameters()

    def __call__(self, steps: torch.Tensor) -> torch.Tensor:
        """Turn (length, sequences, inputs) into (length, sequences, width), in full float32."""
        with torch.autocast(steps.device.type, enabled=False):
            if not steps.is_cuda:
                return self._module(steps.float())[0]
            # cuDNN rounds to TF32 by default. Its own flags() would reset the user's other flags.
            with _SETTING_PRECISION, torch.backends.flags(fp32_precision="ieee"):
                return self._module(steps.float())[0]


def _padded(batch: PackedBatch, length_step: int) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Return each slot's token row, and each bucket's (length, windows, 1) mask of real slots."""
    hardware = batch.hardware
    buckets = list(batch.buckets(length_step if hardware.is_cpu else _GPU_LENGTH_STEP))
    rows = np.concatenate([bucket.rows.T for bucket in buckets], axis=None)
    return hardware.tensor(rows), [hardware.tensor(bucket.real.T[..., None]) for bucket in buckets]


def lstm_arrays(rng: np.random.Generator, inputs: int, width: int, n_layers: int) -> Arrays:
    arrays: Arrays = {}
    for layer in range(n_layers):
        arrays |= recurrent_arrays(rng, nn.LSTM, f"lstm{layer}", width if layer else inputs, width)
    for name in _DECODER:
        arrays |= {f"{name}.weight": xavier(rng, width, width), f"{name}.bias": zeros(width)}
    return arrays


class LSTMNetwork(Network):
    is_recurrent = True

    def __init__(
        self, arrays: Arrays, hardware: Hardware, *, post_vector: str, optimizer: str
    ) -> None:
        super().__init__(arrays, hardware)
        n_layers = sum(name.endswith("weight_hh") for name in arrays)
        self._layers = [RecurrentLayer(nn.LSTM, self.weights, f"lstm{i}") for i in range(n_layers)]
        self._post_vector, self._optimizer = post_vector, optimizer
        self.activations_per_token = n_layers * self.weights["head.weight"].shape[2]

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        if self._optimizer == "adam":
            return super().optimizers(learning_rate)
        encoder = [w for name, w in self.weights.items() if name.startswith(("embedding", "lstm"))]
        decoder = [w for name, w in self.weights.items() if name.startswith(("decoder", "head"))]
        return [
            torch.optim.RMSprop(encoder, learning_rate, foreach=True),
            torch.optim.Adam(decoder, learning_rate, fused=True),
        ]

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        length_step = max(_LEAST_LENGTH_STEP, _SPARE_SLOTS // len(batch.windows))
        rows, masks = _padded(batch, length_step)
        words = F.embedding(batch.token_ids[rows], self.weights["embedding.words"])
        blocks, posts = split_blocks(words, [real.shape[:2] for real in masks]), []
        for states, real in zip(blocks, masks, strict=True):
            for depth, layer in enumerate(self._layers):
                states = layer(dropout(states) if depth else states)
            lengths = real.sum(0)
            if self._post_vector == "mean":
                posts.append((states * real).sum(0) / lengths)
            else:
                posts.append(states.take_along_dim(lengths[None] - 1, 0)[0])
        bag = self.hardware.tensor(batch.bag)
        return pool(dropout(torch.cat(posts)), bag, len(batch.bag_sizes), None)

    def decode(self, vectors: torch.Tensor, dropout: Dropout) -> torch.Tensor:
        for name in _DECODER:
            weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
            vectors = F.relu(F.linear(vectors, weight, bias))  # in float32, like the pooling
        return vectors


def hierarchical_arrays(rng: np.random.Generator, inputs: int, width: int, heads: int) -> Arrays:
    return (
        recurrent_arrays(rng, nn.GRU, "word_gru", inputs, width)
        | attention_arrays(rng, "word_attention", 1, width)
        | recurrent_arrays(rng, nn.GRU, "post_gru", width, width)
        | attention_arrays(rng, "post_attention", heads, width)
    )


class HierarchicalNetwork(TransformerNetwork):
    is_recurrent = True

    def __init__(
        self, arrays: Arrays, hardware: Hardware, *, backbone: Backbone, frozen_layers: int
    ) -> None:
        super().__init__(arrays, hardware, backbone=backbone, frozen_layers=frozen_layers)
        self._word_gru = RecurrentLayer(nn.GRU, self.weights, "word_gru")
        self._post_gru = RecurrentLayer(nn.GRU, self.weights, "post_gru")

    def _post_vectors(self, batch: PackedBatch, dropout: Dropout) -> torch.Tensor:
        rows, masks = _padded(batch, _GRU_LENGTH_STEP)
        tokens = self.states(batch, dropout).index_select(0, rows)
        blocks, posts = split_blocks(tokens, [real.shape[:2] for real in masks]), []
        for block, real in zip(blocks, masks, strict=True):
            states = self._word_gru(block)
            logits = attention_logits(states, self.weights, "word_attention").float()
            posts.append((logits.masked_fill(~real, -torch.inf).softmax(0) * states).sum(0))
        return dropout(torch.cat(posts))

    def pool(self, batch: PackedBatch, dropout: Dropout) -> Pooled:
        tensor, sizes = self.hardware.tensor, batch.bag_sizes
        in_order = self._post_vectors(batch, dropout)[tensor(np.argsort(batch.order))]
        states = self._post_gru(pad_sequence(list(in_order.split(sizes.tolist()))))
        bag = tensor(batch.bag)
        rows = dropout(states[tensor(batch.slot), bag])
        return pool(rows, bag, len(sizes), attention_logits(rows, self.weights, "post_attention"))
