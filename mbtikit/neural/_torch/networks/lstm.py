"""An LSTM over each post, the mean over posts, and a ReLU decoder."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.networks.base import Network
from mbtikit.neural._torch.networks.pooling import Pooled, pool
from mbtikit.neural._torch.networks.recurrent import Blocks, RecurrentLayer, recurrent_arrays
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import Arrays, Dropout, xavier, zeros

# The head is the decoder's third layer.
_DECODER = ("decoder0", "decoder1")
# Each block costs a call, so a few windows go in fewer blocks, with more padding.
_LEAST_LENGTH_STEP, _SPARE_SLOTS = 8, 1600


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

    def activations_per_token(self) -> int:
        return len(self._layers) * self.weights["head.weight"].shape[2]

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
        blocks, posts = Blocks(batch, length_step), []
        words = F.embedding(batch.token_ids[blocks.rows], self.weights["embedding.words"])
        for states, real in zip(blocks.split(words), blocks.real, strict=True):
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
