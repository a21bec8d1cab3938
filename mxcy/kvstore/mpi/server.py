"""One rank's part of a distributed store: the values that it keeps, and what it does when messages come.

A table is sharded by row. Dense values travel in buckets. In a synchronous store each rank sums one slice of a bucket
and sends that to all, and all update their own copies alike. In an asynchronous one each dense value has an owner.
"""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxcy._core.array import Spec, borrow, wrap_numpy
from mxcy.base import DENSE, ROW_SPARSE
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore.base import Key
from mxcy.kvstore.checkpoint import Changes
from mxcy.kvstore.compression import from_bits
from mxcy.kvstore.mpi._routing import new_bytes, rows_for, summed
from mxcy.kvstore.mpi.job import REPLY, SUM, Job, Message
from mxcy.kvstore.mpi.nccl import NcclGroup
from mxcy.kvstore.tables.states import leaves_of
from mxcy.optimizer import Updater

# What is done with pushed values. Their sum updates the stored value, or is only handed back; or else they are sums
# already, and the first rank's updates the value.
UPDATE, SUM_ONLY, APPLY = "update", "sum", "apply"
# A round that decides something; and calls for the optimizer's states of dense values, and for some rows of a table's.
VOTE, STATES, STATE_ROWS = "vote", "states", "state rows"


@dataclass(eq=False)
class Value:
    """What a key stands for. `spec` is that of the whole, and is row_sparse for a table."""

    key: Key
    name: str
    spec: Spec
    # What the optimizer knows it by.
    index: Any
    # How many keys were started before it.
    depth: int = 0
    owner: int = 0
    # A table's shard, or a dense value where this rank keeps it.
    array: Any = None
    # A model's own arrays, which follow a dense value, and the first one's count of writes when it last did.
    copies: list[NDArray] = field(default_factory=list)
    version: int = 0
    # Others, such as running statistics, are only started alike, and then each rank's own.
    is_learnt: bool = True

    def __post_init__(self) -> None:
        self.is_table = self.spec.stype == ROW_SPARSE
        self.gradient_spec = self.spec

    def make_shard(self, ranks: int) -> None:
        """All shards have one shape, so the last row of some is spare."""
        shape = (math.ceil(self.spec.shape[0] / ranks), *self.spec.shape[1:])
        self.gradient_spec = self.spec.replace(shape)
        self.array = zeros_of(self.gradient_spec.replace(stype=DENSE))

    def spread(self, source: NDArray) -> None:
        """Bring the model's arrays up to date."""
        for array in self.copies:
            if array is not source:
                array._assign(source)
        self.version = self.copies[0]._version if self.copies else 0


def flattened(arrays: Sequence[NDArray]) -> np.ndarray:
    """Return the values of dense arrays of one data type, one after another, on the host."""
    specs = [array._spec for array in arrays]
    flat = new_bytes(sum([spec.nbytes for spec in specs])).view(specs[0].dtype)
    on_host = tuple([x.copyto(cpu()) if spec.ctx.device_type == "gpu" else x for x, spec in zip(arrays, specs)])
    borrow(lambda *views: np.concatenate(views, axis=None, out=flat), on_host)
    return flat


def unflattened(flat: np.ndarray | NDArray, specs: Sequence[Spec]) -> list[NDArray]:
    """Undo `flattened`, given its bytes. On the host nothing is copied."""
    if isinstance(flat, np.ndarray):
        ctx = specs[0].ctx
        flat = wrap_numpy(flat, cpu()).as_in_context(ctx) if ctx.device_type == "gpu" else wrap_numpy(flat, ctx)
    arrays, offset = [], 0
    for spec in specs:
        arrays.append(flat._view(spec, offset))
        offset += spec.nbytes
    return arrays


