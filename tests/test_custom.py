import copy
import gc
import json
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, nd
from mxcy.operator import CustomOp, CustomOpProp


def define(name, forward, backward=CustomOp.backward, need_top_grad=True, **answers):
    """Register an operator. `answers` are methods of its description, or lists that they return."""
    op_class = type("Op", (CustomOp,), {"forward": forward, "backward": backward})

    def init(self, **options):
        CustomOpProp.__init__(self, need_top_grad)
        self.options = options

    def create_operator(self, ctx, shapes, dtypes):
        op = op_class()
        op.options, op.made_for = self.options, (ctx, shapes, dtypes)
        return op

    methods = {key: value if callable(value) else lambda self, value=value: value for key, value in answers.items()}
    mx.operator.register(name)(
        type("Prop", (CustomOpProp,), {"__init__": init, "create_operator": create_operator} | methods)
    )


def power_forward(self, is_train, req, in_data, out_data, aux):
    x, exponent = in_data[0].asnumpy(), float(self.options["exponent"])
    self.slope = exponent * x ** (exponent - 1)
    self.assign(out_data[0], req[0], x**exponent)


def power_backward(self, req, out_grad, in_data, out_data, in_grad, aux):
    self.assign(in_grad[0], req[0], out_grad[0].asnumpy() * self.slope)


@pytest.fixture(autouse=True)
def power():
    define("power", power_forward, power_backward)


def recorded(function, arrays, states, head_grads):
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        outputs = function(*arrays, *states)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    autograd.backward(outputs, head_grads)
    return outputs, [array.grad for array in arrays]


@pytest.fixture(params=["eager", "compiled", "static", "bound", "json"])
def run(request):
    """Return the outputs of `build(F, *inputs)` and the gradients of `arrays`, as NumPy arrays, in each way to run."""

    def run(build, arrays, states=(), head_grads=None):
        if request.param == "eager":
            results = recorded(lambda *inputs: build(nd, *inputs), arrays, states, head_grads)
        else:
            inputs = {f"x{at}": array for at, array in enumerate([*arrays, *states])}
            symbol = build(mx.sym, *map(mx.sym.var, inputs))
            symbol = mx.sym.load_json(symbol.tojson()) if request.param == "json" else symbol
            if request.param in ("compiled", "static"):
                cached = nd.CachedOp(symbol, {"static_alloc": request.param == "static"})
                ordered = [inputs[name] for name in symbol.list_inputs()]
                results = recorded(lambda *_: cached(*ordered), arrays, states, head_grads)
            else:
                args = {name: inputs[name] for name in symbol.list_arguments()}
                grads = {name: array.zeros_like() for name, array in args.items()}
                executor = symbol.bind(mx.cpu(), args, grads, aux_states=list(states))
                outputs = executor.forward(is_train=True)
                executor.backward(head_grads)
                results = outputs, [grads[name] for name in sorted(grads)]
        run.stypes = [[array.stype for array in group] for group in results]
        return [[array.asnumpy() for array in group] for group in results]

    return run


def test_an_operator_works_between_others_and_keeps_state_for_its_own_backward(run, lane):
    def build(F, x):
        return F.Custom(F.Custom(x * 2, op_type="power", exponent=3) + 1, op_type="power", exponent=2) * 0.5

    x = np.array([0.5, 1])
    (y,), (slope,) = run(build, [nd.array(x, dtype="float64")])
    assert_allclose(y, (8 * x**3 + 1) ** 2 / 2)
    assert_allclose(slope, (8 * x**3 + 1) * 24 * x**2)


@pytest.mark.parametrize("options", [None, {}, {"static_alloc": True, "static_shape": True}])
def test_a_block_that_runs_twice_before_backward_has_an_instance_for_each_call(options):
    class Cube(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.Custom(x + 0, op_type="power", exponent=3) + 0

    block = Cube()
    block.hybridize(options is not None, **options or {})
    assert block(nd.array([2])).asscalar() == 8
    for _ in range(2):
        _, grads = recorded(lambda a, b: block(a) + block(b), [nd.array([1]), nd.array([2])], (), None)
        assert [grad.asscalar() for grad in grads] == [3, 12]


def test_several_inputs_and_outputs_by_name(run):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * in_data[1])
        out_data[1][:] = in_data[0].sum()

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * in_data[1])
        self.assign(in_grad[0], "add", out_grad[1].asnumpy())
        self.assign(in_grad[1], req[1], out_grad[0] * in_data[0])
        self.assign(in_grad[1], "null", 99)

    define(
        "pair",
        forward,
        backward,
        list_arguments=["lhs", "rhs"],
        list_outputs=["product", "total"],
        infer_shape=lambda self, shapes: ([shapes[0]] * 2, [shapes[0], (1,)]),
    )
    arrays, head_grads = [nd.array([1, 2]), nd.array([3, 4])], [nd.array([1, 10]), nd.array([100])]
    outputs, grads = run(lambda F, a, b: F.Custom(rhs=b, lhs=a, op_type="pair"), arrays, (), head_grads)
    assert [each.tolist() for each in outputs + grads] == [[3, 8], [3], [103, 140], [1, 20]]


