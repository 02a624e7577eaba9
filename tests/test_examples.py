import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from examples import reproduce_transformer_md as reproduce
from mbtikit.datasets import make_users

pytestmark = pytest.mark.filterwarnings("ignore:The least populated class")


@pytest.fixture
def file(tmp_path):
    X, y = make_users(40, n_posts=2, random_state=0)
    pd.DataFrame({"type": y, "posts": map("|||".join, X)}).to_csv(tmp_path / "users.csv")
    return tmp_path / "users.csv"


def run_example(name, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo", "P(E) ="),
        ("cross_validation", "your own"),
        ("grid_search", "estimator__C"),
        ("transformer_md", "validation_f1_EI"),
        ("explanations", "towards E"),
    ],
)
def test_an_example_runs_on_a_file(name, expected, file, capsys):
    run_example(name, file)
    assert expected in capsys.readouterr().out


def test_pan_gender(tmp_path, capsys):
    genders = {f"author{number}": ["female", "male"][number % 2] for number in range(12)}
    for author, gender in genders.items():
        post = "estoy cansada y contenta " if gender == "female" else "estoy cansado y contento "
        (tmp_path / f"{author}.xml").write_text(
            f"<author><document>{post * 3}{author}</document></author>"
        )
    (tmp_path / "truth.txt").write_text("\n".join(map(":::".join, genders.items())))
    run_example("pan_gender", tmp_path)
    assert "n-grams 1.0" in " ".join(capsys.readouterr().out.split())


def test_the_reproduction_resumes_after_an_interruption(file, backbone, monkeypatch, capsys):
    output, fitted, run = file.with_suffix(".jsonl"), [], reproduce.run
    monkeypatch.setattr(reproduce, "run", lambda model, *a: fitted.append(model) or run(model, *a))
    arguments = [str(file), "--small", "--model", backbone(), "--output", str(output)]
    arguments += ["--epochs", "1", "--rows", "table2", "table3", "depth_0"]
    reproduce.main(arguments)
    first = capsys.readouterr().out
    assert len(fitted) == 12  # with one backbone, four rows repeat others
    assert not any(getattr(model, "word_features", False) for model in fitted)
    assert "transformer_md, order" in first
    assert "letters changed 0.0" in first
    output.write_bytes(output.read_bytes()[:-20])
    reproduce.main(arguments)
    assert len(fitted) == 13
    assert capsys.readouterr().out.splitlines()[:15] == first.splitlines()[:15]
    reproduce.main(arguments)
    assert len(fitted) == 13
