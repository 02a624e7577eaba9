import pytest

from mbtikit.datasets import load_users


@pytest.fixture
def load(tmp_path):
    def load_content(content, name="users.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_users(tmp_path / name, **options)

    return load_content
