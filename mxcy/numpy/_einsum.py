"""`einsum`, planned once for each kind of input as a graph of transposes, sums and matrix products."""

import functools
import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy.graph.node import Entry, variable
from mxcy.graph.recipe import Recipe
from mxcy.numpy._handles import as_numpy
from mxcy.numpy._operands import Array, converted, into, promoted
from mxcy.ops.composite import shaped
from mxcy.ops.diagonals import Diag
from mxcy.ops.matrix import BatchDot, Dot
from mxcy.ops.shape import Transpose

__all__ = ["einsum"]

_LETTERS = sorted(string.ascii_letters)
# An operand, and one letter for each of its axes.
Term = tuple[Entry, str]


def _from_lists(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Spell out the form in which each array is followed by a list of numbers."""

    def word(labels: Sequence[Any]) -> str:
        return "".join(["..." if label is ... else _LETTERS[label] for label in labels])

    result = f"->{word(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(word, operands[1::2])) + result, operands[: len(operands) - bool(result) : 2]


def _parsed(subscripts: str, arrays: Sequence[Spec]) -> tuple[list[str], str]:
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


def _simplified(value: Entry, word: str, lengths: dict[str, int]) -> Term:
    """Take the diagonal for each repeated letter, and drop the axes that broadcast."""
    while repeated := next((letter for letter in word if word.count(letter) > 1), ""):
        first, last = word.index(repeated), word.rindex(repeated)
        if value.shape[first] != value.shape[last]:
            raise ValueError(f"The axes {repeated!r} of one array have different lengths, in {value.shape}.")
        value = Diag(0, first, last)(value)
        word = word[:first] + word[first + 1 : last] + word[last + 1 :] + repeated
    word = "".join(letter for letter, length in zip(word, value.shape) if length == lengths[letter])
    return shaped(value, map(lengths.__getitem__, word)), word


def _grouped(term: Term, groups: Sequence[str]) -> Entry:
    """Return the operand with one axis for each group of letters. Letters that it lacks count as the length 1."""
    value, word = term
    order = tuple([word.index(letter) for letter in "".join(groups) if letter in word])
    lengths = [math.prod(value.shape[word.index(x)] for x in group if x in word) for group in groups]
    moved = [axis for axis in order if value.shape[axis] != 1]
    return shaped(value if moved == sorted(moved) else Transpose(order)(value), lengths)


def _summed_to(term: Term, needed: str) -> Term:
    value, word = term
    axes = tuple([at for at, letter in enumerate(word) if letter not in needed])
    kept = [(letter, length) for letter, length in zip(word, value.shape) if letter in needed]
    return shaped(value.sum(axes) if axes else value, (n for _, n in kept)), "".join(letter for letter, _ in kept)


def _as_matrices(term: Term, batch: str, rows: str, columns: str) -> tuple[Entry, bool]:
    """Return a matrix, or with `batch` a stack of them, and whether it is transposed, which can spare a copy."""
    transposed = term[1] == batch + columns + rows and bool(rows and columns)
    return _grouped(term, [batch] * bool(batch) + ([columns, rows] if transposed else [rows, columns])), transposed


def _joined(first: Term, second: Term, needed: str, lengths: dict[str, int]) -> Term:
    first, second = _summed_to(first, needed + second[1]), _summed_to(second, needed + first[1])
    left, right = first[1], second[1]
    batch, summed = ("".join(x for x in left if x in right and (x in needed) == stays) for stays in (True, False))
    rows, columns = "".join(x for x in left if x not in right), "".join(x for x in right if x not in left)
    word = batch + rows + columns
    if not summed:
        return _grouped(first, word) * _grouped(second, word), word
    lhs, transpose_a = _as_matrices(first, batch, rows, summed)
    rhs, transpose_b = _as_matrices(second, batch, summed, columns)
    return shaped(
        (BatchDot if batch else Dot)(transpose_a, transpose_b)(lhs, rhs), map(lengths.__getitem__, word)
    ), word


@functools.lru_cache(maxsize=1024)
def _recipe(subscripts: str, *specs: Spec) -> Recipe:
    words, output = _parsed(subscripts, specs)
    lengths: dict[str, int] = {}
    for letter, length in (pair for word, spec in zip(words, specs) for pair in zip(word, spec.shape)):
        if lengths.setdefault(letter, length) == 1:
            lengths[letter] = length
        elif length not in (1, lengths[letter]):
            raise ValueError(f"The axes {letter!r} of {subscripts!r} have the lengths {lengths[letter]} and {length}.")
    operands = list(map(variable, specs))
    terms = [_simplified(operand, word, lengths) for operand, word in zip(operands, words)]

    def needed_after(pair: tuple[int, int]) -> str:
        return output + "".join(word for at, (_, word) in enumerate(terms) if at not in pair)

    def size_after(pair: tuple[int, int]) -> int:
        return math.prod(lengths[x] for x in set(terms[pair[0]][1] + terms[pair[1]][1]) & set(needed_after(pair)))

    while len(terms) > 1:
        pair = min(((i, j) for j in range(len(terms)) for i in range(j)), key=size_after)
        joined = _joined(terms[pair[0]], terms[pair[1]], needed_after(pair), lengths)
        terms = [term for at, term in enumerate(terms) if at not in pair] + [joined]
    return Recipe(operands, [_grouped(_summed_to(terms[0], output), output)])


def einsum(*operands: Any, out: Array | None = None, optimize: Any = False) -> Array:
    """Sum products as subscripts such as "bij,bjk->bik" say. The arrays follow them.

    Arrays are always multiplied in pairs, in an order that keeps the work small, so `optimize` changes nothing.
    """
    subscripts, given = (operands[0], operands[1:]) if isinstance(operands[0], str) else _from_lists(operands)
    arrays = promoted(*given)
    if arrays[0]._spec.dtype.kind == "b":
        return into(out, einsum(subscripts, *(converted(each, np.int64) for each in arrays)) > 0)
    return into(out, as_numpy(_recipe(subscripts, *[each._spec for each in arrays]).run(arrays)[0]))
