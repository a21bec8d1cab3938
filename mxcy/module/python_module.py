"""Modules with no weights, written in Python."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from mxcy import ndarray
from mxcy._checkpoints import Params
from mxcy.base import MXNetError
from mxcy.dense import NDArray
from mxcy.io import DataBatch, DataDesc
from mxcy.module.base_module import DEFAULT_INITIALIZER, DEFAULT_SETTINGS, BaseModule, GivenParams, Shapes
from mxcy.module.batches import described
from mxcy.monitor import Monitor


class PythonModule(BaseModule):
    """A step of a `SequentialModule` that has no weights.

    A subclass defines `_compute_output_shapes`, `forward`, `backward`, `get_outputs` and `get_input_grads`.
    """

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Any = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._label_names = list(data_names), list(label_names or ())
        self._output_names = list(output_names)
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    @property
    def data_names(self) -> list[str]:
        """The names of the data inputs."""
        return self._data_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data input."""
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label, or None."""
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output."""
        return self._output_shapes

    def _compute_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """Return the name and shape of each output, given `data_shapes` and `label_shapes`."""
        raise self._undefined("_compute_output_shapes")

    def bind(
        self,
        data_shapes: Shapes,
        label_shapes: Shapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Note the shapes of the inputs, and work out those of the outputs."""
        if self._already(self.binded, force_rebind, "bind", "force_rebind"):
            return
        self._data_shapes = described(data_shapes, self._data_names)
        self._label_shapes = described(label_shapes, self._label_names) if label_shapes else None
        self._output_shapes = self._compute_output_shapes()
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[Params, Params]:
        """Return two empty dictionaries."""
        return {}, {}

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Mark the module as ready: there are no weights to set."""
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        force_init: bool = False,
    ) -> None:
        """Mark the module as ready: there are no weights to optimize."""
        self.optimizer_initialized = True

    def update(self) -> None:
        """Do nothing, since there are no weights."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Score the last outputs, if the module was bound with labels."""
        if pre_sliced:
            raise MXNetError("A PythonModule has one context, so its labels cannot be pre-sliced.")
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())

    def install_monitor(self, mon: Monitor) -> None:
        """Do nothing, since there is no graph to watch."""


class PythonLossModule(PythonModule):
    """The last step of a chain: it passes scores through, and `grad_func(scores, labels)` gives their gradient."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[NDArray, NDArray], Any] | None = None,
    ) -> None:
        if len(data_names) != 1 or len(label_names) != 1:
            raise ValueError("A PythonLossModule takes one array of scores and one of labels.")
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        self._grad_func = grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(self._output_names[0], self._data_shapes[0].shape)]

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        """Keep a batch's scores and labels."""
        self._scores, self._labels = data_batch.data[0], data_batch.label[0] if data_batch.label else None

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradient of the scores."""
        if out_grads is not None:
            raise MXNetError("A loss takes no out_grads.")
        self._backward_impl()

    def _backward_impl(self) -> None:
        """Set `_scores_grad`. A subclass may define this in place of passing `grad_func`."""
        if self._grad_func is None:
            raise TypeError(f"{type(self).__name__} needs grad_func, or must define _backward_impl.")
        grad = self._grad_func(self._scores, self._labels)
        self._scores_grad = grad if isinstance(grad, NDArray) else ndarray.array(grad, dtype=self._scores.dtype)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the scores."""
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradient of the scores."""
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]
