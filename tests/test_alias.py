import hashlib
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from mxcy._mxnet import model_store
from tests.processes import ROOT, output_of
from tests.servers import serving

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


def test_only_the_alias_brings_mxnets_version_and_its_leniency():
    program = """
        def show():
            print(mx.__version__ == "1.9.1", "mxcy._mxnet" in sys.modules, hasattr(np, "float"))
            try:
                print(nd.zeros_like(nd.ones(1), dtype="int32").dtype.__name__)
            except TypeError:
                print("refused")
        mx.gluon, mx.contrib.amp, mx.rnn
        show()
        mx.alias_mxnet()
        show()
    """
    assert output_of(program) == ["False"] * 3 + ["refused"] + ["True"] * 3 + ["float32"]


def test_gluonnlps_weights_are_fetched_once_and_only_with_their_checksum(tmp_path, monkeypatch):
    checksum, archives = hashlib.sha1(b"weights").hexdigest(), [io.BytesIO(), io.BytesIO()]
    for archive, contents in zip(archives, ("damaged", "weights")):
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr(f"net-{checksum[:8]}.params", contents)
    monkeypatch.setitem(model_store._model_sha1, "net", checksum)
    with serving({f"gluon/models/net-{checksum[:8]}.zip": [each.getvalue() for each in archives]}) as (address, asked):
        monkeypatch.setenv("MXNET_GLUON_REPO", address)
        with pytest.raises(OSError, match="checksum"):
            model_store.get_model_file("net", tmp_path)
        assert not list(tmp_path.iterdir())
        assert [Path(model_store.get_model_file("net", tmp_path)).read_text() for _ in range(2)] == ["weights"] * 2
        assert len(asked) == 2
