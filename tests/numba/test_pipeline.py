"""What the compiler's pipeline saves must not show outside it."""

import gc

import numba
import numpy as np
import pytest

from xsmooth._numba.quickselect import median_in_place
from xsmooth._numba.simd import compiled, inner

needs_jit = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@needs_jit
def test_a_helper_compiles_once_for_all_literals():
    double = inner(lambda x: 2 * x)
    assert numba.njit(lambda x: double(1) + double(2) + double(x))(3) == 12
    assert double.signatures == [(numba.int64,)]


@needs_jit
@pytest.mark.parametrize("collecting", [True, False])
def test_a_failed_compilation_leaves_the_collector_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            compiled(lambda x: x.missing)(1)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


@compiled
def median(values):
    return median_in_place(values)


@pytest.mark.parametrize("distinct", [1, 3, 1000])
def test_median_matches_numpy(distinct):
    rng = np.random.default_rng(distinct)
    for count in range(1, 100):
        values = rng.integers(distinct, size=count).astype(float)
        assert median(values.copy()) == median(np.sort(values)) == np.median(values)
