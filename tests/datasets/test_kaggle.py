"""Kaggle itself is never reached: these use kagglehub's cache, and a loopback server."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mbtikit.datasets import fetch_kaggle_mbti
from tests.datasets.test_load_users import EXPECTED, LAYOUTS, result


class Refusing(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(403)

    do_GET = do_POST = do_CONNECT


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Give kagglehub an empty cache, and a proxy that refuses everything."""
    monkeypatch.setenv("KAGGLEHUB_CACHE", str(tmp_path))
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "localhost")
        yield tmp_path / "datasets" / "datasnaek" / "mbti-type"
        server.shutdown()


def test_a_cached_copy_needs_no_network(cache):
    (cache / "versions" / "1").mkdir(parents=True)
    shutil.copy(LAYOUTS / "kaggle.csv", cache / "versions" / "1" / "mbti_1.csv")
    (cache / "1.complete").touch()
    assert result(fetch_kaggle_mbti()) == EXPECTED


def test_a_failed_download_says_what_to_do():
    with pytest.raises(OSError, match="pass the zip to load_users"):
        fetch_kaggle_mbti()
