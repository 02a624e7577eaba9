"""Time the default encoder beside OpenVINO and ONNX Runtime, on random users of real files.

    python -m benchmarks.runtimes forum.csv.gz reddit.csv.gz
    python -m benchmarks.runtimes forum.csv.gz --precisions --earlier-release FOLDER

It needs the `bench` extra. Every side starts from text. The runtimes keep their default settings,
and read the same masked posts in length-sorted batches of 32. Seed 0 was used for tuning.
Given a checkout of an earlier release, it also times a default fit beside that release's.
"""

import argparse
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from sklearn.base import clone
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from benchmarks.common import header, race, report, row, take
from mbtikit import PostEncoder, TransformerMDClassifier, TypeMasker
from mbtikit.datasets import load_users

EXPORTED_MODEL = "Xenova/all-MiniLM-L6-v2"
POSTS_PER_BATCH = 32
# The first fit pays for the imports.
TIMED_FIT = """
import pickle, sys, time
from mbtikit import TransformerMDClassifier
X, y = pickle.load(sys.stdin.buffer)
model = TransformerMDClassifier(device="cpu", verbose=0, patience=None)
model.fit([posts[:1] for posts in X[:8]], y[:8])
start = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - start)
"""


def runtimes():
    """Return the peer of each precision: its name, and its function from inputs to states."""
    # Both would otherwise report their use over the network as they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None
    import onnxruntime
    import openvino

    path = hf_hub_download(EXPORTED_MODEL, "onnx/model.onnx")
    compiled = openvino.Core().compile_model(path, "CPU")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    chosen = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return {
        "auto": (f"OpenVINO ({chosen})", lambda inputs: compiled(inputs)[0]),
        "float32": ("ONNX Runtime (f32)", lambda inputs: session.run(None, inputs)[0]),
    }


def encode(forward, tokenizer, users):
    """Return each user's mean post vector, as `PostEncoder` does."""
    posts = [post.ids for post in tokenizer.encode_batch_fast([p for user in users for p in user])]
    order = np.argsort([len(post) for post in posts])
    vectors = np.empty((len(posts), 384), np.float32)
    for rows in np.split(order, range(POSTS_PER_BATCH, len(order), POSTS_PER_BATCH)):
        lengths = np.array([len(posts[index]) for index in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(real.shape, np.int64)
        ids[real] = np.concatenate(take(posts, rows))
        states = forward(
            {"input_ids": ids, "attention_mask": real.astype(np.int64), "token_type_ids": 0 * ids}
        )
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
    peers = runtimes()
    header("file", "precision", "peer", "ms per user", "PostEncoder", "Transformer-MD", "cosine")
    for file, (everyone, y) in files.items():
        X = everyone[:n_users]
        masked = [user.split(" ||| ") for user in TypeMasker().transform(X)]
        encoder = PostEncoder(device="cpu", verbose=0).fit(X)
        model = TransformerMDClassifier(device="cpu", verbose=0, max_epochs=0)
        model.fit([posts[:4] for posts in everyone[-30:]], y[-30:])
        exact = encode(peers["float32"][1], tokenizer, masked)
        for precision in precisions:
            name, forward = peers[precision]
            theirs, *ours = race(
                partial(encode, forward, tokenizer, masked),
                partial(encoder.set_params(precision=precision).transform, X),
                partial(model.set_params(precision=precision).predict, X),
            )
            cells = [f"{1000 * time / len(X):.0f} ms: {theirs / time:.2f}x" for time in ours]
            # The runtimes cut a long post, so the vectors are compared with ours cut too.
            cut = clone(encoder).set_params(truncate=True).fit_transform(X)
            per_user = f"{1000 * theirs / len(X):.0f}"
            row(file, precision, name, per_user, *cells, lowest_cosine(cut, exact))


def fit_seconds(folder, X, y):
    command, data = [sys.executable, "-c", TIMED_FIT], pickle.dumps((X, y))
    return float(subprocess.check_output(command, input=data, cwd=folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--users", type=int, default=32)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--precisions", nargs="*", default=["auto", "float32"])
    parser.add_argument("--earlier-release", type=Path)
    parser.add_argument("--fit-users", type=int, default=100)
    args = parser.parse_args()
    files = {path.name: random_users(path, args.seed) for path in args.files}
    if args.precisions:
        time_prediction(files, args.users, args.precisions)
    if args.earlier_release:
        header("file", "work", "result")
        folders, n = (Path(__file__).parents[1], args.earlier_release), args.fit_users
        for file, (X, y) in files.items():
            times = (fit_seconds(folder, X[:n], y[:n]) for folder in folders)
            report(file, f"default fit of {n} users", *times)


if __name__ == "__main__":
    main()
