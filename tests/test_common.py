"""The contract, over every public estimator."""

import copy
import inspect
import io
import pickle
import random
import re
import subprocess
import sys
import typing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

import mbtikit
from mbtikit import TRAITS, TYPES, MultiTraitWrapper, TypeMasker
from mbtikit._core import limits
from mbtikit._core.estimator import FORMAT_VERSION
from mbtikit._core.users import Users
from mbtikit.datasets import make_users
from mbtikit.metrics import trait_f1_score, trait_f1_scorer
from tests.estimators import (
    ANY_LABELS,
    CASES,
    CLASSIFIERS,
    PUBLIC,
    TRAIT_MODELS,
    TRANSFORMERS,
    build,
    labels_for,
    with_param,
)

every_estimator = pytest.mark.parametrize("case", CASES)
every_classifier = pytest.mark.parametrize("case", CLASSIFIERS)
every_trait_model = pytest.mark.parametrize("case", TRAIT_MODELS)

# These read a user's posts in order, as published.
ORDERED = ("HierarchicalGRUClassifier", "TransformerConcatClassifier")


@pytest.fixture
def estimator(case, backbone):
    return clone(build(case, backbone))


@pytest.fixture
def fitted(case, fit_once):
    return fit_once(case)


@pytest.fixture(scope="module")
def few():
    """Two users of each type."""
    return make_users(32, n_posts=3, random_state=1)[0], np.array(TYPES * 2)


def fit(model, X, types):
    return model.fit(X, labels_for(model, types))


def output(model, X):
    method = (
        "predict_proba"
        if is_classifier(model)
        else "predict"
        if is_regressor(model)
        else "transform"
    )
    result = getattr(model, method)(X)
    return result.toarray() if sparse.issparse(result) else np.asarray(result)


def assert_same(actual, expected):
    if expected.dtype.kind == "U":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-5)


# scikit-learn's rules


@every_estimator
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
def test_data_free_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("cls", PUBLIC.values())
def test_docstring_lists_the_signature(cls):
    section = re.search(r"Parameters\n-+\n(.*?)\n\n\w+\n-+", inspect.getdoc(cls), re.DOTALL)[1]
    documented = dict(re.findall(r"^(\w+) : (.*)", section, re.MULTILINE))
    parameters = inspect.signature(cls).parameters
    assert sorted(documented) == sorted(parameters)
    for name, parameter in parameters.items():
        if parameter.default is not parameter.empty:
            assert eval(documented[name].partition("default=")[2]) == parameter.default, name


@every_estimator
def test_every_parameter_is_checked_by_name(estimator, few):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=f"{name}.*-3j"):
            clone(estimator).set_params(**{name: -3j}).fit(*few)


@every_estimator
def test_unfitted_use_is_refused(estimator):
    if get_tags(estimator).requires_fit:
        with pytest.raises(NotFittedError):
            output(estimator, ["text"])
    else:
        assert len(output(estimator, ["text"])) == 1


@every_estimator
def test_fit_changes_no_input_parameter_or_global_state(estimator, few):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        states = [random.getstate(), numpy_state, estimator.get_params()]
        if torch := sys.modules.get("torch"):
            states += [torch.get_rng_state().numpy(), torch.get_num_threads()]
        return joblib.hash(states)

    X, y = copy.deepcopy(few)
    before = global_state()
    assert fit(estimator, X, y) is estimator
    learned = joblib.hash(estimator)
    output(estimator, X)
    assert global_state() == before
    assert joblib.hash(estimator) == learned
    assert (X, y.tolist()) == (few[0], few[1].tolist())


@every_estimator
def test_refitting_gives_the_same_model(estimator, fitted, users, few):
    fit(fit(estimator, *few), *users[:2])
    if getattr(estimator, "device", "cpu") == "cpu":
        np.testing.assert_array_equal(output(estimator, users[2]), output(fitted, users[2]))
    else:
        np.testing.assert_allclose(output(estimator, users[2]), output(fitted, users[2]), atol=0.01)


