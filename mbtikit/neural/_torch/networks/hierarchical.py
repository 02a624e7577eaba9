"""A GRU with attention over each post's token states, then another over the posts."""

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from mbtikit.neural._backbone import Backbone
from mbtikit.neural._torch.devices import Hardware
from mbtikit.neural._torch.networks.pooling import Pooled, attention_arrays, attention_logits, pool
from mbtikit.neural._torch.networks.recurrent import Blocks, RecurrentLayer, recurrent_arrays
from mbtikit.neural._torch.networks.transformer import TransformerNetwork
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import Arrays, Dropout

_LENGTH_STEP = 24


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
        blocks, posts = Blocks(batch, _LENGTH_STEP), []
        tokens = self.states(batch, dropout).index_select(0, blocks.rows)
        for block, real in zip(blocks.split(tokens), blocks.real, strict=True):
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
