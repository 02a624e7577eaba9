"""Where torch is not installed, skip the tests that turn out to need it."""

import importlib.util

import pytest

_ABSENT = [name for name in ("torch", "transformers") if not importlib.util.find_spec(name)]
collect_ignore = ["mbtikit/neural", "tests/neural", "tests/tiny_models.py"] if _ABSENT else []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name not in _ABSENT:
            raise
        pytest.skip(f"needs {error.name}")