@every_estimator
def test_a_fitted_model_keeps_the_settings_of_its_fit(fitted, users):
    changes = {"mask": ["the"], "weighting": "count", "pooling": "cls", "max_length": 9}
    changes |= {"max_posts": 1, "lowercase": False, "types": TYPES[::-1], "class_weight": None}
    model, expected = copy.deepcopy(fitted), output(fitted, users[2][:8])
    names = {key: key.rpartition("__")[2] for key in model.get_params()}
    model.set_params(**{key: changes[name] for key, name in names.items() if name in changes})
    assert_same(output(model, users[2][:8]), expected)


@pytest.mark.parametrize("cls", PUBLIC.values())
def test_source_and_type_hints_can_be_looked_up(cls):
    assert f"class {cls.__name__}(" in inspect.getsource(cls)
    methods = [getattr(cls, name, None) for name in ("__init__", "fit", "predict", "transform")]
    for each in filter(None, [cls, *methods]):
        typing.get_type_hints(each)


@every_classifier
def test_a_failed_fit_keeps_the_earlier_model(fitted, users):
    model = copy.deepcopy(fitted)
    with pytest.raises(ValueError, match="class_weight"):
        with_param(model, "class_weight", {"?": 2}).fit(users[2], users[3])
    assert_same(output(model, users[2]), output(fitted, users[2]))


# X


@every_estimator
def test_every_form_of_X_gives_the_same_result(fitted, users):
    X = [*users[2][:5], ["a | b :|", "| c ||", " "]]
    strings = ["|||".join(posts) for posts in X]
    index = [9, 3, 3, 7, 0, 1]
    forms = [
        strings,
        tuple(map(tuple, X)),
        [np.array(posts) for posts in X],
        np.array(strings),
        np.array(strings)[:, None],
        np.array(X, dtype=object),
        pd.Series(X, index=index),
        pd.Series(strings, index=index),
        pd.DataFrame({"posts": X}, index=index),
    ]
    for form in forms:
        assert_same(output(fitted, form), output(fitted, X))


@every_estimator
def test_polars_input(fitted, users):
    pl = pytest.importorskip("polars")
    X = users[2][:5]
    for form in (pl.Series(X), pl.Series(map("|||".join, X)), pl.DataFrame({"posts": X})):
        assert_same(output(fitted, form), output(fitted, X))


@every_estimator
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one string", "single string"),
        (["fine", None], "Row 1.*None.*fillna"),
        (["fine", float("nan")], "Row 1.*nan"),
        (["fine", b"bytes"], "Row 1.*Decode"),
        (["fine", 7], "Row 1.*7"),
        ([["fine"], ["fine", None]], "Post 1 in row 1"),
        ([["fine"], [["deep"]]], "row 1.*nesting"),
        (["fine", {"a": "b"}], "Row 1.*dict"),
        (["fine", pd.DataFrame({"posts": ["a"]})], "(?s)Row 1.*column of posts"),
        (pd.DataFrame({"type": ["INFP"] * 2, "posts": ["a", "b"]}), "2 columns"),
        ([], "no users"),
        (None, "NoneType"),
    ],
)
def test_bad_X_is_refused_with_the_cause(estimator, fitted, X, message):
    with pytest.raises(ValueError, match=message):
        fit(estimator, X, ["INFP", "ESTJ"])
    with pytest.raises(ValueError, match=message):
        output(fitted, X)


@every_estimator
def test_empty_and_odd_text_is_valid(estimator, few):
    odd = ["", [], [" "], "INTJ", "\ud83d half", "\x00\u200b", "مرحباً 오늘 🎉", "[SEP] </s> <unk>"]
    fit(estimator, few[0][: -len(odd)] + odd, few[1])
    for X in (odd, [""]):
        result = output(estimator, X)
        assert len(result) == len(X)
        assert result.dtype.kind == "U" or np.isfinite(result).all()


