"""Read word vectors from fastText's and GloVe's files, or from a hub repository."""

from __future__ import annotations

import os
import re
from itertools import chain
from pathlib import Path

import numpy as np

from mbtikit._core.extras import require
from mbtikit._core.ragged import factorize, strings
from mbtikit.text._counting.lexicon import lexicon_of
from mbtikit.text._vectors.word_vectors import Subwords, WordVectors

_REPOSITORY = re.compile(r"[\w-]+/[\w.-]+(?<!\.bin)(?<!\.vec)(?<!\.txt)")


def read_vectors(source: str | os.PathLike[str], *, subwords: bool) -> WordVectors:
    path = Path(source)
    if not path.is_file():
        if not (isinstance(source, str) and _REPOSITORY.fullmatch(source)):
            raise FileNotFoundError(
                f"vectors={source!r} is neither a .bin, .vec or GloVe file nor a hub repository "
                "such as 'facebook/fasttext-en-vectors'."
            )
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(source, "model.bin"))
    return _read_binary(path, subwords) if path.suffix.lower() == ".bin" else _read_text(path)


def _table(words: list[str], vectors: np.ndarray, subwords: Subwords | None) -> WordVectors:
    ids, distinct = factorize(strings(words))
    if len(distinct) < len(words):
        vectors = vectors[np.unique(ids, return_index=True)[1]]
    return WordVectors(words=lexicon_of(distinct), vectors=vectors, subwords=subwords)


def _read_binary(path: Path, with_subwords: bool) -> WordVectors:
    model = require("fasttext", "fasttext").load_model(str(path))
    words, settings = model.get_words(on_unicode_error="replace"), model.f.getArgs()
    vectors = np.stack([model.get_word_vector(word) for word in words])
    if not (with_subwords and settings.bucket and settings.maxn):
        return _table(words, vectors, None)
    by_bucket = model.get_input_matrix()[len(words) :]
    buckets = np.flatnonzero(by_bucket.any(axis=1))
    subwords = Subwords(
        shortest=settings.minn,
        longest=settings.maxn,
        n_buckets=settings.bucket,
        buckets=buckets,
        vectors=by_bucket[buckets],
    )
    return _table(words, vectors, subwords)


def _read_text(path: Path) -> WordVectors:
    """Read "word 0.1 0.2 ..." lines, after an optional "count size" line."""
    words, vectors = [], []
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        lines = ((number, line.rstrip()) for number, line in enumerate(file, 1) if line.strip())
        first = next(lines, (1, ""))
        header = re.fullmatch(r"(\d+) (\d+)", first[1])
        size = int(header[2]) if header else first[1].count(" ")
        for number, line in lines if header else chain([first], lines):
            # From the right, because some of GloVe's words hold spaces.
            word, *values = line.rsplit(" ", size)
            try:
                vector = np.array(values, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if not size or len(vector) != size or not np.isfinite(vector).all():
                raise ValueError(
                    f"{path}, line {number}: expected a word and {size or 'some'} numbers."
                )
            words.append(word)
            vectors.append(vector)
    if header and len(words) != int(header[1]):
        raise ValueError(f"{path} holds {len(words)} words, but its first line says {header[1]}.")
    return _table(words, np.stack(vectors), None)
