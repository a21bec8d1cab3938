"""Each target gives bytes to a reader, and uses what that returns. It may raise only the errors in `refusals`.

A format with a manifest in JSON comes as that text, a zero byte and the binary part. The target puts them together
with the right checksum or lengths, so that a change reaches the code behind those checks.
"""

import contextlib
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mxcy as mx
from mxcy import gluon, nd, recommend, recordio
from mxcy.ndarray.serialization import to_bytes
from tests.saved.samples import CLICKS, SAMPLES

TESTS = Path(__file__).parents[1] / "tests"
# A graph may rightly ask for any amount of memory, so only small ones are bound.
MOST_BOUND_VALUES = 1 << 16


class Target(NamedTuple):
    run: Callable[[bytes, Path], object]
    seeds: Callable[[], list[bytes]]
    refusals: tuple[type[Exception], ...]
    # The starts of the names of the modules whose branches guide the search.
    modules: tuple[str, ...]


def put(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path


def contents(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(TESTS.glob(pattern))]


def libsvm(data: bytes, folder: Path) -> None:
    for batch in mx.io.LibSVMIter(put(folder / "rows", data), 100, batch_size=3):
        batch.data[0].asscipy().check_format()


def libffm(data: bytes, folder: Path) -> None:
    for batch in mx.io.LibFFMIter(put(folder / "rows", data), (4, 100), batch_size=3):
        batch.data[0].asscipy().check_format()


def interactions(data: bytes, folder: Path) -> None:
    rows = recommend.read_interactions(put(folder / "rows", data))
    assert rows.user_codes.max(initial=-1) == len(rows.user_ids) - 1


def features(data: bytes, folder: Path) -> None:
    recommend.read_features(put(folder / "rows", data))


def sequences(data: bytes, folder: Path) -> None:
    recommend.read_sequences(put(folder / "rows", data))


def clicks(data: bytes, folder: Path) -> None:
    recommend.Linear(epochs=1).fit(put(folder / "rows", data))


def params(data: bytes, folder: Path) -> None:
    to_bytes(nd.load_frombuffer(data))


def symbol(data: bytes, folder: Path) -> None:
    graph = mx.sym.load(put(folder / "symbol.json", data))
    graph.tojson()
    graph.infer_type_partial()
    shapes = graph.get_internals().infer_shape_partial()[1]
    if all(shape and all(shape) for shape in shapes) and sum(map(math.prod, shapes)) < MOST_BOUND_VALUES:
        for output in graph.simple_bind(mx.cpu(), "null").forward():
            output.wait_to_read()


def symbol_seeds() -> list[bytes]:
    data = mx.sym.var("data", shape=(2, 1, 3, 3))
    rows = mx.sym.Embedding(data.reshape((2, -1)), input_dim=4, output_dim=4)
    graphs = [
        mx.sym.RNN(rows, state_size=2, num_layers=1, mode="gru"),
        mx.sym.concat(*rows.split(2, axis=2), dim=1).transpose((1, 0, 2)).topk(k=2, axis=0).sum(axis=1),
        mx.sym.Pooling(data.pad("edge", (0, 0, 0, 0, 1, 1, 1, 1)), (2, 2)).tile((1, 2)).slice((0, 0), (1, 1)),
        mx.sym.contrib.foreach(lambda row, total: (row * 2, total + row), data, mx.sym.zeros((1, 3, 3)))[0],
        *(mx.sym.load_json(text.decode())(data=data) for text in contents("saved/export-*/*-symbol.json")),
    ]
    return [graph.tojson().encode() for graph in graphs] + contents("fixtures/symbols/from_2016-symbol.json")


def records(data: bytes, folder: Path) -> None:
    index, _, body = data.partition(b"\0")
    with recordio.MXIndexedRecordIO(put(folder / "index", index), put(folder / "records", body), "r") as file:
        for record in [*map(file.read_idx, file.keys), *iter(file.read, None)]:
            with contextlib.suppress(mx.MXNetError):
                recordio.unpack_img(record)


def record_seeds() -> list[bytes]:
    return list(map(b"\0".join, zip(contents("data/from_mxnet/*.idx"), contents("data/from_mxnet/*.rec"))))


def resumed(load: Callable[[gluon.Trainer], object]) -> None:
    """Take a step after `load`. Only the optimizer knows the layout of its state and its ranges, so it may raise."""
    sample = SAMPLES["sharded-1"]
    net, trainer = sample.start()
    load(trainer)
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):
        sample.step(net, trainer)


def states(data: bytes, folder: Path) -> None:
    text, _, body = data.partition(b"\0")
    if isinstance(arrays := nd.load_frombuffer(body), list):
        arrays.insert(0, nd.array(np.frombuffer(text, np.uint8), dtype=np.uint8))
    resumed(lambda trainer: trainer.load_states(put(folder / "states", to_bytes(arrays))))


def state_seeds() -> list[bytes]:
    files = (nd.load(TESTS / f"saved/states-1-{name}/net.states") for name in ("adam", "sgd", "adagrad", "ftrl"))
    return [text.asnumpy().tobytes() + b"\0" + to_bytes(arrays) for text, *arrays in files]


