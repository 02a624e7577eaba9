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
    """Transformer-MD (Yang et al., 2021): a pretrained encoder that reads a user's posts as a set.

    The lower layers encode each post alone. In the top `fusion_layers`, each post also attends
    to the CLS states of the user's other posts. Dimension attention then pools all tokens into a
    vector for each trait. Given other labels than types, it has one head.

    On two CPU cores a default fit takes about 13 minutes for each 1,000 users of 50 posts, and
    a five-fold run four times that.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        A hub name or a folder: an XLNet, BERT, RoBERTa, XLM-R, DistilBERT or MiniLM model.
    fusion_layers : int, default=2
        Top layers in which posts see each other; 0 turns fusion off.
    pooling : {"dimension_attention", "cls_attention", "cls_mean"}, default="dimension_attention"
        Each trait's attention over all tokens, its attention over the posts' CLS states, or the
        mean of those.
    shared_position : bool, default=True
        Give the other posts one position. If False, the order of posts matters.
    segment_embedding : bool, default=True
        Mark the other posts as another segment.
    damp_memory : bool, default=True
        Let all the other posts together weigh as one token, however many there are. False is
        as published.
    frozen_layers : int or "auto", default="auto"
        Lower layers that are not trained, nor then are the embeddings. They run once for each
        post. "auto" trains the fusion layers, and at least the top two.
    max_posts : int or None, default=None
        Read only this many posts of a user, chosen by their content.
    max_length : int, default=70
        Most tokens in a window, special ones included. A longer post becomes several windows.
    truncate : bool, default=False
        Cut a longer post to one window instead, as published.
    max_epochs : int, default=4
        Most passes over the training users.
    patience : int or None, default=3
        Stop after this many epochs without a better validation macro-F1.
    batch_size : int, default=16
        Users in each step. Gradients are accumulated, so memory does not depend on it.
    sampled_posts : int or None, default=16
        Windows of each user drawn for a training step; None means all, up to 128. Validation
        and prediction read every window.
    learning_rate : float, default=2e-5
        Adam's highest rate.
    schedule : {"linear", "constant"}, default="linear"
        "linear" warms up over a tenth of the steps, then falls to zero.
    dropout : float, default=0.0
        Dropout on the trained layers' outputs.
    head_init : {"probe", "random"}, default="probe"
        "probe" starts the heads from logistic regressions on the untrained network. That model
        is epoch 0, and is kept if no later epoch is as good.
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in scikit-learn, for each trait, with letters as keys. "auto" is "balanced", and also
        moves each cut-off to where macro-F1 is best on the validation users.
    validation_fraction : float or None, default=0.1
        Share of the users held out to choose the epoch. With none, the last epoch is kept.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.
    device : str, default="auto"
        "cpu", "mps", "cuda" or "cuda:N". "auto" takes CUDA, else MPS, else the CPU.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        "auto" is bfloat16 on CUDA GPUs that support it, else float32.
    random_state : int, RandomState or None, default=0
        Seed of the split, the sampling, dropout and the new weights.
    verbose : int, default=1
        Show progress bars for steps that take over two seconds.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`.
    history_ : list of dict
        For each epoch: `epoch`, `train_loss` and, with validation users, `validation_loss`,
        `validation_f1` and each trait's, as in `validation_f1_EI`.
    best_epoch_ : int
        The epoch that was kept.
    frozen_layers_ : int
        The number of frozen layers.
    backbone_ : dict
        The encoder's sizes and tokeniser.
    weights_ : dict of ndarray
        Every weight.

    Examples
    --------
    >>> from mbtikit import TransformerMDClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(12, n_posts=2, random_state=0)
    >>> model = TransformerMDClassifier(max_epochs=1).fit(X, y)
    >>> model.predict_trait_proba([["first post", "second post"]]).shape
    (1, 4)
    """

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
