import csv
import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from mbtikit import MBTIClassifier, TraitRegressor, load
from mbtikit.cli import main
from mbtikit.cli._answers import with_doubts
from mbtikit.cli._arguments import MODELS, parse
from mbtikit.datasets import make_users
from mbtikit.inspection import explain
from tests.datasets.test_load_users import LAYOUTS
from tests.estimators import CLASSIFIERS

X, Y = make_users(60, n_posts=3, signal=0.4, random_state=0)
IDS = ["=1+1", "@me", "-2", "007", "\x1b[2Jé\x9b", *map("user{}".format, range(55))]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"user": IDS, "type": Y, "posts": map("|||".join, X)}).to_csv("users.csv")

    def run_command(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        messages = [line for line in err.splitlines() if " posts; " not in line]
        assert not status or (out, len(messages)) == ("", 1)
        return messages[0] if status else out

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
    settings = f"--param max_epochs=0 --param model_name={backbone()}"
    assert {*MODELS.values(), "MultiTraitWrapper"} - {"TraitRegressor"} == {
        c.partition("-")[0] for c in CLASSIFIERS
    }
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
        (f"audit {LAYOUTS}/refuse-trait-bits.csv", "--one-means INTP"),
        ("fit users.csv -o m --type-column none", "no column of types"),
        ("audit users.csv -o users.csv", "is an input"),
        ("fit users.csv -o m.csv", "Name it .skops"),
        ("evaluate users.csv --folds 1", "--folds must be"),
        ("fit users.csv -o absent/m", "folder is missing"),
        ("fit users.csv -o m --param alpha=-1", "alpha must be"),
        ("fit users.csv -o m --param nothing=1", "nothing"),
        ("fit users.csv -o m --model svm --param vectorizer__min_df=1", "vectorizer is None"),
        ("audit users.csv -o out.xlsx", "not written"),
        ("audit users.csv -o out.csv.gz", "not written"),
        ("audit users.csv -o out.csv --format json", "not written"),
        ("audit users.csv --separator ab", "--separator takes one character"),
        ("predict absent users.csv", "mbtikit fit"),
        ("predict --model users.csv users.csv", "not a skops file"),
        ("fit users.csv -o english", "ready model's name"),
        ("explain users.csv -o out.csv", "Name it .html"),
        ("explain users.csv --model absent", "mbtikit fit"),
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


def ids_of(output):
    return [row["id"] for row in json.loads(output)]


def test_own_writing_folders_and_standard_input(run, monkeypatch):
    run("fit users.csv -o m")
    Path("people").mkdir()
    for name in ("diary.txt", "people/ann.md", "people/bo.txt"):
        Path(name).write_text("\n\n".join(X[0]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n\n".join(X[0]).encode())))
    rows = json.loads(run("predict m diary.txt --format json people - --text rain"))
    assert [row.pop("id") for row in rows] == ["diary", "ann", "bo", "stdin", "text 1"]
    assert rows[0] == rows[1] == rows[3] != rows[4]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("users.csv").read_bytes())))
    assert ids_of(run("predict m - --format json")) == IDS
    assert ids_of(run("predict m users.csv --one-user --format json")) == ["0"]
    assert "is an input" in run("predict m people -o people/bo.txt", status=1)


def test_explain_says_what_the_library_does(run):
    run("fit users.csv -o m")
    Path("diary.txt").write_text("\n\n".join(X[0]))
    assert run("explain diary.txt --model m") == f"{explain(load('m'), X[0])}\n"
    shown = run("explain users.csv --model m")
    assert (shown.count("Best guess"), "== =1+1 ==" in shown, "\x1b" in shown) == (60, True, False)


def test_a_page_holds_names_and_posts_as_text(run):
    run("fit users.csv -o m")
    Path("<i>.txt").write_text("logic <script>proof</script> café")
    assert run("explain <i>.txt --model m -o page.html") == ""
    page = Path("page.html").read_text("utf-8")
    assert page.startswith("<!DOCTYPE html>")
    assert all(part in page for part in ("Thinking (T)", "&lt;i&gt;", "&lt;/script&gt; café"))
    assert "<script" not in page


def test_the_table_names_the_undecided_traits():
    shares = {"p_E": [0.52, 0.5], "p_S": [0.3, 0.5], "p_T": [0.9, 0.5], "p_J": [0.47, 0.5]}
    table = with_doubts(pd.DataFrame({"type": ["ENTP", None], **shares}))
    assert table.undecided.tolist() == ["E/I J/P", ""]


@pytest.mark.parametrize(
    ("line", "model", "inputs"),
    [
        ("a.csv", "english", ["a.csv"]),
        ("--text hi", "english", []),
        ("a.txt b.txt", "english", ["a.txt", "b.txt"]),
        ("- --text hi", "english", ["-"]),
        ("m a.csv", "m", ["a.csv"]),
        ("m.skops --text hi", "m.skops", []),
        ("a b --model m", "m", ["a", "b"]),
    ],
)
def test_predict_tells_a_model_from_an_input(line, model, inputs):
    args = parse(["predict", *line.split()])
    assert (args.saved, args.inputs) == (model, inputs)


def test_a_model_is_not_read_as_text(capsys):
    with pytest.raises(SystemExit):
        parse(["explain", "m.skops", "diary.txt"])
    assert "--model" in capsys.readouterr().err


