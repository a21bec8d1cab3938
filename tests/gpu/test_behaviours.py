"""The operators' tests that are no tables of cases, once more on the GPU: distributions, modes, and errors."""

import importlib

import pytest

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")]

FAMILIES = ["convolution", "image", "indexing", "loss", "nn", "normalization", "ordering", "random", "rnn", "sequence"]
FAMILIES += ["attention", "cross_entropy"]
# These are about the CPU's threads and loops, or too large for the emulation.
LEFT_OUT = {
    "test_a_seed_repeats_the_values",
    "test_values_do_not_depend_on_the_thread_count",
    "test_the_gradients_in_training_are_those_of_the_whole_scores",
    "test_ids_beyond_float32_stay_exact",
    "test_the_float32_loops_agree_with_float64",
    "test_a_sequence_gets_the_same_bits_in_any_batch",
    "test_the_fused_product_selects_as_the_stored_one_would",
}


@pytest.fixture
def lane():
    """A GPU has one way of running its work."""


for family in FAMILIES:
    module = importlib.import_module(f"tests.operators.test_{family}")
    for name, test in vars(module).items():
        if name.startswith("test_") and test.__module__ == module.__name__ and name not in LEFT_OUT:
            globals()[f"{name}_in_{family}"] = test
