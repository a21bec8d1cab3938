"""`make test-libraries` runs these under the alias, against what the same programs gave on MXNet 1.9.1."""

import json

import pytest

from tests.comparison.observing import difference
from tests.libraries.common import LIBRARIES, mx, programs_on, recording_of, results

RECORDED = {library: json.loads(recording_of(library).read_text()) for library in LIBRARIES}


@pytest.fixture(autouse=True)
def shapes_as_the_library_expects(library):
    """Importing DGL turns NumPy's shapes on for the whole process, which breaks the other libraries."""
    with mx.util.np_shape(library == "graphs"):
        yield


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_program_is_recorded(library):
    assert list(programs_on(library)) == list(RECORDED[library])


@pytest.mark.parametrize(("library", "name"), [(library, name) for library in LIBRARIES for name in RECORDED[library]])
def test_a_program_gives_what_it_gives_on_mxnet(library, name, tmp_path):
    found = results(programs_on(library)[name], tmp_path)
    assert difference(found, RECORDED[library][name], tolerance=1e-3) is None
