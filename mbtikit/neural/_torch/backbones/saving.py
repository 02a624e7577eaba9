"""Write a fitted backbone back in Hugging Face's format."""

from pathlib import Path

import torch

from mbtikit.neural._backbone import Backbone
from mbtikit.neural._torch.backbones.hub import config_from, quietly, rebuild_model
from mbtikit.neural._torch.backbones.loading import encoder_class
from mbtikit.neural._torch.backbones.tokenizer import rebuild_tokenizer
from mbtikit.neural._torch.weights import Arrays


def save_backbone(backbone: Backbone, arrays: Arrays, folder: Path) -> None:
    if "config" not in backbone:
        raise ValueError(
            "This model was saved by mbtikit 0.1.0, which did not keep the backbone's "
            "configuration. Fit it again to use save_pretrained."
        )
    # Given the path of a file, transformers only logs an error.
    folder.mkdir(parents=True, exist_ok=True)
    state = encoder_class(backbone).state(arrays, config_from(backbone["config"]))
    tensors = {name: torch.tensor(array) for name, array in state.items()}
    model = rebuild_model(backbone["config"], tensors)
    with quietly():
        model.save_pretrained(folder)
    rebuild_tokenizer(backbone).save_pretrained(folder)
