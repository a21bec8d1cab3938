"""The runner of `make gpu-check`, on tests that need no GPU."""

import re

import pytest

from tools import gpu_check

TESTS = """
import os, time, pytest
def test_first(): pass
def test_hangs(): time.sleep(600)
def test_crashes(): os._exit(3)
def test_skips(): pytest.skip("there is one GPU")
def test_fails(): assert 1 == 2, "wrong sum"
def test_last(): pass
"""


def test_a_stage_outlives_its_tests_and_names_each_that_did_not_pass(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_absent.py").write_text("import pytest\npytest.importorskip('no_such_package')")
    stage = gpu_check.Stage([str(tmp_path / "test_some.py"), str(tmp_path / "test_absent.py")], test_seconds=2)
    is_good, (counts, *lines) = gpu_check.run_tests(stage, tmp_path, 2)
    assert not is_good and sorted(counts.split(", ")) == ["1 failed", "2 died", "2 passed", "2 skipped"]
    for words in ("DIED: .*test_hangs", "SKIPPED: .*one GPU", "SKIPPED: .*no_such_package", "FAILED: .*wrong sum"):
        assert any(re.match(words, line) for line in lines), words


def test_every_file_of_tests_is_in_a_stage():
    staged = {name for stage in gpu_check.STAGES.values() for name in stage.files}
    assert {path.name for path in (gpu_check.ROOT / gpu_check.TESTS).glob("test_*.py")} - staged == {
        "test_compilers.py"
    }


def test_the_emulation_is_no_gpu(monkeypatch):
    monkeypatch.setenv("MXCY_EMULATE_GPU", "1")
    with pytest.raises(SystemExit, match="No GPU is usable"):
        gpu_check.describe_gpu()
