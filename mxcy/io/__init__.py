"""Iterators that hand out data in batches."""

from mxcy.io._arrays import NDArrayIter
from mxcy.io._batch import DataBatch, DataDesc, DataIter
from mxcy.io._libsvm import LibSVMIter

__all__ = ["DataBatch", "DataDesc", "DataIter", "LibSVMIter", "NDArrayIter"]
