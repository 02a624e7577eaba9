"""Time Transformer-MD beside the plain padded implementation, on random users of real files.

    python -m benchmarks.transformer_speed forum.csv.gz reddit.csv.gz
    python -m benchmarks.transformer_speed forum.csv.gz --device cuda --base-size bert \\
        --users 240 --step-users 24 --pass-users 12

Both sides have the same weights and precision, and read 50 posts of at most 70 tokens. On a
CPU the baseline is fastest at one user a pass, the default.
"""

import argparse
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from sklearn.base import clone
from torch.nn import functional as F

from benchmarks.common import header, race, report, take, timed
from benchmarks.padded import pad, twin
from mbtikit import TransformerMDClassifier
from mbtikit._core.mbti import poles_of
from mbtikit._core.rows import training_set
from mbtikit._core.target import Target
from mbtikit._engine.corpus import select_posts
from mbtikit._engine.trainer import Plan, Trainer, head_targets
from mbtikit.datasets import load_users

POSTS, LENGTH = 50, 70


class Baseline:
    """The padded network, with the tokenising and training code that goes with it."""

    def __init__(self, model, users_per_pass, frozen_layers=None):
        self.model, self.hardware = model, model._hardware()
        self.tokenizer = hf.AutoTokenizer.from_pretrained(model.model_name)
        stock = hf.AutoModel.from_pretrained(model.model_name, dtype=torch.float32)
        self.network = twin(model, stock).to(self.hardware.device)
        if frozen_layers:
            self.network.freeze(frozen_layers)
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.Adam(trained, model.learning_rate, fused=True)
        self.users_per_pass = users_per_pass

    def tokenize(self, X, n_posts=POSTS):
        users = select_posts(self.model.read(X), n_posts, keep_order=False)
        posts = self.tokenizer(users.posts.to_pylist(), truncation=True, max_length=LENGTH)
        ids = iter(posts.input_ids)
        return pad([[next(ids) for _ in user] for user in users], n_posts, LENGTH)

    def passes(self, *tensors):
        for parts in zip(*(tensor.split(self.users_per_pass) for tensor in tensors), strict=True):
            ids, real, *rest = (part.to(self.hardware.device) for part in parts)
            with self.hardware.autocast():
                logits = self.network(ids, real)
            yield logits, *rest

    @torch.no_grad()
    def forward(self, ids, real):
        logits = torch.cat([logits for (logits,) in self.passes(ids, real)])
        return logits.softmax(2)[..., 1].cpu().numpy()

    def step(self, ids, real, poles):
        total = 0
        for logits, labels in self.passes(ids, real, poles):
            loss = F.cross_entropy(logits.transpose(1, 2), labels, reduction="sum") / poles.numel()
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total.item()


def time_prediction(file, model, X, users_per_pass):
    baseline = Baseline(model, users_per_pass)
    padded, corpus = baseline.tokenize(X), model._corpus(model.read(X))
    gap = np.abs(model.predict_trait_proba(X) - baseline.forward(*padded)).max()
    ours, theirs = race(
        lambda: model.predict_trait_proba(X), lambda: baseline.forward(*baseline.tokenize(X))
    )
    note = f"{len(corpus.token_ids) / len(X):.0f} tokens a user; largest difference {gap:.0e}"
    report(file, "predict, from text", ours, theirs, note)
    if not baseline.hardware.is_cpu:
        network, everyone = model._network(model.weights_), np.arange(len(X))
        times = race(
            lambda: network.user_logits(corpus, everyone), lambda: baseline.forward(*padded)
        )
        report(file, "predict, from tokens", *times)


def trainer_of(model, X, y):
    """Return a trainer that goes on from a fitted model, reading every post of X."""
    users, target, rows = training_set(model.read(X), Target.read(y), None, None)
    heads, everyone = head_targets(target, rows, model.class_weight), np.arange(len(users))
    plan = replace(Plan.of(model), sampled_posts=None, dropout=0.0, schedule="constant")
    network, corpus = model._network(model.weights_), model._corpus(users)
    return Trainer(network, corpus, heads, (everyone, everyone[:0]), plan, np.random.default_rng(0))


