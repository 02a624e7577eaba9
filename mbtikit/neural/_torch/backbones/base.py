"""What the networks need of a pretrained model."""

from typing import Any, ClassVar

import numpy as np
import torch
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit.neural._backbone import Backbone
from mbtikit.neural._torch.backbones.fusion import Fusion
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import Arrays, Dropout, Weights


class Encoder:
    """Takes packed tokens to their (tokens, width) states."""

    can_fuse: ClassVar[bool] = False
    #: Whether the states that layers pass on are layer-normalised, and so fit 16 bits.
    has_normal_states: ClassVar[bool] = True
    #: Whether the last token of a window sums it up, and not the first.
    cls_is_last = False

    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        self.layers, self.width = backbone["layers"], backbone["width"]
        self.fusion = fusion
        self._weights = weights

    @classmethod
    def supports(cls, config: PreTrainedConfig) -> bool:
        """Say whether this class computes just what a model with these options does."""
        return True

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        """Return the model's `Backbone`, but for its configuration and tokeniser."""
        raise NotImplementedError

    @classmethod
    def arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        """Turn the model's state into the arrays that this class runs on."""
        raise NotImplementedError

    @classmethod
    def state(cls, arrays: Arrays, config: PreTrainedConfig) -> Arrays:
        """Undo `arrays`, passing over those that a network has added."""
        raise NotImplementedError

    @classmethod
    def fusion_arrays(cls, width: int, fusion: Fusion, rng: np.random.Generator) -> Arrays:
        """Return the starting values of the weights that fusion adds."""
        return {}

    def frozen_names(self, frozen_layers: int) -> set[str]:
        """Name the weights of that many lower layers and, if there are any, the embeddings."""
        raise NotImplementedError

    def cached_layers(self, frozen_layers: int) -> int:
        """Return how many of the frozen layers can run once, and have their output kept."""
        raise NotImplementedError

    def lower(self, batch: PackedBatch, stop: int) -> torch.Tensor:
        """Return what `upper` needs to go on from layer `stop`."""
        raise NotImplementedError

    def upper(
        self,
        states: torch.Tensor,
        batch: PackedBatch,
        start: int,
        dropout: Dropout,
        cut: np.ndarray | None = None,
        links: list[torch.Tensor] | None = None,
    ) -> torch.Tensor:
        """Run the layers from `start` up.

        `cut` hides memory slots. Each fusion layer appends to `links`, bucket by bucket, the
        (windows, memory slots) attention.
        """
        raise NotImplementedError

    def cls_rows(self, batch: PackedBatch) -> np.ndarray:
        return batch.offsets[1:] - 1 if self.cls_is_last else batch.offsets[:-1]

    def cls_states(self, states: torch.Tensor, batch: PackedBatch) -> torch.Tensor:
        return states.index_select(0, batch.hardware.tensor(self.cls_rows(batch)))
