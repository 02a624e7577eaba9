import pandas as pd
import pytest

from examples import reproduce_transformer_md as reproduce
from mbtikit.datasets import make_users

pytestmark = pytest.mark.filterwarnings("ignore:The least populated class")


@pytest.fixture
def file(tmp_path):
    X, y = make_users(40, n_posts=3, random_state=0)
    pd.DataFrame({"type": y, "posts": map("|||".join, X)}).to_csv(tmp_path / "users.csv")
    return tmp_path / "users.csv"


def test_the_reproduction_resumes_after_an_interruption(file, backbone, monkeypatch, capsys):
    output, fitted, run = file.with_suffix(".jsonl"), [], reproduce.run
    monkeypatch.setattr(reproduce, "run", lambda model, *a: fitted.append(model) or run(model, *a))
    arguments = [str(file), "--small", "--model", backbone(), "--output", str(output)]
    arguments += ["--epochs", "1", "--rows", "table2", "table3", "depth_0"]
    reproduce.main(arguments)
    first = capsys.readouterr().out
    assert len(fitted) == 12  # with one backbone, four rows repeat others
    assert "transformer_md, order" in first
    assert "letters changed 0.0" in first
    output.write_bytes(output.read_bytes()[:-20])
    reproduce.main(arguments)
    assert len(fitted) == 13
    assert capsys.readouterr().out.splitlines()[:15] == first.splitlines()[:15]
    reproduce.main(arguments)
    assert len(fitted) == 13
