"""Write the functions and methods that wrap the operators: `make generate`. A test checks that they are current."""

import importlib.util
import inspect
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
LINE_LENGTH = 120
if __name__ == "__main__":
    # The package itself imports what is written here, so the definitions are loaded without running it.
    sys.modules["mxcy"] = importlib.util.module_from_spec(importlib.util.find_spec("mxcy"))

from mxcy.ops.operator import OPERATORS, REQUIRED, Operator  # noqa: E402
from tools.rule_source import rule_source  # noqa: E402

Operators = dict[str, type[Operator]]

# The operators that MXNet also offers as methods, less those that the classes define themselves.
METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort broadcast_axes broadcast_like
    broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp expm1 fix flip floor log log10 log1p log2
    log_softmax max mean min nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat
    reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like softmax
    softmin sort space_to_depth split sqrt square sum swapaxes take tan tanh tile topk trunc zeros_like
""".split()  # noqa: SIM905

# The operators that MXNet also offers under `sym.sparse`, beside those whose names start with `_sparse_`.
SPARSE = """
    ElementWiseSum Embedding FullyConnected LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput abs
    adam_update add_n arccos arccosh arcsin arcsinh arctan arctanh broadcast_add broadcast_div broadcast_minus
    broadcast_mul broadcast_plus broadcast_sub cast_storage cbrt ceil clip concat cos cosh degrees dot elemwise_add
    elemwise_div elemwise_mul elemwise_sub exp expm1 fix floor ftrl_update gamma gammaln log log10 log1p log2 make_loss
    mean negative norm radians relu rint round rsqrt sgd_mom_update sgd_update sigmoid sign sin sinh slice sqrt square
    stop_gradient sum tan tanh trunc where zeros_like
