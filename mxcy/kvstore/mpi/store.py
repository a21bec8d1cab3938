"""The stores that join the processes of an MPI job."""

import functools
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from mxcy._core.array import from_parts
from mxcy._files import StrPath
from mxcy._tape import Scope
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore import checkpoint
from mxcy.kvstore.arrays import checksum, rows_of, total
from mxcy.kvstore.base import Key, Keys, KVStoreBase, Values
from mxcy.kvstore.compression import to_bits
from mxcy.kvstore.local.store import KVStore, by_key
from mxcy.kvstore.mpi import states
from mxcy.kvstore.mpi._routing import assemble, split
from mxcy.kvstore.mpi.broadcast import fill_dense, fill_table, require_alike
from mxcy.kvstore.mpi.job import CALL, NOTHING, ROUND, current_job
from mxcy.kvstore.mpi.nccl import join_gpus, packed
from mxcy.kvstore.mpi.server import SUM_ONLY, UPDATE, VOTE, Server, Value, flattened, slice_of, unflattened
from mxcy.kvstore.tables.in_file import load_lazily
from mxcy.kvstore.tables.remote import Sharded, Table, fetch_rows, on_host, whole_of
from mxcy.ndarray.serialization import save
from mxcy.optimizer import Updater, get_updater

# The "device" ones differ in where MXNet sums a rank's own contexts. Here that is always where the value is.
NAMES = ("dist_sync", "dist_device_sync", "dist_sync_device", "dist", "dist_async", "dist_async_device")
BUCKET_BYTES = 4 << 20
_ASYNC_PERIOD = 0.0005
_depth_of = attrgetter("depth")


