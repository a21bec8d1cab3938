"""Iterators that hand out data in batches."""

from mxcy.io._arrays import NDArrayIter
from mxcy.io._batch import DataBatch, DataDesc, DataIter
from mxcy.io._csv import CSVIter
from mxcy.io._image_records import ImageRecordIter
from mxcy.io._libsvm import LibFFMIter, LibSVMIter
from mxcy.io._mnist import MNISTIter
from mxcy.io._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordIter",
    "LibFFMIter",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