@every_estimator
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(posts=st.lists(st.text(st.characters(exclude_characters="|"), max_size=30), max_size=4))
def test_any_unicode_gives_one_finite_result_in_both_forms(fitted, posts):
    as_list, as_string = output(fitted, [posts, "|||".join(posts)])
    assert as_list.dtype.kind == "U" or np.isfinite(as_list).all()
    assert_same(np.asarray(as_list), np.asarray(as_string))


@every_estimator
def test_a_user_past_the_limits_is_refused(fitted, monkeypatch):
    monkeypatch.setattr(limits, "MOST_POSTS_PER_USER", 3)
    monkeypatch.setattr(limits, "MOST_CHARACTERS_PER_USER", 99)
    with pytest.raises(ValueError, match=r"Row 1 of X has 4 posts.*limit"):
        output(fitted, ["a", list("abcd")])
    with pytest.raises(ValueError, match="100 characters"):
        output(fitted, ["a" * 100])


@every_classifier
def test_prediction_reads_a_chunk_of_users_at_a_time(fitted, users, monkeypatch):
    expected, sizes, hold = output(fitted, users[2]), [], Users.from_lists
    monkeypatch.setattr("mbtikit._core.users._BYTES_PER_EMPTY_USER", 500_000)
    monkeypatch.setattr(Users, "from_lists", lambda X: sizes.append(len(X)) or hold(X))
    assert_same(output(fitted, users[2]), expected)
    assert max(sizes) <= 32
    with pytest.raises(ValueError, match="Row 80"):
        output(fitted, [*users[2], None])


@every_estimator
def test_post_order_and_batching_change_nothing(fitted, users):
    X = users[2][:8]
    expected = output(fitted, X)
    assert_same(np.concatenate([output(fitted, [posts]) for posts in X]), expected)
    if expected.dtype.kind != "U" and type(fitted).__name__ not in ORDERED:
        assert_same(output(fitted, [posts[::-1] for posts in X]), expected)


@every_estimator
def test_the_end_of_an_essay_and_the_last_of_many_posts_are_read(fitted):
    essay = "the people and the time " * 150
    many = [f"the time {number}" for number in range(300)]
    for start in ([essay], many):
        quiet, loud = ([*start[:-1], f"{start[-1]} {end * 20}"] for end in ("quiet ", "party "))
        first, second = output(fitted, [quiet, loud])
        assert np.any(first != second)


# No leak


@every_estimator
def test_type_codes_have_no_effect(estimator, few):
    def saying(code, X):
        words = f"{code} {code.lower()}s x{code[1:]} #{code}life @the_{code.lower()} a.org/{code}"
        return [[posts[0][:30], f"I am {words} too"] for posts in X]

    # The training users name their types, or a vocabulary would lack the codes even unmasked.
    X = saying("INTJ", few[0][:12]) + saying("ESFP", few[0][12:24])
    fit(estimator, X, np.repeat(["INTJ", "ESFP"], 12))
    first, second = (output(estimator, saying(code, few[0][24:])) for code in ("INTJ", "ESFP"))
    np.testing.assert_array_equal(first, second)


@every_classifier
def test_own_type_is_no_clue_unless_masking_is_off(estimator):
    X, _ = make_users(400, n_posts=2, signal=0, random_state=2)
    y = np.random.default_rng(0).choice(TYPES, len(X))
    X = [
        [posts[0][:30], f"I am {code} , so {code} , {code}"]
        for posts, code in zip(X, y, strict=True)
    ]
    assert estimator.fit(X[:240], y[:240]).score(X[240:], y[240:]) < 0.57
    with_param(estimator, "mask", None)
    assert estimator.fit(X[:240], y[:240]).score(X[240:], y[240:]) > 0.8


# y and predictions


@every_classifier
def test_learns_the_planted_signal(fitted, users):
    score = fitted.score(*users[2:])
    assert score == trait_f1_score(users[3], fitted.predict(users[2]))
    assert score > 0.75


