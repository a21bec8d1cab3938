"""More samplers and data sets."""

from mxcy.gluon.contrib.data import text as text
from mxcy.gluon.contrib.data.sampler import IntervalSampler as IntervalSampler
from mxcy.gluon.contrib.data.text import WikiText2 as WikiText2
from mxcy.gluon.contrib.data.text import WikiText103 as WikiText103
