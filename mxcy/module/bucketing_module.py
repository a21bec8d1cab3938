"""One set of weights under a different graph for each kind of batch."""

import logging
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mxcy import _checkpoints, ndarray, symbol
from mxcy._checkpoints import Params
from mxcy._files import StrPath, together
from mxcy.base import MXNetError
from mxcy.io import DataBatch, DataDesc
from mxcy.kvstore.tables.in_file import load_lazily
from mxcy.module.base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_SETTINGS,
    BaseModule,
    GivenParams,
    RowIdFunction,
    Shapes,
)
from mxcy.module.module import Module
from mxcy.monitor import Monitor
from mxcy.name import NameManager
from mxcy.symbol import Symbol

Generator = Callable[[Any], tuple[Symbol, Sequence[str], Sequence[str] | None]]


class BucketingModule(BaseModule):
    """A module whose graph follows each batch's `bucket_key`, such as the length of its sequences.

    `sym_gen(key)` returns the symbol, its data names and its label names. The default bucket's symbol must have all
    the weights. The other arguments are those of `Module`.
    """

    def __init__(
        self,
        sym_gen: Generator,
        default_bucket_key: Hashable = None,
        logger: Any = logging,
        context: Any = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            raise TypeError("A BucketingModule needs a default_bucket_key.")
        self._default_bucket_key = default_bucket_key
        self._saved_symbols: dict[Hashable, Symbol] = {}
        self._monitor: Monitor | None = None
        self._grad_req: Any = "write"
        fixed, states = list(fixed_param_names or ()), list(state_names or ())

        def module_of(key: Hashable) -> Module:
            # Automatic names start again, so that every bucket calls a weight the same.
            with NameManager():
                graph, data_names, label_names = sym_gen(key)
            graph = self._saved_symbols.get(key, graph)
            # Another bucket may lack a weight, but in the default one that is a misspelling.
            present = [name for name in fixed if key == default_bucket_key or name in graph.list_arguments()]
            settings = (logger, context, work_load_list, present, states, group2ctxs, compression_params)
            return Module(graph, data_names, label_names, *settings)

        self._module_of, self._sym_gen, self._context = module_of, sym_gen, context
        self._start()

    def _start(self) -> None:
        self._default = self._current = self._module_of(self._default_bucket_key)
        self._buckets: dict[Hashable, Module] = {self._default_bucket_key: self._default}

    # Buckets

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
        """Bind the default bucket. The others are bound when their first batch comes."""
        if self._already(self.binded, force_rebind, "bind", "force_rebind"):
            return
        shared = getattr(shared_module, "_default", shared_module)
        self._default.bind(data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, shared, grad_req)
        self._buckets, self._current = {self._default_bucket_key: self._default}, self._default
        self.for_training, self.inputs_need_grad, self._grad_req = for_training, inputs_need_grad, grad_req
        self.binded = True
        self.params_initialized = self._default.params_initialized
        self.optimizer_initialized = self._default.optimizer_initialized

    def switch_bucket(self, bucket_key: Hashable, data_shapes: Shapes, label_shapes: Shapes | None = None) -> None:
        """Make a bucket the current one. If it is new, bind it to these shapes."""
        self._require()
        if bucket_key not in self._buckets:
            module = self._module_of(bucket_key)
            modes = (self.for_training, self.inputs_need_grad)
            module.bind(data_shapes, label_shapes, *modes, shared_module=self._default, grad_req=self._grad_req)
            if self._monitor is not None:
                module.install_monitor(self._monitor)
            self._buckets[bucket_key] = module
        self._current = self._buckets[bucket_key]

    def _switch_for(self, batch: DataBatch) -> None:
        key = self._default_bucket_key if batch.bucket_key is None else batch.bucket_key
        data, labels = batch.provide_data, batch.provide_label
        if key not in self._buckets and not data:
            raise MXNetError(f"The first batch of the bucket {key!r} needs provide_data.")
        self.switch_bucket(key, data or (), labels)

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIdFunction = None) -> None:
        """Bind a batch's bucket and check its row ids. The current bucket stays as it is."""
        current = self._current
        try:
            self._switch_for(data_batch)
            self._current.prepare(data_batch, sparse_row_id_fn)
        finally:
            self._current = current

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        """Switch to a batch's bucket, and compute its outputs."""
        self._require(params=True)
        self._switch_for(data_batch)
        self._current.forward(data_batch, is_train)

    def install_monitor(self, mon: Monitor) -> None:
        """Have a monitor watch every bucket, later ones included."""
        self._require()
        self._monitor = mon
        for module in self._buckets.values():
            module.install_monitor(mon)

    # What all buckets share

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
        self._default.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
        for module in (self, *self._buckets.values()):
            module.params_initialized = True

    def get_params(self) -> tuple[Params, Params]:
        """Return copies of the weights and of the auxiliary states, by name."""
        return self._default.get_params()

    def _current_params(self) -> tuple[Params, Params]:
        return self._default._current_params()

    def _end_epoch(self) -> None:
        self._default._end_epoch()

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        force_init: bool = False,
    ) -> None:
        """Choose one optimizer for all buckets."""
        self._default.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self.optimizer_initialized = True

    # Checkpoints

    def save_checkpoint(self, prefix: StrPath, epoch: int, remove_amp_cast: bool = False) -> None:
        """Save the weights, and the symbols of the buckets seen so far whose keys are integers."""
        params = self._current_params()
        keys = [key for key in self._buckets if isinstance(key, numbers.Integral)]
        with together():
            if keys:
                ndarray.save(f"{prefix}.buckets", ndarray.array(keys, dtype="int32"))
            for key in keys:
                self._buckets[key].symbol.save(f"{prefix}-{key}-symbol.json", remove_amp_cast)
            _checkpoints.save_checkpoint(prefix, epoch, None, *params)

    @staticmethod
    def load(
        prefix: StrPath, epoch: int, sym_gen: Any = None, default_bucket_key: Hashable = None, **kwargs: Any
    ) -> "BucketingModule":
        """Return an unbound module with a checkpoint's symbols and weights. `sym_gen` makes the other buckets."""
        listing = Path(f"{prefix}.buckets")
        keys = ndarray.load(listing)[0].asnumpy().astype(int).tolist() if listing.exists() else []
        symbols = {key: symbol.load(f"{prefix}-{key}-symbol.json") for key in keys}
        params = _checkpoints._read_params(_checkpoints._epoch_file(prefix, epoch, "params"), load_lazily)
        return BucketingModule.load_dict(symbols, sym_gen, default_bucket_key, *params, **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Symbol] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Hashable = None,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        **kwargs: Any,
    ) -> "BucketingModule":
        """Return an unbound module with the given symbols, by bucket, and weights."""
        if sym_gen is None or arg_params is None:
            raise TypeError("Loading a BucketingModule needs sym_gen and the weights.")
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        module._saved_symbols.update(sym_dict or {})
        module._start()
        module._default._preload(arg_params, aux_params or {})
        module.params_initialized = True
        return module

    # The current bucket

    @property
    def symbol(self) -> Symbol:
        """The current bucket's symbol."""
        return self._current.symbol

    @property
    def data_names(self) -> list[str]:
        """The names of the current bucket's data inputs."""
        return self._current.data_names

    @property
    def output_names(self) -> list[str]:
        """The names of the current bucket's outputs."""
        return self._current.output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data input of the current bucket."""
        return self._current.data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label of the current bucket, or None."""
        return self._current.label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output of the current bucket."""
        return self._current.output_shapes

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the last batch."""
        self._current.backward(out_grads)

    def update(self) -> None:
        """Update the weights that the current bucket uses."""
        self._current.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the last batch's outputs, joined over contexts or else as a list for each."""
        return self._current.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the data inputs, joined over contexts or else as a list for each."""
        return self._current.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the current bucket's states, joined over contexts or else as a list for each."""
        return self._current.get_states(merge_multi_context)

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Copy `states` into the current bucket's, or fill those with `value`."""
        self._current.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Score the last outputs."""
        self._current.update_metric(eval_metric, labels, pre_sliced)
