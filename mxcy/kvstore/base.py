"""What every store offers, and the table of stores by name."""

import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.dense import NDArray

Key = int | str
Keys = Key | Sequence[Key]
# For each key, one array or one for each context.
Values = NDArray | Sequence[NDArray | Sequence[NDArray]]
Store = TypeVar("Store", bound="KVStoreBase")


class KVStoreBase(ABC):
    """A store that training can sum gradients through. A subclass defines `broadcast` and `pushpull`.

    One that joins several processes also defines `rank` and `num_workers`.
    """

    OPTIMIZER = "optimizer"
    kv_registry: dict[str, Callable[[], "KVStoreBase"]] = {}

    @staticmethod
    def register(klass: builtins.type[Store]) -> builtins.type[Store]:
        """Let `create` make a class of store by its name, in any case. Use it as a decorator."""
        if not (isinstance(klass, type) and issubclass(klass, KVStoreBase)):
            raise TypeError(f"{klass!r} is not a subclass of KVStoreBase.")
        KVStoreBase.kv_registry[klass.__name__.lower()] = klass
        return klass

    @abstractmethod
    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """Start each key with the first worker's `value`, and copy that into `out`."""

    @abstractmethod
    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        """Sum each key's values over all contexts and workers into `out`, or else back into `value`."""

    def is_capable(self, capability: str) -> bool:
        """Whether the store has a capability. The only one is "optimizer": it can update the weights itself."""
        if capability.lower() != self.OPTIMIZER:
            raise ValueError(f"Unknown capability {capability!r}. The only one is {self.OPTIMIZER!r}.")
        return type(self).set_optimizer is not KVStoreBase.set_optimizer

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat pushed values as gradients, and update the stored ones with `optimizer`."""
        raise self._lacks("set_optimizer")

    def save_optimizer_states(self, fname: StrPath, dump_optimizer: bool = False) -> None:
        """Save the optimizer's states, and with `dump_optimizer` its settings too."""
        raise self._lacks("save_optimizer_states")

    def load_optimizer_states(self, fname: StrPath) -> None:
        """Load what `save_optimizer_states` saved."""
        raise self._lacks("load_optimizer_states")

    def set_gradient_compression(self, compression_params: dict[str, Any]) -> None:
        """Compress the gradients that are pushed."""
        if compression_params.get("type") != "none":
            raise TypeError(f"{type(self).__name__} does not define set_gradient_compression.")

    def _lacks(self, method: str) -> TypeError:
        return TypeError(f"{type(self).__name__} cannot run an optimizer: it does not define {method}.")

    @property
    def type(self) -> str:
        """The name that `create` knows the store by."""
        return type(self).__name__.lower()

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        return 0

    @property
    def num_workers(self) -> int:
        """How many processes share the store."""
        return 1


def create(name: str = "local") -> Any:
    """Return a new store by its name, or by that of a class that was given to `KVStoreBase.register`.

    "local" and "device" work in one process. "dist_sync", "dist_device_sync" and "dist_async" join an MPI job.
    """
    if not isinstance(name, str):
        raise TypeError(f"A store's name is a string, not {type(name).__name__}.")
    make = KVStoreBase.kv_registry.get(name.lower())
    if make is None:
        raise MXNetError(
            f"There is no store named {name!r}. Use 'local', 'device', 'dist_sync', 'dist_device_sync' or "
            "'dist_async', or register a KVStoreBase."
        )
    return make()