class DistKVStore(KVStore):
    """A store that all ranks share. Dense values are whole; row_sparse ones are sharded by row.

    In a synchronous store, a push takes effect once every rank has made it, and a pull waits for that. In "dist_async"
    each push takes effect alone. Every rank must call `init`, `broadcast`, `set_optimizer`, `barrier`, `gather`,
    `exchange`, `close`, `save_sharded` and the two `load` methods, in the same order. A rank that waits in one of
    those, or has ended, counts as pushing nothing.
    """

    def __init__(self, handle: str = "dist_sync") -> None:
        super().__init__(handle)
        self._is_async = "async" in handle
        self._job = current_job()
        self._server = Server(self._job)
        self._held = self._server.values
        self._number: int | None = None
        self._owned_bytes = [0] * self._job.size
        if self._is_async:
            self._job.period = _ASYNC_PERIOD

    @property
    def rank(self) -> int:
        """This process's number in the job, from 0."""
        return self._job.rank

    @property
    def num_workers(self) -> int:
        """How many processes the job has."""
        return self._job.size

    @property
    def bytes_sent(self) -> int:
        """How many bytes this rank has sent to the others so far, for all stores."""
        return self._job.bytes_sent

    def barrier(self) -> None:
        """Wait for all ranks. Afterwards every push has taken effect, and a model's dense weights are current."""
        with self._job.lock, Scope(False, None):
            self._job.meet("barrier")
            if self._is_async:
                self._refresh([value for value in self._held.values() if value.copies and value.is_learnt])
                self._job.meet("barrier")

    _barrier = barrier

    def gather(self, value: Any) -> list[Any]:
        """Wait for all ranks, and return each one's `value`, which is plain data that JSON can hold, such as a loss."""
        return self._job.agree("gather", json.loads(json.dumps(value)))

    def exchange(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Wait for all ranks, send each one its NumPy array of numbers, and return the array that each sent here.

        The arrays may differ only in length.
        """
        return self._job.exchange(arrays)

    def close(self) -> None:
        """Wait for all ranks, and free the store's values and states. A model loses the tables that it held."""
        with self._job.lock:
            self._job.meet("close")
            for value in self._held.values():
                value.array = None
            self._held.clear()
            self._server.updater = self._updater = None

    # Starting keys

    def init(self, key: Keys, value: Values) -> None:
        """Start each key with rank 0's value. Ranks that disagree on keys, shapes or types all get an error."""
        groups = by_key(key, value)
        self._check_new(groups)
        self._declare([self._described(name, str(name), arrays[0]._spec, name) for name, arrays in groups.items()])
        for name, arrays in groups.items():
            self._set(name, arrays[0])

    def _described(
        self, key: Key, name: str, spec: Any, index: Any, copies: Sequence[NDArray] = (), is_learnt: bool = True
    ) -> Value:
        if spec.stype == CSR or (spec.stype == ROW_SPARSE and (spec.dtype.kind != "f" or not spec.size)):
            raise MXNetError(f"{name!r} is {spec}. A dist store holds dense arrays, and row_sparse tables of floats.")
        if spec.stype == ROW_SPARSE:
            return Value(key, name, spec.replace(ctx=cpu()), index)
        return Value(key, name, spec, index, copies=list(copies), is_learnt=is_learnt)

    def _declare(self, values: list[Value]) -> None:
        """Make room for new keys, once all ranks have named the same ones."""
        job = self._job
        if taken := [value.key for value in values if value.key in self._held]:
            raise MXNetError(f"The store already holds {taken}. Give each model a store of its own.")
        with job.lock, Scope(False, None):
            require_alike(job, self._type, values)
            if self._number is None:
                self._number = len(job.services)
                job.services.append(self._server)
            gpus = [value.spec.ctx for value in values if value.spec.ctx.device_type == "gpu"]
            if gpus and job.size > 1 and not self._is_async and self._server.nccl is None:
                self._server.nccl = join_gpus(job, gpus[0])
            for value in values:
                value.depth, self._held[value.key] = len(self._held), value
                if value.is_table:
                    continue
                value.owner = self._owned_bytes.index(min(self._owned_bytes)) if value.is_learnt else 0
                self._owned_bytes[value.owner] += value.spec.nbytes
                if value.copies and not self._is_async:
                    value.array = value.copies[0]
                elif value.owner == job.rank or not self._is_async:
                    value.array = zeros_of(value.spec)

    def _set(self, key: Key, source: NDArray | Table) -> None:
        """Overwrite a value with rank 0's `source`. Every rank calls this."""
        job, value, purpose = self._job, self._held[key], f"set the key {key!r}"
        with job.lock, Scope(False, None):
            if value.is_table:
                fill_table(job, value, source, purpose)
            else:
                assert isinstance(source, NDArray)
                fill_dense(job, value, None if job.rank else self._conformed(value, [source]), purpose)

    def _follow(self, key: Key, copies: Sequence[NDArray], is_learnt: bool) -> None:
        """Make other arrays those of a model's dense weight, as after a cast or a move."""
        value, spec = self._held[key], copies[0]._spec
        value.is_learnt |= is_learnt
        if len(copies) == len(value.copies) and all(new is old for new, old in zip(copies, value.copies)):
            return
        if self._is_async:
            raise MXNetError(f"{value.name!r} is in a dist_async store. Cast and move it before the store gets it.")
        with self._job.lock:
            value.spec, value.array, value.copies, value.version = spec, copies[0], list(copies), -1

    def _spec_of(self, key: Key) -> Any:
        return self._held[key].spec if key in self._held else None

    # Pushing

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        """Send each key's values. Their sum is the gradient for the optimizer, or with none set, the new value."""
        groups = self._known(key, value)
        if self._is_async and self._server.updater is None:
            raise MXNetError("dist_async applies each push with an optimizer. Call set_optimizer first.")
        self._push(list(groups), list(groups.values()))

    def _push(
        self, keys: Sequence[Key], parts: Sequence[Sequence[NDArray]], absent: Collection[Key] = (), mode: str = UPDATE
    ) -> None:
        """Send gradients, each with a part for every context. A key that is `absent` on all ranks is not updated."""
        job, optimizer = self._job, getattr(self._server.updater, "optimizer", None)
        rates = optimizer and [float(optimizer.rescale_grad), float(optimizer.lr)]
        common: dict[str, Any] = {
            "store": self._number,
            "mode": mode,
            "absent": list(absent),
            "rates": rates,
            "edits": {},
        }
        grads = dict(zip([self._held[key] for key in keys], parts))
        with job.lock, Scope(False, None):
            # Backward is still running, and finishes the last layers first. Each bucket leaves once it is ready.
            for bucket in self._buckets(sorted([x for x in grads if not x.is_table], key=_depth_of, reverse=True)):
                self._push_dense(bucket, [self._conformed(value, grads[value]) for value in bucket], common)
                job.advance()
            if tables := [value for value in grads if value.is_table]:
                parcels = split([self._conformed(value, grads[value]) for value in tables], job.size)
                job.scatter(CALL if self._is_async else ROUND, common | {"keys": [x.key for x in tables]}, parcels)
            if self._is_async:
                job.settle()

    def _buckets(self, values: list[Value]) -> Iterator[list[Value]]:
        filling: dict[Any, tuple[list[Value], int]] = {}
        for value in values:
            kind = value.spec.dtype, value.spec.ctx, self._is_async and value.owner
            bucket, size = filling.pop(kind, ([], 0))
            bucket.append(value)
            if size + value.spec.nbytes >= BUCKET_BYTES:
                yield bucket
            else:
                filling[kind] = bucket, size + value.spec.nbytes
        yield from (bucket for bucket, _ in filling.values())

    def _conformed(self, value: Value, parts: Sequence[NDArray]) -> NDArray:
        """Return the sum of this rank's arrays for a key, with the spec of its value."""
        spec = value.spec
        if len(parts) == 1 and parts[0]._spec is spec:
            return parts[0]
        array = total(parts, parts[0].context).astype(spec.dtype, copy=False)
        if not value.is_table:
            if array.stype != DENSE and self._server.updater is not None and not value.copies:
                raise MXNetError(f"The key {value.key!r} is dense. To push rows, init it with a row_sparse array.")
            return (array if array.stype == DENSE else array.tostype(DENSE)).as_in_context(spec.ctx)
        if array.stype == ROW_SPARSE:
            return on_host(array)
        return from_parts(spec, array.asnumpy(), np.arange(len(array)))

    def _push_dense(self, bucket: list[Value], grads: list[NDArray], common: dict[str, Any]) -> None:
        job, compressor = self._job, self._compressor
        header = common | {"keys": [value.key for value in bucket], "edits": self._edits(bucket), "threshold": None}
        if compressor and bucket[0].spec.dtype.kind == "f" and common["mode"] in (UPDATE, SUM_ONLY):
            grads = [compressor.rounded(value.key, grad) for value, grad in zip(bucket, grads)]
            header["threshold"] = compressor.threshold
        elif (nccl := self._server.nccl) and bucket[0].spec.ctx == nccl.ctx and bucket[0].spec.dtype.kind == "f":
            self._server.on_gpu = packed(grads)
            job.scatter(ROUND, header | {"on_gpu": True}, [NOTHING] * job.size)
            job.settle()
            return
        flat = flattened(grads)
        ranks = 1 if self._is_async else job.size
        slices = [flat[slice_of(rank, ranks, flat.size)] for rank in range(ranks)]
        bodies = [to_bits(each) if header["threshold"] else each.view(np.uint8) for each in slices]
        if self._is_async:
            job.send(bucket[0].owner, CALL, header, bodies[0])
        else:
            job.scatter(ROUND, header, bodies)

    def _edits(self, bucket: list[Value]) -> dict[str, int]:
        """Return a checksum of each weight that the program has written itself, for the ranks to compare."""
        edited = [value for value in bucket if value.copies and value.copies[0]._version != value.version]
        if edited and self._is_async:
            raise MXNetError(f"{edited[0].name!r} was changed, but not its value in the store. Use set_data.")
        return {str(value.key): checksum(value.copies[0]) for value in edited}

    def _step(
        self, keys: Sequence[Key], parts: Sequence[Sequence[NDArray]], absent: Collection[Key] = (), mode: str = UPDATE
    ) -> None:
        """Push a model's gradients, and wait until its dense weights, or with `SUM_ONLY` those gradients, are new."""
        with self._job.lock, Scope(False, None):
            self._push(keys, parts, absent, mode)
            if self._is_async:
                self._refresh([self._held[key] for key in keys if not self._held[key].is_table])
                return
            self._job.settle()
            for key, grads in zip(keys, parts) if mode == SUM_ONLY else ():
                for grad in grads:
                    grad._assign(self._server.sums[key])
            self._server.sums.clear()

    def _vote(self, yes: bool) -> bool:
        """Return whether all ranks that take this step say yes. Every rank's `on_vote` learns it, even an idle one."""
        job, header = self._job, self._request([]) | {"mode": VOTE, "edits": {}, "yes": yes}
        with job.lock:
            job.scatter(ROUND, header, [NOTHING] * job.size)
            job.settle()
            return self._server.verdict

    # Pulling

    def _current(self, keys: Sequence[Key]) -> list[NDArray]:
        values = [self._held[key] for key in keys]
        with self._job.lock:
            dense = iter(self._dense([value for value in values if not value.is_table]))
            return [whole_of(Sharded(self, x), x.spec) if x.is_table else next(dense) for x in values]

    def _current_rows(self, keys: Sequence[Key], ids: Sequence[np.ndarray]) -> list[NDArray]:
        values = [self._held[key] for key in keys]
        wanted = [(Sharded(self, value), value.spec, [each]) for value, each in zip(values, ids) if value.is_table]
        rows = iter(fetch_rows(wanted))
        return [next(rows) if x.is_table else rows_of(self._current([x.key])[0], each) for x, each in zip(values, ids)]

    def _dense(self, values: list[Value]) -> list[NDArray]:
        if not self._is_async:
            self._job.settle()
            return [value.array for value in values]
        owned: dict[int, list[Value]] = {}
        # The widest types first, which keeps every value aligned.
        for value in sorted(values, key=lambda value: -value.spec.dtype.itemsize):
            owned.setdefault(value.owner, []).append(value)
        replies = self._job.ask({rank: (self._request(theirs), NOTHING) for rank, theirs in owned.items()})
        found: dict[Value, NDArray] = {}
        for rank, theirs in owned.items():
            found.update(zip(theirs, unflattened(replies[rank], [value.spec.replace(ctx=cpu()) for value in theirs])))
        return [found[value] for value in values]

    def _refresh(self, values: list[Value]) -> None:
        for value, array in zip(values, self._dense(values)):
            value.spread(array)

    def _request(self, values: list[Value]) -> dict[str, Any]:
        return {"store": self._number, "mode": "pull", "keys": [value.key for value in values]}

    def _fetch(self, values: list[Value], groups: list[NDArray]) -> list[NDArray]:
        """Return the rows with each table's grouped ids, in one exchange."""
        job, header = self._job, self._request(values)
        if not self._held:
            raise MXNetError(f"The store that held {values[0].name!r} is closed.")
        requests = split(groups, job.size)
        with job.lock:
            replies = job.ask({rank: (header, body) for rank, body in enumerate(requests) if rank != job.rank})
            bodies = [replies.get(rank) for rank in range(job.size)]
            return assemble(groups, [value.spec for value in values], bodies, [value.array for value in values])

    # The optimizer

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat pushed values as gradients. Each rank gives its own optimizer, which never travels."""
        self._set_updater(get_updater(optimizer))

    def _set_updater(self, updater: Any) -> None:
        kind = type(updater.optimizer).__name__ if isinstance(updater, Updater) else "a function"
        with self._job.lock:
            if updater is not self._updater:
                self._job.meet(f"set_optimizer with {kind}")
            self._server.updater = self._updater = updater

    def save_optimizer_states(self, fname: StrPath, dump_optimizer: bool = False) -> None:
        """Save all of the optimizer's states as one process would. Those of tables pass through here in pieces."""
        self._stateful_updater()
        with self._job.lock, Scope(False, None):
            save(fname, states.merged(self._server, self._request)._to_arrays(dump_optimizer))

    def _get_states(self) -> bytes:
        with self._job.lock, Scope(False, None):
            return states.merged(self._server, self._request).get_states(dump_optimizer=True)

    def load_optimizer_states(self, fname: StrPath) -> None:
        """Keep this rank's part of what any store's `save_optimizer_states` saved. Every rank calls this."""
        self._restore_states(lambda: load_lazily(fname))

    def _restore_states(self, load: Callable[[], Any]) -> None:
        with self._job.lock, Scope(False, None):
            self._job.meet("load_optimizer_states")
            own = functools.partial(states.keep_own, self._held.values(), self.rank, self.num_workers)
            self._stateful_updater()._restore(load, own)

    def save_sharded(self, folder: StrPath, extra: Any = None, incremental: bool = False) -> None:
        """Save all values, the optimizer's states and rank 0's `extra`, which is plain data. Every rank calls this.

        Each rank writes its own part, and the folder changes from one whole checkpoint to the next at one stroke. With
        `incremental`, only the rows that have changed since the last such save into the folder are written.
        """
        with self._job.lock:
            self.barrier()
            checkpoint.save(folder, self._holdings(), extra, self._server.changes if incremental else None)

    def load_sharded(self, folder: StrPath) -> Any:
        """Go on from `save_sharded`, with any number of ranks, and return its `extra`. Every rank calls this."""
        with self._job.lock, Scope(False, None):
            self.barrier()
            extra = checkpoint.load(folder, self._holdings())
            for value in self._held.values():
                if value.copies:
                    value.spread(value.copies[0])
        return extra

    def _holdings(self) -> checkpoint.Holdings:
        """Describe this rank's part. Dense values are saved by their owners."""
        items = []
        for value in self._held.values():
            is_apart = value.array is not None and (self._is_async or not value.copies)
            arrays = [*value.copies, value.array] if is_apart else value.copies
            place = value.is_table, value.owner, value.array is not None
            items.append(checkpoint.Item(value.name, value.index, value.spec, arrays, *place))
        return checkpoint.Holdings(items, self._server.updater, self._job)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A dist store, and a model whose tables it holds, cannot be copied. Use save_sharded.")


KVStoreBase.kv_registry.update({name: functools.partial(DistKVStore, name) for name in NAMES})
