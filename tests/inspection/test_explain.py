import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import clone, config_context, get_config
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mbtikit
from mbtikit import TRAITS, MBTIClassifier, PostEncoder, PostVectorizer, TfidfSVMClassifier
from mbtikit import MultiTraitWrapper as Wrapper
from mbtikit._core.calibration import Scores
from mbtikit.datasets import make_users
from mbtikit.inspection import explain, top_terms
from tests.estimators import build

USER = ["The time and the day.", "INTJ", "Logic, proof and more logic", "so do we", "so do we"]
TRAIT_COLUMNS = list(TRAITS)
LINEAR = {
    "recommended": MBTIClassifier(),
    "svm": Wrapper(TfidfSVMClassifier()),
    "search": GridSearchCV(Wrapper(mbtikit.NaiveBayesClassifier()), {}, cv=KFold(2)),
    "member search": Wrapper(GridSearchCV(mbtikit.BagOfWordsSGDClassifier(), {}, cv=2)),
    "pipeline": make_pipeline(mbtikit.PostNormalizer(), PostVectorizer(), Wrapper(LinearSVC())),
    "foreign": Wrapper(
        make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(alpha=1 / 9))
    ),
    "counts": Wrapper(make_pipeline(CountVectorizer(), TfidfTransformer(), MultinomialNB())),
    "union": Wrapper(
        make_pipeline(
            make_union(PostVectorizer(), TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))),
            LinearSVC(),
        )
    ),
}


def scores(model, X):
    """Read the four scores without `explain`."""
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        model, X = model[-1], model[:-1].transform(X)
    return model.assess(X).outputs


def baseline(model, user):
    """Work out, without `explain`, the scores that a user would have if every feature were 0."""
    model = getattr(model, "best_estimator_", model)
    model = model[-1] if hasattr(model, "steps") else model
    if hasattr(model, "calibration_"):
        whole = model.assess([user])
        blank = model.calibration_.apply(Scores(model.raw_intercept_[None], whole.evidence))
        return (blank.outputs * whole.gains / blank.gains)[0]
    if hasattr(model, "estimators_"):
        return np.concatenate([baseline(member, user) for member in model.estimators_])
    return np.diff(model.class_log_prior_) if isinstance(model, MultinomialNB) else model.intercept_


@pytest.mark.parametrize("name", LINEAR)
def test_linear_contributions_are_exact_and_find_the_decisive_post(name, users):
    model = LINEAR[name].fit(*users[:2])
    found = explain(model, USER)
    # The baseline is what is left over, so it must be the score of a user with no features.
    np.testing.assert_allclose(found.traits.baseline, baseline(model, USER), atol=1e-5)
    for parts in (found.posts, found.words):
        total = parts[TRAIT_COLUMNS].sum() + found.traits.baseline
        np.testing.assert_allclose(total, scores(model, [USER])[0], atol=1e-5)
    assert (found.traits.letter["TF"], found.posts.TF.idxmax()) == ("T", 2)
    assert found.words.word[found.words.TF.idxmax()] in ("logic", "proof")
    assert np.abs(found.posts.loc[1, TRAIT_COLUMNS].to_numpy(float)).max() < 0.05
    assert "logic +" in str(found)
    terms = top_terms(model, 5)
    assert set(terms.term[terms.letter == "J"]) == {
        "schedule",
        "deadline",
        "plan",
        "organized",
        "checklist",
    }


@pytest.mark.parametrize("pooling", ["posts", "words"])
def test_subword_vectors_are_shared_out_exactly(pooling, users):
    embedder = mbtikit.SubwordEmbedder(dim=8, buckets=99, pooling=pooling)
    model = Wrapper(mbtikit.SubwordLogisticClassifier(embedder=embedder))
    found = explain(model.fit(*users[:2]), USER).traits.baseline
    np.testing.assert_allclose(found, baseline(model, USER), atol=1e-2, rtol=1e-4)
    assert len(top_terms(model, 2)) > 0


