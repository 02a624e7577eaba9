"""The same work through Pipelines, searches, new processes and saved files."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import mbtikit
from benchmarks.breadth.calls import fit_and_predict
from benchmarks.breadth.inputs import ONE_BY_ONE
from benchmarks.peers import DEFAULT_PEER, WIDE_PEER, plain_masking
from mbtikit import MBTIClassifier, MultiTraitWrapper, PostVectorizer, TfidfSVMClassifier
from mbtikit.metrics import trait_f1_scorer

_PLAIN_START = """
import sys, joblib, pandas as pd
from sklearn.model_selection import cross_val_predict
from benchmarks.peers import DEFAULT_PEER
table = pd.read_csv(sys.argv[1])
X, y = [cell.split("|||") for cell in table.posts], table.type.to_numpy()
"""
_PLAIN_COMMANDS = {
    "fit": "joblib.dump(DEFAULT_PEER.fit(X, y), sys.argv[2])",
    "predict": "print(joblib.load(sys.argv[2]).predict(X))",
    "evaluate": "cross_val_predict(DEFAULT_PEER, X, y)",
}


def composed(inputs):
    svm, foreign = (
        MultiTraitWrapper(TfidfSVMClassifier()),
        make_pipeline(TfidfVectorizer(), LinearSVC()),
    )
    everyone, (X, y) = f"all {len(inputs.X):,} users", inputs.some
    for work, model in {
        "Pipeline(PostVectorizer, wrapper)": make_pipeline(
            PostVectorizer(), MultiTraitWrapper(LinearSVC())
        ),
        "wrapper(Pipeline(PostVectorizer, SVC))": MultiTraitWrapper(
            make_pipeline(PostVectorizer(), LinearSVC())
        ),
        "wrapper(Pipeline(TfidfVectorizer, SVC))": MultiTraitWrapper(foreign),
    }.items():
        yield work, "200 users", fit_and_predict(model, X, y), fit_and_predict(DEFAULT_PEER, X, y)
    yield (
        "SVM, 16 classes",
        "200 users",
        fit_and_predict(TfidfSVMClassifier(), X, y),
        lambda: foreign.fit(plain_masking(X), y).predict(plain_masking(X)),
    )

    def search(model, parameter, n_jobs, X, y):
        options = {"cv": KFold(3), "scoring": trait_f1_scorer, "n_jobs": n_jobs, "refit": False}
        return partial(GridSearchCV(model, {parameter: [0.3, 1]}, **options).fit, X, y)

    for n_jobs in (1, 2):
        ours, plain = (
            search(svm, "estimator__C", n_jobs, X, y),
            search(DEFAULT_PEER, "classifier__C", n_jobs, X, y),
        )
        if n_jobs > 1:
            ours(), plain()  # whichever ran first would pay for starting the workers
        yield f"GridSearchCV, n_jobs={n_jobs}", "200 users", ours, plain
    note = "against one job"
    yield (
        "GridSearchCV, n_jobs=2",
        everyone,
        *(search(svm, "estimator__C", n, inputs.X, inputs.y) for n in (2, 1)),
        note,
    )
    fits = (partial(clone(svm).set_params(n_jobs=n).fit, inputs.X, inputs.y) for n in (2, 1))
    yield "wrapped SVM, n_jobs=2", everyone, *fits, note


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def processes(inputs):
    scikit_learn = python("-c", "import sklearn.svm, sklearn.feature_extraction.text")
    for code in ("import mbtikit", "from mbtikit import MBTIClassifier"):
        yield f"`{code}`", "", python("-c", code), scikit_learn
    with tempfile.TemporaryDirectory() as folder:
        file, ours, plain = (Path(folder, name) for name in ("users.csv", "ours", "plain"))
        pd.DataFrame({"type": inputs.y, "posts": map("|||".join, inputs.X)})[:1000].to_csv(file)
        for name, arguments in {
            "fit": [file, "-o", ours, "--model", "svm"],
            "predict": [ours, file],
            "evaluate": [file, "--model", "svm"],
        }.items():
            script = python("-c", _PLAIN_START + _PLAIN_COMMANDS[name], file, plain)
            yield (
                f"`mbtikit {name}`",
                "1,000 users",
                python("-m", "mbtikit", name, *arguments),
                script,
            )


def saved(inputs):
    pairs = {
        "SVM": (MultiTraitWrapper(TfidfSVMClassifier()), DEFAULT_PEER),
        "MBTIClassifier": (MBTIClassifier(), WIDE_PEER),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "ours"), Path(folder, "plain")]
        for work, pair in pairs.items():
            for model, path in zip(pair, paths, strict=True):
                joblib.dump(clone(model).fit(*inputs.some), path)
            sizes = " against ".join(f"{path.stat().st_size / 1e6:.1f} MB" for path in paths)
            yield (
                f"{work}, load",
                "200 users",
                *(partial(joblib.load, path) for path in paths),
                sizes,
            )


def ready_model(inputs):
    """The plain side is the wide peer, saved with joblib, where ours is the safe round trip."""
    (X, y), ours = inputs.some, mbtikit.load("english")
    plain = clone(WIDE_PEER).fit(inputs.X[-500:], inputs.y[-500:])
    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder, "plain"), Path(folder, "ours.skops")
        dump = partial(joblib.dump, plain, path)
        yield "`save`", "the ready model", partial(mbtikit.save, ours, other), dump
        yield "`load`", "the ready model", partial(mbtikit.load, other), partial(joblib.load, path)
    yield "ready model, predict", "200 users", partial(ours.predict, X), partial(plain.predict, X)
    yield "ready model, predict", ONE_BY_ONE, *inputs.one_by_one(ours.predict, plain.predict)
    prior = FrozenEstimator(MBTIClassifier().fit(inputs.X[-500:], inputs.y[-500:]))

    def add_up():
        return plain.predict(X), clone(WIDE_PEER).fit(X, y).predict(X)

    yield (
        "`prior=`, fit and predict",
        "200 users",
        fit_and_predict(MBTIClassifier(prior=prior), X, y),
        add_up,
    )
