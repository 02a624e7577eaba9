import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.ready_training import FEWEST_AUTHORS, Authors, train
from mbtikit import MBTIClassifier, load
from mbtikit._core.saving import READY_FILE
from mbtikit.cli import main
from mbtikit.datasets import make_users

DIARY = Path(__file__).parents[2] / "examples" / "diary.txt"
SPANISH = "Hoy llovió todo el día, así que me quedé en casa con una novela. Mi hermana llamó tarde."


def terms_of(model):
    return {term for each in model.features_ for term in each.get_feature_names_out()}


def test_it_is_small_and_holds_only_common_terms():
    model = load("english")
    assert type(model) is MBTIClassifier
    assert READY_FILE.stat().st_size < 3_000_000
    for vectorizer in model.features_:
        # A term that all but a few of the 5,080 authors lack would have a higher idf.
        assert vectorizer.idf_.max() <= np.log(5081 / (1 + FEWEST_AUTHORS)) + 1 + 1e-5
    assert not [term for term in terms_of(model) if re.search(r"http|://|^ ?www|\.com|@\w", term)]


def test_training_learns_no_link_handle_nickname_or_rare_term():
    X, y = make_users(120, n_posts=8, signal=0.2, random_state=0)
    on_forum = np.arange(120) < 40
    for row, posts in enumerate(X):
        posts.append("see https://qqqq.example/x or @jjjj or u/kkkk")
        posts += ["thanks Zzyzx", "Dog Cat"] if on_forum[row] else []
        posts += [] if on_forum[row] else ["dog", "cat"]
        posts += ["xylyl"] * (row >= 120 - (FEWEST_AUTHORS - 1))
    model = train(Authors(X, y, on_forum, np.ones(120, int)))
    terms = terms_of(model)
    assert {"logic", "see"} <= terms
    assert not {"see or", "dog cat"} & terms
    assert not [term for term in terms if re.search("qq|jj|kk|zz|zx|xy|http", term)]
    assert model.has_seen(X).all()


def test_explain_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "mbtikit", "explain", DIARY]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert re.match("Best guess: INF[JP]", result.stdout)
    assert "not a test" in result.stdout
    assert "torch" not in result.stderr.split()


@pytest.mark.parametrize("text", ["hello", "INFP", "오늘은 비가 와요. " * 20, SPANISH * 5])
def test_little_or_foreign_text_gets_no_type(text, capsys):
    assert main(["explain", "--text", text]) == 0
    assert capsys.readouterr().out.startswith("Too little readable text")
    assert main(["predict", str(DIARY), "--text", text, "--format", "json"]) == 0
    assert [bool(row["type"]) for row in json.loads(capsys.readouterr().out)] == [True, False]


def test_it_serves_as_a_prior():
    model = MBTIClassifier(prior="english").fit(*make_users(60, n_posts=4, random_state=0))
    assert model.prior_coef_[2] > 0
