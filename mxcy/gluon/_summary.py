"""The table that `Block.summary` prints."""

import contextlib
import math
from typing import Any

from mxcy.gluon._changes import traced_blocks

_WIDTH = 80


def _shapes(value: Any) -> Any:
    return [_shapes(each) for each in value] if isinstance(value, list | tuple) else getattr(value, "shape", value)


def _row(layer: str, shapes: Any, count: Any) -> str:
    text = ", ".join(map(str, shapes)) if isinstance(shapes, list) else str(shapes)
    return f"{layer:>20}  {text:>42} {count:>15}"


def summarize(root: Any, inputs: tuple[Any, ...]) -> str:
    rows = [_row("Input", _shapes(inputs), 0)]
    uses: list[Any] = []

    def observe(block: Any, arguments: Any, result: Any) -> None:
        if traced_blocks.get() is None:
            own = [parameter for parameter in block._own_parameters() if parameter._arrays]
            rows.append(_row(f"{type(block).__name__}-{len(rows)}", _shapes(result), _count(own)))
            uses.extend(own)

    with contextlib.ExitStack() as undo:
        for block in dict.fromkeys(block for _, block in root._walk()):
            if not type(block).__name__.endswith("Sequential"):
                undo.enter_context(block.register_forward_hook(observe))
            if vars(block).get("_active"):
                vars(block)["_active"] = False
                undo.callback(vars(block).update, _active=True)
        root(*inputs)

    total, unique = _count(uses), _count(set(uses))
    trainable = _count([parameter for parameter in uses if parameter.grad_req != "null"])
    lines = [
        *("-" * _WIDTH, _row("Layer (type)", "Output Shape", "Param #"), "=" * _WIDTH, *rows, "=" * _WIDTH),
        f"Total params: {total}",
        f"Trainable params: {trainable}",
        f"Non-trainable params: {total - trainable}",
        f"Shared params: {total - unique}",
        f"Unique params: {unique}",
        "-" * _WIDTH,
    ]
    return "\n".join(lines)


def _count(parameters: Any) -> int:
    return sum(math.prod(parameter.shape) for parameter in parameters)
