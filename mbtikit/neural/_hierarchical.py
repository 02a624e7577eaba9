from typing import Literal

import numpy as np

from mbtikit._core.estimator import public
from mbtikit._core.rules import NonNegativeInt, PositiveFloat, PositiveInt
from mbtikit._core.users import Users
from mbtikit.neural._docs import with_shared_docs
from mbtikit.neural._pretrained import PretrainedClassifier
lazy from mbtikit._engine.layers import Arrays
lazy from mbtikit._engine.network import Network, head_arrays
lazy from mbtikit._engine.recurrent import HierarchicalNetwork, hierarchical_arrays
lazy from mbtikit._engine.trainer import HeadTarget


@with_shared_docs
@public
class HierarchicalGRUClassifier(PretrainedClassifier):
    """GRU-MLA-BERT: two levels of GRU with attention over a pretrained encoder's token states.

    One GRU reads each post's tokens, and another reads the posts, with an attention for each
    trait. The order of the posts matters.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        As in `TransformerMDClassifier`.
    hidden_size : int, default=128
        Size of both GRUs' states.
    frozen_layers : int or "auto", default="auto"
        Lower layers of the encoder that are not trained. "auto" is all of them; to train some,
        lower `learning_rate` too.
    <shared parameters>

    Attributes
    ----------
    <shared attributes>
    <backbone attributes>

    Examples
    --------
    >>> from mbtikit import HierarchicalGRUClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(8, n_posts=2, random_state=0)
    >>> HierarchicalGRUClassifier(max_epochs=1).fit(X, y).predict_traits(X).shape
    (8, 4)
    """

    hidden_size: PositiveInt = 128
    max_epochs: NonNegativeInt = 10
    learning_rate: PositiveFloat = 1e-3
    head_init: Literal["probe", "random"] = "random"
    reads_in_order = True

    def _first_weights(
        self, users: Users, heads: list[HeadTarget], rng: np.random.Generator
    ) -> Arrays:
        return (
            self._load_backbone(trained_by_default=0)
            | hierarchical_arrays(rng, self.backbone_["width"], self.hidden_size, len(heads))
            | head_arrays(rng, len(heads), heads[0].n_classes, self.hidden_size)
        )

    def _network(self, arrays: Arrays) -> Network:
        return HierarchicalNetwork(
            arrays, self._hardware(), backbone=self.backbone_, frozen_layers=self.frozen_layers_
        )
