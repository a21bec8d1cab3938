"""Reading the operators that MXNet writes for `F.np` and `F.npx`, where one of `nd`'s does the same on floats."""

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints, kind_of

_UNARY = """
    arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1 floor log log10 log1p log2
    negative radians reciprocal sign sin sinh sqrt square tan tanh trunc
"""
# For each function of two operands: `nd`'s names for it with two arrays, and with a scalar.
_BINARY = {
    "add": ("add", "plus"),
    "subtract": ("sub", "minus"),
    "multiply": ("mul", "mul"),
    "true_divide": ("div", "div"),
    "mod": ("mod", "mod"),
    "power": ("power", "power"),
}
_NAMES = {
    **{f"_npi_{name}": name for name in (*_UNARY.split(), "mean", "stack")},
    **{f"_np_{name}": name for name in ("max", "min", "prod", "squeeze", "sum", "transpose")},
    **{f"_npi_{name}": f"broadcast_{arrays}" for name, (arrays, _) in _BINARY.items()},
    **{f"_npi_{name}_scalar": f"_{scalar}_scalar" for name, (_, scalar) in _BINARY.items()},
    **{f"_npi_r{name}_scalar": f"_r{scalar}_scalar" for name, (_, scalar) in _BINARY.items()},
    "_np_copy": "_copy",
    "_npi_absolute": "abs",
    "_npi_flip": "reverse",
    "_npi_matmul": "_linalg_gemm2",
    "_npx_relu": "relu",
    "_npx_sigmoid": "sigmoid",
}
_KEEP, _DROP, _REST = -2, -3, -4
# `npx.reshape`'s codes, and those of `nd.reshape` that mean the same.
_CODES = {_KEEP: 0, _REST: -2, -5: -3, -6: -4}


def _reshape(name: str, attrs: dict[str, str]) -> tuple[str, dict[str, str]]:
    try:
        codes = kind_of(Ints).convert(attrs.pop("newshape"))
    except (KeyError, TypeError, ValueError, SyntaxError, RecursionError, MemoryError):
        raise MXNetError(f"{name} needs a tuple of integers as its newshape.") from None
    is_plain = attrs.pop("order", "C") == "C" and 0 not in codes
    if is_plain and _DROP not in codes:
        return "Reshape", attrs | {"shape": str(tuple([_CODES.get(code, code) for code in codes]))}
    if is_plain and {*codes[:-1]} <= {_KEEP, _DROP} and codes[-1] == _REST:
        return "squeeze", attrs | {"axis": str(tuple([at for at, code in enumerate(codes) if code == _DROP]))}
    raise MXNetError(f"{name} is read only in C's order, and not with the shape {codes!r:.80}.")


def in_nd_terms(name: str, attrs: dict[str, str]) -> tuple[str, dict[str, str]]:
    """Return a saved node's operator and attributes, translated if they are NumPy's."""
    if name in ("_np_reshape", "_npx_reshape"):
        return _reshape(name, attrs)
    if name == "_npi_concatenate" and (axis := attrs.pop("axis", "0")) != "None":
        return "Concat", attrs | {"dim": axis}
    if name in _NAMES:
        return _NAMES[name], {key: value for key, value in attrs.items() if value != "None"}
    return name, attrs
