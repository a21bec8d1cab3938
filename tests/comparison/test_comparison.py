import json
from collections import defaultdict
from pathlib import Path

import pytest

import mxcy as mx
from mxcy.ops.operator import OPERATORS
from tests.comparison import expressions, models, observing
from tests.comparison.calls import CALLS
from tests.comparison.differences import GRADIENTS, KNOWN, excuse
from tests.comparison.observing import difference

PAGE = Path(__file__).parents[2] / "docs" / "mxnet.md"
# mxcy's additions, and operators that take functions, which `expressions.py` and `models.py` call.
NOT_IN_TABLES = (
    "_int8_",
    "_contrib_als_solve",
    "_contrib_attention",
    "_contrib_cross_entropy",
    "_contrib_linear_cross_entropy",
    "_contrib_EmbeddingBag",
    "_contrib_Quantized",
    "_contrib_quantize_rows",
)
NOT_IN_TABLES += ("_contrib_interleaved_matmul_",)
NOT_IN_TABLES += ("_onnx", "Custom", "_foreach", "_while_loop", "_cond")
# Attributes that mxcy's operators inherit, and MXNet's lack.
INHERITED = {
    "_contrib_SyncBatchNorm": {"axis", "cudnn_off", "min_calib_range", "max_calib_range"},
    "_contrib_SparseEmbedding": {"sparse_grad"},
}
# MXNet's default is the data type itself, and mxcy's its name.
OTHER_DEFAULTS = {("test_utils.get_atol", "dtype"), ("test_utils.get_rtol", "dtype")}


def plain(observation):
    return json.loads(json.dumps(observation))


def nameless(observation):
    return {key: value for key, value in observation.items() if key != "names"}


@pytest.fixture(scope="module")
def differences(answers):
    theirs, trials = answers["trials"], observing.operator_trials() | expressions.expression_trials()
    assert trials.keys() == theirs.keys(), "The calls have changed. Run with --mxnet PYTHON --renew."
    ours = {name: plain(trial(mx)) for name, trial in trials.items()}
    found = {name: difference(ours[name], theirs[name]) for name in trials}
    for name in filter(lambda name: name.endswith(") add") and found[name], found):
        written = theirs[name.removesuffix("add") + "write"]
        if "gradients" in written and not difference(ours[name], written | {"outputs": []}):
            found[name] = "only mxcy adds what both write"
    for name, text in answers["graphs"].items():
        if isinstance(text, str) and "raises" not in ours[f"{name} symbol"]:
            call = CALLS[name]
            loaded = observing.observe(mx, lambda call=call, text=text: observing.bound(mx, call, text), call.random)
            found[f"{name} from MXNet's JSON"] = difference(nameless(plain(loaded)), nameless(ours[f"{name} symbol"]))
    return {name: text for name, text in found.items() if text}


def test_every_difference_is_a_known_one(differences):
    unknown = [f"{name}: {text}" for name, text in differences.items() if not excuse(name, text)]
    assert not unknown, "\n".join(unknown)


def test_every_known_difference_occurs_and_is_on_the_page(differences):
    page = " ".join(PAGE.read_text().split())
    assert [known.words for known in KNOWN if known.words not in page] == []
    assert set(KNOWN) - {excuse(name, text) for name, text in differences.items()} == set()


def operator_of(path):
    module, _, name = path.rpartition(".")
    prefixes = {"": [""], "_internal": [""], "sparse": ["", "_sparse_"]}.get(module, [f"_{module}_"])
    return next((OPERATORS[prefix + name] for prefix in prefixes if prefix + name in OPERATORS), None)


def test_every_operator_is_called_with_every_attribute():
    used = defaultdict(set)
    for call in CALLS.values():
        used[operator_of(call.path)].update(call.attributes)
    missing = {}
    for operator in {each for each in OPERATORS.values() if not each.name.startswith(NOT_IN_TABLES)}:
        wanted = {name for name in operator.fields if name[0] != "_"} - INHERITED.get(operator.name, set())
        if operator not in used or wanted - used[operator]:
            missing[operator.name] = wanted - used[operator]
    assert missing == {}


def test_default_values_are_mxnets(answers):
    ours, wrong = expressions.defaults(mx), []
    for path, defaults in answers["defaults"].items():
        for name, value in defaults.items():
            found = ours.get(path, {}).get(name, value)
            # None stands for the same default where that is an object, or follows from something else.
            is_implied = found is None and (value == "object" or name in ("layout", "conv_layout", "dtype", "prefix"))
            if found != value and not is_implied and (path, name) not in OTHER_DEFAULTS:
                wrong.append((path, name, found, value))
    assert wrong == []
    assert len(ours.keys() & answers["defaults"].keys()) > 1000


@pytest.mark.parametrize("name", models.MODELS)
def test_a_model_that_mxnet_exported_gives_its_outputs(name, answers, tmp_path):
    exported = answers["models"][name]
    for file, contents in exported["files"].items():
        (tmp_path / file).write_bytes(bytes.fromhex(contents))
    found = observing.observe(mx, lambda: models.load(mx, name, tmp_path))
    assert "raises" not in found
    assert difference(found, exported["outputs"]) is None


def test_mxnet_runs_what_mxcy_exports(answers):
    if "our models" not in answers:
        pytest.skip("needs --mxnet PYTHON")
    found = {name: difference(each, answers["models"][name]["outputs"]) for name, each in answers["our models"].items()}
    for name, each in answers["our graphs"].items():
        # Where MXNet's gradient is known to be wrong it may write outside its array, and then crashes by chance.
        if each == {"raises": "crash"} and excuse(name, GRADIENTS):
            continue
        if "raises" not in (own := answers["trials"][f"{name} symbol"]):
            found[f"{name} from mxcy's JSON"] = difference(nameless(each), nameless(own))
    assert {name: text for name, text in found.items() if text and not excuse(name, text)} == {}
