"""What every estimator shares: checked parameters, an all-or-nothing fit, saved state."""

import errno
import functools
import inspect
import tempfile
from annotationlib import Format
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast, dataclass_transform

import numpy as np
from sklearn import get_config
from sklearn.callback import CallbackContext, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import process_routing

from mbtikit._core.migrations import upgraded
from mbtikit._core.records import packed, settings_of, unpacked
from mbtikit._core.rules import RandomState, rules_of
from mbtikit._core.sklearn_bases import BaseEstimator, CallbackSupportMixin

FORMAT_VERSION = 2


@dataclass(frozen=True)
class FitTask:
    """A fit or one of its epochs, with the data and the metadata that each hook is given."""

    context: CallbackContext
    at_begin: dict[str, Any]
    at_end: dict[str, Any]

    @classmethod
    def begin(cls, estimator: Any, arguments: dict[str, Any], n_epochs: int) -> Self:
        """Start a fit that was called with these `arguments`."""
        context = estimator._init_callback_context(max_subtasks=n_epochs)
        data = {"estimator": estimator, "X": arguments.get("X"), "y": arguments.get("y")}
        names = ("sample_weight", "groups", "X_val", "y_val")
        metadata = {name: arguments[name] for name in names if arguments.get(name) is not None}
        first = last = metadata
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(estimator, "fit", **metadata).callback
            first, last = routed.on_fit_task_begin, routed.on_fit_task_end
        task = cls(context, data | {"metadata": first}, data | {"metadata": last})
        context.call_on_fit_task_begin(**task.at_begin)
        return task

    def begin_epoch(self) -> Self:
        context = self.context.subcontext("epoch").call_on_fit_task_begin(**self.at_begin)
        return replace(self, context=context)

    def end(self, unfinished: Callable[[], dict[str, Any]] = dict) -> bool:
        """Say whether to stop. `unfinished` gives the attributes that the estimator still lacks."""
        return self.context.call_on_fit_task_end(
            **self.at_end, reconstruction_attributes=unfinished
        )


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def parameters[Class: type](cls: Class) -> Class:
    """Make an estimator's annotated attributes, and its bases', the parameters of its constructor.

    They are keyword-only, and `fit` checks each against its annotation.
    """
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def public[Class: type](cls: Class) -> Class:
    """As `parameters`; and save instances as ``mbtikit.Name``, so that they outlive file moves."""
    module, first_line = _PublicModule("mbtikit"), vars(parameters(cls))["__firstlineno__"]
    module.home, cls.__module__ = cls.__module__, module
    cls.__firstlineno__ = first_line  # type: ignore[attr-defined]
    return cls


class _PublicModule(str):
    """The name "mbtikit", under which `sys.modules` finds the module that holds a class's source.

    skops saves `__module__` and has no hook to save another name. With a plain string there,
    `inspect.getsource`, IPython's ``??`` and doctest would look in ``__init__.py``.
    """

    home: str

    def __hash__(self) -> int:
        return hash(self.home)

    def __eq__(self, other: object) -> bool:
        return other in (self.home, str(self))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def fit_method[Method: Callable[..., Any]](fit: Method) -> Method:
    """Check and record the parameters, and tell any callbacks. A failed fit changes nothing."""
    names = list(inspect.signature(fit, annotation_format=Format.STRING).parameters)[1:]

    @with_callbacks
    def observed_fit(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(names, args, strict=False)) | kwargs
        self._task = FitTask.begin(self, arguments, self._n_epochs())
        result = fit(self, *args, **kwargs)
        self.__dict__.pop("_task").end()
        return result

    @functools.wraps(fit)
    def checked_fit(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        self._check_params()
        before = dict(vars(self))
        try:
            self._start_fit()
            return observed_fit(self, *args, **kwargs)
        except BaseException as error:
            self.__dict__.clear()
            self.__dict__.update(before)
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise OSError(
                    f"The disk filled up during fit, which keeps temporary files in "
                    f"{tempfile.gettempdir()}. Free some space, or set TMPDIR to another folder."
                ) from error
            raise

    return cast(Method, checked_fit)


def random_generator(random_state: RandomState) -> np.random.Generator:
    """Return a private generator; None draws fresh entropy and leaves the global seed alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Base of every estimator. Each masks the text that it is given.

    What is saved is the parameters and the fitted attributes, whose names end in an underscore.
    Anything derived from those for speed goes in `_prepared`, which is never saved.
    """

    masks_its_input = True
    #: The fit in progress, as callbacks see it.
    _task: FitTask

    def _n_epochs(self) -> int:
        """Return the most epochs that a fit reports to its callbacks."""
        return 0

    def _check_params(self) -> None:
        for name, rule in rules_of(cast(Any, type(self))).items():
            rule.check(f"{type(self).__name__}'s {name}", getattr(self, name))

    @functools.cached_property
    def _prepared(self) -> dict[Hashable, Any]:
        return {}

    def _start_fit(self) -> None:
        self.__dict__.pop("_prepared", None)
        self.settings_ = settings_of(self.get_params(deep=False))

    def _as_fitted(self) -> Self:
        """Return a view of this estimator with the parameters that it was fitted with."""
        view = object.__new__(type(self))
        view.__dict__ = vars(self) | getattr(self, "settings_", {}) | {"_prepared": self._prepared}
        return view

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones included, as in scikit-learn."""
        for name, nested, _ in (key.partition("__") for key in params):
            if nested and params.get(name, getattr(self, name, True)) is None:
                raise ValueError(f"{name} is None, so it has no parameters. Set {name} first.")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # A clone on its way to a worker keeps its callbacks; a fitted model holds no one's code.
        unsaved = ("_prepared", "_task", "_skl_callbacks" if "settings_" in vars(self) else "")
        state = {name: packed(value) for name, value in vars(self).items() if name not in unsaved}
        return {**state, "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: unpacked(value) for name, value in state.items()}
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and this mbtikit "
                f"reads formats up to {FORMAT_VERSION}. Upgrade mbtikit to load it."
            )
        self.__dict__.update(upgraded(type(self), state, version))
