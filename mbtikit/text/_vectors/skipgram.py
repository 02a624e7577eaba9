"""Train fastText's skip-gram safely and reproducibly."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mbtikit._core.messages import require
from mbtikit.text._vectors.files import read_vectors
from mbtikit.text._vectors.word_vectors import WordVectors

# With under ten threads, fastText leaves most of its input matrix as it found it in memory
# (facebookresearch/fastText#1061). So it trains in a new process, where a large block comes
# straight from the system, zeroed. This variable has glibc zero the small ones too.
_CLEAN_MEMORY = {"MALLOC_PERTURB_": "255"}
# Isolated, and without site-packages: the script imports only from where we tell it to.
_COMMAND = [sys.executable, "-I", "-S", str(Path(__file__).with_name("skipgram_process.py"))]


def train_skipgram(
    lines: Iterable[str], settings: Mapping[str, float], *, subwords: bool
) -> WordVectors:
    """Train on lines of space-separated tokens, with fastText's own `settings`."""
    require("fasttext", "fasttext")
    corpus = "".join(f"{line}\n" for line in lines).encode()
    arguments = json.dumps({"model": "skipgram", "verbose": 0, **settings}, default=int)
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*_COMMAND, folder, arguments, *_import_paths()],
            env=os.environ | _CLEAN_MEMORY,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        # The script writes the posts, so that none is on disk before it can clean up.
        with suppress(BrokenPipeError):
            process.stdin.writelines([b"%d\n" % len(corpus), corpus])
            process.stdin.flush()
        said = ""
        for line in process.stdout:
            if (said := line.decode(errors="replace").strip()) == "trained":
                return read_vectors(Path(folder, "model.bin"), subwords=subwords)
        process.communicate()
    raise RuntimeError(f"fastText could not train: {said or f'exit status {process.returncode}'}")


def _import_paths() -> list[str]:
    """Return the folders from which this process imported fastText and what it needs."""
    packages = (Path(sys.modules[name].__path__[0]) for name in ("fasttext", "numpy"))
    extension = Path(str(sys.modules["fasttext_pybind"].__file__))
    return [str(path.absolute().parent) for path in (*packages, extension)]
