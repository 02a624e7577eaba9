import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import torch

from mbtikit import PostEncoder, TransformerMDClassifier
from mbtikit._core import estimator
from mbtikit._engine import cache, devices
from mbtikit._engine.devices import Hardware
from mbtikit._engine.layers import Linear
from tests.saved_models.make import FOLDER, output


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("has_it", [False, True])
def test_auto_is_bfloat16_only_on_a_cpu_with_instructions_for_it(monkeypatch, has_it):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    chosen = [Hardware.choose("cpu", name).bfloat16 for name in ("auto", "float32", "bfloat16")]
    assert chosen == [has_it, False, True]


def test_auto_asks_the_chosen_gpu_about_bfloat16(monkeypatch):
    def properties(device):
        return SimpleNamespace(major=[7, 8][torch.device(device).index or 0])

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    chosen = [Hardware.choose(name, "auto").bfloat16 for name in ("cuda", "cuda:0", "cuda:1")]
    assert chosen == [False, False, True]


def test_a_trained_weight_is_never_stale():
    weight = torch.ones(2, 3)
    layer = Linear(weight, None, Hardware.choose("cpu", "bfloat16"))
    assert layer(torch.ones(1, 3)).tolist() == [[3, 3]]
    weight.requires_grad_().detach().mul_(2)
    assert layer(torch.ones(1, 3)).tolist() == [[6, 6]]


@pytest.mark.skipif(sys.platform != "linux", reason="needs torch's Linux libraries")
@pytest.mark.usefixtures("two_threads")
def test_workers_share_the_threads_and_leave_the_count_alone():
    together = threading.Barrier(2, timeout=60)

    def work(item):
        together.wait()
        return item, set(
            re.findall(r"_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info())
        )

    assert list(devices.map_on_workers(work, range(10))) == [(item, {"1"}) for item in range(10)]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


@pytest.mark.usefixtures("two_threads")
def test_an_error_in_a_worker_stops_the_rest():
    done, threads = [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(devices.map_on_workers(lambda item: done.append(1 / item), range(1000)))
    assert (len(done) < 10, threading.active_count()) == (True, threads)


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("cls", [PostEncoder, TransformerMDClassifier])
def test_threads_can_share_a_model_from_its_first_use(backbone, users, cls, monkeypatch):
    model = cls(model_name=backbone(), device="cpu", precision="bfloat16", verbose=0)
    model.set_params(**({} if cls is PostEncoder else {"max_epochs": 0}))
    model.fit(users[0][:20], users[1][:20])
    monkeypatch.setattr(devices, "_CPU_TOKENS", 300)
    apply = getattr(model, "predict_trait_proba", None) or model.transform
    parts = [users[2][start : start + 10] for start in range(0, 40, 10)]
    with ThreadPoolExecutor(4) as pool:
        at_once = list(pool.map(apply, parts))
    np.testing.assert_array_equal(at_once, list(map(apply, parts)))


@pytest.mark.usefixtures("two_threads")
def test_workers_repeat_a_fit_exactly_even_from_the_disk_cache(backbone, users, monkeypatch):
    monkeypatch.setattr(devices, "_CPU_TOKENS", 300)
    model = TransformerMDClassifier(model_name=backbone(), device="cpu", verbose=0, dropout=0.2)
    model.set_params(max_epochs=1, validation_fraction=None)
    in_memory = model.fit(users[0][:48], users[1][:48]).weights_
    monkeypatch.setattr(cache, "MOST_BYTES_IN_MEMORY", 0)
    np.testing.assert_equal(model.fit(users[0][:48], users[1][:48]).weights_, in_memory)


def test_a_model_of_format_1_stays_in_float32(monkeypatch):
    upgraded = estimator.upgraded
    monkeypatch.setattr(
        estimator, "upgraded", lambda cls, old, v: upgraded(cls, old | {"precision": "auto"}, v)
    )
    monkeypatch.setattr(devices, "_has_bfloat16", lambda device: True)
    model, expected = joblib.load(FOLDER / "format_1" / "transformer_md.joblib")
    np.testing.assert_allclose(output(model), expected, atol=1e-4)


def test_a_network_is_prepared_once_and_never_saved(backbone, users, monkeypatch):
    model = TransformerMDClassifier(model_name=backbone(), precision="bfloat16", max_epochs=0)
    size = len(pickle.dumps(model.fit(users[0][:20], users[1][:20])))
    expected = model.predict_proba(users[2][:3])
    assert len(pickle.dumps(model)) == size
    monkeypatch.setattr(Linear, "_cast", None)
    np.testing.assert_array_equal(model.predict_proba(users[2][:3]), expected)


def test_in_bfloat16_batch_mates_change_little_and_order_nothing(backbone, users):
    model = TransformerMDClassifier(model_name=backbone(), precision="bfloat16", max_epochs=0)
    together = model.fit(users[0][:60], users[1][:60]).predict_trait_proba(X := users[2][:20])
    np.testing.assert_array_equal(model.predict_trait_proba([u[::-1] for u in X]), together)
    alone = np.vstack([model.predict_trait_proba([user]) for user in X])
    np.testing.assert_allclose(alone, together, atol=0.005)
