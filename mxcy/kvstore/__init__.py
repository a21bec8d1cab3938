"""Key-value stores, which sum gradients over contexts and processes, and update weights. Also known as `mx.kv`."""

from mxcy.kvstore.base import KVStoreBase, create
from mxcy.kvstore.checkpoint import fold_checkpoint, read_sharded
from mxcy.kvstore.local.store import KVStore
from mxcy.kvstore.mpi.store import DistKVStore
from mxcy.kvstore.tables.disk import tables_on_disk

__all__ = ["DistKVStore", "KVStore", "KVStoreBase", "create", "fold_checkpoint", "read_sharded", "tables_on_disk"]