@contextlib.contextmanager
def beside(manifest: Path, data: bytes, pattern: bytes, name: str) -> Iterator[None]:
    """Write a manifest, and the binary part as the file `name`, which takes the place of `pattern` in it."""
    text, _, body = data.partition(b"\0")
    put(manifest, re.sub(pattern, name.encode(), text))
    try:
        put(manifest.with_name(name), body)
        yield
    finally:
        manifest.with_name(name).unlink()


def reseal(manifest: Path) -> None:
    """Give a manifest the checksum that it should have, so that the search gets past that."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(manifest.read_bytes()), dict) and content.pop("checksum", None):
            checksum = hashlib.sha256(json.dumps(content).encode()).hexdigest()
            put(manifest, json.dumps(content | {"checksum": checksum}).encode())


def model(data: bytes, folder: Path) -> None:
    checksum = hashlib.sha256(data.partition(b"\0")[2]).hexdigest()[:16]
    with beside(folder / "model.json", data, rb"arrays-\w{16}\.\w+", f"arrays-{checksum}.bin"):
        reseal(folder / "model.json")
        loaded = recommend.load(folder)
    if isinstance(loaded, recommend.ClickModel):
        for text in CLICKS.values():
            with contextlib.suppress(recommend.InputError):
                loaded.predict(put(folder / "rows", text.encode()))
    elif isinstance(loaded, recommend.Recommender):
        loaded.recommend(loaded.users[0])


def model_seeds() -> list[bytes]:
    manifests = sorted([*TESTS.glob("models/*/model.json"), *TESTS.glob("saved/*/model/model.json")])
    pairs = ((path, path.with_name(json.loads(path.read_bytes())["arrays"])) for path in manifests)
    return [manifest.read_bytes() + b"\0" + arrays.read_bytes() for manifest, arrays in pairs]


def sharded(data: bytes, folder: Path) -> None:
    with beside(folder / "checkpoint.json", data, rb"\w{16}-\d\.shard", f"{'0' * 16}-0.shard"):
        mx.kv.read_sharded(folder)
        resumed(lambda trainer: trainer.load_sharded(folder))


def sharded_seeds() -> list[bytes]:
    return [b"\0".join(contents("saved/sharded-1/checkpoint.json", "saved/sharded-1/*.shard"))]


def texts(*seeds: str) -> Callable[[], list[bytes]]:
    return lambda: [seed.encode() for seed in seeds]


CORE, INPUT = (mx.MXNetError,), (recommend.InputError,)
RATINGS = (
    'user,item,rating,time\nann,"a, ""b""",4.5,2024-01-31 18:30:00+05:30\nbo,007,3,2024-02-01 01:00:00Z\n',
    "sep=;\r\nTitle\r\nuser;item;rating;date\r\n1;2;4,5;31 Jan 2024\r\n\r\n2;2;1e0;1 Feb 2024\r\n",
    "1::10::5::978300760\n2::11::3::978300761\n",
    'ann\t"Open\t1\nbo\t"a \\"b\\""\t0\nNA\tRemix 7"\t1\n',
    '{"user": {"id": 1}, "item": "a", "rating": 4.5}\n{"user": {"id": 2}, "item": 3, "rating": 1, "ts": "2024"}\n',
    "1 10 11 12\n2 10\n3 11 12\n",
    "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 4\n2 3 1.5\n",
)
BAGS = "id,tags,price,label,day\n1,a|b,1.5,1,31/01/2024\n2,NULL,2,0,01/02/2024\n"
VOWPAL = "1 2 'tag|user:3 age:0.5 ann |ad x\n-1 | y\n"
TARGETS = {
    "libsvm": Target(libsvm, texts(CLICKS["libsvm"], "\ufeff-1 qid:3 9:1e-3 2:+.5 # a\r\n\n2.5"), CORE, ("mxcy.io",)),
    "libffm": Target(libffm, texts(CLICKS["libffm"]), CORE, ("mxcy.io",)),
    "interactions": Target(interactions, texts(*RATINGS), INPUT, ("mxcy.recommend",)),
    "clicks": Target(clicks, texts(*CLICKS.values(), BAGS, VOWPAL), INPUT, ("mxcy.recommend",)),
    "features": Target(features, texts(BAGS, *RATINGS[:3]), INPUT, ("mxcy.recommend",)),
    "sequences": Target(sequences, texts("a b\u2003c\n\nzoé a\n"), INPUT, ("mxcy.recommend",)),
    "params": Target(
        params, lambda: contents("saved/arrays-*/*.params", "fixtures/*.nd"), CORE, ("mxcy.ndarray.ser", "mxcy.sparse")
    ),
    "symbol": Target(symbol, symbol_seeds, CORE, ("mxcy.graph", "mxcy.ops")),
    "recordio": Target(records, record_seeds, CORE, ("mxcy.recordio",)),
    "states": Target(states, state_seeds, CORE, ("mxcy.optimizer", "mxcy.lr_scheduler")),
    "model": Target(model, model_seeds, INPUT, ("mxcy.recommend",)),
    "sharded": Target(sharded, sharded_seeds, CORE, ("mxcy.kvstore.checkpoint",)),
}
