"""Training and running symbols. Also known as `mx.mod`."""

from mxcy.module.base_module import BaseModule
from mxcy.module.bucketing_module import BucketingModule
from mxcy.module.module import Module
from mxcy.module.python_module import PythonLossModule, PythonModule
from mxcy.module.sequential_module import SequentialModule

__all__ = ["BaseModule", "BucketingModule", "Module", "PythonLossModule", "PythonModule", "SequentialModule"]
