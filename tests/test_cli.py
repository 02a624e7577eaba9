import csv
import errno
import io
import json
import os
import shutil
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io

from mbtikit import MBTIClassifier
from mbtikit.cli import main
from mbtikit.cli._arguments import MODELS
from mbtikit.datasets import make_users
from tests.datasets.test_load_users import LAYOUTS
from tests.estimators import CLASSIFIERS

X, Y = make_users(60, n_posts=3, signal=0.4, random_state=0)
IDS = ["=1+1", "@me", "-2", "007", "\x1b[2Jé", *map("user{}".format, range(55))]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"user": IDS, "type": Y, "posts": map("|||".join, X)}).to_csv("users.csv")

    def run_command(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        assert not status or (out, err.count("\n")) == ("", 1)
        return err if status else out

    return run_command


@pytest.mark.parametrize("name", ["model", "model.joblib"])
def test_fit_then_predict_equals_the_library(run, name):
    run(f"fit users.csv -o {name} --param alpha=.5")
    rows = pd.DataFrame(json.loads(run(f"predict {name} users.csv --format json")))
    model = MBTIClassifier(alpha=0.5).fit(X, Y)
    assert rows.id.tolist() == IDS
    assert rows.type.tolist() == list(map("".join, model.predict_traits(X)))
    np.testing.assert_allclose(rows.iloc[:, 2:], model.predict_trait_proba(X), atol=1e-9)


def test_ids_stay_text(run):
    run("fit users.csv -o model --model svm")
    run("predict model users.csv -o out.csv")
    with open("out.csv", encoding="utf-8", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:5] == ["'=1+1", "'@me", "'-2", "007"]
    assert "\x1b" not in run("predict model users.csv")


def test_every_classifier_has_a_name_and_a_neural_one_saves(run, backbone):
    assert {*MODELS.values(), "MultiTraitWrapper"} == {c.partition("-")[0] for c in CLASSIFIERS}
    settings = f"--param max_epochs=0 --param model_name={backbone()}"
    run(f"fit users.csv -o m --model transformer-md {settings}")
    assert len(run("predict m users.csv").splitlines()) == 61


def test_evaluate_and_audit(run):
    table = run("evaluate users.csv --model svm --model mbti --folds 2 --format csv")
    scores = pd.read_csv(io.StringIO(table), index_col="model").f1
    assert min(scores["svm"], scores["mbti"]) > 0.6 > scores["majority"]
    assert "Name their own type:       0" in run("audit users.csv --folds 2")
    assert json.loads(run("audit users.csv --folds 2 --format json"))[0]["value"] == 60


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate absent.csv", "absent.csv"),
        (f"audit {LAYOUTS}/refuse-trait-bits.csv", "--one-means 'INTP'"),
        ("fit users.csv -o m --type-column none", "no column of types"),
        ("audit users.csv -o users.csv", "is an input"),
        ("fit users.csv -o m.csv", "Name it .skops"),
        ("evaluate users.csv --folds 1", "--folds must be"),
        ("fit users.csv -o absent/m", "folder is missing"),
        ("fit users.csv -o m --param alpha=-1", "alpha must be"),
        ("fit users.csv -o m --param nothing=1", "nothing"),
        ("fit users.csv -o m --model svm --param vectorizer__min_df=1", "vectorizer is None"),
        ("audit users.csv -o out.xlsx", "not written"),
        ("predict absent users.csv", "mbtikit fit"),
        ("predict users.csv users.csv", "not a skops file"),
    ],
)
def test_an_error_is_one_line(run, line, message):
    assert message in run(line, status=1)
    assert os.listdir() == ["users.csv"]


def test_only_known_types_are_loaded(run):
    skops.io.dump(MBTIClassifier(alpha=shutil.copy), "odd.skops")
    assert "shutil.copy" in run("predict odd.skops users.csv", status=1)
    joblib.dump(MBTIClassifier().fit(X, Y), "renamed.skops")
    assert "not a skops file" in run("predict renamed.skops users.csv", status=1)


def test_a_full_disk_keeps_the_earlier_file(run, monkeypatch, tmp_path):
    def fail(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert "Free some space" in run("fit users.csv -o model", status=1)
    assert (tmp_path / "model").read_text() == "earlier"
    assert sorted(os.listdir()) == ["model", "users.csv"]


def test_a_classical_model_is_saved_without_importing_torch(run):
    command = [sys.executable, "-X", "importtime", "-m", "mbtikit", "fit", "users.csv", "-o", "m"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "skops.io._persist" in imports
    assert "torch" not in imports
    assert len(run("predict m users.csv").splitlines()) == 61


def test_help_warns_of_joblib_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mbtikit", "predict", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "joblib file runs code" in " ".join(result.stdout.split())
    assert "numpy" not in result.stderr