""".split()  # noqa: SIM905

HEADER = '''"""{summary} Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
{imports}
'''
ARRAY_IMPORTS = "from mxcy._core.dispatch import invoke\nfrom mxcy.dense import NDArray"
SYMBOL_IMPORTS = "from mxcy.symbol.symbol import Symbol"


def public_fields(op: type[Operator]) -> dict[str, tuple[str, object]]:
    return {name: (kind.annotation, default) for name, (kind, default) in op.fields.items() if name[0] != "_"}


def optional(name: str, annotation: str) -> str:
    return f"{name}: {annotation.removesuffix(' | None')} | None = None"


def docstring(op: type[Operator], width: int) -> str:
    """Paragraphs that do not fit into `width` are filled again."""
    text = inspect.cleandoc(op.__doc__ or "")
    if "\n" not in text:
        if len(text) + 6 <= width:
            return f'"""{text}"""'
        # The formatter would pull the closing quotes up to a single line.
        width -= 3
    paragraphs = [
        each if max(map(len, each.splitlines())) <= width else textwrap.fill(each, width, break_on_hyphens=False)
        for each in f'"""{text}'.split("\n\n")
    ]
    return "\n\n".join(paragraphs) + '\n"""'


def define(name: str, parameters: list[str], op: type[Operator], result: str, indent: str = "") -> str:
    body = [*docstring(op, LINE_LENGTH - len(indent) - 4).splitlines(), f"return {result}"]
    lines = [f"def {name}({', '.join(parameters)}) -> Any:", *(f"    {line}".rstrip() for line in body)]
    return "".join(f"{indent}{line}".rstrip() + "\n" for line in lines)


def as_tuple(names: list[str]) -> str:
    return f"({', '.join(names)}{',' if len(names) == 1 else ''})"


def with_attributes(parameters: list[str], op: type[Operator]) -> list[str]:
    """Attributes that have no default follow MXNet in being optional after the first parameter that has."""
    parameters = list(parameters)
    for field, (annotation, default) in public_fields(op).items():
        if field in op.keywords:
            continue
        if default is not REQUIRED:
            parameters.append(f"{field}: {annotation} = {default!r}")
        elif any("=" in parameter for parameter in parameters):
            parameters.append(optional(field, annotation))
        else:
            parameters.append(f"{field}: {annotation}")
    return parameters


def keywords(op: type[Operator]) -> list[str]:
    return [f"{field}: {op.fields[field].kind.annotation} = {op.fields[field].default!r}" for field in op.keywords]


def construction(op: type[Operator]) -> str:
    return f'OPERATORS["{op.name}"]({", ".join(f"{field}={field}" for field in public_fields(op))})'


def array_function(name: str, op: type[Operator], method: bool = False) -> str:
    inputs = ["self", *op.inputs[1:]] if method else list(op.inputs)
    may_omit = op.used_inputs is not Operator.used_inputs
    array_type = "Any" if method else "NDArray"
    if op.variadic:
        parameters, operands = [f"*{inputs[0]}: NDArray"], inputs[0]
    else:
        parameters = [
            each if each == "self" else optional(each, array_type) if may_omit and at else f"{each}: {array_type}"
            for at, each in enumerate(inputs)
        ]
        operands = f"tuple([x for x in {as_tuple(inputs)} if x is not None])" if may_omit else as_tuple(inputs)
    parameters = [*with_attributes(parameters, op), "out: Any = None", "name: str | None = None", *keywords(op)]
    call = f"*{construction(op)}.resolved{operands}" if op.dynamic else f"{construction(op)}, {operands}"
    return define(name, parameters, op, f"invoke({call}, out)", "    " if method else "")


def symbol_function(name: str, op: type[Operator], method: bool = False) -> str:
    """Any input may be left out, and becomes a variable. Symbols are named after the function that made them."""
    inputs = ["self", *op.inputs[1:]] if method else list(op.inputs)
    if op.variadic:
        parameters, operands = [f"*{inputs[0]}: Symbol"], inputs[0]
    else:
        parameters = [each if each == "self" else optional(each, "Any" if method else "Symbol") for each in inputs]
        operands = as_tuple(inputs)
    shared = ["name: str | None = None", "attr: Mapping[str, str] | None = None", "out: None = None"]
    shared += [*keywords(op), "**kwargs: Any"]
    arguments = f'{construction(op)}, {operands}, "{name.lower()}", name, attr, out, kwargs'
    call = f"{'self' if method else 'Symbol'}._create({arguments})"
    return define(name, with_attributes(parameters, op) + shared, op, call, "    " if method else "")


def module(summary: str, imports: str, names: Operators, function: Callable[..., str], also: Sequence[str] = ()) -> str:
    """A function that would differ from an earlier one only in its name becomes an alias."""
    # In the order of `ops/`, which keeps a family together, and aliases beside their operator.
    exports = f"__all__ = [  # noqa: RUF022\n{', '.join(map(repr, [*names, *also]))}]\n"
    parts = [HEADER.format(summary=summary, imports=imports), exports]
    first_names: dict[str, str] = {}
    for name, op in sorted(names.items()):
        text = function(name, op)
        first = first_names.setdefault(text.removeprefix(f"def {name}"), name)
        parts.append(text if first == name else f"{name} = {first}\n")
    return "\n\n".join(parts)


def methods(summary: str, imports: str, function: Callable[..., str], declarations: str = "") -> str:
    body = "\n".join(function(name, OPERATORS[name], method=True) for name in METHODS if name in OPERATORS)
    head = f"class OperatorMethods:\n    __slots__ = ()\n    {declarations}"
    return f"{HEADER.format(summary=summary, imports=imports)}\n\n{head}\n\n{body}"


def sparse_symbols() -> str:
    own = {name.removeprefix("_sparse_"): op for name, op in OPERATORS.items() if name.startswith("_sparse_")}
    shared = [name for name, op in OPERATORS.items() if name in SPARSE and op.generated and name not in own]
    imports = f"from mxcy.symbol._generated import {', '.join(shared)}\n{SYMBOL_IMPORTS}"
    return module("Sparse operators on symbols.", imports, own, symbol_function, shared)


def namespaces() -> dict[str, Operators]:
    """Sort the operators' names by the suffix of the file that their functions go into."""
    spaces: dict[str, Operators] = {suffix: {} for suffix in ("", "_internal", "_contrib", "_image", "_linalg")}
    for name, op in OPERATORS.items():
        if not op.generated:
            continue
        if name.startswith("_contrib_"):
            spaces["_contrib"][name.removeprefix("_contrib_")] = op
        elif name.startswith(("_image_", "_linalg_")):
            _, space, short_name = name.split("_", 2)
            spaces[f"_{space}"][short_name] = op
        else:
            spaces["_internal" if name.startswith("_") else ""][name] = op
    return spaces


def sources() -> Iterator[tuple[str, str]]:
    for suffix, names in namespaces().items():
        yield (
            f"mxcy/ndarray/_generated{suffix}.py",
            module("Operators on arrays.", ARRAY_IMPORTS, names, array_function),
        )
        yield (
            f"mxcy/symbol/_generated{suffix}.py",
            module("Operators on symbols.", SYMBOL_IMPORTS, names, symbol_function),
        )
    invoke_import = "from mxcy._core.dispatch import invoke"
    yield "mxcy/dense/_generated.py", methods("Operators as methods.", invoke_import, array_function)
    yield "mxcy/symbol/_generated_methods.py", methods("Operators as methods.", "", symbol_function, "_create: Any")
    yield "mxcy/symbol/_generated_sparse.py", sparse_symbols()


def tidied(path: str, text: str) -> str:
    for command in (["check", "--fix-only", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", path]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    return text


def generated_files() -> dict[Path, str]:
    files = {ROOT / path: tidied(path, text) for path, text in sources()}
    return files | {ROOT / "mxcy/dense/kernels/_generated_rules.h": rule_source()}


if __name__ == "__main__":
    for file, contents in generated_files().items():
        file.write_text(contents)
