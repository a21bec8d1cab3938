"""Write the functions and methods that wrap the operators: `make generate`. A test checks that they are current."""

import importlib.util
import inspect
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
if __name__ == "__main__":
    # The package itself imports what is written here, so the definitions are loaded without running it.
    sys.modules["mxcy"] = importlib.util.module_from_spec(importlib.util.find_spec("mxcy"))

from mxcy.ops.operator import OPERATORS, REQUIRED, Operator  # noqa: E402

# The operators that MXNet also offers as methods, less those that the classes define themselves.
METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmin argsort broadcast_axes broadcast_like broadcast_to
    cbrt ceil clip cos cosh degrees exp expm1 fix flip floor log log10 log1p log2 log_softmax max mean min norm one_hot
    ones_like pick prod radians rcbrt reciprocal relu repeat reshape_like rint round rsqrt sigmoid sign sin sinh slice
    slice_axis slice_like softmax sort split sqrt square sum swapaxes take tan tanh tile topk trunc zeros_like
""".split()  # noqa: SIM905

HEADER = '''"""{summary} Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
{imports}
'''
ARRAY_IMPORTS = "from mxcy._core.dispatch import invoke\nfrom mxcy.dense import NDArray"


def public_fields(op: type[Operator]) -> dict[str, tuple[str, object]]:
    return {name: (kind.annotation, default) for name, (kind, default) in op.fields.items() if name[0] != "_"}


def optional(name: str, annotation: str) -> str:
    return f"{name}: {annotation.removesuffix(' | None')} | None = None"


def docstring(op: type[Operator]) -> str:
    text = inspect.cleandoc(op.__doc__ or "")
    return f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'


def define(name: str, parameters: list[str], op: type[Operator], result: str, indent: str = "") -> str:
    body = [*docstring(op).splitlines(), f"return {result}"]
    lines = [f"def {name}({', '.join(parameters)}) -> Any:", *(f"    {line}".rstrip() for line in body)]
    return "".join(f"{indent}{line}".rstrip() + "\n" for line in lines)


def array_function(name: str, op: type[Operator], method: bool = False) -> str:
    """Inputs and attributes that have no default follow MXNet in being optional after the first one that has."""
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
        operands = f"({''.join(f'{each}, ' for each in inputs).removesuffix(', ' if len(inputs) > 1 else ' ')})"
        if may_omit:
            operands = f"tuple([x for x in {operands} if x is not None])"
    for field, (annotation, default) in public_fields(op).items():
        if default is not REQUIRED:
            parameters.append(f"{field}: {annotation} = {default!r}")
        elif any("=" in parameter for parameter in parameters):
            parameters.append(optional(field, annotation))
        else:
            parameters.append(f"{field}: {annotation}")
    parameters += ["out: Any = None", "name: str | None = None"]
    attributes = ", ".join(f"{field}={field}" for field in public_fields(op))
    call = f'invoke(OPERATORS["{op.name}"]({attributes}), {operands}, out)'
    return define(name, parameters, op, call, "    " if method else "")


def module(summary: str, imports: str, names: dict[str, type[Operator]], function: Callable[..., str]) -> str:
    parts = [HEADER.format(summary=summary, imports=imports), f"__all__ = {sorted(names)}\n"]
    first_names: dict[type[Operator], str] = {}
    for name, op in sorted(names.items()):
        first = first_names.setdefault(op, name)
        parts.append(function(name, op) if first == name else f"{name} = {first}\n")
    return "\n\n".join(parts)


def methods(summary: str, imports: str, function: Callable[..., str]) -> str:
    body = "\n".join(function(name, OPERATORS[name], method=True) for name in METHODS if name in OPERATORS)
    return f"{HEADER.format(summary=summary, imports=imports)}\n\nclass OperatorMethods:\n    __slots__ = ()\n\n{body}"


def namespaces() -> dict[str, dict[str, type[Operator]]]:
    """Sort the operators' names by the suffix of the file that their functions go into."""
    spaces: dict[str, dict[str, type[Operator]]] = {"": {}, "_internal": {}, "_contrib": {}}
    for name, op in OPERATORS.items():
        if not op.generated:
            continue
        if name.startswith("_contrib_"):
            spaces["_contrib"][name.removeprefix("_contrib_")] = op
        else:
            spaces["_internal" if name.startswith("_") else ""][name] = op
    return spaces


def sources() -> Iterator[tuple[str, str]]:
    for suffix, names in namespaces().items():
        yield (
            f"mxcy/ndarray/_generated{suffix}.py",
            module("Operators on arrays.", ARRAY_IMPORTS, names, array_function),
        )
    invoke_import = "from mxcy._core.dispatch import invoke"
    yield "mxcy/dense/_generated.py", methods("Operators as methods.", invoke_import, array_function)


def tidied(path: str, text: str) -> str:
    for command in (["check", "--fix-only", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", path]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    return text


def generated_files() -> dict[Path, str]:
    return {ROOT / path: tidied(path, text) for path, text in sources()}


if __name__ == "__main__":
    for file, contents in generated_files().items():
        file.write_text(contents)
