import contextlib
import gzip
import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import pytest

from mbtikit import SubwordEmbedder
from mbtikit.datasets import make_users

fasttext = pytest.importorskip("fasttext")

X = [*make_users(20, n_posts=4, random_state=0)[0], ["año مرحبا 🎉 " * 9]]
SMALL = {"dim": 8, "epochs": 2, "buckets": 500}


@pytest.fixture(scope="module", params=[(3, 6), (1, 2)])
def trained(request, tmp_path_factory):
    """fastText's own model and its file. Twelve threads initialise the whole matrix."""
    folder = tmp_path_factory.mktemp("fasttext")
    (folder / "posts.txt").write_text("\n".join(p for posts in X for p in posts), encoding="utf-8")
    minn, maxn = request.param
    model = fasttext.train_unsupervised(
        str(folder / "posts.txt"), dim=10, bucket=500, minn=minn, maxn=maxn, epoch=1, thread=12
    )
    model.save_model(str(folder / "model.bin"))
    return model, folder / "model.bin"


def test_vectors_equal_fasttexts_own(trained):
    model, path = trained
    words = ["the", "año", "مرحبا", "unseen", "añejo", "كتاب", "🎉🎉é", "q", "오늘은", "x" * 300]
    embedder = SubwordEmbedder(vectors=path, normalizer=None).fit(X)
    expected = [model.get_word_vector(word) for word in words]
    actual = embedder.transform(words)
    np.testing.assert_allclose(actual[:-1], expected[:-1], atol=1e-6)
    # Summing the long word's 1,194 n-grams rounds by about 1e-6; losing one moves it by 8e-5.
    np.testing.assert_allclose(actual[-1], expected[-1], atol=1e-5)


def test_a_user_is_the_mean_of_the_post_means(trained):
    model, path = trained
    the, to = model.get_word_vector("the"), model.get_word_vector("to")
    embedder = SubwordEmbedder(vectors=path, unknown="zeros", normalizer=None).fit(X)
    actual = embedder.transform([["the the unseen to", "to"], []])
    np.testing.assert_allclose(actual, [((2 * the + to) / 4 + to) / 2, 0 * to], atol=1e-6)


def test_pooling_by_word_damps_repeats(trained):
    model, path = trained
    the, to, weight = model.get_word_vector("the"), model.get_word_vector("to"), 1 + np.log(3)
    embedder = SubwordEmbedder(vectors=path, pooling="words").fit(X)
    actual = embedder.transform([["the the to", "the"]])
    np.testing.assert_allclose(actual, [(weight * the + to) / (weight + 1)], atol=1e-6)
    assert not embedder.transform([""]).any()


