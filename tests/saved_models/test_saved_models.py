"""Models saved in every released format must keep their predictions."""

import os
import subprocess
import sys

import joblib
import numpy as np
import pytest

from tests.estimators import PUBLIC
from tests.saved_models.make import FOLDER, models, output

FILES = sorted(FOLDER.glob("format_*/*.joblib"))
_OFFLINE = """
import socket, sys, joblib
socket.socket.connect = None
for path in sys.argv[1:]:
    assert not {"transformers", "fasttext"} & set(sys.modules)
    model = joblib.load(path)[0]
    (getattr(model, "predict", None) or model.transform)(["some text"])
"""


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_same_predictions(path):
    model, expected = joblib.load(path)
    if isinstance(expected, list):
        assert output(model) == expected
    else:
        np.testing.assert_allclose(output(model), expected, atol=1e-4)


def test_every_public_class_is_saved_in_todays_format():
    newest = max(path.parent.name for path in FILES)
    assert {path.stem for path in FILES if path.parent.name == newest} == set(models())
    parts = [part for model in models().values() for part in (model, *model.get_params().values())]
    assert set(PUBLIC.values()) <= set(map(type, parts))


def test_loading_needs_no_network_hub_cache_or_gpu(tmp_path):
    environment = os.environ | {
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",
    }
    # Only a stock backbone runs through transformers, so it goes last.
    files = sorted(FILES, key=lambda path: path.stem == "stock")
    assert subprocess.run([sys.executable, "-c", _OFFLINE, *files], env=environment).returncode == 0
