"""Running one function of `F` eagerly and through the compiler, for tests that compare the two."""

import numpy as np

import mxcy as mx
from mxcy.graph.compile import Options, Program
from tests.cases import as_list


def compile_function(function, arrays, wanted=None, training=True, **options):
    inputs = [mx.sym.var(f"x{at}") for at in range(len(arrays))]
    heads = mx.sym.Group(as_list(function(mx.sym, *inputs)))._heads
    wanted = [array.dtype == np.float64 and array.stype != "csr" for array in arrays] if wanted is None else wanted
    variables, specs = [each._heads[0] for each in inputs], [array._spec for array in arrays]
    return Program(variables, heads, specs, training=training, wanted=wanted, options=Options(**options)), wanted


def assert_same_as_eager(function, arrays, **options):
    """Compare outputs and gradients over two runs, since the second may reuse memory. Return the plan as text."""
    program, wanted = compile_function(function, arrays, **options)
    variables = [array for array, want in zip(arrays, wanted) if want]
    for array in variables:
        array.attach_grad(stype="default")
    mx.random.seed(5)
    with mx.autograd.record():
        expected = [output.copy() for output in as_list(function(mx.nd, *arrays))]
    rng = np.random.default_rng(2)
    head_grads = [mx.nd.array(rng.normal(size=output.shape), dtype=output.dtype) for output in expected]
    tracked = [at for at, output in enumerate(expected) if output._source[0].tracked]
    if tracked:
        mx.autograd.backward([expected[at] for at in tracked], [head_grads[at] for at in tracked])

    for _ in range(2):
        mx.random.seed(5)
        outputs, saved = program.forward(arrays)
        grads = [grad for grad, want in zip(program.backward(saved, head_grads), wanted) if want]
        for found, answer in zip(outputs + grads, expected + [array.grad for array in variables], strict=True):
            np.testing.assert_allclose(0 if found is None else found.asnumpy(), answer.asnumpy(), 1e-9, 1e-9)
        assert [output.shape for output in outputs] == [output.shape for output in expected]
    return program.describe()