def test_an_encoder_is_shared_out_by_post(users, backbone):
    encoder = PostEncoder(model_name=backbone(), max_posts=3, precision="float32")
    model = make_pipeline(encoder, StandardScaler(), Wrapper(LogisticRegression())).fit(*users[:2])
    first, second = (explain(model, user) for user in (USER, users[2][0]))
    np.testing.assert_allclose(first.traits.baseline, second.traits.baseline, atol=1e-3)
    assert set(first.words.word) == {"<whole post>"}


@pytest.mark.parametrize("case", ["TransformerMDClassifier-cpu", "TfidfSVMClassifier"])
def test_other_models_leave_each_post_out(case, users, backbone):
    model = make_pipeline(mbtikit.TypeMasker(), build(case, backbone)).fit(*users[:2])
    found = explain(model, USER)
    assert (found.words is None) != case.startswith("Transformer")
    assert found.posts.TF.idxmax() == 2
    assert ("attention (where" in str(found)) == case.startswith("Transformer")
    if case.startswith("Transformer"):
        whole, without = logit(model[-1].predict_trait_proba([USER, USER[:2] + USER[3:]]))
        np.testing.assert_allclose(
            found.posts.loc[2, TRAIT_COLUMNS].to_numpy(float), whole - without, atol=1e-3
        )
        of_words = explain(model[-1].words_, USER).words[TRAIT_COLUMNS]
        share = model[-1].word_gains([USER]) / model[-1].words_.assess([USER]).gains
        np.testing.assert_allclose(found.words[TRAIT_COLUMNS], of_words * share, atol=1e-6)
        assert "logic +" in str(found)
        assert "left out" in " ".join(str(found).split())
        with pytest.raises(ValueError, match="linear model"):
            top_terms(model)
    else:
        terms = top_terms(model, 3)
        assert set(terms.letter) == set(users[1])


@pytest.mark.parametrize("cls", [MBTIClassifier, TfidfSVMClassifier])
@pytest.mark.parametrize("letters", [slice(2, 3), slice(2, 4)])
def test_other_labels(cls, letters, users):
    model = cls().fit(users[0], [code[letters] for code in users[1]])
    found, best = explain(model, USER), model.predict([USER])[0]
    assert found.traits.probability[found.traits.letter == best].item() == pytest.approx(
        model.predict_proba([USER]).max()
    )
    assert "logic" in top_terms(model).query("letter == @best").term.tolist()


@pytest.mark.parametrize(
    "model",
    [
        TfidfSVMClassifier(),
        make_pipeline(PostVectorizer(), LogisticRegression()),
        make_pipeline(PostVectorizer(), LinearSVC()),
        VotingClassifier([("svm", TfidfSVMClassifier())]),
    ],
)
def test_the_letters_of_a_16_class_model_spell_its_prediction(model, users):
    X = ["|||".join(posts[:1]) for posts in users[2][:20]]
    predicted = model.fit(*users[:2]).predict(X)
    assert ["".join(explain(model, user).traits.letter) for user in X] == predicted.tolist()


@pytest.mark.parametrize("user", [[], "", "INTJ"])
def test_a_user_without_text(user, users):
    for model in (MBTIClassifier(), Wrapper(TfidfSVMClassifier())):
        found = explain(model.fit(*users[:2]), user)
        np.testing.assert_array_equal(found.traits.score, found.traits.baseline)
        assert found.type is None
        for shown in (str(found), found._repr_html_()):
            assert "Too little readable text" in shown
            assert "towards" not in shown


def test_a_word_is_too_little_for_a_model_of_long_texts():
    X, y = make_users(40, n_posts=40, signal=0.3, random_state=0)
    model = MBTIClassifier().fit(X, y)
    assert model.assess(["logic"]).evidence[0] > 0
    assert (explain(model, "logic").type, explain(model, X[0]).type) == (None, y[0])


