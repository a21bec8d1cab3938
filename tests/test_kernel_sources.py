"""Rules for the Cython sources that only some compilers would punish."""

import re

from tests.processes import ROOT


def test_a_function_with_versions_is_defined_before_its_first_use():
    """See `HOT_VOID` in platform.h."""
    is_first = {}
    for file in ROOT.glob("mxcy/**/*.pyx"):
        code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", file.read_text("utf-8"))
        for definition in re.finditer(r"cdef hot_void (\w+)", code):
            is_first[file.name, definition[1]] = re.search(rf"\b{definition[1]}\b", code).start() == definition.start(1)
    assert is_first and [name for name, is_right in is_first.items() if not is_right] == []
