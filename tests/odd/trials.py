"""Odd calls of every registered operator: valid ones from the tables of cases, each changed in a way or two."""

import collections
import contextlib
import functools
import importlib
import math
import pkgutil
import random
from dataclasses import dataclass

import numpy as np

import mxcy as mx
import tests.operators
from mxcy.ops.inference import UNKNOWN, Shape, Type
from mxcy.ops.operator import OPERATORS, REQUIRED
from tests import cases

DTYPES = (*cases.FLOATS, *cases.INTEGERS, "bool")
LENGTHS = (0, 0, 1, 1, 2, 3, 17, 65)
WHOLES = (0, 0, 1, 1, -1, -1, 2, 3, -2, -3, 7, 2**31 - 1, 2**31, -(2**31), 2**40, 2**62, 2**63 - 1, -(2**63), 2**64)
REALS = (0.0, -1.0, 0.5, 1.0, 3.0, -0.5, 1e-30, 2.0**31, 2.0**63, -(2.0**63), 1e30, math.inf, -math.inf, math.nan)


@dataclass
class Trial:
    """`inputs` has a pair of NumPy values and a storage type for each input. `expect` is the case's answer."""

    kind: type
    attributes: dict
    inputs: list
    expect: object = None

    def arrays(self, dense=False):
        return [mx.nd.array(x, dtype=x.dtype).tostype("default" if dense else stype) for x, stype in self.inputs]

    def __str__(self):
        inputs = (f"{x.dtype}{list(x.shape)} {stype} {x.ravel()[:6].tolist()}" for x, stype in self.inputs)
        changed = {name: value for name, value in self.attributes.items() if value != self.kind.fields[name].default}
        return f"{self.kind.name}({changed}) on {'; '.join(inputs)}"


@functools.cache
def valid_trials():
    """Return, for each class, the cases that are a single operator of that class."""
    for module in pkgutil.iter_modules(tests.operators.__path__):
        importlib.import_module(f"tests.operators.{module.name}")
    found = collections.defaultdict(list)
    # Sorted, since their order follows that in which pytest happened to import the tables.
    for case in sorted(cases.CASES, key=str):
        names = [f"input{at}" for at in range(len(case.inputs))]
        node = cases.as_list(case(mx.sym, *map(mx.sym.var, names)))[0]._heads[0].node
        if node.op and [entry.node.name for entry in node.inputs] == names:
            inputs = list(zip(case.draw(case.dtypes[0]), (each.stype for each in case.inputs)))
            found[type(node.op)].append(Trial(type(node.op), node.op.attributes, inputs, case.expect))
    return found


def filled(rng, shape, dtype):
    return np.resize([rng.choice((0, 0, 1, 1, 2)) for _ in range(23)], shape).astype(dtype)


def guessed_trial(rng, kind):
    """Return a call with small attributes, whose inputs have the shapes and types that the operator infers."""
    for _ in range(200):
        attributes = {
            name: attribute_like(rng, field.kind.annotation, None, (1, 2, 2, 3), (0.5, 2.0))
            for name, field in kind.fields.items()
            if field.default is REQUIRED or (field.kind.annotation == "bool" and name[0] != "_")
        }
        with contextlib.suppress(mx.MXNetError):
            op = kind(**attributes)
            names = op.input_names(rng.randint(1, 4) if op.variadic else len(op.used_inputs))
            shapes, types = ([make(name) for name in (*names, *op.outputs)] for make in (Shape, Type))
            for shape, known_type in zip(shapes[: len(names)], types):
                dims = [UNKNOWN] * rng.randint(1, 4) if shape.dims is None else shape.dims
                shape.require(*(rng.randint(1, 4) if length is UNKNOWN else length for length in dims))
                op.unify(op.shapes, shapes)
                op.unify(op.dtypes, types)
                known_type.require(known_type.dtype or "float32")
            values = [filled(rng, shape.dims, each.dtype) for shape, each in zip(shapes[: len(names)], types)]
            return Trial(kind, op.attributes, [(x, "default") for x in values])
    return None