def test_an_author_in_two_inputs_is_never_two_users(run):
    shutil.copy("users.csv", "more.csv")
    assert "--id-column none" in run("fit users.csv more.csv -o m", status=1)
    assert "on 60 users" in run("fit users.csv more.csv -o m --id-column user")
    ids = ids_of(run("predict m users.csv more.csv --id-column none --format json"))
    assert ids[59:61] == ["users.csv:59", "more.csv:0"]
    pd.read_csv("users.csv", dtype=str).assign(type=Y[::-1]).to_csv("more.csv")
    assert "different labels" in run("fit users.csv more.csv -o m --id-column user", status=1)


def test_a_pan_folder(run):
    Path("en").mkdir()
    for author, posts in enumerate(X):
        Path(f"en/{author}.xml").write_text(f"<author><document>{posts}</document></author>")
    Path("en.txt").write_text("\n".join(f"{i}:::{'FM'[t[0] == 'I']}" for i, t in enumerate(Y)))
    run("fit en -o m")
    rows = pd.DataFrame(json.loads(run("predict m en --format json")))
    assert (set(rows.label), len(rows)) == ({"female", "male"}, 60)


def test_the_summary_goes_to_standard_error(run, capsys):
    assert main(["fit", "users.csv", "-o", "m"]) == 0
    assert (
        f"users.csv: 60 users, {sum(map(len, X))} posts; posts: 'posts'" in capsys.readouterr().err
    )


def test_an_error_quotes_a_file_as_it_is(run):
    Path("odd.csv").write_text("type,posts\nheader=None {},a\n")
    message = run("audit odd.csv", status=1)
    assert "'header=None {}'" in message
    assert "--type-column none" in message


def test_output_is_as_its_name_says(run):
    run("fit users.csv -o m")
    run("predict m users.csv -o out.jsonl")
    assert [json.loads(line)["id"] for line in Path("out.jsonl").read_bytes().splitlines()] == IDS
    for form in ("csv", "json", "table"):
        assert not {"\x1b", "\x9b"} & set(run(f"predict m users.csv --format {form}"))
    assert len(ids_of(run(f"predict m {LAYOUTS}/../faults/surrogate.jsonl --format json"))) == 2


def test_a_model_that_wants_a_frame_shows_no_posts(run):
    frame = pd.DataFrame({"posts": map(" ".join, X), "age": range(60)})
    columns = make_column_transformer((CountVectorizer(), "posts"), remainder="passthrough")
    joblib.dump(make_pipeline(columns, MultinomialNB()).fit(frame, Y), "m.joblib")
    message = run("predict m.joblib users.csv", status=1)
    assert "from posts alone" in message
    assert len(message) < 200


@pytest.fixture
def traits(run):
    shy, kind = (np.array([letter in code for code in Y]) for letter in "IF")
    table = pd.DataFrame({"shy": np.where(shy, "y", "n"), "kind": kind.astype(int)})
    table = table.assign(calm=shy + 0.5, warm=kind * 2.5, age=20 + np.arange(60) % 30)
    table.assign(user=IDS, posts=list(map("|||".join, X))).to_csv("traits.csv", index=False)
    return table


def test_a_table_of_traits_equals_the_library(run, traits):
    run("fit traits.csv -o m --label-column shy --label-column kind")
    rows = pd.DataFrame(json.loads(run("predict m traits.csv --format json")))
    model = MBTIClassifier().fit(X, traits[["shy", "kind"]])
    assert rows[["shy", "kind"]].to_numpy().tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(rows[["p_shy", "p_kind"]], model.predict_trait_proba(X), atol=1e-9)


def test_scores_get_the_regressor(run, traits):
    assert "regressor" in run("fit traits.csv -o m --label-column calm --label-column warm")
    rows = pd.DataFrame(json.loads(run("predict m traits.csv --format json")))
    expected = TraitRegressor().fit(X, traits[["calm", "warm"]]).predict(X)
    np.testing.assert_allclose(rows[["calm", "warm"]], expected, atol=1e-6)
    for options in ("--label-column calm --model svm", "--label-column age"):
        assert "--model regressor" in run(f"fit traits.csv -o m {options}", status=1)
    run("fit traits.csv -o m --label-column age --model regressor")
    assert 20 < json.loads(run("predict m traits.csv --format json"))[0]["score"] < 50


@pytest.mark.parametrize(
    ("columns", "model", "measure"),
    [("shy", "svm", "f1"), ("shy kind", "svm", "f1"), ("calm warm", "regressor", "r2")],
)
def test_evaluate_and_audit_take_any_labels(run, traits, columns, model, measure):
    options = "".join(f" --label-column {name}" for name in columns.split())
    options += " --folds 2 --format json"
    ours, baseline = json.loads(run(f"evaluate traits.csv --model {model} {options}"))
    assert ours[measure] > baseline[measure]
    findings = {row["finding"] for row in json.loads(run(f"audit traits.csv {options}"))}
    assert {"f1": "macro-F1", "r2": "R²"}[measure] in findings


@pytest.mark.parametrize("options", ["", "--model svm", "--label-column type --model sgd"])
def test_a_user_without_readable_text_gets_no_type(run, capsys, options):
    run(f"fit users.csv -o m {options}")
    Path("new.csv").write_text(f"user,text\na,\nb,비가 오네요\nc,INFP\nd,{X[0][0]}\n", "utf-8")
    assert main(["predict", "m", "new.csv", "--format", "csv"]) == 0
    out, err = capsys.readouterr()
    assert [len(row["type"]) for row in csv.DictReader(io.StringIO(out))] == [0, 0, 0, 4]
    assert (err.count("warning"), "3 of 4 users" in err) == (1, True)
    assert "None" not in run("predict m new.csv")
