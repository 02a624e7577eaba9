import io
import json
import pickle
import shutil
import tracemalloc
import zipfile
from types import MappingProxyType

import joblib
import numpy as np
import pytest
import skops.io
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import ProgressBar
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import mbtikit
from mbtikit import (
    MBTIClassifier,
    MultiTraitWrapper,
    NaiveBayesClassifier,
    TfidfSVMClassifier,
    load,
    save,
)
from mbtikit._core import limits
from mbtikit.metrics import trait_f1_scorer, trait_scorers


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
    assert load("odd.skops", trusted=["shutil.copy"]).alpha is shutil.copy


SVM, BAYES = TfidfSVMClassifier(), NaiveBayesClassifier()
MEMBERS = {
    "search": GridSearchCV(SVM, {"C": [0.1, 1]}, cv=2),
    "scored search": GridSearchCV(
        SVM, {"C": [1]}, cv=KFold(2), scoring=["f1_macro", "roc_auc"], refit="roc_auc"
    ),
    "vote": VotingClassifier([("svm", SVM), ("bayes", BAYES)], voting="soft"),
    "stack": StackingClassifier([("svm", SVM)], cv=2),
    "calibrator": CalibratedClassifierCV(SVM, cv=2),
    "threshold": TunedThresholdClassifierCV(SVM, cv=2),
    "foreign": make_pipeline(TfidfVectorizer(), LinearSVC()),
}


@pytest.mark.parametrize("name", MEMBERS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.filterwarnings("ignore:Since .* does not appear to accept sample_weight")
def test_a_wrapped_meta_estimator_loads_by_default(name, weighted, users, tmp_path):
    X, y = [*users[0][:60], users[0][0]], [*users[1][:60], users[1][0]]
    model = MultiTraitWrapper(MEMBERS[name]).fit(X, y, np.arange(1, 62) if weighted else None)
    before = pickle.dumps(model)
    save(model, tmp_path / "m.skops")
    assert pickle.dumps(model) == before
    loaded = load(tmp_path / "m.skops")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("scoring", [None, trait_f1_scorer, trait_scorers["EI"]])
@pytest.mark.filterwarnings("error:The auto-propagated callbacks")
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_search_with_requests_and_a_progress_bar_loads(scoring, users, tmp_path):
    with config_context(enable_metadata_routing=True):
        model = MBTIClassifier().set_fit_request(groups=True)
        search = GridSearchCV(model, {"alpha": [1, 2]}, cv=2, scoring=scoring)
        search.set_callbacks(ProgressBar()).fit(*users[2:], groups=np.arange(80))
    save(search, tmp_path / "m.skops")
    assert load(tmp_path / "m.skops").score(*users[:2]) == search.score(*users[:2])


@pytest.mark.parametrize("mapping", [dict, frozendict, MappingProxyType])
def test_class_weights_come_back_as_they_were(mapping, users, tmp_path):
    X, y, weights = users[2], users[3] < "I", {True: 5, False: 1}
    for model in (MBTIClassifier(), NaiveBayesClassifier()):
        model.set_params(class_weight=mapping(weights)).fit(X, y)
        save(model, tmp_path / "m.skops")
        by_skops = skops.io.loads(
            skops.io.dumps(model), trusted=[type(model), mbtikit.PostVectorizer]
        )
        for loaded in (load(tmp_path / "m.skops"), by_skops):
            assert repr(loaded.class_weight) == repr(weights)
            np.testing.assert_array_equal(loaded.fit(X, y).predict_proba(X), model.predict_proba(X))


def test_another_librarys_class_weights_come_back_too(tmp_path):
    weights = {False: 1, True: 5}
    save(
        MultiTraitWrapper(
            GridSearchCV(LinearSVC(class_weight=weights), {"class_weight": [weights]})
        ),
        tmp_path / "m.skops",
    )
    search = load(tmp_path / "m.skops").estimator
    assert search.estimator.class_weight == search.param_grid["class_weight"][0] == weights


@pytest.mark.parametrize("compress", [False, True])
def test_whatever_is_saved_opens(model, compress, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES_PER_FILE", 1000)
    monkeypatch.setattr(limits, "_BYTES_ALWAYS_ALLOWED", 1000)
    save(MBTIClassifier(alpha=np.zeros(10**6)), "large.skops", compress=compress)
    assert load("large.skops").alpha.shape == (10**6,)


def _bomb(kind):
    """Return the members of a file of some kilobytes, which skops would make gigabytes of."""
    if kind == "schema":
        return {"schema.json": b"[" + b"{}," * 10**7 + b"{}]"}
    content = sparse.eye_array(2, format="csr") if kind == "sparse" else np.zeros(2_000_000)
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps([content]))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members["schema.json"])
    (node,) = schema["content"]
    if kind == "sparse":
        np.savez_compressed(inner := io.BytesIO(), data=np.zeros(2_000_000))
        members[node["file"]] = inner.getvalue()
    schema["content"] = [node | {"__id__": number} for number in range(1, 200)]
    return members | {"schema.json": json.dumps(schema)}


@pytest.mark.parametrize("kind", ["schema", "array", "sparse"])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_small_file_cannot_take_much_memory(kind, method, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.skops", "w", method) as archive:
        for name, content in _bomb(kind).items():
            archive.writestr(name, content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"far more memory|not compressed as"):
            load(tmp_path / "m.skops")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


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
