"""Any other text model, run by transformers itself on batches of near lengths."""

from typing import Any

import numpy as np
import torch
from torch import nn
lazy from transformers import Conv1D, PreTrainedConfig, PreTrainedModel

from mbtikit._engine.backbones.hub import rebuild_model
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import Arrays, Dropout, Linear, Weights
from mbtikit._engine.packing import Fusion, PackedBatch

_PREFIX = "model."
_LENGTH_STEP = 8


class StockEncoder:
    """Has `PackedEncoder`'s methods, except those for fusion."""

    has_normal_states = True

    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        self._backbone = backbone
        self.cls_is_last = backbone["is_causal"] or not backbone["prefix"]
        state = weights.under(_PREFIX)
        model = rebuild_model(backbone["config"], state).to(weights.hardware.device)
        self._parameters = [_PREFIX + name for name, _ in model.named_parameters()]
        self._buffers = {_PREFIX + name for name in state}.difference(self._parameters)
        # The network trains and saves the very tensors that the model computes with.
        weights.update(zip(self._parameters, model.requires_grad_(False).parameters(), strict=True))
        for module in model.modules():
            if type(module) in (nn.Linear, Conv1D):
                transposed = type(module) is Conv1D  # GPT-2's dense layer
                module.forward = Linear(module.weight, module.bias, weights.hardware, transposed)
        self._reader = _reader_of(model)

    @classmethod
    @torch.no_grad()
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        """Run the model on a few tokens, because configurations state these facts in many ways."""
        reader = _reader_of(model)

        def first_state(ids: list[int], n_real: int) -> torch.Tensor:
            mask = torch.arange(len(ids)) < n_real
            return _last_states(reader, torch.tensor([ids]), mask[None])[0, 0]

        ids, other_ids = list(range(10, 18)), list(range(20, 28))
        alone = first_state(ids, len(ids))
        padded = first_state(ids + other_ids, len(ids))
        changed = first_state(ids[:1] + other_ids[1:], len(ids))
        layers = getattr(model.config.get_text_config(), "num_hidden_layers", None)
        lists = (
            name
            for name, module in model.named_modules()
            if isinstance(module, nn.ModuleList)
            and len(module) == layers
            and any(module is part for part in reader.modules())
        )
        layer_list = next(lists, None)
        return {
            "layer_list": layer_list,
            "layers": 1 if layer_list is None else layers,
            "width": len(alone),
            "is_causal": torch.allclose(alone, changed),
            "ignores_padding": bool((alone - padded).norm() <= 1e-5 * alone.norm()),
        }

    @classmethod
    def arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        return {_PREFIX + name: array for name, array in state.items()}

    @classmethod
    def state(cls, arrays: Arrays, config: PreTrainedConfig) -> Arrays:
        return {n.removeprefix(_PREFIX): a for n, a in arrays.items() if n.startswith(_PREFIX)}

    def frozen_names(self, frozen_layers: int) -> set[str]:
        layer_list, layers = self._backbone["layer_list"], self._backbone["layers"]
        trained = tuple(f"{_PREFIX}{layer_list}.{n}." for n in range(frozen_layers, layers))
        frozen = [name for name in self._parameters if not name.startswith(trained)]
        return {*self._buffers, *(frozen if frozen_layers else ())}

    def cached_layers(self, frozen_layers: int) -> int:
        # transformers cannot start a model halfway up.
        return frozen_layers if frozen_layers == self._backbone["layers"] else 0

    def lower(self, batch: PackedBatch, stop: int) -> torch.Tensor:
        return self._states(batch) if stop else batch.token_ids

    def upper(
        self, states: torch.Tensor, batch: PackedBatch, start: int, dropout: Dropout
    ) -> torch.Tensor:
        return states if start else dropout(self._states(batch))

    def _states(self, batch: PackedBatch) -> torch.Tensor:
        tensor, parts = batch.hardware.tensor, []
        budget = batch.hardware.token_budget(self._backbone["width"])
        step = _LENGTH_STEP if self._backbone["ignores_padding"] else 1
        for bucket in batch.buckets(step):
            most = max(budget // bucket.length, 1)
            for start in range(0, len(bucket.rows), most):
                rows, real = bucket.rows[start : start + most], bucket.real[start : start + most]
                ids = batch.token_ids[tensor(rows)].long()
                states = _last_states(self._reader, ids, tensor(real)).flatten(0, 1)
                parts.append(states.index_select(0, tensor(np.flatnonzero(real))))
        return torch.cat(parts).float()


def _reader_of(model: PreTrainedModel) -> nn.Module:
    return model.get_encoder() if model.config.is_encoder_decoder else model


def _last_states(reader: nn.Module, ids: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    return reader(input_ids=ids, attention_mask=real.long(), return_dict=True).last_hidden_state
