"""A chain of modules."""

import copy
import logging
from collections import ChainMap
from typing import Any, NamedTuple, Self

from mxcy._checkpoints import Params
from mxcy.base import MXNetError
from mxcy.io import DataBatch, DataDesc
from mxcy.module.base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_SETTINGS,
    BaseModule,
    GivenParams,
    RowIdFunction,
    Shapes,
)
from mxcy.module.weights import checked_row_ids, copies, warn_of_extras
from mxcy.monitor import Monitor


class _Link(NamedTuple):
    module: BaseModule
    take_labels: bool
    auto_wiring: bool


class SequentialModule(BaseModule):
    """Modules in a row: the outputs of each are the data of the next."""

    META_TAKE_LABELS, META_AUTO_WIRING = "take_labels", "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._links: list[_Link] = []

    def add(self, module: BaseModule, *, take_labels: bool = False, auto_wiring: bool = False) -> Self:
        """Append a module, and return the chain, which must then be bound again.

        With `take_labels` the module gets each batch's labels. With `auto_wiring` it takes the outputs before it in
        their order, whatever their names.
        """
        self._links.append(_Link(module, take_labels, auto_wiring))
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def _modules(self) -> list[BaseModule]:
        return [link.module for link in self._links]

    @property
    def data_names(self) -> list[str]:
        """The names of the first module's data inputs."""
        return self._modules[0].data_names if self._links else []

    @property
    def output_names(self) -> list[str]:
        """The names of the last module's outputs."""
        return self._modules[-1].output_names if self._links else []

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data input of the first module."""
        self._require()
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label, or None if no module takes labels."""
        self._require()
        return next((link.module.label_shapes for link in self._links if link.take_labels), None)

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output of the last module."""
        self._require()
        return self._modules[-1].output_shapes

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
        """Bind each module to the output shapes of the one before."""
        if self._already(self.binded, force_rebind, "bind", "force_rebind"):
            return
        if shared_module is not None:
            raise MXNetError("A SequentialModule cannot share another module's weights.")
        if not self._links:
            raise MXNetError("The SequentialModule is empty. Call add first.")
        for position, (module, take_labels, auto_wiring) in enumerate(self._links):
            if auto_wiring:
                if len(module.data_names) != len(data_shapes):
                    raise MXNetError(
                        f"Module {position} takes {module.data_names}, and gets {len(data_shapes)} arrays."
                    )
                data_shapes = [(name, described[1]) for name, described in zip(module.data_names, data_shapes)]
            needs_grad = inputs_need_grad or (for_training and position > 0)
            labels = label_shapes if take_labels else None
            module.bind(data_shapes, labels, for_training, needs_grad, force_rebind=True, grad_req=grad_req)
            data_shapes = module.output_shapes
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self.params_initialized = all(module.params_initialized for module in self._modules)

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Give every module its weights. Without `force_init`, a module that has them keeps them."""
        self._require()
        if self._already(self.params_initialized, force_init, "init_params", "force_init"):
            return
        for module in self._modules:
            if force_init or not module.params_initialized:
                module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra=True)
        for given, own in zip((arg_params, aux_params), self._current_params()):
            if not allow_extra:
                warn_of_extras(given, own)
        self.params_initialized = True

    def _current_params(self) -> tuple[Params, Params]:
        self._require()
        merged: tuple[Params, Params] = {}, {}
        for module in self._modules:
            for known, more in zip(merged, module._current_params()):
                if repeated := sorted(known.keys() & more.keys()):
                    raise MXNetError(f"More than one module of the chain has the weights {repeated}. Rename them.")
                known.update(more)
        return merged

    def get_params(self) -> tuple[Params, Params]:
        """Return copies of all modules' weights and auxiliary states, by name."""
        return copies(*self._current_params())

    def _end_epoch(self) -> None:
        for module in self._modules:
            module._end_epoch()

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        force_init: bool = False,
    ) -> None:
        """Give each module an optimizer of its own, with the same settings."""
        self._require(params=True)
        if self._already(self.optimizer_initialized, force_init, "init_optimizer", "force_init"):
            return
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized = True

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIdFunction = None) -> None:
        """Check that the row ids are those of the chain's row_sparse weights."""
        if sparse_row_id_fn is not None:
            groups = [getattr(module, "_exec_group", None) for module in self._modules]
            # The bound arrays where there are some, since all of a sharded table would have to be fetched.
            held = [group.weights if group else each._current_params()[0] for group, each in zip(groups, self._modules)]
            named = checked_row_ids(sparse_row_id_fn(data_batch), dict(ChainMap(*held)))
            for group in filter(None, groups):
                group.tables.named |= named

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        """Pass a batch through every module."""
        self._require(params=True)
        batch = data_batch
        for module, following in zip(self._modules, [*self._modules[1:], None]):
            module.forward(batch, is_train)
            if following is not None:
                batch = copy.copy(batch)
                batch.data = module.get_outputs()
                batch.provide_data = [
                    DataDesc(name, array.shape) for name, array in zip(following.data_names, batch.data)
                ]

    def backward(self, out_grads: Any = None) -> None:
        """Pass gradients back through every module."""
        self._require(params=True)
        first, *others = self._modules
        for module in reversed(others):
            module.backward(out_grads)
            out_grads = module.get_input_grads()
        first.backward(out_grads)

    def update(self) -> None:
        """Update every module's weights."""
        self._require(params=True, optimizer=True)
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the last module's outputs."""
        self._require(params=True)
        return self._modules[-1].get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the first module's data inputs."""
        self._require(params=True)
        return self._modules[0].get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Score the outputs of each module that takes labels."""
        self._require(params=True)
        for link in self._links:
            if link.take_labels:
                link.module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Monitor) -> None:
        """Have a monitor watch every module."""
        self._require()
        for module in self._modules:
            module.install_monitor(mon)
