"""What MXNet keeps under `gluon.contrib`."""

from mxcy.gluon.contrib import nn as nn
