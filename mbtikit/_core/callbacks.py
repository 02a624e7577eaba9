"""Tell scikit-learn's callbacks how a fit is going."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn import get_config
from sklearn.callback import CallbackContext
from sklearn.utils.metadata_routing import process_routing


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