def time_step(file, model, X, y, frozen_layers, users_per_pass):
    """Time one step on every post of X: as `fit` takes it, and rerunning any frozen layers."""
    model = clone(model).set_params(frozen_layers=frozen_layers).fit(X[:4], y[:4])
    trainer, everyone = trainer_of(model, X, y), np.arange(len(X))
    baseline = Baseline(model, users_per_pass, model.frozen_layers_)
    padded = (*baseline.tokenize(X), torch.from_numpy(poles_of(y)))
    ours, theirs = race(lambda: trainer.step(everyone), lambda: baseline.step(*padded), repeats=2)
    trained = model.backbone_["layers"] - model.frozen_layers_
    work = f"step of {len(X)} users, {trained} layers trained"
    report(file, work, ours, theirs, "no cache")
    if model.frozen_layers_:
        with trainer.network.training_on(trainer.corpus, verbose=False):
            report(file, work, race(lambda: trainer.step(everyone))[0], theirs, "as in fit")


def time_fit(file, default, X, y, step_users, users_per_pass):
    """Time a real default fit, and as many of the baseline's epochs from a sample of its steps."""
    ours, model = timed(lambda: clone(default).fit(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts KiB
    epochs, held = model.history_[-1]["epoch"], model.validation_fraction
    baseline = Baseline(model, users_per_pass, model.frozen_layers_)
    poles = torch.from_numpy(poles_of(y[:step_users]))
    for n_posts in (POSTS, model.sampled_posts):
        padded, whole = (baseline.tokenize(X[:step_users], n) for n in (n_posts, POSTS))
        step, forward = race(
            lambda padded=padded: baseline.step(*padded, poles),
            lambda whole=whole: baseline.forward(*whole),
            repeats=2,
        )
        theirs = epochs * len(X) / step_users * ((1 - held) * step + held * forward)
        note = f"baseline trains on {n_posts} x {LENGTH} slots; our peak {peak / 1e9:.2f} GB"
        report(file, f"fit of {len(X)} users, {epochs} epochs", ours, theirs, note)


def random_base_model(kind, tokenizer_name, folder):
    """Save a 12-layer, 768-wide model with random weights; speed does not depend on them."""
    sizes = {"d_model": 768, "n_layer": 12, "n_head": 12, "d_head": 64, "d_inner": 3072}
    config = hf.BertConfig() if kind == "bert" else hf.XLNetConfig(**sizes)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(tokenizer_name).save_pretrained(folder)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", default=TransformerMDClassifier().model_name)
    parser.add_argument("--base-size", choices=["bert", "xlnet"], help="use random weights")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--users", type=int, default=16, help="users to predict")
    parser.add_argument("--step-users", type=int, default=8)
    parser.add_argument("--pass-users", type=int, default=1, help="users in a baseline pass")
    parser.add_argument("--fit-users", type=int, default=0, help="also time a whole fit")
    parser.add_argument("--uncut", action="store_true", help="our fit reads every token")
    args = parser.parse_args()
    hf.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        default = TransformerMDClassifier(
            model_name=args.model, word_features=False, device=args.device, verbose=0
        )
        if args.base_size:
            name = random_base_model(args.base_size, args.model, folder)
            default.set_params(model_name=name, fusion_layers=3)
        cut = clone(default).set_params(max_posts=POSTS, max_length=LENGTH, truncate=True)
        header("file", "work", "result")
        for path in args.files:
            X, y = load_users(path, return_X_y=True)
            order = np.random.default_rng(0).permutation(len(X))
            X, y, file = take(X, order), y[order], path.name
            sample, step = slice(args.fit_users), slice(args.step_users)
            # First, so that the peak memory is the fit's own.
            if args.fit_users:
                model = default if args.uncut else cut
                time_fit(file, model, X[sample], y[sample], args.step_users, args.pass_users)
            model = clone(cut).set_params(max_epochs=0).fit(X[-8:], y[-8:])
            time_prediction(file, model, X[: args.users], args.pass_users)
            for frozen_layers in (0, "auto"):
                time_step(file, model, X[step], y[step], frozen_layers, args.pass_users)


if __name__ == "__main__":
    main()
