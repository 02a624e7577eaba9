"""Time the LSTM and `PostEncoder` beside what people write today, on random users of real files.

    python -m benchmarks.neural_speed forum.csv.gz reddit.csv.gz

It needs sentence-transformers.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.nn import functional as F

from benchmarks.common import header, race, report, take, timed
from benchmarks.padded import pad
from benchmarks.transformer_speed import LENGTH, POSTS, trainer_of
from mbtikit import LSTMClassifier, MultiTraitWrapper, PostEncoder, TypeMasker
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import load_users


class PaddedLSTM(nn.Module):
    def __init__(self, words, size, n_layers):
        super().__init__()
        self.embedding = nn.Embedding(words, size)
        self.lstm = nn.LSTM(size, size, n_layers, batch_first=True)
        hidden = [layer for _ in range(2) for layer in (nn.Linear(size, size), nn.ReLU())]
        self.decoder = nn.Sequential(*hidden, nn.Linear(size, 8))

    def forward(self, ids, real):
        states = self.lstm(self.embedding(ids.flatten(0, 1)))[0].unflatten(0, ids.shape[:2])
        posts = (states * real[..., None]).sum(2) / real.sum(2, keepdim=True).clamp(min=1)
        users = posts.sum(1) / real.any(2).sum(1, keepdim=True)
        return self.decoder(users).unflatten(1, (2, 4))


def time_lstm(file, X, y, size, n_layers, device):
    model = LSTMClassifier(embedding_size=size, hidden_size=size, n_layers=n_layers, device=device)
    model.set_params(max_posts=POSTS, max_length=LENGTH, truncate=True, verbose=0, max_epochs=1)
    model.set_params(sampled_posts=1).fit(X[:200], y[:200])
    X, y = X[:24], y[:24]
    trainer, everyone = trainer_of(model, X, y), np.arange(len(X))
    corpus = trainer.corpus
    windows = np.split(corpus.token_ids, corpus.window_offsets[1:-1])
    ids, real = pad([take(windows, corpus.windows(user)) for user in everyone], POSTS, LENGTH)
    tensors = [part.to(device) for part in (ids, real, torch.from_numpy(poles_of(y)))]
    network = PaddedLSTM(len(model.weights_["embedding.words"]), size, n_layers).to(device)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def padded_step():
        loss = F.cross_entropy(network(*tensors[:2]), tensors[2])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    times = race(lambda: trainer.step(everyone), padded_step)
    note = f"{real.float().mean():.0%} of the slots are real"
    report(file, f"LSTM step of 24 users, {n_layers} x {size}", *times, note)


def time_encoder(file, X, model_name, device):
    from sentence_transformers import SentenceTransformer

    theirs = SentenceTransformer(model_name, device=device)
    ours = PostEncoder(model_name=model_name, max_length=theirs.max_seq_length, truncate=True)
    ours.set_params(device=device, precision="float32", verbose=0).fit(X)
    X = [user.split(" ||| ") for user in TypeMasker().transform(X)]
    vectors = {}

    def encode():
        posts = theirs.encode([post for user in X for post in user])
        by_user = np.split(posts, np.cumsum(list(map(len, X)))[:-1])
        vectors["theirs"] = [part.mean(axis=0) for part in by_user]

    times = race(lambda: vectors.update(ours=ours.transform(X)), encode, repeats=2)
    gap = np.abs(vectors["ours"] - vectors["theirs"]).max()
    report(file, f"encode {len(X)} users", *times, f"largest difference {gap:.0e}")


def time_cache(file, X, y, model_name, device):
    def five_folds(cache):
        encoder = PostEncoder(model_name=model_name, cache=cache, device=device, verbose=0)
        model = make_pipeline(encoder, MultiTraitWrapper(RidgeClassifier()))
        return timed(lambda: cross_val_score(model, X, y, cv=KFold(5), error_score="raise"))[0]

    with tempfile.TemporaryDirectory() as folder:
        times = five_folds(folder), five_folds(None)
    report(file, f"five folds of {len(X)} users", *times, "an empty cache against none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", default=PostEncoder().model_name)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--encode-users", type=int, default=16)
    parser.add_argument("--fold-users", type=int, default=60)
    args = parser.parse_args()
    header("file", "work", "result")
    for path in args.files:
        X, y = load_users(path, return_X_y=True)
        order = np.random.default_rng(0).permutation(len(X))
        X, y, file, folded = take(X, order), y[order], path.name, slice(args.fold_users)
        for size, n_layers in [(64, 1), (128, 2), (300, 1)]:
            time_lstm(file, X, y, size, n_layers, args.device)
        if args.encode_users:
            time_encoder(file, X[: args.encode_users], args.model, args.device)
        if args.fold_users:
            time_cache(file, X[folded], y[folded], args.model, args.device)


if __name__ == "__main__":
    main()
