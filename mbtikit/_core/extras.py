"""Import an optional dependency, or say how to install it."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'This needs {module}, which is not installed. Run: pip install "mbtikit[{extra}]"'
        ) from error
