import json

import pytest

import mxcy as mx
from tests.comparison.observing import difference
from tests.older import programs

RECORDED = json.loads(programs.RECORDING.read_text())


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_what_it_gives_on_mxnet(name):
    assert difference(programs.results(mx, name), RECORDED[name]) is None
