"""The module of one symbol."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from mxcy import _checkpoints
from mxcy import initializer as initializers
from mxcy import kvstore as stores
from mxcy._checkpoints import Params
from mxcy._files import StrPath, together
from mxcy._tape import Scope
from mxcy.base import MXNetError
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.io import DataBatch, DataDesc
from mxcy.kvstore.compression import compressor_for
from mxcy.kvstore.tables.in_file import InFile, load_lazily
from mxcy.kvstore.tables.remote import Unfetched
from mxcy.module.base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_SETTINGS,
    BaseModule,
    GivenParams,
    RowIdFunction,
    Shapes,
)
from mxcy.module.batches import as_array, batch_axis, batch_size, described, joined
from mxcy.module.executor_group import ExecutorGroup, placement_of
from mxcy.module.weights import Learner, checked_row_ids, copies, label_inputs, matched, warn_of_extras
from mxcy.monitor import Monitor
from mxcy.symbol import Symbol
from mxcy.symbol import load as load_symbol


class Module(BaseModule):
    """Runs and trains a symbol. Its arguments are weights, except for the data, the labels and the states.

    `context` is one or a list, which divide each batch in the ratio of `work_load_list`. They all read the same
    weights. Those in `fixed_param_names` are not learnt. States are inputs that `set_states` fills.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Context | Sequence[Context] | None = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(logger)
        self._compression = compression_params if compressor_for(compression_params) else None
        self._symbol = symbol
        self._placement = placement_of(context or current_context(), work_load_list, group2ctxs)
        arguments = symbol.list_arguments()
        self._data_names = _among(arguments, data_names, "data_names")
        self._state_names = _among(arguments, state_names, "state_names")
        self._fixed_param_names = _among(arguments, fixed_param_names, "fixed_param_names")
        # A label that the symbol does not read is still there for metrics.
        self._label_names = _among(None, label_names, "label_names")
        self._read_labels = [name for name in self._label_names if name in arguments]
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._param_names = [name for name in arguments if name not in inputs]
        self._output_names = symbol.list_outputs()

        self._exec_group: Any = None
        self._learner: Any = None
        self._had_labels = False
        # What `load` read, until there are arrays and an optimizer to put it in.
        self._loaded: tuple[Params, Params] | None = None
        self._states_file: str | None = None

    # Names and shapes

    @property
    def data_names(self) -> list[str]:
        """The names of the data inputs."""
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        """The names of the labels."""
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data input, in the order of a batch."""
        self._require()
        return self._exec_group.data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label, in the order of a batch, or None."""
        self._require()
        return self._exec_group.label_shapes or None

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output."""
        self._require()
        return list(zip(self._output_names, self._exec_group.output_shapes()))

    # Binding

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
        """Work out all shapes from those of the inputs, and make room for the weights and their gradients.

        Binding again keeps the weights. With `shared_module`, they and the optimizer are that module's.
        `grad_req` is "write", "add" or "null": for all weights, as a list for the arguments, or in a dict by name.
        """
        if self._already(self.binded, force_rebind, "bind", "force_rebind"):
            return
        if inputs_need_grad and not for_training:
            raise MXNetError("inputs_need_grad needs for_training.")
        data, labels = self._described(data_shapes, label_shapes, for_training)
        requests = self._requests(grad_req if for_training else "null", inputs_need_grad)
        source = shared_module or (self if self.binded and self.params_initialized else None)
        if source is not None:
            source._require()
        lender = source._exec_group if source else None
        self._exec_group = ExecutorGroup(
            self._symbol, self._placement, self._param_names, self._state_names, requests, data, labels, lender
        )
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        if source is not None:
            self._loaded, self.params_initialized = None, source.params_initialized
            self._learner, self.optimizer_initialized = source._learner, source.optimizer_initialized
        elif self._loaded is not None:
            # Until the values are in, a failure must not leave zeros that pass for weights.
            self.binded = False
            self._fill(None, *self._loaded, allow_missing=False, allow_extra=False)
            self.binded, self._loaded = True, None

    def _described(self, data: Shapes, labels: Shapes | None, training: bool) -> tuple[list[DataDesc], list[DataDesc]]:
        descs = described(labels or ())
        names = [desc.name for desc in descs]
        missing = training and descs and any(name not in names for name in self._read_labels)
        if missing or any(name in self._param_names for name in names):
            raise ValueError(f"The module's label_names are {self._label_names}, and the shapes are for {names}.")
        return described(data, self._data_names), descs

    def _requests(self, grad_req: Any, inputs_need_grad: bool) -> dict[str, str]:
        arguments = self._symbol.list_arguments()
        learnt = [name for name in self._param_names if name not in self._fixed_param_names]
        learnt += self._data_names if inputs_need_grad else []
        if isinstance(grad_req, str):
            grad_req = dict.fromkeys(arguments, grad_req)
        elif not isinstance(grad_req, Mapping):
            if len(grad_req) != len(arguments):
                raise MXNetError(f"grad_req has {len(grad_req)} items, and the symbol's arguments are {arguments}.")
            grad_req = dict(zip(arguments, grad_req))
        _among(arguments, grad_req, "grad_req")
        return dict.fromkeys(arguments, "null") | {name: grad_req.get(name, "write") for name in learnt}

    def reshape(self, data_shapes: Shapes, label_shapes: Shapes | None = None) -> None:
        """Change the shapes of the inputs. `forward` does that by itself when a batch needs it."""
        self._require()
        self._exec_group.reshape(*self._described(data_shapes, label_shapes, self.for_training))

    # Weights

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: GivenParams = None,
        aux_params: GivenParams = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copy in the given weights and auxiliary states, and have `initializer` fill in the others.

        A dict that lacks some needs `allow_missing`. Names that the module lacks warn, unless `allow_extra`.
        """
        self._require()
        if not self._already(self.params_initialized, force_init, "init_params", "force_init"):
            self._fill(initializer, arg_params, aux_params, allow_missing, allow_extra)

    def _fill(
        self, initializer: Any, args: GivenParams, auxs: GivenParams, allow_missing: bool, allow_extra: bool
    ) -> None:
        group = self._exec_group
        own, values = {**group.weights, **group.aux_dict}, {}
        for given, arrays in ((args, group.weights), (auxs, group.aux_dict)):
            needed = given is not None or (initializer is None and not self.params_initialized)
            values.update(matched(given, arrays, complete=needed and not allow_missing))
            if not allow_extra:
                warn_of_extras(given, arrays)
        attrs = self._symbol.attr_dict()
        fill = None if initializer is None else initializers.create(initializer)
        with Scope(False, None):
            for name, array in sorted(own.items()):
                if name in values:
                    group.tables.assign(name, array, values[name])
                elif fill is not None:
                    group.tables.initialize(initializers.InitDesc(name, attrs.get(name)), array, fill)
            group.set_auxiliary({name: own[name] for name in group.aux_dict if fill is not None or name in values})
        self.params_initialized = True

    def _preload(self, arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> None:
        self._loaded, self.params_initialized = (dict(arg_params), dict(aux_params)), True
        # Checkpoints are loaded for inference with label_names=None, and must not seem to lack their labels.
        labels = [name for name in self._param_names if name not in arg_params and name in label_inputs(self._symbol)]
        self._read_labels += labels
        self._param_names = [name for name in self._param_names if name not in labels]

    def _current_params(self) -> tuple[Params, Params]:
        if self._loaded is not None:
            args, auxs = ({name: _savable(values) for name, values in each.items()} for each in self._loaded)
            return args, auxs
        self._require(params=True)
        return self._exec_group.tables.described(self._exec_group.weights), self._exec_group.auxiliary()

    def get_params(self) -> tuple[Params, Params]:
        """Return copies of the whole, current weights, and of the auxiliary states averaged over the contexts."""
        return copies(*self._current_params())

    def load_params(self, fname: StrPath) -> None:
        """Set the weights and auxiliary states from a `.params` file."""
        self.set_params(*_checkpoints._read_params(fname, load_lazily))

    def _end_epoch(self) -> None:
        self._exec_group.set_auxiliary(self._exec_group.auxiliary())
        store = self._learner and self._learner.store
        # A rank with a shorter part would otherwise score and save weights that the others are still changing.
        if isinstance(store, stores.DistKVStore) and not store._is_async:
            store.barrier()

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIdFunction = None) -> None:
        """Note the row ids that `sparse_row_id_fn(batch)` gives by weight.

        In one process every row is current in any case. Of a sharded table, `forward` fetches the rows that the symbol
        shows it to read, and where that cannot be told, these.
        """
        self._require()
        if sparse_row_id_fn is not None:
            self._exec_group.tables.named |= checked_row_ids(sparse_row_id_fn(data_batch), self._exec_group.weights)

    # The optimizer

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_SETTINGS,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer, and the store that sums gradients: a store, its name or None.

        An optimizer given by name is made from `optimizer_params`, with `rescale_grad` 1 / batch size by default.
        """
        self._require(params=True)
        if self._already(self.optimizer_initialized, force_init, "init_optimizer", "force_init"):
            return
        store = kvstore if isinstance(kvstore, stores.KVStoreBase | None) else stores.create(kvstore)
        if store is not kvstore and type(store) is stores.KVStore and len(self._placement.contexts) == 1:
            store = None  # Nobody else could see it, and it would have nothing to sum.
        if self._compression and store is not None:
            store.set_gradient_compression(self._compression)
        settings = dict(optimizer_params or ())
        if not isinstance(optimizer, str) and settings not in ({}, dict(DEFAULT_SETTINGS)):
            warnings.warn("optimizer_params is not applied to an optimizer that is already made.", stacklevel=2)
        size = batch_size(self.data_shapes)
        learner = Learner(self._exec_group, self._symbol, store, optimizer, settings, size)
        if self._states_file is not None:
            learner.load_states(self._states_file)
        self._learner, self._states_file, self.optimizer_initialized = learner, None, True

    def borrow_optimizer(self, shared_module: "Module") -> None:
        """Use the optimizer, with its states, of a module whose weights this one shares."""
        self._require()
        shared_module._require(optimizer=True)
        theirs = shared_module._exec_group.weights
        if any(theirs.get(name) is not weight for name, weight in self._exec_group.weights.items()):
            raise MXNetError("The modules do not share their weights. Bind this one with shared_module.")
        self._learner, self.optimizer_initialized = shared_module._learner, True

    @property
    def _optimizer(self) -> Any:
        return self._learner and self._learner.optimizer

    # A step

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs of a batch of any shape, or of a list of its parts. It is read in place, not copied.

        `is_train` is by default the `for_training` of `bind`.
        """
        self._require(params=True)
        group = self._exec_group
        if isinstance(data_batch, list):
            data = _rejoined([part.data for part in data_batch], group.data_shapes)
            labels = _rejoined([part.label or () for part in data_batch], group.label_shapes)
        else:
            data, labels = data_batch.data, getattr(data_batch, "label", [])
        self._had_labels = bool(labels and group.label_shapes)
        group.forward(data, labels if self._had_labels else (), self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the last batch. Outputs that are not losses take theirs from `out_grads`."""
        self._require(params=True)
        if not self.for_training:
            raise MXNetError("The module computes no gradients. Bind it with for_training=True.")
        if self._read_labels and not self._had_labels:
            raise MXNetError(f"backward needs {self._read_labels}: bind label_shapes, and forward a batch with labels.")
        self._exec_group.backward([out_grads] if isinstance(out_grads, NDArray) else out_grads)

    def update(self) -> None:
        """Take one step of the optimizer with the last gradients, summed over the contexts."""
        self._require(params=True, optimizer=True)
        self._learner.step(self._exec_group.gradients)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the outputs, joined over contexts or else as a list for each. `forward` may overwrite them."""
        self._require(params=True)
        return self._exec_group.outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the data inputs, joined over contexts or else as a list for each."""
        self._require(params=True)
        if not self.inputs_need_grad:
            raise MXNetError("The inputs have no gradients. Bind the module with inputs_need_grad=True.")
        return self._exec_group.input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays that `state_names` lists, joined over contexts or else as a list for each."""
        self._require(params=True)
        states = map(self._exec_group.arguments, self._state_names)
        return list(map(joined, states) if merge_multi_context else states)

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Copy in `states`, in either form that `get_states` gives, or fill all of them with `value`."""
        self._require(params=True)
        if (states is None) == (value is None):
            raise TypeError("set_states takes either states or a value.")
        if states is None:
            states = [[part.zeros_like() + value for part in parts] for parts in self.get_states(False)]
        if len(states) != len(self._state_names):
            raise MXNetError(f"There are {len(states)} arrays for the states {self._state_names}.")
        self._exec_group.set_arguments(dict(zip(self._state_names, states)))

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Score each context's last outputs in turn. With `pre_sliced`, there is a list of labels for each."""
        self._require(params=True)
        descs = self._exec_group.label_shapes
        labels = _rejoined(labels, descs) if pre_sliced else labels or ()
        names = [desc.name for desc in descs] or self._label_names
        for scorer, own_labels, outputs in self._exec_group.to_score(eval_metric, labels):
            named = {names[at] if at < len(names) else f"label{at}": label for at, label in enumerate(own_labels)}
            scorer.update_dict(named, dict(zip(self._output_names, outputs)))

    def install_monitor(self, mon: Monitor) -> None:
        """Have a monitor watch every operator, on all contexts and shapes of batch."""
        self._require()
        mon.install(self._exec_group)

    # Files

    def save_checkpoint(
        self, prefix: StrPath, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        """Save the symbol and the whole weights as `model.save_checkpoint` does, and if asked `PREFIX-0007.states`."""
        params = self._current_params()
        with together():
            if save_optimizer_states:
                self.save_optimizer_states(_checkpoints._epoch_file(prefix, epoch, "states"))
            _checkpoints.save_checkpoint(prefix, epoch, self._symbol, *params, remove_amp_cast)

    @staticmethod
    def load(prefix: StrPath, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> "Module":
        """Return an unbound module from a checkpoint. Keywords go to `Module`; `init_optimizer` reads the states."""
        module = Module(load_symbol(f"{prefix}-symbol.json"), **kwargs)
        module._preload(*_checkpoints._read_params(_checkpoints._epoch_file(prefix, epoch, "params"), load_lazily))
        if load_optimizer_states:
            module._states_file = _checkpoints._epoch_file(prefix, epoch, "states")
        return module

    def save_optimizer_states(self, fname: StrPath) -> None:
        """Save the optimizer's states and step counts atomically."""
        self._require(optimizer=True)
        self._learner.save_states(fname)

    def load_optimizer_states(self, fname: StrPath) -> None:
        """Load what `save_optimizer_states` saved, with any number of contexts and any store."""
        self._require(optimizer=True)
        self._learner.load_states(fname)

    def save_sharded(self, folder: StrPath, extra: Any = None) -> None:
        """Save the weights, the optimizer and `extra` as one atomic checkpoint. See `Trainer.save_sharded`."""
        self._require(optimizer=True)
        self._learner.save_sharded(folder, extra)

    def load_sharded(self, folder: StrPath) -> Any:
        """Go on from `save_sharded`, with any number of ranks, and return its `extra`."""
        self._require(optimizer=True)
        return self._learner.load_sharded(folder)


def _among(arguments: Sequence[str] | None, names: Any, what: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{what} is a list of names. Pass [{names!r}].")
    if unknown := [name for name in names or () if arguments is not None and name not in arguments]:
        raise ValueError(f"{what} has {unknown}, and the symbol's arguments are {arguments}.")
    return list(names or ())


def _rejoined(parts: Sequence[Sequence[Any]], descs: Sequence[DataDesc]) -> list[NDArray]:
    axes = [*map(batch_axis, descs)] or [0] * len(parts[0])
    return [joined(list(map(as_array, arrays)), axis) for arrays, axis in zip(zip(*parts), axes)]


def _savable(values: Any) -> Any:
    return Unfetched(values, values.spec) if isinstance(values, InFile) else values
