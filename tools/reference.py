"""The API reference, as Markdown: the signature and the docstring of each name in `tools.api`.

It reads the imported package, because a tool that reads source misses compiled and generated functions.
"""

import html
import inspect
import re
from collections.abc import Iterator
from typing import Any

import mxcy
from tools import api

LINE_LENGTH, LONGEST_TYPE = 80, 64
QUALIFIER = re.compile(r"\b(?:mxcy|collections|typing|pathlib|inspect|scipy)(?:\.\w+)*\.(?=\w)")
# `mx.sym` has the operators of `mx.nd`, with the same text.
SYMBOLIC_OPERATOR = re.compile(rf"mxcy\.symbol\.(\w+\.\w+|{'|'.join(vars(mxcy.nd.op))})")


def pages() -> dict[str, str]:
    """Return a page for each public module. What several export is shown once, under the shortest path."""
    shown, texts = set(), {}
    everything = api.public_names()
    for module in sorted(api.modules(), key=lambda module: (module.__name__.count("."), module.__name__)):
        entries = []
        for path, value in api.exports(module):
            name = path.rpartition(".")[2]
            if (name, id(value)) not in shown and not SYMBOLIC_OPERATOR.fullmatch(path):
                shown.add((name, id(value)))
                entries += entry("##", name, value)
                entries += options(value) if inspect.isclass(value) and issubclass(value, mxcy.recommend.Model) else []
                entries += members(name, value, everything) if inspect.isclass(value) else []
        if entries:
            texts[module.__name__] = "\n\n".join([f"# {module.__name__}", docstring(module), *entries])
    return dict(sorted(texts.items(), key=lambda page: (not page[0].startswith("mxcy.recommend"), page[0])))


def options(model: type[mxcy.recommend.Model]) -> Iterator[str]:
    """Yield the table of a model's options."""
    rows = ["| option | default | meaning |", "| --- | --- | --- |"]
    for each in model.declared():
        default = f"searched: {', '.join(map(str, each.search))}" if each.search else f"`{each.default!r}`"
        choices = f": {', '.join(each.choices)}" if each.choices else ""
        rows += [f"| `{each.name}` | {default} | {each.help}{choices} |"] if each.help else []
    yield "\n".join(rows)


def members(name: str, cls: type, everything: dict[str, Any]) -> Iterator[str]:
    """Yield the methods and properties that a class adds to its public bases, or documents anew."""
    bases = [
        base for base in cls.__mro__[1:] if api.is_ours(base) and any(base is each for each in everything.values())
    ]
    if bases:
        yield f"It also has the members of `{bases[0].__name__}`."
    for key in sorted(set(dir(cls)) - {"hybrid_forward"} if bases else dir(cls)):
        value = getattr(cls, key, None)
        is_inherited = any(inspect.getdoc(getattr(base, key, None)) == inspect.getdoc(value) for base in bases)
        is_ours = any(key in vars(base) for base in cls.__mro__ if api.is_ours(base))
        is_member = inspect.isroutine(value) or inspect.isdatadescriptor(value)
        if is_ours and is_member and not is_inherited and inspect.getdoc(value) and not key.startswith("_"):
            yield from entry("###", f"{name}.{key}", value)


def entry(level: str, name: str, value: Any) -> Iterator[str]:
    yield f"{level} `{name}` {{#{name}}}"
    if callable(value):
        yield f"```python\n{signature(name, value)}\n```"
    if callable(value) or inspect.isdatadescriptor(value):
        yield docstring(value)


def signature(name: str, value: Any) -> str:
    try:
        found = inspect.signature(value)
    except (TypeError, ValueError):
        return f"{name}(...)"
    parameters = [each.replace(annotation=short(each.annotation)) for each in found.parameters.values()]
    parameters = [each for each in parameters if each.name != "self"]
    returns = found.empty if inspect.isclass(value) else short(found.return_annotation)
    text = str(found.replace(parameters=parameters, return_annotation=returns))
    if len(name + text) > LINE_LENGTH:
        for each in parameters:
            text = re.sub(rf"(?:(?<=\()|(?<=,) )(?={re.escape(str(each))})", "\n    ", text, count=1)
    return name + api.INCIDENTAL.sub("", text)


class Verbatim(str):
    __repr__ = str.__str__


def short(annotation: Any) -> Any:
    """Return an annotation without its modules. One that says nothing, or has grown from an alias, is left out."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = QUALIFIER.sub("", text)
    return inspect.Parameter.empty if text in ("Any", "_empty") or len(text) > LONGEST_TYPE else Verbatim(text)


def docstring(value: Any) -> str:
    """Return the docstring with what Markdown would take for HTML or emphasis escaped, outside of code."""
    parts = re.split(r"(```.*?```|`[^`]*`|^    .*?$)", inspect.getdoc(value) or "", flags=re.DOTALL | re.MULTILINE)
    parts[::2] = (html.escape(part, quote=False).replace("*", r"\*") for part in parts[::2])
    return "".join(parts)
