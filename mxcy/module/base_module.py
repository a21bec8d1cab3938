"""What every module can do, and the loops that follow from it: `fit`, `score` and `predict`."""

import itertools
import logging
import math
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from mxcy import metric, ndarray
from mxcy._checkpoints import BatchEndParam, Params, _LazyParams, _read_params, _write_params
from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.dense import NDArray
from mxcy.initializer import Uniform
from mxcy.io import DataBatch, DataDesc
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.remote import Unfetched
from mxcy.module.batches import Padding, PaddingCutter, batch_axis, joined
from mxcy.monitor import Monitor
from mxcy.symbol import Symbol

# Each input as a `DataDesc`, or as a name and a shape.
Shapes = Sequence[Any]
GivenParams = Mapping[str, NDArray] | None
RowIdFunction = Callable[[DataBatch], Mapping[str, Any]] | None

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_SETTINGS = (("learning_rate", 0.01),)


class BaseModule:
    """A model together with what it needs to run and to learn.

    It is made ready in three steps: `bind`, `init_params` and, to train, `init_optimizer`. `fit` takes all three.
    """

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.params_initialized = self.optimizer_initialized = False
        self.for_training = self.inputs_need_grad = False
        self._symbol: Any = None

    def _require(self, *, params: bool = False, optimizer: bool = False) -> None:
        if not self.binded:
            raise MXNetError("The module is not bound. Call bind first.")
        if params and not self.params_initialized:
            raise MXNetError("The module has no weights. Call init_params or set_params first.")
        if optimizer and not self.optimizer_initialized:
            raise MXNetError("The module has no optimizer. Call init_optimizer first.")

    def _already(self, done: bool, force: bool, step: str, flag: str) -> bool:
        if done and not force:
            self.logger.warning("%s was already called, so this call does nothing. Pass %s=True.", step, flag)
        return done and not force

    # Loops

    def forward_backward(self, data_batch: DataBatch) -> None:
        """Compute the outputs and the gradients of one batch."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def _inferred(
        self, eval_data: Any, num_batch: int | None, reset: bool, sparse_row_id_fn: RowIdFunction
    ) -> Iterator[tuple[int, DataBatch]]:
        """Yield each batch, with its number, once it has been through the forward pass."""
        self._require(params=True)
        if reset:
            _rewind(eval_data)
        for nbatch, batch in enumerate(itertools.islice(eval_data, num_batch)):
            self.prepare(batch, sparse_row_id_fn=sparse_row_id_fn)
            self.forward(batch, is_train=False)
            yield nbatch, batch

    def _padding(self, batch: DataBatch) -> Padding:
        if not getattr(batch, "pad", None):
            return Padding(0, 0, 0)
        axis = batch_axis(self.data_shapes[0])
        return Padding(batch.pad or 0, batch.data[0].shape[axis], axis)

    def _padding_of_labels(self, batch: DataBatch) -> Padding:
        """A metric pairs outputs with labels in the labels' order, so that is the order of a flattened output."""
        padding = self._padding(batch)
        if padding.axis <= 0:
            return padding
        if batch.label and self.label_shapes and batch_axis(self.label_shapes[0]) == 0:  # noqa: SIM102
            if batch.label[0].shape[:1] == (padding.size,):
                return padding._replace(axis=0)
        return padding._replace(steps=math.prod(batch.data[0].shape[: padding.axis]))

    def _score_batch(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: RowIdFunction = None,
    ) -> list[tuple[str, Any]]:
        """Return the metric's names and figures on an iterator's batches, without the rows that pad the last one."""
        eval_metric = metric.create(eval_metric)
        eval_metric.reset()
        nbatch = -1
        for nbatch, eval_batch in self._inferred(eval_data, num_batch, reset, sparse_row_id_fn):
            padding = self._padding_of_labels(eval_batch)
            self._score_batch(PaddingCutter(eval_metric, padding) if padding.pad else eval_metric, eval_batch)
            if batch_end_callback:
                _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        _call(score_end_callback, BatchEndParam(epoch, nbatch + 1, eval_metric, locals()))
        return eval_metric.get_global_name_value()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: RowIdFunction = None
    ) -> Iterator[tuple[list[NDArray], int, DataBatch]]:
        """Yield each batch's outputs without padding, its number and the batch. The outputs are copies."""
        for nbatch, batch in self._inferred(eval_data, num_batch, reset, sparse_row_id_fn):
            padding = self._padding(batch)
            yield [padding.cut_from(output).copy() for output in self.get_outputs()], nbatch, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: RowIdFunction = None,
    ) -> Any:
        """Return the outputs for an iterator's batches, or for one array.

        Batches are joined, unless `merge_batches` is off: then there is a list of outputs for each.
        A model's only output comes bare, unless `always_output_list` is on.
        """
        if hasattr(eval_data, "shape"):
            eval_data = [DataBatch([eval_data])]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)]
        if not merge_batches or not batches:
            return batches
        if len({len(outputs) for outputs in batches}) > 1:
            raise MXNetError("The batches differ in their number of outputs. Pass merge_batches=False.")
        merged = [joined(parts) for parts in zip(*batches)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Monitor | None = None,
        sparse_row_id_fn: RowIdFunction = None,
    ) -> None:
        """Train on the epochs from `begin_epoch` up to `num_epoch`, and score `eval_data` after each.

        Each callback argument takes a function or a list of them. `epoch_end_callback` gets the epoch, the symbol,
        the weights and the auxiliary states; the others get a `BatchEndParam`.
        """
        if num_epoch is None:
            raise TypeError("fit needs num_epoch.")
        eval_metric = metric.create(eval_metric)
        validation_metric = eval_metric if validation_metric is None else metric.create(validation_metric)
        if force_rebind or not self.binded:
            self.bind(train_data.provide_data, train_data.provide_label, for_training=True, force_rebind=force_rebind)
        if monitor is not None:
            self.install_monitor(monitor)
        if force_init or arg_params or aux_params or not self.params_initialized:
            self.init_params(initializer, arg_params, aux_params, allow_missing, force_init)
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)

        for epoch in range(begin_epoch, num_epoch):
            start = time.perf_counter()
            eval_metric.reset()
            nbatch = -1
            for nbatch, data_batch in enumerate(train_data):
                if monitor is not None:
                    monitor.tic()
                self.prepare(data_batch, sparse_row_id_fn=sparse_row_id_fn)
                self.forward_backward(data_batch)
                self.update()
                self._score_batch(eval_metric, data_batch)
                if monitor is not None:
                    monitor.toc_print()
                if batch_end_callback:
                    _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            if nbatch < 0:
                raise MXNetError(f"The training data has no batch for epoch {epoch}. If it was read before, reset it.")
            ndarray.waitall()
            for name, value in eval_metric.get_global_name_value():
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - start)

            self._end_epoch()
            if epoch_end_callback:
                self._call_with_params(epoch_end_callback, epoch)
            if eval_data is not None:
                for name, value in self.score(
                    eval_data,
                    validation_metric,
                    batch_end_callback=eval_batch_end_callback,
                    score_end_callback=eval_end_callback,
                    epoch=epoch,
                    sparse_row_id_fn=sparse_row_id_fn,
                ):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            _rewind(train_data)

    def _call_with_params(self, callbacks: Any, epoch: int) -> None:
        args, auxs = self._current_params() if has_other_ranks() else ({}, {})
        if not any(isinstance(each, Unfetched) for each in args.values()):
            _call(callbacks, epoch, self.symbol, *self.get_params())
            return
        lazy = _LazyParams({name: each if isinstance(each, Unfetched) else each.copy() for name, each in args.items()})
        _call(callbacks, epoch, self.symbol, lazy, {name: each.copy() for name, each in auxs.items()})
        kept = weakref.ref(lazy)
        del lazy
        # A callback that has kept the weights must later find those of this epoch.
        if (weights := kept()) is not None:
            weights.fetch()

    def _end_epoch(self) -> None:
        """Bring the contexts' auxiliary states into agreement."""

    # Weights

    def set_params(
        self,
        arg_params: GivenParams,
        aux_params: GivenParams,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy in weights and auxiliary states. With `allow_missing`, those not given keep their values."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def _current_params(self) -> tuple[Params, Params]:
        """Return `get_params`, with leave to share the module's own arrays."""
        return self.get_params()

    def save_params(self, fname: StrPath) -> None:
        """Save the weights and auxiliary states atomically, in the format of a checkpoint's `.params`."""
        _write_params(fname, *self._current_params())

    def load_params(self, fname: StrPath) -> None:
        """Set the weights and auxiliary states from a `.params` file."""
        self.set_params(*_read_params(fname))

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIdFunction = None) -> None:
        """Get ready for a batch. `sparse_row_id_fn(batch)` names the rows that it needs of each row_sparse weight."""

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays that `state_names` lists, joined over contexts or else as a list for each."""
        self._require(params=True)
        return []

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Copy `states` into the arrays that `state_names` lists, or fill those with `value`."""
        self._require(params=True)
        if states or value:
            raise MXNetError(f"{type(self).__name__} has no states.")

    @property
    def symbol(self) -> Symbol:
        """The symbol that the module runs, or None if there is no single one."""
        return self._symbol

    # What a kind of module defines. It may leave out what it has no use for.

    def _undefined(self, name: str) -> TypeError:
        return TypeError(f"{type(self).__name__} does not define {name}.")

    @property
    def data_names(self) -> list[str]:
        """The names of the data inputs."""
        raise self._undefined("data_names")

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        raise self._undefined("output_names")

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data input."""
        raise self._undefined("data_shapes")

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label, or None."""
        raise self._undefined("label_shapes")

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output."""
        raise self._undefined("output_shapes")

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
        """Work out all shapes from those of the inputs, and make room for the weights and their gradients."""
        raise self._undefined("bind")

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copy in the given weights and auxiliary states, and have `initializer` fill in the others."""
        raise self._undefined("init_params")

    def get_params(self) -> tuple[Params, Params]:
        """Return copies of the weights and of the auxiliary states, by name."""
        raise self._undefined("get_params")

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer, and the store that sums gradients."""
        raise self._undefined("init_optimizer")

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        """Compute the outputs of a batch. `is_train` is by default the `for_training` of `bind`."""
        raise self._undefined("forward")

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the last batch. Outputs that are not losses take theirs from `out_grads`."""
        raise self._undefined("backward")

    def update(self) -> None:
        """Take one step of the optimizer with the last gradients."""
        raise self._undefined("update")

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the last batch's outputs, joined over contexts or else as a list for each."""
        raise self._undefined("get_outputs")

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the data inputs, joined over contexts or else as a list for each."""
        raise self._undefined("get_input_grads")

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Score the last outputs. With `pre_sliced`, there is a list of labels for each context."""
        raise self._undefined("update_metric")

    def install_monitor(self, mon: Monitor) -> None:
        """Have a monitor watch every operator."""
        raise self._undefined("install_monitor")


def _call(callbacks: Any, *arguments: Any) -> None:
    for callback in [callbacks] if callable(callbacks) else callbacks or ():
        callback(*arguments)


def _rewind(batches: Any) -> None:
    if not isinstance(batches, Sequence):
        batches.reset()
