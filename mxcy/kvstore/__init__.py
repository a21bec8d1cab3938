"""Key-value stores, which sum gradients over contexts and processes, and update weights. Also known as `mx.kv`."""

from mxcy.kvstore.base import KVStoreBase, create
from mxcy.kvstore.checkpoint import read_sharded
from mxcy.kvstore.local.store import KVStore
from mxcy.kvstore.mpi.store import DistKVStore

__all__ = ["DistKVStore", "KVStore", "KVStoreBase", "create", "read_sharded"]
