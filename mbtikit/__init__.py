"""scikit-learn estimators that predict a person's MBTI type from their posts."""

import lazy_loader

__version__ = "0.2.0"

# `__init__.pyi` lists the public names. Each loads on first use, so that `mbtikit --help` need
# not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# People tell skops to trust every name in `__all__`, and a file must never get to call these two.
__all__ = [name for name in __all__ if name not in ("load", "save")]
