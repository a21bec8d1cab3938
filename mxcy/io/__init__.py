"""Iterators that hand out data in batches."""

from mxcy.io._arrays import NDArrayIter
from mxcy.io._batch import DataBatch, DataDesc, DataIter
from mxcy.io._libsvm import LibFFMIter, LibSVMIter

__all__ = ["DataBatch", "DataDesc", "DataIter", "LibFFMIter", "LibSVMIter", "NDArrayIter"]
