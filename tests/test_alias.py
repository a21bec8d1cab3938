import os
import subprocess
import sys

from tests.processes import ROOT, output_of

SCRIPT = """
import sys
from mxnet.contrib.ndarray import MultiBoxPrior
import mxnet.gluon.nn, mxnet.io.io, mxnet.contrib.text.vocab, mxnet.gluon.contrib.nn.basic_layers
import mxnet.ndarray.ndarray as arrays
from mxnet import autograd, gluon, nd, test_utils
from mxnet.base import MXNetError, numeric_types
from mxnet.gluon.block import Block, HybridBlock
from mxnet.gluon.data.dataloader import default_mp_batchify_fn
from mxnet.gluon.data.vision import transforms
from mxnet.gluon.nn.basic_layers import Dense
from mxnet.gluon.parameter import ParameterDict
from mxnet.module.base_module import BaseModule
from mxnet.optimizer.optimizer import SGD
from mxnet.symbol.symbol import Symbol, var
import beside, mxcy

assert arrays.NDArray is mxnet.ndarray.ndarray.NDArray is mxcy.nd.NDArray and MXNetError is mxcy.MXNetError
assert Dense is mxcy.gluon.nn.Dense and mxnet.io.io.DataIter is mxcy.io.DataIter
for name, module in list(sys.modules.items()):
    if name.startswith("mxnet"):
        assert module is sys.modules[module.__name__] and module.__spec__.name.startswith("mxcy"), name
try:
    import mxnet.nothing
except ModuleNotFoundError as error:
    print(__name__, error.name, *sys.argv[1:])
"""


def test_an_unchanged_script_gets_the_same_objects_under_mxnets_paths(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "beside.py").touch()
    command = [sys.executable, "-m", "mxcy.run", os.fspath(tmp_path / "script.py"), "--flag"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.stderr, done.stdout.split()) == ("", ["__main__", "mxnet.nothing", "--flag"])


def test_large_parts_load_on_first_use_and_another_mxnet_is_not_replaced():
    program = """
        print(*{"PIL", "mxcy.image", "mxcy.contrib", "mxcy.test_utils", "mxcy.gluon.data"} & sys.modules.keys())
        print("image" in dir(mx), mx.img is mx.image, hasattr(mx, "nothing"))
        sys.modules["mxnet"] = os
        try:
            mx.alias_mxnet()
        except ImportError:
            print("refused")
    """
    assert output_of(program) == ["True", "True", "False", "refused"]
