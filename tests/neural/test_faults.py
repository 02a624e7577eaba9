import errno
import logging
import subprocess
import sys
import tempfile

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from mbtikit import PostEncoder
from mbtikit._engine import cache
from mbtikit._engine.trainer import Checkpoint, Trainer
from tests.estimators import build

_KILLED_IN_EPOCH_3 = """
import os, sys, joblib
from mbtikit._engine.trainer import Trainer
train = Trainer._train_epoch
Trainer._train_epoch = lambda self, epoch: os._exit(9) if epoch == 3 else train(self, epoch)
model, X, y = joblib.load(sys.argv[1])
model.fit(X, y)
"""


@pytest.fixture
def model(backbone):
    return build("TransformerMDClassifier-cpu", backbone).set_params(max_length=12, truncate=True)


def failing(error):
    def fail(*args):
        raise error

    return fail


@pytest.mark.parametrize("case", ["TransformerMDClassifier-cpu", "LSTMClassifier-cpu"])
def test_a_killed_fit_resumes_to_the_same_model(case, backbone, users, tmp_path, monkeypatch):
    model = build(case, backbone).set_params(
        max_epochs=4,
        patience=None,
        dropout=0.2,
        learning_rate=np.float64(0.002),
        max_length=12,
        truncate=True,
    )
    X, y = users[2:]
    expected = clone(model).fit(X, y)
    model.set_params(checkpoint_dir=tmp_path / "saved")
    joblib.dump((model, X, y), tmp_path / "job")
    assert (
        subprocess.run([sys.executable, "-c", _KILLED_IN_EPOCH_3, tmp_path / "job"]).returncode == 9
    )
    epochs, train = [], Trainer._train_epoch
    monkeypatch.setattr(Trainer, "_train_epoch", lambda t, e: epochs.append(e) or train(t, e))
    clone(model).fit(X, y[::-1])  # other labels must start afresh, and leave that file alone
    model.fit(X, y)
    assert epochs == [1, 2, 3, 4, 3, 4]
    assert model.history_ == expected.history_
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert not list((tmp_path / "saved").iterdir())


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space left on device"), OSError, "set TMPDIR"),
        (torch.OutOfMemoryError(), MemoryError, "lower sampled_posts"),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GiB)"), MemoryError, "lower"),
        (RuntimeError("shapes differ"), RuntimeError, "shapes differ"),
    ],
)
def test_a_fault_keeps_the_earlier_model_and_leaves_no_files(
    model, users, tmp_path, monkeypatch, error, raised, message
):
    before = joblib.hash(model.fit(*users[2:]))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(Trainer, "step", failing(error))
    with pytest.raises(raised, match=message):
        model.fit(users[0][:30], users[1][:30])
    assert joblib.hash(model) == before
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_with_zeroed_bytes_is_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path / "name.pt")
    checkpoint.save({"weights": torch.ones(10_000)})
    assert checkpoint.load()["weights"].sum() == 10_000
    with next(tmp_path.iterdir()).open("r+b") as file:
        file.seek(20_000)
        file.write(bytes(100))
    with pytest.raises(OSError, match="damaged"):
        checkpoint.load()


@pytest.mark.parametrize("fault", ["absent", "misshapen"])
def test_a_model_without_all_its_weights_is_refused(backbone, tmp_path, fault):
    stock, name = AutoModel.from_pretrained(backbone()), "encoder.layer.1.output.dense.bias"
    weights = stock.state_dict()
    cut = weights.pop(name)[:5]
    stock.save_pretrained(tmp_path, state_dict=weights | ({} if fault == "absent" else {name: cut}))
    AutoTokenizer.from_pretrained(backbone()).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"lacks 1 of the weights.*{name}"):
        PostEncoder(model_name=tmp_path).fit(["text"])


def test_a_model_with_another_head_loads_in_silence(backbone, tmp_path, monkeypatch, caplog):
    AutoModelForMaskedLM.from_pretrained(backbone()).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(backbone()).save_pretrained(tmp_path)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    caplog.clear()
    PostEncoder(model_name=tmp_path).fit(["text"])
    assert not caplog.records


def test_a_gpu_that_torch_cannot_use_is_passed_over(backbone, monkeypatch):
    encoder = PostEncoder(model_name=backbone(), device="cpu").fit(["text"])
    expected = encoder.transform(["text"])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_array_equal(encoder.set_params(device="auto").transform(["text"]), expected)
