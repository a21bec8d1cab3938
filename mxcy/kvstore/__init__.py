"""Key-value stores, which sum the gradients of several contexts and can update the weights. Also known as `mx.kv`."""

from mxcy.kvstore.base import KVStoreBase, create
from mxcy.kvstore.local import KVStore

__all__ = ["KVStore", "KVStoreBase", "create"]
