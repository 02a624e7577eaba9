import numpy as np

from mbtikit._core.estimator import public
from mbtikit._core.ragged import join
from mbtikit._core.rows import Rows
from mbtikit._core.rules import PositiveInt
from mbtikit._core.users import Users
from mbtikit._engine.corpus import WindowLength
from mbtikit.neural._docs import with_shared_docs
from mbtikit.neural._pretrained import PretrainedClassifier
lazy from mbtikit._engine.layers import Arrays
lazy from mbtikit._engine.network import Network, head_arrays
lazy from mbtikit._engine.trainer import HeadTarget
lazy from mbtikit._engine.transformer import TransformerNetwork


@with_shared_docs
@public
class TransformerConcatClassifier(PretrainedClassifier):
    """A pretrained encoder over a user's posts joined into one text (BERT-concat, XLNet-concat).

    The heads read the CLS state, averaged over the windows of a longer text. The order of the
    posts matters.

    Parameters
    ----------
    model_name : str or path-like, default="sentence-transformers/all-MiniLM-L6-v2"
        As in `TransformerMDClassifier`.
    n_orders : int, default=1
        Train on this many orders of each user's posts: the given one, and random ones. The
        copies are made after the validation users are held out.
    frozen_layers : int or "auto", default="auto"
        Lower layers that are not trained, nor then are the embeddings. "auto" trains the top two.
    <shared parameters>

    Attributes
    ----------
    <shared attributes>
    <backbone attributes>

    Examples
    --------
    >>> from mbtikit import TransformerConcatClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(8, n_posts=2, random_state=0)
    >>> TransformerConcatClassifier(max_epochs=0).fit(X, y).predict_traits(X).shape
    (8, 4)
    """

    n_orders: PositiveInt = 1
    max_length: WindowLength = 512
    sampled_posts: PositiveInt | None = 1
    reads_in_order = True

    def _augment(
        self, users: Users, rows: Rows, rng: np.random.Generator
    ) -> tuple[Users, np.ndarray]:
        sources = np.tile(np.arange(len(users)), self.n_orders)
        others = users.take(sources[len(users) :])
        return users.followed_by(others.sorted(rng.random(len(others.posts)))), sources

    def _posts(self, users: Users) -> Users:
        users = super()._posts(users)
        return Users.one_per_post(join(users.posts, users.offsets, " "))

    def _first_weights(
        self, users: Users, heads: list[HeadTarget], rng: np.random.Generator
    ) -> Arrays:
        arrays = self._load_backbone(trained_by_default=2)
        return arrays | head_arrays(rng, len(heads), heads[0].n_classes, self.backbone_["width"])

    def _network(self, arrays: Arrays) -> Network:
        return TransformerNetwork(
            arrays, self._hardware(), backbone=self.backbone_, frozen_layers=self.frozen_layers_
        )
