"""Transformer-MD written plainly from the paper's equations, on padded Hugging Face modules.

It shares no arithmetic with mbtikit: the tests use it as the reference and the benchmark as the
baseline. Every user is a (posts, length) block of slots.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from transformers.models.modernbert.modeling_modernbert import apply_rotary_pos_emb

HIDDEN = -1e9


def pad(users, n_posts=None, length=None):
    """Turn users' lists of token-id lists into (users, posts, length) ids and a mask."""
    n_posts = n_posts or max(map(len, users))
    length = length or max(len(post) for posts in users for post in posts)
    ids = np.zeros((len(users), n_posts, length), np.int64)
    real = np.zeros(ids.shape, bool)
    for u, posts in enumerate(users):
        for p, post in enumerate(posts):
            ids[u, p, : len(post)] = post
            real[u, p, : len(post)] = True
    return torch.from_numpy(ids), torch.from_numpy(real)


def key_positions(states, context):
    """The memory comes first, and stands where a CLS does."""
    length = states.shape[1]
    return torch.arange(length - context.shape[1], length, device=states.device).clamp(min=0)


class PaddedTransformerMD(nn.Module):
    """`added` holds the arrays that the pretrained `stock` model lacks, under mbtikit's names."""

    def __init__(self, stock, added, settings):
        super().__init__()
        self.stock = stock.eval()
        self.settings = settings
        self.kind = stock.config.model_type
        self.added = nn.ParameterDict(
            {name.replace(".", "_"): torch.tensor(array) for name, array in added.items()}
        )

    @property
    def layers(self):
        if self.kind == "modernbert":
            return self.stock.layers
        holder = {"xlnet": "", "distilbert": "transformer"}.get(self.kind, "encoder")
        return self.stock.get_submodule(holder).layer

    def freeze(self, n_layers):
        self.stock.requires_grad_(False)
        self.layers[n_layers:].requires_grad_(True)
        for name in ("standard_mean", "standard_scale"):
            self.added[name].requires_grad_(False)

    def forward(self, ids, real):
        """Equations 6-9 and the heads: return (users, traits, 2) logits."""
        rows, mask = self.states(ids, real), real
        if self.settings.pooling.startswith("cls"):
            rows, mask = self.cls(rows, real), real.any(2)
        rows, mask = rows.flatten(1, -2), mask.flatten(1)
        scores = rows.new_zeros(*mask.shape, 1)
        if self.settings.pooling.endswith("attention"):
            hidden = torch.tanh(rows @ self.added["attention_project_weight"].T)
            scores = hidden @ self.added["attention_score_weight"].T
        with torch.autocast(ids.device.type, enabled=False):
            attention = scores.float().masked_fill(~mask[..., None], HIDDEN).softmax(1)
            users = attention.transpose(1, 2) @ rows.float()
            users = (users - self.added["standard_mean"]) / self.added["standard_scale"]
            return (users[:, :, None] * self.added["head_weight"]).sum(-1) + self.added["head_bias"]

    def cls(self, states, real):
        if self.kind != "xlnet":
            return states[:, :, 0]
        last = (real.sum(2) - 1).clamp(min=0)
        return torch.take_along_dim(states, last[..., None, None], 2)[:, :, 0]

    def states(self, ids, real):
        """Equations 1-5: return (users, posts, length, width) states."""
        if self.kind == "xlnet":
            states = self.stock.word_embedding(ids)
        else:
            slots = ids.masked_fill(~real, self.stock.config.pad_token_id)
            states = self.stock.embeddings(slots.flatten(0, 1)).unflatten(0, ids.shape[:2])
        for depth, layer in enumerate(self.layers):
            context = layer.attn_norm(states) if self.kind == "modernbert" else states
            bias = torch.where(real, 0.0, HIDDEN)
            remembered = real[:, :, :0]
            if depth >= len(self.layers) - self.settings.fusion_layers:
                memory, remembered = self.memory(context, real)
                count = remembered.sum(2, keepdim=True).clamp(min=1)
                damping = -count.log() if self.settings.damp_memory else 0.0
                context = torch.cat([memory, context], 2)
                bias = torch.cat([torch.where(remembered, damping, HIDDEN), bias], 2)
            flat = [part.flatten(0, 1) for part in (states, context, bias[:, :, None, None])]
            if self.kind == "xlnet":
                output = self.xlnet_layer(
                    layer, *flat, real.flatten(0, 1), remembered.flatten(0, 1)
                )
            elif self.kind == "modernbert":
                output = self.modernbert_layer(layer, *flat)
            else:
                output = self.bert_layer(layer, *flat)
            states = output.unflatten(0, ids.shape[:2])
        return self.stock.final_norm(states) if self.kind == "modernbert" else states

    def memory(self, states, real):
        """Return each post's memory, the other posts' CLS states, and which of them exist."""
        n_posts = states.shape[1]
        cls = self.cls(states, real)
        if "memory_segment" in self.added:
            cls = cls + self.added["memory_segment"]
        if "memory_slots" in self.added:
            cls = cls + self.added["memory_slots"][:n_posts]
        steps = torch.arange(n_posts, device=states.device)
        others = steps[:-1] + (steps[:-1] >= steps[:, None])
        return cls[:, others], real.any(2)[:, others]

    def bert_layer(self, layer, states, context, bias):
        if self.kind == "distilbert":
            block = layer.attention
            projections = block.q_lin(states), block.k_lin(context), block.v_lin(context)
        elif self.kind == "mpnet":
            block = layer.attention.attn
            projections = block.q(states), block.k(context), block.v(context)
            positions = key_positions(states, context)
            offsets, encoder = positions - positions[-states.shape[1] :, None], self.stock.encoder
            by_distance = encoder.relative_attention_bias(encoder.relative_position_bucket(offsets))
            bias = bias + by_distance.permute(2, 0, 1)
        else:
            block = layer.attention.self
            projections = block.query(states), block.key(context), block.value(context)
        heads = self.stock.config.num_attention_heads
        q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in projections)
        attended = F.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)
        if self.kind == "distilbert":
            states = layer.sa_layer_norm(states + block.out_lin(attended))
            return layer.output_layer_norm(states + layer.ffn(states))
        if self.kind == "mpnet":
            states = layer.attention.LayerNorm(states + block.o(attended))
        else:
            states = layer.attention.output(attended, states)
        return layer.output(layer.intermediate(states), states)

    def modernbert_layer(self, layer, states, context, bias):
        config, length = self.stock.config, states.shape[1]
        positions = key_positions(states, context)
        parts = layer.attn.Wqkv(context).unflatten(2, (3, config.num_attention_heads, -1))
        q, k, v = parts.permute(2, 0, 3, 1, 4)
        rotation = self.stock.rotary_emb(context, positions[None], layer.attention_type)
        q, k = apply_rotary_pos_emb(q, k, *rotation)
        if layer.attention_type == "sliding_attention":
            far = (positions[-length:, None] - positions[-length:]).abs() > config.sliding_window
            bias = bias + HIDDEN * F.pad(far, (len(positions) - length, 0))
        attended = F.scaled_dot_product_attention(q[:, :, -length:], k, v, bias)
        states = states + layer.attn.Wo(attended.transpose(1, 2).flatten(2))
        return states + layer.mlp(layer.mlp_norm(states))

    def xlnet_layer(self, layer, states, context, bias, real, remembered):
        block, (n_posts, length, width) = layer.rel_attn, states.shape
        steps = torch.arange(length, device=states.device)
        slots = torch.arange(remembered.shape[1], device=states.device)
        if self.settings.shared_position:
            memory_positions = torch.full_like(slots, -1).expand(n_posts, -1)
        else:
            memory_positions = slots - remembered.sum(1, keepdim=True)
        positions = torch.cat([memory_positions, steps.expand(n_posts, -1)], 1)
        reach = length + len(slots)
        distances = torch.arange(-reach, reach, device=states.device).float()
        frequencies = 1 / 10000 ** (torch.arange(0, width, 2, device=states.device) / width)
        table = self.stock.positional_embedding(distances, frequencies)[:, 0]
        is_cls = steps == real.sum(1, keepdim=True) - 1
        memory_apart = real.new_full((n_posts, length, len(slots)), self.settings.segment_embedding)
        apart = torch.cat([memory_apart, is_cls[:, :, None] != is_cls[:, None]], 2)

        q = torch.einsum("pid,dhs->pihs", states, block.q)
        k, v = (torch.einsum("pjd,dhs->pjhs", context, weight) for weight in (block.k, block.v))
        r = torch.einsum("rd,dhs->rhs", table, block.r)
        content = torch.einsum("pihs,pjhs->phij", q + block.r_w_bias, k)
        by_distance = torch.einsum("pihs,rhs->phir", q + block.r_r_bias, r)
        index = steps[:, None] - positions[:, None] + reach
        position = torch.take_along_dim(by_distance, index[:, None], 3)
        by_segment = torch.einsum("pihs,ghs->phig", q + block.r_s_bias, block.seg_embed)
        segment = torch.where(apart[:, None], by_segment[..., 1:], by_segment[..., :1])
        attention = ((content + position + segment) * block.scale + bias).softmax(3)
        attended = torch.einsum("phij,pjhs->pihs", attention, v)
        return layer.ff(block.post_attention(states, attended))


def twin(model, stock):
    """Return the padded equivalent of a fitted `TransformerMDClassifier` built on `stock`."""
    added = {
        name: array
        for name, array in model.weights_.items()
        if not name.startswith(("layer", "embedding"))
    }
    return PaddedTransformerMD(stock, added, model)
