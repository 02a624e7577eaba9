"""Base of the classifiers that start from a pretrained encoder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.users import Users
from mbtikit.neural._backbone import require_at_most, subword_corpus
from mbtikit.neural._base import NeuralClassifier
from mbtikit.neural._corpus import Corpus
lazy from mbtikit.neural._torch.backbones.loading import load_backbone
lazy from mbtikit.neural._torch.backbones.saving import save_backbone
lazy from mbtikit.neural._torch.weights import Arrays

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_NAME = rules.instance_of("a model's name or folder", str, os.PathLike)


@dataclass(kw_only=True, eq=False, repr=False)
class PretrainedClassifier(NeuralClassifier):
    _rules = {"model_name": MODEL_NAME, "frozen_layers": rules.integer(0) | rules.one_of("auto")}

    model_name: str | os.PathLike[str] = DEFAULT_MODEL
    frozen_layers: int | Literal["auto"] = "auto"

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the fine-tuned backbone and its tokeniser to a folder, in Hugging Face's format.

        Fusion, pooling and the heads are left out; `mbtikit.save` keeps the whole model.
        """
        check_is_fitted(self)
        save_backbone(self.backbone_, self.weights_, Path(folder).expanduser())

    def _posts(self, users: Users) -> Users:
        """Return the texts to tokenise: at least one for each user."""
        raise NotImplementedError

    def _load_backbone(self, trained_by_default: int, *, for_fusion: bool = False) -> Arrays:
        self.backbone_, arrays = load_backbone(self.model_name, for_fusion=for_fusion)
        self.frozen_layers_ = max(self.backbone_["layers"] - trained_by_default, 0)
        self._freeze_as_asked()
        return arrays

    def _resume(self) -> Arrays:
        self._freeze_as_asked()
        return super()._resume()

    def _freeze_as_asked(self) -> None:
        if self.frozen_layers != "auto":
            require_at_most("frozen_layers", self.frozen_layers, self.backbone_["layers"])
            self.frozen_layers_ = self.frozen_layers

    def _corpus(self, users: Users) -> Corpus:
        return subword_corpus(self._posts(users), self.backbone_, self.max_length, self.truncate)
