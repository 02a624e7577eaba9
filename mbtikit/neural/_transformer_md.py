from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mbtikit import _params as rules
from mbtikit._base import public
from mbtikit._users import Users
from mbtikit.neural._base import NeuralClassifier
from mbtikit.neural._corpus import Corpus, build_corpus, select_posts, subword_tokenizer
from mbtikit.neural._heads import Head

if TYPE_CHECKING:
    from mbtikit.neural._transformer_network import TransformerNetwork
    from mbtikit.neural._weights import Arrays


@public
class TransformerMDClassifier(NeuralClassifier):
    """DOC"""

    _rules = {
        "model_name": rules.instance_of("a model's name or folder", str, os.PathLike),
        "fusion_layers": rules.integer(0),
        "pooling": rules.one_of("dimension_attention", "cls_attention", "cls_mean"),
        "shared_position": rules.BOOLEAN,
        "segment_embedding": rules.BOOLEAN,
        "damp_memory": rules.BOOLEAN,
        "frozen_layers": rules.integer(0) | rules.one_of("auto"),
    }

    def __init__(
        self,
        *,
        model_name: str | os.PathLike[str] = "sentence-transformers/all-MiniLM-L6-v2",
        fusion_layers: int = 2,
        pooling: str = "dimension_attention",
        shared_position: bool = True,
        segment_embedding: bool = True,
        damp_memory: bool = True,
        frozen_layers: int | str = "auto",
        max_posts: int | None = None,
        max_length: int = 70,
        truncate: bool = False,
        max_epochs: int = 4,
        patience: int | None = 3,
        batch_size: int = 16,
        sampled_posts: int | None = 16,
        learning_rate: float = 2e-5,
        schedule: str = "linear",
        dropout: float = 0.0,
        head_init: str = "probe",
        class_weight: Any = "auto",
        validation_fraction: float | None = 0.1,
        mask: str | None = "types",
        types: Sequence[str] | None = None,
        device: str = "auto",
        precision: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        verbose: int = 1,
    ) -> None:
        self.model_name = model_name
        self.fusion_layers = fusion_layers
        self.pooling = pooling
        self.shared_position = shared_position
        self.segment_embedding = segment_embedding
        self.damp_memory = damp_memory
        self.frozen_layers = frozen_layers
        self.max_posts = max_posts
        self.max_length = max_length
        self.truncate = truncate
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.sampled_posts = sampled_posts
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.dropout = dropout
        self.head_init = head_init
        self.class_weight = class_weight
        self.validation_fraction = validation_fraction
        self.mask = mask
        self.types = types
        self.device = device
        self.precision = precision
        self.random_state = random_state
        self.verbose = verbose

    def _start(self, users: Users, heads: list[Head], rng: np.random.Generator) -> Arrays:
        from mbtikit.neural._backbones import load_backbone
        from mbtikit.neural._fusion import Fusion
        from mbtikit.neural._network import head_arrays
        from mbtikit.neural._transformer_network import added_arrays

        self.backbone_, arrays = load_backbone(self.model_name)
        layers = self.backbone_["layers"]
        frozen = self.frozen_layers
        if isinstance(frozen, str):
            frozen = max(layers - max(self.fusion_layers, 2), 0)
        for name, value, most in [
            ("fusion_layers", self.fusion_layers, layers),
            ("frozen_layers", frozen, layers),
            ("max_length", self.max_length, self.backbone_["max_length"]),
        ]:
            if most is not None and value > most:
                raise ValueError(
                    f"{name} can be at most {most} with {self.model_name}; got {value}."
                )
        self.frozen_layers_ = frozen
        self._pooling = self.pooling
        self._fusion: dict[str, Any] = {
            "layers": self.fusion_layers,
            "shared_position": self.shared_position,
            "segment_embedding": self.segment_embedding,
            "damp_memory": self.damp_memory,
        }
        return (
            arrays
            | added_arrays(self.backbone_, Fusion(**self._fusion), self.pooling, len(heads), rng)
            | head_arrays(rng, len(heads), heads[0].n_classes, self.backbone_["width"])
        )

    def _corpus(self, users: Users) -> Corpus:
        ordered = self._fusion["layers"] > 0 and not self._fusion["shared_position"]
        return build_corpus(
            select_posts(users, self.max_posts, keep_order=ordered),
            subword_tokenizer(self.backbone_["tokenizer"]),
            prefix=self.backbone_["prefix"],
            suffix=self.backbone_["suffix"],
            max_length=self.max_length,
            truncate=self.truncate,
        )

    def _network(self, arrays: Arrays) -> TransformerNetwork:
        from mbtikit.neural._fusion import Fusion
        from mbtikit.neural._transformer_network import TransformerNetwork

        return TransformerNetwork(
            arrays,
            self._hardware(),
            backbone=self.backbone_,
            fusion=Fusion(**self._fusion),
            pooling=self._pooling,
            frozen_layers=self.frozen_layers_,
        )
