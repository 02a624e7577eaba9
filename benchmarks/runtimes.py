"""Time the default encoder beside OpenVINO, on random users of real files.

    pip install --no-deps openvino
    python -m benchmarks.runtimes forum.csv.gz reddit.csv.gz

OpenVINO's dependencies are left out: they are a NumPy under 2.6, although it runs on 2.6, and
openvino-telemetry, which reports its use over the network.

Every side starts from text. OpenVINO keeps its default settings, but for the precision in float32,
and reads the same masked posts in length-sorted batches of 32. Seed 0 was used for tuning.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import openvino
from huggingface_hub import hf_hub_download
from sklearn.base import clone
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from benchmarks.common import header, race, row, take
from mbtikit import PostEncoder, TransformerMDClassifier, TypeMasker
from mbtikit.datasets import load_users

EXPORTED_MODEL = "Xenova/all-MiniLM-L6-v2"
POSTS_PER_BATCH = 32
CONFIGS = {"auto": {}, "float32": {"INFERENCE_PRECISION_HINT": "f32"}}


def encode(compiled, tokenizer, users):
    """Return each user's mean post vector, as `PostEncoder` does."""
    posts = [post.ids for post in tokenizer.encode_batch_fast([p for user in users for p in user])]
    order = np.argsort([len(post) for post in posts])
    vectors = np.empty((len(posts), 384), np.float32)
    for rows in np.split(order, range(POSTS_PER_BATCH, len(order), POSTS_PER_BATCH)):
        lengths = np.array([len(posts[index]) for index in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(real.shape, np.int64)
        ids[real] = np.concatenate(take(posts, rows))
        states = compiled(
            {"input_ids": ids, "attention_mask": real.astype(np.int64), "token_type_ids": 0 * ids}
        )[0]
        vectors[rows] = (real[:, None].astype(np.float32) @ states)[:, 0]
    by_user = np.split(normalize(vectors), np.cumsum([len(user) for user in users])[:-1])
    return np.array([part.mean(axis=0) for part in by_user])


def lowest_cosine(first, second):
    return f"{(normalize(first) * normalize(second)).sum(axis=1).min():.5f}"


def random_users(path, seed):
    X, y = load_users(path, return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(X))
    return take(X, order), y[order]


def time_prediction(files, n_users, precisions):
    tokenizer = Tokenizer.from_file(hf_hub_download(EXPORTED_MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    path = hf_hub_download(EXPORTED_MODEL, "onnx/model.onnx")
    peers = {name: openvino.compile_model(path, "CPU", config) for name, config in CONFIGS.items()}
    header("file", "precision", "peer", "ms per user", "PostEncoder", "Transformer-MD", "cosine")
    for file, (everyone, y) in files.items():
        X = everyone[:n_users]
        masked = [user.split(" ||| ") for user in TypeMasker().transform(X)]
        encoder = PostEncoder(device="cpu", verbose=0).fit(X)
        model = TransformerMDClassifier(device="cpu", verbose=0, max_epochs=0)
        model.fit([posts[:4] for posts in everyone[-30:]], y[-30:])
        exact = encode(peers["float32"], tokenizer, masked)
        for precision in precisions:
            chosen = peers[precision].get_property("INFERENCE_PRECISION_HINT").get_type_name()
            theirs, *ours = race(
                partial(encode, peers[precision], tokenizer, masked),
                partial(encoder.set_params(precision=precision).transform, X),
                partial(model.set_params(precision=precision).predict, X),
            )
            cells = [f"{1000 * time / len(X):.0f} ms: {theirs / time:.2f}x" for time in ours]
            # OpenVINO's side cuts a long post, so the vectors are compared with ours cut too.
            cut = clone(encoder).set_params(truncate=True).fit_transform(X)
            per_user = f"{1000 * theirs / len(X):.0f}"
            row(
                file, precision, f"OpenVINO ({chosen})", per_user, *cells, lowest_cosine(cut, exact)
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--users", type=int, default=32)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--precisions", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    args = parser.parse_args()
    files = {path.name: random_users(path, args.seed) for path in args.files}
    time_prediction(files, args.users, args.precisions)


if __name__ == "__main__":
    main()