@every_classifier
def test_predict_is_the_argmax_over_the_labels_seen(fitted, users):
    assert fitted.classes_.tolist() == sorted(set(users[1])) != list(TYPES)
    X = [*users[2], ""]
    probabilities = fitted.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(fitted.predict(X), fitted.classes_[probabilities.argmax(axis=1)])


@every_classifier
def test_answers_in_the_case_of_y(estimator, few):
    estimator.fit(few[0], pd.Series(np.char.lower(few[1]), index=range(99, 131)))
    assert set(estimator.predict(few[0])) <= {code.lower() for code in TYPES}


@every_classifier
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("infp", "several ways"),
        ("INPF", "'INPF'.*not one of the 16"),
        ("INFP-A", "Write it as 'INFP'"),
        (None, "Row 31"),
        (float("nan"), "Row 31"),
    ],
)
def test_a_bad_label_is_refused(estimator, few, last, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(few[0], [*few[1][:-1], last])


@every_classifier
def test_arguments_of_the_wrong_shape_are_refused(estimator, few):
    X, y = few
    with pytest.raises(ValueError, match=r"shape \(32, 4, 1\)"):
        estimator.fit(X, [[[letter] for letter in code] for code in y])
    with pytest.raises(ValueError, match="32 users, but y"):
        estimator.fit(X, y[:-1])
    with pytest.raises(ValueError, match="32 users, but groups"):
        estimator.fit(X, y, groups=[1, 2])
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(X, y, sample_weight=-np.ones(32))


@every_classifier
def test_two_users_are_enough(estimator):
    estimator.fit(["quiet theory heart", "party tools logic"], ["INFP", "ESTJ"])
    assert np.isfinite(estimator.predict_proba(["quiet"])).all()


@pytest.mark.parametrize("case", ANY_LABELS)
def test_any_labels(estimator, users):
    def mood(y):
        return np.array(["cool" if code[2] == "T" else "warm" for code in y])

    estimator.fit(users[0], mood(users[1]))
    assert estimator.classes_.tolist() == ["cool", "warm"]
    assert estimator.score(users[2], mood(users[3])) > 0.8
    with pytest.raises(ValueError, match="one class"):
        estimator.fit(users[0], ["warm"] * len(users[0]))


@every_classifier
def test_users_of_no_weight_have_no_effect(estimator, few, users):
    X, y = few
    expected = clone(estimator).fit(X, y, np.ones(32)).predict_proba(users[2])
    estimator.fit(X + users[0][:32], [*y, *y[::-1]], np.repeat([1, 0], 32))
    np.testing.assert_allclose(estimator.predict_proba(users[2]), expected, atol=1e-3)


@every_classifier
def test_a_class_of_no_weight_is_never_predicted(estimator, users):
    common = max(set(users[1]), key=users[1].tolist().count)
    assert common not in estimator.fit(*users[:2], users[1] != common).predict(users[2])


@every_classifier
def test_class_weight_favours_its_class(estimator, case):
    X, y = make_users(120, n_posts=2, signal=0.02, random_state=3)
    if case not in TRAIT_MODELS:
        y = np.array([code[0] for code in y])
    shares = []
    for letter in "EI":
        with_param(estimator, "class_weight", {letter: 30}).fit(X[:80], y[:80])
        shares.append(np.char.startswith(estimator.predict(X[80:]), "E").mean())
    assert shares[0] > shares[1] + 0.1


# Four-trait models


@every_trait_model
def test_letters_agree_with_probabilities_and_predictions(fitted, users):
    X = [*users[2], ""]
    letters, probabilities = fitted.predict_traits(X), fitted.predict_trait_proba(X)
    np.testing.assert_array_equal(letters == [trait[0] for trait in TRAITS], probabilities > 0.5)
    spelt = np.array(["".join(row) for row in letters])
    seen = np.isin(spelt, fitted.classes_)
    np.testing.assert_array_equal(spelt[seen], fitted.predict(X)[seen])
    assert trait_f1_score(users[3], letters[:-1]) > 0.75


@every_trait_model
def test_a_trait_with_one_letter_is_predicted_as_that_letter(estimator, few):
    with pytest.warns(UserWarning, match="Every training user is N"):
        estimator.fit(few[0], [f"{code[0]}N{code[2:]}" for code in few[1]])
    assert set(estimator.predict_traits(few[0])[:, 1]) == {"N"}
    assert estimator.predict_trait_proba(few[0])[:, 1].max() < 1e-9


@every_trait_model
def test_types_says_what_integers_stand_for(estimator, fitted, users):
    names, ranks = np.unique(users[1], return_inverse=True)
    estimator.set_params(types=list(names)).fit(users[0], ranks)
    np.testing.assert_array_equal(names[estimator.predict(users[2])], fitted.predict(users[2]))
    np.testing.assert_array_equal(
        estimator.predict_traits(users[2]), fitted.predict_traits(users[2])
    )
    assert estimator.score(users[0], ranks) == fitted.score(*users[:2])
    assert trait_f1_scorer(estimator, users[0], ranks) == fitted.score(*users[:2])
    with pytest.raises(ValueError, match="types= only names"):
        estimator.fit(users[0], ranks + 1)


@every_trait_model
@pytest.mark.filterwarnings("error:.*integer labels")
def test_no_letter_is_stated_on_a_guess(estimator, few):
    X, ranks = few[0], np.tile(np.arange(16), 2)
    assert set(estimator.fit(X, ranks).predict(X)) <= set(range(16))
    for method in (estimator.predict_traits, estimator.predict_trait_proba):
        with pytest.raises(ValueError, match="types="):
            method(X)
    with pytest.raises(ValueError, match=r"types=|class_weight names \['E'\]"):
        with_param(clone(estimator), "class_weight", {"E": 2}).fit(X, ranks)
    if isinstance(estimator, MultiTraitWrapper):
        with pytest.raises(ValueError, match="types="):
            estimator.fit(X, ranks % 5)
    else:
        assert estimator.score(X, ranks) == pytest.approx(
            f1_score(ranks, estimator.predict(X), average="macro")
        )
    assert trait_f1_scorer(estimator.fit(X, ranks), X, ranks) == estimator.score(X, ranks)


@every_trait_model
def test_ranks_that_may_have_shifted_are_refused(estimator, few):
    y = np.where(few[1] == "ENFJ", "ENFP", few[1])
    with pytest.raises(ValueError, match=r"wrong types.*Drop the types"):
        VotingClassifier([("a", estimator.set_params(types=TYPES))]).fit(few[0], y)


# Composition


@every_classifier
@pytest.mark.filterwarnings("ignore:Number of classes")
def test_works_inside_meta_estimators(estimator, case, few):
    X, y = few[0] * 2, np.tile(["ENFP", "ESTJ", "INTJ", "ISFP"], 16)
    if case in TRAIT_MODELS:
        estimator.set_params(types=sorted(set(y)))
    members = [("a", estimator), ("b", clone(estimator))]
    for model in [
        make_pipeline(TypeMasker(), estimator),
        GridSearchCV(estimator, {"mask": ["types", "jargon"]}, cv=2, error_score="raise"),
        VotingClassifier(members, voting="soft"),
        StackingClassifier(members[:1], cv=2),
        CalibratedClassifierCV(estimator, cv=2),
    ]:
        assert set(model.fit(X, y).predict(X[:5])) <= set(y)
    assert cross_val_predict(estimator, X, y, cv=KFold(2), method="predict_proba").shape == (64, 4)


@every_estimator
def test_callbacks_hear_of_a_fit_and_are_not_saved(estimator, few):
    heard = []

    class Listener(FitCallback):
        def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
            if context.task_name == "fit":
                heard.append(output(fitted_estimator, X))

    fit(estimator.set_callbacks(Listener()), *few)
    assert len(heard) == 1
    assert_same(heard[0], output(pickle.loads(pickle.dumps(estimator)), few[0]))


@every_classifier
def test_pandas_output_changes_nothing(estimator, few):
    pipeline = make_pipeline(TypeMasker(), estimator)
    expected = pipeline.fit(*few).predict_proba(few[0])
    with config_context(transform_output="pandas"):
        pipeline.set_output(transform="pandas").fit(few[0], few[1].astype("T"))
        np.testing.assert_allclose(pipeline.predict_proba(few[0]), expected, atol=1e-3)


@pytest.mark.parametrize("case", TRANSFORMERS)
def test_transformers_feed_a_wrapper(estimator, users):
    is_text = output(clone(estimator).fit(users[0]), ["text"]).dtype.kind == "U"
    head = (
        mbtikit.TfidfSVMClassifier() if is_text else LogisticRegression(alpha=1e-4, max_iter=2000)
    )
    pipeline = make_pipeline(estimator, MultiTraitWrapper(head))
    assert pipeline.fit(*users[:2]).score(*users[2:]) > 0.75


# Saved models


class _ClassRecorder(pickle.Unpickler):
    def __init__(self, saved):
        super().__init__(io.BytesIO(saved))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        return super().find_class(module, name)


@every_estimator
def test_saved_state_is_public_classes_and_plain_data(fitted, users, tmp_path):
    recorder = _ClassRecorder(pickle.dumps(fitted))
    recorder.load()
    foreign = {m for m in recorder.modules if not m.startswith(("numpy", "scipy", "sklearn"))}
    assert foreign - {"builtins"} == {"mbtikit"}
    assert not [name for name in fitted.__getstate__() if re.match("_(?!format|sklearn)", name)]
    joblib.dump(fitted, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
    assert_same(output(loaded, users[2]), output(fitted, users[2]))


@every_estimator
def test_skops_round_trip(fitted, users):
    skops = pytest.importorskip("skops.io")
    trusted = [f"mbtikit.{name}" for name in PUBLIC]
    loaded = skops.loads(skops.dumps(fitted), trusted=trusted)
    assert_same(output(loaded, users[2]), output(fitted, users[2]))


@every_estimator
def test_a_newer_format_is_refused(fitted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mbtikit._core.estimator.FORMAT_VERSION", FORMAT_VERSION + 1)
        saved = pickle.dumps(fitted)
    with pytest.raises(ValueError, match="Upgrade mbtikit"):
        pickle.loads(saved)


def test_importing_loads_no_heavy_library():
    heavy = {"torch", "transformers", "xgboost", "fasttext", "nltk"}
    code = f"import sys; from mbtikit import *; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


_WITHOUT_TORCH = """
import sys
class Block:
    def find_spec(name, *_):
        if name in ("torch", "transformers"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Block)
import mbtikit
from mbtikit.cli import main
X, y = mbtikit.datasets.make_users(40, random_state=0)
for name in ("TfidfSVMClassifier", "NaiveBayesClassifier", "BagOfWordsSGDClassifier"):
    mbtikit.MultiTraitWrapper(getattr(mbtikit, name)()).fit(X, y).predict(X)
mbtikit.TraitRegressor().fit(X, range(40)).predict(X)
mbtikit.save(mbtikit.MBTIClassifier(prior="english").fit(X, y), "m.skops")
assert main(["predict", "m.skops", "--text", "|||".join(X[0])]) == 0
assert main(["explain", sys.argv[1]]) == 0
"""


def test_linear_models_and_the_command_line_need_no_torch(tmp_path):
    diary = Path(__file__).parents[1] / "examples" / "diary.txt"
    printed = subprocess.check_output([sys.executable, "-c", _WITHOUT_TORCH, diary], cwd=tmp_path)
    assert b"p_E" in printed
    assert b"Best guess" in printed
