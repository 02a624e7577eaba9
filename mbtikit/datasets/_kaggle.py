from pathlib import Path
from typing import Any

from mbtikit._core.extras import require
from mbtikit.datasets._load_users import load_users
from mbtikit.datasets._result import loader

_DATASET, _FILE = "datasnaek/mbti-type", "mbti_1.csv"


@loader
def fetch_kaggle_mbti(*, return_X_y: bool = False) -> Any:
    """Download Kaggle's `datasnaek/mbti-type`, 8,675 forum users, and load it.

    Needs the `data` extra. kagglehub keeps the download in its cache (`KAGGLEHUB_CACHE`).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of the Bunch of `load_users`.
    """
    kagglehub = require("kagglehub", "data")
    try:
        # With the version named, a cached copy needs no network.
        folder = kagglehub.dataset_download(f"{_DATASET}/versions/1")
    except OSError as error:
        raise OSError(
            f"{_DATASET} could not be downloaded. Check the network, or fetch it from "
            f"https://www.kaggle.com/datasets/{_DATASET} and pass the zip to load_users. "
            f"Cause: {error}"
        ) from error
    return load_users(Path(folder, _FILE), return_X_y=return_X_y)