def test_a_hub_repository(trained, monkeypatch):
    files = {("someone/vectors", "model.bin"): trained[1]}
    monkeypatch.setattr("mbtikit.text._vectors.files.hf_hub_download", lambda *name: files[name])
    embedded = SubwordEmbedder(vectors="someone/vectors").fit_transform(["the"])
    np.testing.assert_allclose(embedded[0], trained[0].get_word_vector("the"), atol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        "4 2\nTea 1 2 \nNA 3 4 \n. . . 5 6 \nTea 7 8 \n",
        "\ufeffTea 1 2\r\nNA 3 4\r\n\r\n",
    ],
)
def test_vec_and_glove_files_need_no_fasttext(content, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fasttext", None)
    (tmp_path / "words.vec").write_bytes(content.encode())
    embedded = SubwordEmbedder(vectors=tmp_path / "words.vec").fit_transform(["Tea", "NA, other"])
    np.testing.assert_allclose(embedded, [[1, 2], [1, 4 / 3]], rtol=1e-6)
    with pytest.raises(ImportError, match=r'pip install "mbtikit\[fasttext\]"'):
        SubwordEmbedder().fit(X)


@pytest.mark.parametrize(
    ("content", "message"),
    [("a 1 2\nb 3\n", "line 2"), ("a 1 x\n", "line 1"), ("", "line 1"), ("3 1\na 1\n", "says 3")],
)
def test_a_broken_file_is_refused(content, message, tmp_path):
    (tmp_path / "words.vec").write_text(content)
    with pytest.raises(ValueError, match=message):
        SubwordEmbedder(vectors=tmp_path / "words.vec").fit(X)


def test_a_missing_file_is_not_taken_for_a_repository():
    with pytest.raises(FileNotFoundError, match=r"data/cc\.en\.bin"):
        SubwordEmbedder(vectors="data/cc.en.bin").fit(X)


def test_reproducible_after_freeing_nan_filled_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    results = []
    for seed, filler in [(0, np.nan), (0, 1e30), (1, np.nan)]:
        litter = [np.full(size, filler, np.float32) for size in range(1000, 30_000, 100)]
        del litter
        embedder = SubwordEmbedder(random_state=seed, **SMALL).fit(X)
        results.append(embedder.transform([*X, "unseen words"]))
    assert np.abs(results).max() < 10
    np.testing.assert_array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("users", [["one"], ["same " * 50], ["a b", "c"]])
def test_a_tiny_corpus_trains(users):
    assert np.isfinite(SubwordEmbedder(**SMALL).fit_transform(users)).all()


@pytest.mark.parametrize("unknown", ["subwords", "zeros"])
def test_uncased_vectors_serve_capitalised_words(unknown, tmp_path):
    (tmp_path / "glove.txt").write_text("tea 1 2\ni 3 4\n")
    embedder = SubwordEmbedder(vectors=tmp_path / "glove.txt", unknown=unknown)
    assert embedder.fit_transform(["Tea", "TEA", "I"]).tolist() == [[1, 2], [1, 2], [3, 4]]


def test_a_words_own_spelling_comes_before_its_lower_case(tmp_path):
    (tmp_path / "glove.txt").write_text("tea 1 2\nTea 3 4\n")
    embedded = SubwordEmbedder(vectors=tmp_path / "glove.txt").fit_transform(["Tea", "TEA"])
    assert embedded.tolist() == [[3, 4], [1, 2]]


def test_compressed_files_are_read_without_fasttext(trained, tmp_path, monkeypatch):
    model, path = trained
    monkeypatch.setitem(sys.modules, "fasttext", None)
    monkeypatch.setattr("mbtikit.text._vectors.files._ROWS_PER_BLOCK", 7)
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress(path.read_bytes()))
    embedder = SubwordEmbedder(vectors=tmp_path / "model.bin.gz", normalizer=None)
    words = [*model.words, "unseen"]
    expected = [model.get_word_vector(word) for word in words]
    np.testing.assert_allclose(embedder.fit_transform(words), expected, atol=1e-6)
    (tmp_path / "words.vec.gz").write_bytes(gzip.compress(b"1 2\ntea 1 2\n"))
    embedded = SubwordEmbedder(vectors=tmp_path / "words.vec.gz").fit_transform(["tea"])
    assert embedded.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.bin", lambda data: data[:150], "cut short"),
        ("model.bin", lambda data: data[: len(data) // 2], "cut short"),
        ("model.bin", lambda data: b"3 100\n" + data, "not a fastText model"),
        ("model.bin.gz", lambda data: gzip.compress(data)[:900], "ended before"),
        ("glove.zip", lambda data: data, "Unpack it"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(name, damage, message, trained, tmp_path):
    (tmp_path / name).write_bytes(damage(trained[1].read_bytes()))
    with pytest.raises(ValueError, match=f"{name} cannot be read.*{message}"):
        SubwordEmbedder(vectors=tmp_path / name).fit(X)


def test_a_bin_file_takes_about_its_own_size_in_memory(trained, tmp_path):
    corpus, path = str(trained[1].with_name("posts.txt")), tmp_path / "large.bin"
    settings = {"dim": 50, "bucket": 100_000, "epoch": 1, "thread": 12}
    fasttext.train_unsupervised(corpus, **settings).save_model(str(path))
    embedder = SubwordEmbedder(vectors=path)
    tracemalloc.start()
    try:
        embedder.fit(X)
        assert tracemalloc.get_traced_memory()[1] < 1.3 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_training_ignores_the_users_modules(tmp_path, monkeypatch):
    for name in ("tokenize", "json", "fasttext"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", tmp_path, *sys.path])
    assert SubwordEmbedder(**SMALL).fit_transform(X).any()


def test_a_failed_training_gives_the_cause():
    with pytest.raises(RuntimeError, match=r"fastText could not train: .*NaN"):
        SubwordEmbedder(learning_rate=1e30, **SMALL).fit(X)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and process groups")
@pytest.mark.parametrize("whole_group", [False, True])
def test_training_ends_with_its_parent_and_leaves_no_posts(whole_group, tmp_path):
    code = (
        "from mbtikit import SubwordEmbedder;"
        "SubwordEmbedder(epochs=10**8, buckets=100).fit(['tea and rain ' * 100])"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    parent = subprocess.Popen([sys.executable, "-c", code], env=environment, start_new_session=True)
    try:
        wait_until(lambda: list(tmp_path.glob("*/posts.txt")))
        (os.killpg if whole_group else os.kill)(parent.pid, signal.SIGTERM)
        parent.wait()
        # Deleting the folder is the last thing that the training process does.
        wait_until(lambda: not list(tmp_path.iterdir()))
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(parent.pid, signal.SIGKILL)


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")