def test_the_type_and_the_reasons_for_it_come_first(users):
    found = explain(MBTIClassifier().fit(*users[:2]), "quiet library, abstract theory, hug, wander")
    for shown in (str(found), found._repr_html_()):
        assert "Best guess: INFP" in shown
        assert shown.index("Introversion") < shown.index("towards I") < shown.index("towards E")
    assert re.search("towards F: hug [+]", str(found))


def test_a_near_even_letter_is_undecided_and_no_weight_is_shown_as_zero(users):
    found = explain(MBTIClassifier().fit(*users[:2]), USER)
    found.traits["probability"] = [0.8, 0.6, 0.95, 0.52]
    found.words[TRAIT_COLUMNS] /= 1000
    found.posts[TRAIT_COLUMNS] /= 1000
    for shown in (str(found), found._repr_html_()):
        assert f"{found.type} (undecided: J/P)" in shown
        assert "Judging or Perceiving" in shown
        assert min(map(float, re.findall(r"\+\d[\d.e-]+", shown))) > 0


def test_a_trait_with_one_letter(users):
    with pytest.warns(UserWarning, match="Every training user"):
        model = Wrapper(TfidfSVMClassifier()).fit(users[0], [f"I{code[1:]}" for code in users[1]])
    found = explain(model, USER)
    assert (found.traits.letter["EI"], found.posts.EI.any()) == ("I", False)


def test_text_stays_text(users):
    nasty = "logic <script>alert(1)</script> <img src=x onerror=a> \x1b[2J &lt; $x$"
    found = explain(
        MBTIClassifier().fit([*users[0], *[nasty] * 3], [*users[1], *["INTJ"] * 3]), nasty
    )
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(found._repr_html_())
    assert tags == {"div", "p", "h3", "h4", "ul", "li", "b", "span"}
    assert nasty in "".join(text)
    assert "\x1b" not in str(found)


def test_refusals(users):
    with pytest.raises(NotFittedError):
        explain(MBTIClassifier(), USER)
    model = Wrapper(TfidfSVMClassifier()).fit(users[0], np.arange(180) % 16)
    with pytest.raises(ValueError, match="types="):
        explain(model, USER)
    with pytest.raises(ValueError, match="nesting"):
        explain(model, users[0])


def test_leaving_posts_out_reads_text_in_proportion_to_the_posts(users, monkeypatch):
    model, read, transform = TfidfSVMClassifier().fit(*users[:2]), [], PostVectorizer._transform
    monkeypatch.setattr(
        PostVectorizer, "_transform", lambda *a: read.append(len(a[1].posts)) or transform(*a)
    )
    found = explain(model, [f"the day {number}" for number in range(639)] + ["logic and proof"])
    assert found.posts.TF.idxmax() == 639
    assert sum(read) < 70 * 640


@pytest.mark.parametrize("name", ["recommended", "pipeline", "counts"])
def test_scikit_learns_settings_and_freezing_change_nothing(name, users):
    model = clone(LINEAR[name]).fit(*users[:2])
    expected, terms = explain(model, USER).posts, top_terms(model)
    settings = {"transform_output": "pandas", "sparse_interface": "sparray"}
    with config_context(**{key: value for key, value in settings.items() if key in get_config()}):
        for each in (model, FrozenEstimator(model)):
            pd.testing.assert_frame_equal(explain(each, USER).posts, expected)
            pd.testing.assert_frame_equal(top_terms(each), terms)


@pytest.mark.filterwarnings("ignore:Every training user")
def test_a_model_of_one_type_has_no_reasons():
    model = Wrapper(TfidfSVMClassifier()).fit(["tea", "rain"], ["INFP", "INFP"])
    explanation = explain(model, ["tea", "coffee"])
    assert explanation.type == "INFP"
    assert not explanation.posts[list(TRAITS)].any(axis=None)
