"""What a user's type checker sees."""

import re
from pathlib import Path

import mypy.api

SCRIPT = """\
import mbtikit
from mbtikit.datasets import load_pan, load_users

X, y = load_users("users.csv", return_X_y=True)
model = mbtikit.load("english")
model.set_params(alpha=1.0).fit(X, y).predict_trait_proba(load_pan("en").data)
model.predict_trait_probas(X)  # wrong
mbtikit.TransformerMDClassifier().fit(X, y).transfrom(X)  # wrong
mbtikit.PostVectorizer().set_output().fit(X).get_feature_names()  # wrong
load_users("users.csv").targets  # wrong
load_users("users.csv", post_column="text")  # wrong
X[0].split()  # wrong
"""


def test_mypy_finds_just_the_misspelt_names(tmp_path, monkeypatch):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.chdir(Path(__file__).parents[1])  # for the settings, and the cache of `make test`
    report = mypy.api.run([str(script)])[0]
    wrong = [str(n) for n, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("wrong")]
    assert re.findall(r"script\.py:(\d+): error", report) == wrong, report