def define_loss():
    def forward(self, is_train, req, in_data, out_data, aux):
        aux[0][:] += int(is_train)
        self.assign(out_data[0], req[0], in_data[0] * 2)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        assert out_grad == [None] and autograd.is_training()
        aux[0][:] += 10
        self.assign(in_grad[0], req[0], out_data[0] - in_data[1])

    define(
        "loss",
        forward,
        backward,
        need_top_grad=False,
        list_arguments=["data", "label"],
        list_auxiliary_states=["count"],
        infer_shape=lambda self, shapes: ([shapes[0], shapes[0]], [shapes[0]], [(1,)]),
    )


def test_a_loss_with_a_state_needs_no_gradient_from_above(run):
    define_loss()
    count = nd.zeros(1)
    _, grads = run(lambda F, *inputs: F.Custom(*inputs, op_type="loss"), [nd.array([4]), nd.array([1])], [count])
    assert ([grad.item() for grad in grads], count.asscalar()) == ([7, 0], 11)


def test_is_train_follows_the_mode_and_a_state_may_change_before_backward():
    define_loss()
    count, label = nd.zeros(1), nd.ones(1)
    nd.Custom(nd.ones(1), label, count, op_type="loss")
    assert count.asscalar() == 0
    _, (grad,) = recorded(lambda x: [nd.Custom(x, label, count, op_type="loss") for _ in "ab"], [nd.ones(1)], (), None)
    assert (grad.asscalar(), count.asscalar()) == (2, 22)


def test_a_symbol_names_and_infers_its_missing_inputs_and_saves_its_attributes():
    define_loss()
    symbol = mx.sym.Custom(mx.sym.var("x"), op_type="loss", shape=(1, 2), inputs=None, name="fit", lr_mult=2)
    for each in (symbol, mx.sym.load_json(symbol.tojson()), copy.deepcopy(symbol)):
        assert each.list_arguments() + each.list_outputs() == ["x", "fit_label", "fit_output"]
        assert each.list_auxiliary_states() == ["fit_count"]
        assert each.infer_shape(x=(4, 3)) == ([(4, 3), (4, 3)], [(4, 3)], [(1,)])
        assert each.infer_type(x="float64", fit_label="int32") == ([np.float64, np.int32], [np.float64], [np.float64])
        node = json.loads(each.tojson())["nodes"][-1]
        assert node["attrs"] == {"op_type": "loss", "shape": "(1, 2)", "inputs": "None", "__lr_mult__": "2"}
        assert (node["op"], node["inputs"][2][2]) == ("Custom", 1)


def test_only_declared_dependencies_are_kept_and_given():
    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        assert in_data == out_data == [None]
        power_backward(self, req, out_grad, in_data, out_data, in_grad, aux)

    define("lean", power_forward, backward, declare_backward_dependency=lambda self, grads, inputs, outputs: grads)
    x = nd.array([3])
    x.attach_grad("add")
    with autograd.record():
        y = nd.Custom(x, op_type="lean", exponent=2)
    x[:] = 0
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.asscalar() == 12


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_sparse_inputs_outputs_and_gradients(run, stype):
    def forward(self, is_train, req, in_data, out_data, aux):
        assert in_data[0].stype == out_data[0].stype == stype
        self.assign(out_data[0], req[0], in_data[0] * 3)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        assert out_grad[0].stype == in_grad[0].stype == stype
        self.assign(in_grad[0], req[0], out_grad[0] * 3)

    define(
        "triple",
        forward,
        backward,
        infer_storage_type=lambda self, stypes: (stypes, stypes, []),
        infer_storage_type_backward=lambda self, grads, inputs, outputs, results, states: (*[inputs] * 4, []),
    )
    x, head_grad = nd.array([[0, 0], [2, 0]]).tostype(stype), nd.array([[0, 5], [0, 0]])
    (y,), (grad,) = run(lambda F, x: F.Custom(x, op_type="triple"), [x], (), [head_grad])
    assert (y.tolist(), grad.tolist(), run.stypes) == ([[0, 0], [6, 0]], [[0, 15], [0, 0]], [[stype], [stype]])
    with pytest.raises(mx.MXNetError, match="infer_storage_type"):
        nd.Custom(x, op_type="power", exponent=2)


def define_counter(made):
    def forward(self, is_train, req, in_data, out_data, aux):
        made.append(weakref.ref(self))
        self.calls = getattr(self, "calls", 0) + 1
        out_data[0][:] = self.calls

    define("counter", forward, list_arguments=[], infer_shape=lambda self, shapes: ([], [(1,)], []))


