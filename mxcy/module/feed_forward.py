"""A symbol and its weights as one estimator, which came before Module and here runs on one."""

import logging
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from mxcy import metric
from mxcy._checkpoints import load_checkpoint, save_checkpoint
from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.io import DataIter, NDArrayIter, ResizeIter
from mxcy.module.base_module import DEFAULT_INITIALIZER, BaseModule
from mxcy.module.bucketing_module import BucketingModule
from mxcy.module.module import Module
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol

_FIT_KEYWORDS = (
    *("eval_data", "eval_metric", "epoch_end_callback", "batch_end_callback", "kvstore", "logger", "work_load_list"),
    *("eval_end_callback", "eval_batch_end_callback"),
)


class FeedForward:
    """Trains `symbol` from `begin_epoch` up to `num_epoch`. Other keywords, such as `learning_rate`, go to `optimizer`.

    `symbol` may be a function of a bucket's key. Data is an iterator, or arrays that are cut into batches of
    `numpy_batch_size`. `epoch_size` sets the batches of an epoch. `initializer` fills what `arg_params` and
    `aux_params` lack, and `allow_extra_params` lets those hold more than the symbol needs.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Mapping[str, NDArray] | None = None,
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol: Any = symbol if isinstance(symbol, Symbol) else None
        self.sym_gen: Any = None if isinstance(symbol, Symbol) else symbol
        self.ctx, self.num_epoch, self.epoch_size, self.begin_epoch = ctx, num_epoch, epoch_size, begin_epoch
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self.arg_params, self.aux_params = arg_params, aux_params

    def _batches(self, X: Any, y: Any = None, training: bool = False) -> Any:
        if isinstance(X, DataIter):
            return X
        if not isinstance(X, np.ndarray | NDArray):
            raise TypeError(f"X must be a DataIter, an NDArray or a NumPy array, not {type(X).__name__}.")
        if y is None and training:
            raise ValueError("Training on an array needs its labels as y.")
        labels = y if y is None or y.shape[1:] != (1,) else y.reshape(-1)
        size = min(X.shape[0], self.numpy_batch_size)
        return NDArrayIter(X, labels, size, training, "roll_over" if training else "pad")

    def _bound(self, batches: Any, training: bool, **options: Any) -> BaseModule:
        """Return a module for these batches, with the present weights."""
        data = [each[0] for each in batches.provide_data]

        def described(graph: Symbol) -> tuple[Symbol, list[str], list[str]]:
            given = [each[0] for each in batches.provide_label or ()]
            labels = [name for name in graph.list_arguments() if name in given or name.endswith("label")]
            return graph, data, [name for name in labels if name not in data]

        module: BaseModule
        if self.sym_gen is None:
            module = Module(*described(self.symbol), context=self.ctx, **options)
        else:
            generate, key = self.sym_gen, batches.default_bucket_key
            module = BucketingModule(lambda key: described(generate(key)), key, context=self.ctx, **options)
            self.symbol = generate(key)
        labels = [each for each in batches.provide_label or () if each[0] in described(self.symbol)[2]]
        module.bind(batches.provide_data, labels or None, for_training=training)
        if not training and self.arg_params is None:
            raise MXNetError("The model has no weights. Call fit, or use FeedForward.load.")
        module.init_params(
            self.initializer, self.arg_params, self.aux_params or {}, training, allow_extra=self.allow_extra_params
        )
        return module

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train, as `Module.fit` does. `eval_data` is an iterator, or a pair of data and labels."""
        batches = self._batches(X, y, training=True)
        if isinstance(eval_data, tuple | list):
            data, labels = (np.asarray(x) if isinstance(x, list) else x for x in eval_data)
            eval_data = self._batches(data, labels)
        module = self._bound(batches, True, logger=logger or logging, work_load_list=work_load_list)
        module.fit(
            batches if self.epoch_size is None else ResizeIter(batches, self.epoch_size, reset_internal=False),
            *(eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore, self.optimizer, self.kwargs),
            *(eval_end_callback, eval_batch_end_callback),
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def predict(self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True) -> Any:
        """Return the outputs as NumPy arrays, and with `return_data` the data and labels too. One array comes bare."""
        batches = self._batches(X)
        results: list[list[list[np.ndarray]]] = [[], [], []]
        for outputs, _, batch in self._bound(batches, False).iter_predict(batches, num_batch, reset):
            results[0].append([output.asnumpy() for output in outputs])
            for kept, arrays in zip(results[1:], (batch.data, batch.label or ()) if return_data else ()):
                kept.append([array.asnumpy()[: len(array) - (batch.pad or 0)] for array in arrays])
        joined = [[np.concatenate(parts) for parts in zip(*group)] for group in results]
        bare = tuple(arrays[0] if len(arrays) == 1 else arrays for arrays in joined)
        return bare if return_data else bare[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """Return the metric's figure on an iterator's batches."""
        batches, eval_metric = self._batches(X), metric.create(eval_metric)
        if not batches.provide_label:
            raise ValueError("A score needs labels. Pass an iterator that has them, such as NDArrayIter(X, y).")
        self._bound(batches, False).score(batches, eval_metric, num_batch, batch_end_callback, reset=reset)
        return eval_metric.get()[1]

    def save(self, prefix: StrPath, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint for `epoch`, which is by default `num_epoch`."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None or self.arg_params is None:
            raise MXNetError("A checkpoint needs weights, and an epoch or num_epoch.")
        save_checkpoint(prefix, epoch, self.symbol, self.arg_params, self.aux_params or {}, remove_amp_cast)

    @classmethod
    def load(cls, prefix: StrPath, epoch: int, ctx: Any = None, **kwargs: Any) -> Self:
        """Return the model of a checkpoint. Training goes on from `epoch`."""
        graph, weights, states = load_checkpoint(prefix, epoch)
        return cls(graph, ctx, arg_params=weights, aux_params=states, begin_epoch=epoch, **kwargs)

    @classmethod
    def create(cls, symbol: Any, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> Self:
        """Return a new model that is trained on `X` and `y`. It takes the arguments of the class and of `fit`."""
        for_fit = {key: kwargs.pop(key) for key in _FIT_KEYWORDS if key in kwargs}
        model = cls(symbol, *args, **kwargs)
        model.fit(X, y, **for_fit)
        return model
