import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxcy as mx
from mxcy import init, nd
from tests.gluon import programs


def filled(initializer, shape=(2, 2), name="weight", stype="default", **attrs):
    array = (nd.ones(shape) * 7).tostype(stype)
    initializer(init.InitDesc(name, attrs), array)
    assert array.stype == stype
    return array.asnumpy()


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize(
    ("initializer", "deviation", "bound"),
    [
        (init.Uniform(), 0.07 / 3**0.5, 0.07),
        (init.Normal(2), 2, None),
        (init.Xavier(), 260**-0.5, (3 / 260) ** 0.5),
        (init.Xavier("gaussian", "in", 2), 60**-0.5, None),
        (init.Xavier(factor_type="out"), 400**-0.5, (3 / 400) ** 0.5),
        (init.MSRAPrelu(slope=0.5), (1.6 / 260) ** 0.5, None),
    ],
)
def test_random_values_have_their_scale(initializer, deviation, bound, stype):
    values = filled(initializer, (100, 30, 2, 2), stype=stype)
    assert_allclose((values.mean() / deviation, values.std() / deviation), (0, 1), atol=0.03)
    assert abs(values).max() <= bound * 1.00001 if bound else abs(values).max() > 3 * deviation


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_fixed_values(stype):
    assert_array_equal(filled(init.Zero(), stype=stype), np.zeros((2, 2)))
    assert_array_equal(filled(init.One(), stype=stype), np.ones((2, 2)))
    assert_array_equal(filled(init.Constant([1, 2]), stype=stype), [[1, 2], [1, 2]])
    assert_array_equal(filled(init.LSTMBias(2), (8,), stype=stype), [0, 0, 2, 2, 0, 0, 0, 0])
    ramp = np.array([1, 3, 3, 1]) / 4
    assert_allclose(filled(init.Bilinear(), (2, 1, 4, 4), stype=stype)[1, 0], np.outer(ramp, ramp))


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (3, 2, 2)])
def test_orthogonal_has_equal_singular_values(shape):
    matrix = filled(init.Orthogonal(2), shape).reshape(shape[0], -1)
    assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_the_name_picks_the_rule_unless_the_variable_has_its_own():
    expected = {"a_weight": 3, "a_bias": 0, "a_gamma": 1, "a_beta": 0, "a_moving_var": 1, "a_moving_mean": 0}
    assert {name: filled(init.Constant(3), name=name)[0, 0] for name in expected} == expected
    assert filled(init.Zero(), name="a_bias", __init__=init.Constant(5).dumps())[0, 0] == 5
    with pytest.raises(ValueError, match="'table'"):
        filled(init.Zero(), name="table")


def test_dumps_is_mxnets_text_and_create_reads_it():
    assert init.MSRAPrelu().dumps() == '["msraprelu", {"factor_type": "avg", "slope": 0.25}]'
    assert init.Constant(nd.ones(2)).dumps() == '["constant", {"value": [1.0, 1.0]}]'
    assert init.create('["normal", {"sigma": 3}]') == init.Normal(3) != init.Normal()
    with pytest.raises(ValueError, match="xavier"):
        init.create("glorot")


def test_a_registered_initializer_is_found_by_name(caplog):
    @init.register
    class Diagonal(init.Initializer):
        def _init_weight(self, name, arr):
            arr[0, 0] = 4

    layer = mx.gluon.nn.Dense(2, in_units=2, weight_initializer="diagonal")
    with caplog.at_level(logging.INFO):
        layer.initialize(verbose=True)
    assert_array_equal(layer.weight.data().asnumpy(), [[4, 0], [0, 0]])
    assert f"{layer.weight.name}: 2.0" in caplog.text


def test_load_and_mixed_choose_by_name(tmp_path):
    nd.save(tmp_path / "saved", {"arg:a_weight": nd.ones((2, 2)) * 5})
    mixed = init.Mixed(["b_", ".*"], [init.One(), init.Load(tmp_path / "saved", init.Constant(2))])
    assert [filled(mixed, name=f"{name}_weight")[0, 0] for name in "abc"] == [5, 1, 2]
    layer = mx.gluon.nn.Dense(2, in_units=2, prefix="a_")
    layer.initialize(mixed)
    assert layer.weight.data().asnumpy()[0, 0] == 5
    with pytest.raises(ValueError, match=r"\(3,\)"):
        filled(mixed, (3,), "a_weight")


@pytest.mark.parametrize("case", range(len(programs.SCHEDULES)))
def test_schedules_match_mxnet_in_any_order(case):
    name, arguments = programs.SCHEDULES[case]
    schedule = getattr(mx.lr_scheduler, name)(*arguments)
    assert_allclose([schedule(count) for count in range(10, -1, -1)], programs.recorded("schedules")[case][::-1])