def slice_of(rank: int, ranks: int, count: int) -> slice:
    """Return the part of a bucket of `count` values that a rank sums."""
    return slice(count * rank // ranks, count * (rank + 1) // ranks)


class Server:
    """Handles one store's messages. Its methods run under the job's lock, on the program's thread or the job's own."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.values: dict[Key, Value] = {}
        self.updater: Any = None
        self.changes = Changes()
        # The results of rounds that only sum, until they are taken.
        self.sums: dict[Key, NDArray] = {}
        self.verdict = True
        self.on_vote: Callable[[bool], None] | None = None
        # With NCCL, a round's messages have no bodies, and this rank's bucket waits here.
        self.nccl: NcclGroup | None = None
        self.on_gpu: NDArray | None = None
        # The headers of each round that waits for its sums, and the slices that have come from each rank.
        self._rounds: deque[list[Any]] = deque()
        self._slices: list[deque[np.ndarray]] = [deque() for _ in range(job.size)]

    def _named(self, header: Any) -> list[Value]:
        return [self.values[key] for key in header["keys"]]

    def on_round(self, messages: list[Message]) -> None:
        job, first = self.job, messages[0].header
        if first["mode"] == VOTE:
            self.verdict = all(message.header["yes"] for message in messages)
            if self.on_vote is not None:
                self.on_vote(self.verdict)
            return
        values = self._named(first)
        if values[0].is_table:
            self._update_tables(values, messages)
            return
        count = sum([value.spec.size for value in values])
        terms = messages[:1] if first["mode"] == APPLY else messages
        if self.nccl is not None and first.get("on_gpu"):
            flat, self.on_gpu = self.on_gpu, None
            if flat is None or job.rank not in [message.source for message in terms]:
                flat = zeros_of(values[0].spec.replace((count,)))
            self.nccl.sum(flat)
            self._update_dense([message.header for message in messages], flat)
            return
        own = slice_of(job.rank, job.size, count)
        total = _sum([_decoded(each, own.stop - own.start, values[0].spec.dtype) for each in terms])
        self._rounds.append([message.header for message in messages])
        job.open_rounds += 1
        job.scatter(SUM, {"store": first["store"]}, [total.view(np.uint8)] * job.size)

    def on_sum(self, message: Message) -> None:
        self._slices[message.source].append(message.body)
        if all(self._slices):
            parts = [slices.popleft() for slices in self._slices]
            self.job.open_rounds -= 1
            self._update_dense(self._rounds.popleft(), np.concatenate(parts, out=new_bytes(sum(map(len, parts)))))

    def on_call(self, message: Message) -> None:
        values = self._named(message.header)
        if message.header["mode"] == STATES:
            self.job.send(message.source, REPLY, None, self._states_of(values))
        elif message.header["mode"] == STATE_ROWS:
            self.job.send(message.source, REPLY, None, self._state_rows(values[0], message.header))
        elif message.header["mode"] == UPDATE and values[0].is_table:
            self._update_tables(values, [message])
        elif message.header["mode"] == UPDATE:
            flat = _decoded(message, sum([value.spec.size for value in values]), values[0].spec.dtype)
            self._update_dense([message.header], flat.view(np.uint8))
        elif values[0].is_table:
            self.job.send(message.source, REPLY, None, rows_for(message.body, [value.array for value in values]))
        else:
            parts = [flattened([value.array]).view(np.uint8) for value in values]
            self.job.send(message.source, REPLY, None, np.concatenate(parts))

    def _states_of(self, values: list[Value]) -> np.ndarray:
        owned, part = {value.index for value in values if value.owner == self.job.rank}, Updater(self.updater.optimizer)
        part.states = {index: state for index, state in self.updater.states.items() if index in owned}
        part._counts = {index: count for index, count in self.updater._counts.items() if index in owned}
        return np.frombuffer(part.get_states(), np.uint8)

    def _state_rows(self, table: Value, header: Any) -> np.ndarray:
        states = self.updater.states
        # A table's first asynchronous push may have reached the rank that asks, and not yet this one.
        if table.index not in states:
            states[table.index] = self.updater.optimizer.create_state_multi_precision(table.index, table.array)
        array = leaves_of(states[table.index], len(table.array))[header["array"]]
        return flattened([array[slice(*header["rows"])].tostype(DENSE)]).view(np.uint8)

    def _update_tables(self, values: list[Value], messages: list[Message]) -> None:
        parcels, shards = [message.body for message in messages], [value.array for value in values]
        grads = summed(parcels, shards, [value.gradient_spec for value in values])
        self._update(values, grads, [message.header for message in messages])

    def _update_dense(self, headers: list[Any], flat: np.ndarray | NDArray) -> None:
        values = self._named(headers[0])
        grads = unflattened(flat, [value.spec for value in values])
        if headers[0]["mode"] == SUM_ONLY:
            self.sums.update(zip(headers[0]["keys"], grads))
            return
        self._update(values, grads, headers)
        for value in values:
            if value.copies and value.copies[0] is value.array:
                value.spread(value.array)

    def _update(self, values: list[Value], grads: list[NDArray], headers: list[Any]) -> None:
        if absent := set(headers[0]["absent"]).intersection(*[header["absent"] for header in headers[1:]]):
            grads = [grad for value, grad in zip(values, grads) if value.key not in absent]
            values = [value for value in values if value.key not in absent]
        if isinstance(self.updater, Updater):
            if values:
                self._optimize(values, grads, headers[0]["rates"])
            return
        for value, grad in zip(values, grads):
            if self.updater is None:
                value.array._assign(grad)
            else:
                self.updater(value.key, grad, value.array)

    def _optimize(self, values: list[Value], grads: list[NDArray], rates: list[float]) -> None:
        """Take a step with the sender's rates, on a copy of the optimizer: the program may be setting its own."""
        updater, optimizer = self.updater, self.updater.optimizer
        updater.optimizer = stand_in = copy.copy(optimizer)
        stand_in.rescale_grad, stand_in.lr = rates
        before = dict(vars(stand_in))
        try:
            self.changes.step(updater, stand_in, [x.index for x in values], grads, [x.array for x in values])
        finally:
            updater.optimizer = optimizer
        vars(optimizer).update({name: now for name, now in vars(stand_in).items() if before.get(name) is not now})


def _decoded(message: Message, count: int, dtype: np.dtype) -> np.ndarray:
    threshold = message.header["threshold"]
    return from_bits(message.body, count, threshold, dtype) if threshold else message.body.view(dtype)


def _sum(terms: list[np.ndarray]) -> np.ndarray:
    """Add in the order of the ranks, so that every run gives the same bits. float16 is rounded only at the end."""
    if len(terms) == 1:
        return terms[0]
    dtype = terms[0].dtype
    wide = np.dtype(np.float32) if dtype == np.float16 else dtype
    total = new_bytes(terms[0].size * wide.itemsize).view(wide)
    with np.errstate(all="ignore"):
        np.add(terms[0], terms[1], out=total, dtype=wide)
        for term in terms[2:]:
            total += term
        return total.astype(dtype, copy=False)