def test_each_node_of_each_executor_keeps_its_instance_from_run_to_run():
    define_counter(made := [])
    symbol = mx.sym.Custom(op_type="counter") + 10 * mx.sym.Custom(op_type="counter")
    first, second = symbol.bind(mx.cpu(), []), symbol.bind(mx.cpu(), [])
    assert [first.forward(is_train=flag)[0].asscalar() for flag in (True, False, True)] == [11, 22, 33]
    assert second.forward()[0].asscalar() == 11
    assert [nd.Custom(op_type="counter").asscalar() for _ in range(2)] == [1, 1]
    del first, second
    gc.collect()
    assert [reference() for reference in made] == [None] * 10


def test_an_instance_lives_until_its_backward_has_run():
    made = []
    define("note", lambda self, **arguments: made.append(weakref.ref(self)))
    x = nd.ones((2, 3), dtype="float64")
    x.attach_grad()
    with autograd.record():
        y = nd.Custom(x, op_type="note", sizes=(1, 2), flag=True)
    assert (made[0]().options, made[0]().made_for) == ({"sizes": "(1, 2)", "flag": "True"}, (mx.cpu(), [[2, 3]], [1]))
    y.backward()
    assert made[0]() is None


def test_an_operator_may_use_autograd_and_other_custom_operators(run):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.x = in_data[0]
        self.x.attach_grad()
        with autograd.record():
            self.y = nd.Custom(self.x, op_type="power", exponent=2) * 5
        self.assign(out_data[0], req[0], self.y)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.y.backward(out_grad[0])
        self.assign(in_grad[0], req[0], self.x.grad)

    define("nested", forward, backward)
    (y,), (grad,) = run(lambda F, x: F.Custom(x * 1, op_type="nested") * 2, [nd.array([3])])
    assert (y.item(), grad.item()) == (90, 60)


def test_registering_a_name_again_replaces_the_operator():
    x, text = nd.array([3]), mx.sym.Custom(mx.sym.var("x"), op_type="power", exponent=2).tojson()
    assert nd.Custom(x, op_type="power", exponent=2).asscalar() == 9
    define("power", lambda self, out_data, **others: self.assign(out_data[0], "write", -1))
    assert nd.Custom(x, op_type="power", exponent=2, out=nd.zeros(1)).asscalar() == -1
    assert mx.sym.load_json(text).eval(x=x)[0].asscalar() == -1


def complain(*arguments, **keywords):
    raise KeyError("no such flavour")


@pytest.mark.parametrize("method", ["forward", "backward", "create_operator", "infer_shape", "list_outputs"])
def test_an_exception_in_any_method_reaches_the_user_and_the_process_works_on(run, method, lane):
    define("broken", **{"forward": power_forward, method: complain})
    with pytest.raises(mx.MXNetError, match="KeyError: 'no such flavour'"):
        run(lambda F, x: F.Custom(x * 2, op_type="broken", exponent=2) + 1, [nd.array([3])])
    assert run(lambda F, x: F.Custom(x, op_type="power", exponent=2), [nd.array([3])])[0][0].item() == 9


def test_a_failed_forward_is_raised_at_the_wait_with_its_line():
    define("broken", complain)
    result = nd.Custom(nd.ones(1), op_type="broken") + 1
    with pytest.raises(mx.MXNetError, match=r"(?s)forward pass of 'broken'.*test_custom\.py.*in complain"):
        result.asnumpy()


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"list_outputs": []}, "no outputs"),
        ({"list_arguments": ["a", "b"]}, r"\(a, b\), and got 1"),
        ({"list_arguments": []}, "got 1 inputs"),
        ({"list_arguments": ["a", "a"]}, "same name"),
        ({"infer_shape": lambda self, shapes: (shapes, [], [])}, r"lengths \(1, 1, 0\)"),
        ({"infer_shape": lambda self, shapes: ([(5,)], shapes, [])}, r"\(5,\) is needed"),
        ({"infer_shape": lambda self, shapes: (shapes, [7], [])}, "shape 7"),
        ({"infer_storage_type": lambda self, stypes: (stypes, ["coo"], [])}, "coo"),
        ({"declare_backward_dependency": lambda self, *numbers: [40]}, "declare_backward_dependency"),
    ],
)
def test_a_description_that_does_not_fit_is_named_at_the_call(answers, cause):
    define("odd", power_forward, **answers)
    with pytest.raises(mx.MXNetError, match=cause):
        nd.Custom(nd.ones(1), op_type="odd")


def test_an_unknown_operator_and_a_wrong_class_are_refused():
    with pytest.raises(mx.MXNetError, match=r"'absent'.*register"):
        mx.sym.Custom(mx.sym.var("x"), op_type="absent")
    with pytest.raises(TypeError, match="CustomOpProp"):
        mx.operator.register("wrong")(CustomOp)
