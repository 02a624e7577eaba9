import shutil

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.ensemble import VotingClassifier

import mbtikit
from mbtikit import MBTIClassifier, load, save


@pytest.fixture
def model(fit_once, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fit_once("MBTIClassifier")


@pytest.mark.parametrize("compress", [False, True])
def test_a_round_trip_which_skops_alone_can_finish(model, users, compress):
    save(model, "m.skops", compress=compress)
    trusted = [f"mbtikit.{name}" for name in mbtikit.__all__]
    for loaded in (load("m.skops"), skops.io.load("m.skops", trusted=trusted)):
        np.testing.assert_array_equal(loaded.predict_proba(users[2]), model.predict_proba(users[2]))


def test_a_file_is_never_trusted_with_save_or_load():
    assert not {"save", "load"} & set(mbtikit.__all__)


def test_other_types_must_be_named(model, users):
    save(MBTIClassifier(alpha=shutil.copy), "odd.skops")
    with pytest.raises(ValueError, match=r"shutil\.copy"):
        load("odd.skops")
    save(VotingClassifier([("ours", model)]).fit(*users[2:]), "vote.skops")
    vote = load("vote.skops", trusted=skops.io.get_untrusted_types(file="vote.skops"))
    assert len(vote.predict(users[0])) == len(users[0])


def test_refusals(model, tmp_path):
    joblib.dump(model, "m.joblib")
    save(model, "cut.skops")
    (tmp_path / "cut.skops").write_bytes((tmp_path / "cut.skops").read_bytes()[:999])
    for name in ("m.joblib", "cut.skops"):
        with pytest.raises(ValueError, match="not a skops file"):
            load(name)
    with pytest.raises(FileNotFoundError, match="'english'"):
        load("spanish")
    for name, message in [("m.joblib", "Name it .skops"), ("english", "ready model's name")]:
        with pytest.raises(ValueError, match=message):
            save(model, name)
    with pytest.raises(TypeError, match="model and then a path"):
        save("m.skops", model)
