"""Train fastText's skip-gram safely and reproducibly."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mbtikit._core.extras import require
from mbtikit.text._vectors.files import read_vectors
from mbtikit.text._vectors.word_vectors import WordVectors

# With under ten threads, fastText leaves most of its input matrix as it found it in memory
# (facebookresearch/fastText#1061). So it trains in a new process, where a large block comes
# straight from the system, zeroed. This variable has glibc zero the small ones too.
_CLEAN_MEMORY = {"MALLOC_PERTURB_": "255"}
_SCRIPT = """
import json, sys
import fasttext
fasttext.train_unsupervised(sys.argv[1], **json.loads(sys.argv[3])).save_model(sys.argv[2])
"""


def train_skipgram(
    lines: Iterable[str], settings: dict[str, Any], *, subwords: bool
) -> WordVectors:
    """Train on lines of space-separated tokens, with fastText's own `settings`."""
    require("fasttext", "fasttext")
    with tempfile.TemporaryDirectory() as folder:
        corpus, model = Path(folder, "posts.txt"), Path(folder, "model.bin")
        with corpus.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        arguments = json.dumps({"model": "skipgram", "verbose": 0, **settings}, default=int)
        result = subprocess.run(
            [sys.executable, "-c", _SCRIPT, corpus, model, arguments],
            env=os.environ | _CLEAN_MEMORY | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
            raise RuntimeError(f"fastText could not train: {cause}")
        return read_vectors(model, subwords=subwords)
