"""MXNet runs float16 only on a GPU, so the answer is NumPy's product of rounded factors."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import gluon, nd, sym
from mxcy.contrib import amp
from tests.processes import output_of

X, WEIGHT = (np.random.default_rng(seed).normal(size=(3, 4)).astype("float32") for seed in range(2))
EXACT = np.exp(X @ WEIGHT.T)
ROUNDED = np.exp((X.astype("f2").astype("f4") @ WEIGHT.astype("f2").astype("f4").T).astype("f2").astype("f4"))


def graph():
    return sym.exp(sym.FullyConnected(sym.var("data"), num_hidden=3, no_bias=True, name="fc"))


def assert_is(found, expected):
    assert found.dtype == np.float32
    np.testing.assert_allclose(found.asnumpy(), expected, 1e-5)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, ROUNDED),
        ({"cast_optional_params": True}, ROUNDED),
        ({"excluded_sym_names": ["fc"]}, EXACT),
        ({"fp32_ops": ["FullyConnected"]}, EXACT),
        ({"conditional_fp32_ops": [("FullyConnected", "no_bias", ["True"])]}, EXACT),
    ],
)
def test_a_converted_model_rounds_the_chosen_operators_alone(rules, expected):
    converted, weights, _ = amp.convert_model(graph(), {"fc_weight": nd.array(WEIGHT)}, {}, **rules)
    assert (weights["fc_weight"].dtype == np.float16) == ("cast_optional_params" in rules)
    assert_is(sym.load_json(converted.tojson(False)).eval(data=nd.array(X), **weights)[0], expected)


@pytest.mark.parametrize("halved", [False, True])
def test_a_converted_block_leaves_the_original_alone(halved):
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(3, use_bias=False), gluon.nn.HybridLambda("exp"))
    net.initialize(mx.init.Constant(WEIGHT))
    net.hybridize()
    net(nd.array(X))
    assert_is(amp.convert_hybrid_block(net, cast_optional_params=halved)(nd.array(X)), ROUNDED)
    assert_is(net(nd.array(X)), EXACT)


def test_a_converted_bucketing_module_keeps_its_weights():
    module, shapes = mx.mod.BucketingModule(lambda key: (graph(), ["data"], None), 1), [("data", X.shape)]
    module.bind(shapes, for_training=False)
    module.init_params(arg_params={"fc_weight": nd.array(WEIGHT)})
    converted = amp.convert_bucketing_module(module)
    converted.bind(shapes, for_training=False)
    converted.forward(mx.io.DataBatch([nd.array(X)], bucket_key=2, provide_data=shapes))
    assert_is(converted.get_outputs()[0], ROUNDED)


def test_after_init_a_network_trains_in_float16_with_float32_weights():
    program = """
        from mxcy.contrib import amp
        amp.init()
        for active in False, True:
            net = mx.gluon.nn.Dense(1, use_bias=False, in_units=1, weight_initializer="ones")
            net.initialize()
            net.hybridize(active)
            trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 2**-5})
            amp.init_trainer(trainer)
            with mx.autograd.record():
                y = net(nd.array([[1 + 2**-12]]))
                with amp.scale_loss(y * 2**-15, trainer) as scaled:
                    mx.autograd.backward(scaled)
            trainer.step(1)
            print(y.asscalar() == 1, y.dtype == np.float32, net.weight.data().asscalar() == 1 - 2**-20)
    """
    assert output_of(program) == ["True"] * 6


@pytest.mark.parametrize("rules", [{"target_dtype": "bfloat16"}, {"fp32_ops": ["Nothing"]}])
def test_an_unknown_type_or_operator_is_refused(rules):
    with pytest.raises(ValueError, match=r"bfloat16|Nothing"):
        amp.convert_symbol(graph(), **rules)
