"""Base of the classifiers that start from a pretrained encoder."""

import os
from pathlib import Path
from typing import Literal

from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import parameters
from mbtikit._core.rules import FilePath, NonNegativeInt
from mbtikit._core.users import Users
from mbtikit._engine.corpus import Corpus, require_at_most, select_posts, subword_corpus
from mbtikit.neural._base import NeuralClassifier
from mbtikit.text._post_encoder import DEFAULT_MODEL
lazy from mbtikit._engine.backbones.loading import load_backbone, save_backbone
lazy from mbtikit._engine.layers import Arrays


@parameters
class PretrainedClassifier(NeuralClassifier):
    """Base of a network that starts from a pretrained encoder."""

    model_name: FilePath = DEFAULT_MODEL
    frozen_layers: NonNegativeInt | Literal["auto"] = "auto"

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the fine-tuned backbone and its tokeniser to a folder, in Hugging Face's format.

        Fusion, pooling and the heads are left out; `mbtikit.save` keeps the whole model.
        """
        check_is_fitted(self)
        save_backbone(self.backbone_, self.weights_, Path(folder).expanduser())

    def _posts(self, users: Users) -> Users:
        """Return the texts to tokenise: at least one for each user."""
        return select_posts(users, self.max_posts, keep_order=self.reads_in_order)

    def _load_backbone(self, trained_by_default: int, *, for_fusion: bool = False) -> Arrays:
        self.backbone_, arrays = load_backbone(self.model_name, for_fusion=for_fusion)
        self.frozen_layers_ = max(self.backbone_["layers"] - trained_by_default, 0)
        self._freeze_as_asked()
        return arrays

    def _warm_weights(self) -> Arrays:
        self._freeze_as_asked()
        return super()._warm_weights()

    def _freeze_as_asked(self) -> None:
        if self.frozen_layers != "auto":
            require_at_most("frozen_layers", self.frozen_layers, self.backbone_["layers"])
            self.frozen_layers_ = self.frozen_layers

    def _corpus(self, users: Users) -> Corpus:
        return subword_corpus(self._posts(users), self.backbone_, self.max_length, self.truncate)
