"""Neural prediction against stock modules over the same windows, padded to each batch's longest.

Both sides have the default precision. Training is timed by `transformer_speed` and `neural_speed`.
"""

from functools import partial

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

import mbtikit
from benchmarks.breadth.calls import mask_posts
from benchmarks.neural_speed import PaddedLSTM
from benchmarks.padded import twin
from mbtikit._engine.devices import Hardware

_WINDOWS_PER_BATCH = 50


def neural(inputs):
    name = mbtikit.PostEncoder().model_name
    tokenizer, stock = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    gru, lstm = nn.GRU(384, 128, batch_first=True), PaddedLSTM(len(tokenizer), 64, 1)

    @torch.no_grad()
    def plain(forward, max_length, is_bfloat16, X, join=False):
        for posts in mask_posts(X):
            windows = tokenizer(
                [" ".join(posts)] if join else posts,
                max_length=max_length,
                truncation=True,
                return_overflowing_tokens=True,
            ).input_ids
            for start in range(0, len(windows), _WINDOWS_PER_BATCH):
                batch = tokenizer.pad(
                    {"input_ids": windows[start:][:_WINDOWS_PER_BATCH]}, return_tensors="pt"
                )
                with torch.autocast("cpu", enabled=is_bfloat16):
                    forward(batch.input_ids, batch.attention_mask.bool())

    def fitted(cls, **params):
        model = cls(verbose=0, device="cpu", **params)
        model = (
            model
            if cls is mbtikit.PostEncoder
            else model.set_params(max_epochs=0, head_init="probe")
        )
        # A model leaves unread any script that it was not trained on.
        cyrillic, y = inputs.shapes(30)["Cyrillic"]
        return model.fit([a[:2] + b[:1] for a, b in zip(inputs.X, cyrillic, strict=False)], y)

    md = fitted(mbtikit.TransformerMDClassifier, word_features=False)
    fused = twin(md, stock)
    pairs = [
        (md, lambda ids, real: fused(ids[None], real[None])),
        (fitted(mbtikit.PostEncoder), stock),
        (fitted(mbtikit.TransformerConcatClassifier), stock),
        (fitted(mbtikit.HierarchicalGRUClassifier), lambda *batch: gru(stock(*batch)[0])),
        (fitted(mbtikit.LSTMClassifier), lambda ids, real: lstm(ids[None], real[None])),
    ]
    for model, forward in pairs:
        shapes, kind = inputs.shapes(2) | {"one user": ([inputs.user], None)}, type(model).__name__
        if model is not md and kind != "LSTMClassifier":
            del shapes["1,000 posts a user"]  # half a minute each, on the same encoder
        max_length = model.reading_["max_length"] if kind == "PostEncoder" else model.max_length
        # Recurrent layers always run in float32.
        is_bfloat16 = Hardware.choose("cpu", "auto").bfloat16 and kind != "LSTMClassifier"
        for shape, (X, _) in shapes.items():
            ours = partial(getattr(model, "predict", None) or model.transform, X)
            yield (
                f"{kind}, predict",
                shape,
                ours,
                partial(plain, forward, max_length, is_bfloat16, X, "Concat" in kind),
            )