def attribute_like(rng, annotation, old, wholes=WHOLES, reals=REALS):
    if annotation.startswith("bool"):
        return rng.random() < 0.5
    if annotation.startswith("DTypeLike"):
        return rng.choice(DTYPES)
    if not annotation.startswith(("int", "float", "Sequence")):
        return old
    pool = wholes if annotation.startswith("int") else reals
    if "Sequence" not in annotation:
        return rng.choice(pool)
    if old and rng.random() < 0.8:
        at = rng.randrange(len(old))
        return (*old[:at], rng.choice(pool), *old[at + 1 :])
    return tuple(rng.choice(pool) for _ in range(rng.randint(0, 3)))


def change_attribute(rng, trial):
    if names := [name for name in trial.attributes if not name.startswith("_")]:
        name = rng.choice(names)
        trial.attributes[name] = attribute_like(rng, trial.kind.fields[name].kind.annotation, trial.attributes[name])


def change_length(rng, trial):
    """Replace one length wherever it occurs, so that the shapes may still fit together."""
    if not (lengths := [length for x, _ in trial.inputs for length in x.shape]):
        return
    old, new = rng.choice(lengths), rng.choice(LENGTHS)

    def replaced(value):
        if isinstance(value, tuple):
            return tuple(map(replaced, value))
        return new if type(value) is int and value == old else value

    if max(math.prod(replaced(x.shape)) for x, _ in trial.inputs) < 20_000:
        trial.inputs = [(np.resize(x, replaced(x.shape)), stype) for x, stype in trial.inputs]
        if rng.random() < 0.6:
            trial.attributes = {name: replaced(value) for name, value in trial.attributes.items()}


def some_inputs(rng, trial):
    count = len(trial.inputs)
    return range(count) if not count or rng.random() < 0.4 else [rng.randrange(count)]


def change_axes(rng, trial):
    reshape = rng.choice([lambda s: (), lambda s: s[1:], lambda s: s[:-1], lambda s: (*s, 1), lambda s: (0, *s[1:])])
    for at in some_inputs(rng, trial):
        trial.inputs[at] = np.resize(trial.inputs[at][0], reshape(trial.inputs[at][0].shape)), "default"


def change_dtype(rng, trial):
    dtype = rng.choice(DTYPES)
    for at in some_inputs(rng, trial):
        trial.inputs[at] = trial.inputs[at][0].astype(dtype), trial.inputs[at][1]


def change_values(rng, trial):
    for at in some_inputs(rng, trial):
        x, stype = trial.inputs[at][0].copy(), trial.inputs[at][1]
        value = np.array(rng.choice(REALS if x.dtype.kind == "f" else WHOLES[:-1])).astype(x.dtype)
        x.reshape(-1)[rng.randrange(x.size) if x.size and rng.random() < 0.7 else ...] = value
        trial.inputs[at] = x, stype


def change_storage(rng, trial):
    for at in some_inputs(rng, trial):
        if (x := trial.inputs[at][0]).ndim:
            trial.inputs[at] = x, rng.choice(["row_sparse", "csr"][: 1 + (x.ndim == 2)])


CHANGES = [change_attribute, change_length, change_values] * 2 + [change_axes, change_dtype, change_storage]
KINDS = sorted(set(OPERATORS.values()), key=lambda kind: kind.name)


def odd_trials(kind, count, seed=0):
    rng = random.Random(f"{kind.name} {seed}")
    starts = valid_trials()[kind] or list(filter(None, (guessed_trial(rng, kind) for _ in range(3))))
    for _ in range(count if starts else 0):
        start = rng.choice(starts)
        trial = Trial(kind, dict(start.attributes), list(start.inputs))
        with np.errstate(all="ignore"):
            for change in rng.choices(CHANGES, k=rng.randint(1, 3)):
                change(rng, trial)
        yield trial
