from dataclasses import dataclass
from typing import Literal

import numpy as np

from mbtikit._core import rules
from mbtikit._core.estimator import public
from mbtikit._core.users import Users
from mbtikit.neural._corpus import select_posts
from mbtikit.neural._docs import with_shared_docs
from mbtikit.neural._heads import Head
from mbtikit.neural._pretrained import PretrainedClassifier
lazy from mbtikit.neural._torch.networks.base import Network, head_arrays
lazy from mbtikit.neural._torch.networks.hierarchical import (
    HierarchicalNetwork,
    hierarchical_arrays,
)
lazy from mbtikit.neural._torch.weights import Arrays


@public
@with_shared_docs
@dataclass(kw_only=True, eq=False, repr=False)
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

    _rules = {"hidden_size": rules.integer(1)}

    hidden_size: int = 128
    max_epochs: int = 10
    learning_rate: float = 1e-3
    head_init: Literal["probe", "random"] = "random"

    def reads_in_order(self) -> bool:
        return True

    def _posts(self, users: Users) -> Users:
        return select_posts(users, self.max_posts, keep_order=True)

    def _start(self, users: Users, heads: list[Head], rng: np.random.Generator) -> Arrays:
        return (
            self._load_backbone(trained_by_default=0)
            | hierarchical_arrays(rng, self.backbone_["width"], self.hidden_size, len(heads))
            | head_arrays(rng, len(heads), heads[0].n_classes, self.hidden_size)
        )

    def _network(self, arrays: Arrays) -> Network:
        return HierarchicalNetwork(
            arrays, self._hardware(), backbone=self.backbone_, frozen_layers=self.frozen_layers_
        )
