"""What the compiler's pipeline saves must not show outside it."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from xsmooth._numba.quickselect import median_in_place
from xsmooth._numba.simd import compiled, inner
from xsmooth._numba.simd.decorators import NEWEST_TESTED_NUMBA

needs_jit = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
needs_pipeline = pytest.mark.skipif(
    numba.version_info.short > NEWEST_TESTED_NUMBA, reason="this Numba gets its own compiler"
)
LATER_NUMBA = """
import sys, numba, numpy as np
numba.version_info = numba.version_info._replace(short=(99, 0))
from xsmooth._model.kernels import TRIANGULAR
from xsmooth._numba.kernel_weights import shape
from xsmooth._numba.simd import compiled, load, smallest

weight = compiled(lambda distances: smallest(shape(TRIANGULAR, load(distances, 0))))
print(weight(np.full((1, 8), 0.25)), "xsmooth._numba.simd.pipeline" in sys.modules)
"""


@needs_jit
def test_a_later_numba_gets_its_own_compiler(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", LATER_NUMBA], env=env, text=True)
    assert printed.split() == ["0.75", "False"]


@needs_jit
@needs_pipeline
def test_a_helper_compiles_once_for_all_literals():
    double = inner(lambda x: 2 * x)
    assert numba.njit(lambda x: double(1) + double(2) + double(x))(3) == 12
    assert double.signatures == [(numba.int64,)]


@needs_jit
@pytest.mark.parametrize("collecting", [True, False])
def test_a_failed_compilation_leaves_python_and_numba_as_they_were(collecting):
    resolve = numba.types.BaseFunction.get_call_type
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            compiled(lambda x: x.missing)(1)
        assert gc.isenabled() == collecting
        assert numba.types.BaseFunction.get_call_type is resolve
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
