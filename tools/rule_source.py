"""The C++ of the optimizers' rules. `dense/kernels/update_math.h` says what each structure holds."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mxcy.ops.terms import NOISE, NORM, RUNNING_SUM, Term, steps_to
from mxcy.ops.update_rules import RULES, Rule

SPELLINGS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "negative": "(-{})",
    "abs": "fabs({})",
    "sqrt": "sqrt({})",
    "power": "pow({}, {})",
    "sign": "sign({})",
    "maximum": "at_least({}, {})",
    "minimum": "at_most({}, {})",
    "greater": "T({} > {})",
    "and": "T({} != 0 && {} != 0)",
    "where": "({} != 0 ? {} : {})",
}


def _assignments(target: str, results: Sequence[Term], known: dict[Term, str]) -> Iterator[str]:
    """Yield statements that put `results` into the array `target`. A term that is read twice gets a name."""
    texts, steps = dict(known), steps_to(results, known)
    readers = Counter([*results, *(operand for term in steps for operand in term.operands)])
    for number, term in enumerate(steps):
        operands = [texts[each] if isinstance(each, Term) else f"T({each!r})" for each in term.operands]
        texts[term] = SPELLINGS[term.primitive].format(*operands).replace("T(inf)", "T(UNLIMITED)")
        if readers[term] > 1:
            yield f"const T x{number} = {texts[term]};"
            texts[term] = f"x{number}"
    yield from (f"{target}[{at}] = {texts[term]};" for at, term in enumerate(results))


def _function(signature: str, statements: Sequence[str]) -> list[str]:
    return [
        f"    template <class T> ON_DEVICE static void {signature} {{",
        *(f"        {x}" for x in statements),
        "    }",
    ]


def _structure(rule: Rule) -> list[str]:
    norms = [term for term in rule.steps if term.primitive == NORM]
    sums = [term for term in rule.steps if term.primitive == RUNNING_SUM]
    given = {term: f"given[{at}]" for at, term in enumerate(rule.hyperparameters.values())}
    given |= {term: f"norms[{at}]" for at, term in enumerate(norms)}
    uniform = set(given)
    for term in rule.steps:
        if term.operands and all(each in uniform or not isinstance(each, Term) for each in term.operands):
            uniform.add(term)
    read = (operand for term in rule.steps if term not in uniform for operand in term.operands)
    ready = list(dict.fromkeys(operand for operand in read if operand in uniform))

    known = {term: name for name, term in rule.inputs.items()} | {term: f"ready[{at}]" for at, term in enumerate(ready)}
    known |= {term: "noise" for term in rule.steps if term.primitive == NOISE}
    known |= {term: known[term.operands[0]] for term in sums}  # type: ignore[index]
    arrays = list(rule.inputs)[1:]
    names = "[[maybe_unused]] const T " + ", ".join(f"{name} = values[{at}]" for at, name in enumerate(arrays)) + ";"
    measured: list = [term.operands[-1] for term in norms + sums]
    sizes = f"ARRAYS = {len(arrays)}, READY = {len(ready)}, NORMS = {len(norms)}, PER_ROW = {len(sums)}"
    return [
        f"struct {rule.name} {{  // Given: {', '.join(rule.hyperparameters)}.",
        f"    static constexpr int {sizes};",
        *_function("prepare(const T* given, const T* norms, T* ready)", [*_assignments("ready", ready, given)]),
        *_function(
            "measure(const T* values, T grad, const T* ready, T* measured)",
            [names, *_assignments("measured", measured, known)] if measured else [],
        ),
        *_function(
            "step(T* values, T grad, T noise, const T* ready)", [names, *_assignments("values", rule.results, known)]
        ),
        "};",
        "",
    ]


def rule_source() -> str:
    lines = ["// Written by `make generate` from mxcy/ops/update_rules.py. Do not edit.", "", "namespace rules {", ""]
    for rule in RULES.values():
        lines += _structure(rule)
    lines += [
        "template <class Use> ON_DEVICE inline void with_rule(int number, const Use& use) {",
        "    switch (number) {",
    ]
    lines += [f"        case {rule.number}: return use({rule.name}());" for rule in RULES.values()]
    return "\n".join([*lines, "    }", "}", "", "}  // namespace rules", ""])
