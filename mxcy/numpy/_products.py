"""Products of vectors, matrices and tensors. Each comes down to one `dot` or `batch_dot`."""

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy.numpy._handles import apply
from mxcy.numpy._indexing import diagonal
from mxcy.numpy._operands import (
    BOOL,
    Array,
    ArrayLike,
    converted,
    into,
    normalize_axis_tuple,
    promoted,
    shaped,
    stretched,
)
from mxcy.numpy._shapes import permuted, ravel, squeeze, stack
from mxcy.ops.matrix import BatchDot, Dot

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "vdot"]

_DOT = Dot()


def _product(op: Any, lhs: Array, rhs: Array) -> Array:
    if lhs._spec.dtype == BOOL:
        return apply(op, converted(lhs, np.int64), converted(rhs, np.int64)) > 0
    return apply(op, lhs, rhs)


def dot(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> Array:
    """Sum the products along the last axis of `a` and the last but one of `b`, or its only one."""
    a, b = promoted(a, b)
    if not (a.ndim and b.ndim):
        return into(out, a * b)
    if b.ndim > 2:
        return into(out, tensordot(a, b, (-1, -2)))
    result = _product(_DOT, a, b)
    return into(out, shaped(result, ()) if a.ndim == b.ndim == 1 else result)


def matmul(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> Array:
    """Return `a @ b`: products of the matrices in the last two axes. The axes before them broadcast."""
    a, b = promoted(a, b)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul takes no scalars. Use * for those.")
    if a.ndim == 1 or b.ndim <= 2:
        return dot(a, b, out)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return into(out, _product(BatchDot(), *(stretched(x, batch + x.shape[-2:]) for x in (a, b))))


def _as_matrices(array: Array, batch: list[int], rows: list[int], columns: list[int]) -> tuple[Array, bool]:
    """Return a matrix, or with `batch` axes a stack of them, and whether it is transposed, which can spare a copy."""
    transposed = batch + columns + rows == sorted(batch + columns + rows) and bool(rows and columns)
    groups = [batch] * bool(batch) + ([columns, rows] if transposed else [rows, columns])
    lengths = tuple([math.prod(array.shape[axis] for axis in group) for group in groups])
    return shaped(permuted(array, [axis for group in groups for axis in group]), lengths), transposed


def _contract(a: Array, b: Array, summed: Sequence[Sequence[int]], batch: Sequence[Sequence[int]] = ((), ())) -> Array:
    """The result has the `batch` axes, then the remaining ones of `a`, and then those of `b`."""
    free = [[at for at in range(x.ndim) if at not in (*one, *other)] for x, one, other in zip((a, b), summed, batch)]
    lhs, transpose_a = _as_matrices(a, list(batch[0]), free[0], list(summed[0]))
    rhs, transpose_b = _as_matrices(b, list(batch[1]), list(summed[1]), free[1])
    shape = (*(a.shape[at] for at in (*batch[0], *free[0])), *(b.shape[at] for at in free[1]))
    return shaped(_product((BatchDot if batch[0] else Dot)(transpose_a, transpose_b), lhs, rhs), shape)


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    """Sum the products along pairs of axes: two lists of them, or the last `axes` of `a` and the first of `b`."""
    a, b = promoted(a, b)
    named = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed = [normalize_axis_tuple(each, x.ndim) for each, x in zip(named, (a, b), strict=True)]
    if [a.shape[at] for at in summed[0]] != [b.shape[at] for at in summed[1]]:
        raise ValueError(f"The shapes {a.shape} and {b.shape} differ along the axes {axes}.")
    return _contract(a, b, summed)


def inner(a: ArrayLike, b: ArrayLike) -> Array:
    """Sum the products along the last axis of each."""
    a, b = promoted(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def outer(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the matrix of the products of each value of `a` with each of `b`."""
    a, b = promoted(a, b)
    return shaped(a, (a.size, 1)) * ravel(b)


def vdot(a: ArrayLike, b: ArrayLike) -> Array:
    """Return `dot` of the flattened arrays."""
    return dot(*map(ravel, promoted(a, b)))


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the Kronecker product: a copy of `b` in the place of each value of `a`, times that value."""
    a, b = promoted(a, b)
    pairs = list(zip((1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape))
    lhs = shaped(a, tuple([length for blocks, _ in pairs for length in (blocks, 1)]))
    rhs = shaped(b, tuple([length for _, within in pairs for length in (1, within)]))
    return shaped(lhs * rhs, tuple(map(math.prod, pairs)))


def cross(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the cross products of the vectors of three values along the last axes."""
    a, b = promoted(a, b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ValueError(f"cross needs last axes of the length 3, and got the shapes {a.shape} and {b.shape}.")
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], -1)


# einsum. A term is an array, and a string with one letter for each of its axes.

Term = tuple[Array, str]


def _from_lists(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Spell out the form in which each array is followed by a list of numbers."""

    def word(labels: Sequence[Any]) -> str:
        return "".join("..." if label is ... else sorted(string.ascii_letters)[label] for label in labels)

    result = f"->{word(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(word, operands[1::2])) + result, operands[: len(operands) - bool(result) : 2]


def _parsed(subscripts: str, arrays: Sequence[Array]) -> tuple[list[str], str]:
    """Return the letters of each array and of the result, with unused letters in the place of each ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    words = inputs.split(",")
    if len(words) != len(arrays) or set("".join([*words, output]).replace("...", "")) - set(string.ascii_letters):
        raise ValueError(f"{subscripts!r} must have letters for each of {len(arrays)} arrays, between commas.")
    hidden = [x.ndim - len(word.replace("...", "")) for x, word in zip(arrays, words)]
    for array, word, count in zip(arrays, words, hidden):
        if count < 0 or word.count("...") > 1 or (count and "..." not in word):
            raise ValueError(f"{word!r} does not name the axes of the shape {array.shape}.")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    words = [word.replace("...", spare[len(spare) - count :]) for word, count in zip(words, hidden)]
    output = output.replace("...", spare)
    if len(set(output)) < len(output) or not set(spare) <= set(output) <= set("".join(words)):
        raise ValueError(f"The result of {subscripts!r} must have the inputs' ellipsis, and only their letters, once.")
    return words, output


def _simplified(array: Array, word: str, lengths: dict[str, int]) -> Term:
    """Take the diagonal for each repeated letter, and drop the axes that broadcast."""
    while repeated := next((letter for letter in word if word.count(letter) > 1), ""):
        first, last = word.index(repeated), word.rindex(repeated)
        if array.shape[first] != array.shape[last]:
            raise ValueError(f"The axes {repeated!r} of one array have different lengths, in {array.shape}.")
        array = diagonal(array, 0, first, last)
        word = word[:first] + word[first + 1 : last] + word[last + 1 :] + repeated
    kept = [length == lengths[letter] for letter, length in zip(word, array.shape)]
    dropped = [at for at, stays in enumerate(kept) if not stays]
    return squeeze(array, dropped), "".join(letter for letter, stays in zip(word, kept) if stays)


def _summed_to(term: Term, needed: str) -> Term:
    array, word = term
    axes = tuple([at for at, letter in enumerate(word) if letter not in needed])
    total = converted(array.sum(axes), array.dtype) if axes else array
    return total, "".join(letter for letter in word if letter in needed)


def _joined(first: Term, second: Term, needed: str) -> Term:
    (a, left), (b, right) = _summed_to(first, needed + second[1]), _summed_to(second, needed + first[1])
    batch, summed = ([x for x in left if x in right and (x in needed) == stays] for stays in (True, False))
    word = "".join([*batch, *(x for x in left if x not in right), *(x for x in right if x not in left)])
    if not summed:
        return _aligned((a, left), word) * _aligned((b, right), word), word
    axes = [[[each.index(letter) for letter in letters] for each in (left, right)] for letters in (summed, batch)]
    return _contract(a, b, *axes), word


def _aligned(term: Term, wanted: str) -> Array:
    """Return the array with its axes in the order `wanted`, and an axis of the length 1 for each other letter."""
    array, word = term
    shape = tuple([array.shape[word.index(letter)] if letter in word else 1 for letter in wanted])
    return shaped(permuted(array, [word.index(letter) for letter in wanted if letter in word]), shape)


def einsum(*operands: Any, out: Array | None = None, optimize: Any = False) -> Array:
    """Sum products as subscripts such as "bij,bjk->bik" say. The arrays follow them.

    Arrays are always multiplied in pairs, in an order that keeps the work small, so `optimize` changes nothing.
    """
    subscripts, given = (operands[0], operands[1:]) if isinstance(operands[0], str) else _from_lists(operands)
    arrays = promoted(*given)
    words, output = _parsed(subscripts, arrays)
    lengths: dict[str, int] = {}
    for letter, length in (pair for word, array in zip(words, arrays) for pair in zip(word, array.shape)):
        if lengths.setdefault(letter, length) == 1:
            lengths[letter] = length
        elif length not in (1, lengths[letter]):
            raise ValueError(f"The axes {letter!r} of {subscripts!r} have the lengths {lengths[letter]} and {length}.")
    terms = [_simplified(array, word, lengths) for array, word in zip(arrays, words)]

    def needed_after(pair: tuple[int, int]) -> str:
        return output + "".join(word for at, (_, word) in enumerate(terms) if at not in pair)

    def size_after(pair: tuple[int, int]) -> int:
        return math.prod(lengths[x] for x in set(terms[pair[0]][1] + terms[pair[1]][1]) & set(needed_after(pair)))

    while len(terms) > 1:
        pair = min(((i, j) for j in range(len(terms)) for i in range(j)), key=size_after)
        joined = _joined(terms[pair[0]], terms[pair[1]], needed_after(pair))
        terms = [term for at, term in enumerate(terms) if at not in pair] + [joined]
    return into(out, _aligned(_summed_to(terms[0], output), output))
