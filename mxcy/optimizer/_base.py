"""What all optimizers share: rates, decay, update counts, and the registry of their names."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from mxcy.ndarray import NDArray
from mxcy.sparse.updating import StepRows

_SEVERAL = list, tuple
_Class = TypeVar("_Class", bound="type[Optimizer]")


class Optimizer:
    """The base of optimizers. A subclass defines `create_state` and `update`.

    A gradient is multiplied by `rescale_grad`, and then limited to ±`clip_gradient` if that is set. `wd` is the weight
    decay. Multipliers of the rate and the decay come from `param_dict`, or else by name, through `param_idx2name`, from
    `set_lr_mult`, `set_wd_mult` and the attributes of `sym`.

    With `multi_precision`, float16 weights are trained through a float32 copy. Without it, `stochastic_rounding` makes
    the built-in optimizers round them at random, which keeps small steps on average. By default they do so for
    row_sparse gradients.
    """

    opt_registry: ClassVar[dict[str, "type[Optimizer]"]] = {}

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Any, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, Any] | None = None,
        stochastic_rounding: bool | None = None,
    ) -> None:
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr = 0.01 if learning_rate is None else learning_rate
        self.lr_scheduler = lr_scheduler
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.begin_num_update = self.num_update = begin_num_update
        self.multi_precision, self.stochastic_rounding = multi_precision, stochastic_rounding
        self.idx2name = dict(param_idx2name or {})
        self.param_dict = param_dict or {}
        self._index_update_count: dict[Any, int] = {}
        self._symbol_attrs = {} if sym is None else sym.attr_dict()
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: _Class) -> _Class:
        """Let `create` make this class under its name, in any letter case."""
        Optimizer.opt_registry[klass.__name__.lower()] = klass
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> "Optimizer":
        """Make the registered optimizer `name` with the given arguments."""
        if name.lower() not in Optimizer.opt_registry:
            raise ValueError(f"There is no optimizer {name!r}. Use one of {', '.join(sorted(Optimizer.opt_registry))}.")
        return Optimizer.opt_registry[name.lower()](**kwargs)

    @property
    def learning_rate(self) -> float:
        """The present rate, before each weight's multiplier."""
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        """Change the rate. That is an error while a scheduler decides it."""
        if self.lr_scheduler is not None:
            raise UserWarning("The learning rate follows lr_scheduler, so it cannot be set.")
        self.lr = lr

    def _from_symbol(self, key: str) -> dict[str, float]:
        return {name: float(attrs[key]) for name, attrs in self._symbol_attrs.items() if key in attrs}

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the rate, by the weights' names or indices."""
        self.lr_mult: dict[Any, float] = {**self._from_symbol("__lr_mult__"), **args_lr_mult}

    def set_lr_scale(self, args_lrscale: Mapping[Any, float]) -> None:
        """Raise, as MXNet does. Use `set_lr_mult`."""
        raise DeprecationWarning("set_lr_scale is retired. Use set_lr_mult.")

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the decay. Names that end in neither `_weight` nor `_gamma` have 0 by default."""
        undecayed = {name: 0.0 for name in self.idx2name.values() if not name.endswith(("_weight", "_gamma"))}
        self.wd_mult: dict[Any, float] = {**undecayed, **self._from_symbol("__wd_mult__"), **args_wd_mult}

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return what `update` keeps for one weight: None, an array, or a tuple of them."""
        return None

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, by one step."""
        raise TypeError(f"{type(self).__name__} must define update.")

    def _is_lazy(self) -> bool:
        """Whether `update` is known to change only the rows that a row_sparse gradient stores."""
        return False

    def _has_master_copy(self, weight: NDArray) -> bool:
        return self.multi_precision and weight.dtype == np.float16

    def create_state_multi_precision(self, index: Any, weight: NDArray) -> Any:
        """Return the state, after a float32 copy of the weight if `multi_precision` calls for one."""
        if not self._has_master_copy(weight):
            return self.create_state(index, weight)
        master = weight.astype(np.float32)
        return master, self.create_state(index, master)

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Call `update` with a state from `create_state_multi_precision`. All four arguments may be lists."""
        if not isinstance(weight, NDArray):
            for arguments in zip(index, weight, grad, state, strict=True):
                Optimizer.update_multi_precision(self, *arguments)
            return
        if not self._has_master_copy(weight):
            self.update(index, weight, grad, state)
            return
        master, inner_state = state
        self.update(index, master, grad.astype(np.float32), inner_state)
        rows = StepRows(grad, self._is_lazy())
        rows.write(weight, rows.read(master))

    # These are what MXNet programs call in the `update` of their own optimizers, and override in the built-in ones.

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, _SEVERAL) else (index,):
            counts[each] = count = counts.get(each, self.begin_num_update) + 1
            if count > self.num_update:
                self.num_update = count

    def _get_lrs(self, indices: Iterable[Any]) -> list[float]:
        # Plain loops: these run for each weight in each step, and a comprehension is a call of its own.
        rate, rates = self.learning_rate, []
        for index in indices:
            rates.append(rate * self._multipliers(index)[0])
        return rates

    def _get_lr(self, index: Any) -> float:
        return self._get_lrs([index])[0]

    def _get_wds(self, indices: Iterable[Any]) -> list[float]:
        decays = []
        for index in indices:
            decays.append(self.wd * self._multipliers(index)[1])
        return decays

    def _get_wd(self, index: Any) -> float:
        return self._get_wds([index])[0]

    def _multipliers(self, index: Any) -> tuple[float, float]:
        parameter = self.param_dict.get(index)
        if parameter is not None:
            return parameter.lr_mult, parameter.wd_mult
        name = self.idx2name.get(index)
        rates, decays = self.lr_mult, self.wd_mult
        return rates.get(index, rates.get(name, 1.0)), decays.get(index, decays.get(name, 1.0))


def is_built_in(method: Any, owner: type) -> bool:
    """Whether a bound method is the one that `owner` has, and was replaced neither in a subclass nor on the object."""
    function = getattr(method, "__func__", None)
    return function is not None and function is getattr(owner, function.__name__, None)


def arrays_of(state: Any) -> tuple[NDArray, ...]:
    """Return the arrays in a built-in optimizer's state."""
    if isinstance(state, _SEVERAL):
        return tuple([part for part in state if part is not None])
    return () if state is None else (state,)


def rebuilt(state: Any, parts: Iterable[Any]) -> Any:
    """Return a list, tuple or named tuple of the same class as `state`, with other parts."""
    return getattr(state, "_make", type(state))(parts)


register = Optimizer.register
create = Optimizer.create_optimizer
