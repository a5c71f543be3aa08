"""The decorators that compile the inner loops, and the key of their cache on disk.

`compiled` and `allocating` are for functions that Python calls; the others for those that only
compiled code calls.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

#: The newest release of Numba whose internals `pipeline` was tested with. A later one gets its own
#: compiler, which gives the same results after a longer wait.
NEWEST_TESTED_NUMBA = (0, 68)

njit: Callable[..., Any] = numba.njit
if numba.version_info.short <= NEWEST_TESTED_NUMBA:
    from .pipeline import njit

#: The packages that hold compiled code, or constants and formulas that it reads.
COMPILED_PACKAGES = ("_model", "_numba", "_stats")

# Without reference counting, passing arrays between compiled functions is free. The price is that
# they cannot allocate: callers hand in the workspace.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inner(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function into the compiled functions that call it."""
    if numba.config.DISABLE_JIT:
        return function
    return njit(function, no_cpython_wrapper=True, **_OPTIONS, **options)


Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
inline: Decorator = functools.partial(inner, forceinline=True)
reassociating: Decorator = functools.partial(inner, fastmath={"reassoc", "contract"})


@functools.cache
def fingerprint(root: Path) -> str:
    """A hash of the sources that compiled code depends on, in the package at `root`."""
    sources = sorted(path for name in COMPILED_PACKAGES for path in (root / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def compiled(function: Callable[..., Any], allocates: bool = False) -> Callable[..., Any]:
    """Compile a function that Python calls, and cache it on disk if that can be done.

    Numba notices changes only in the function's own file. With the fingerprint in the function's
    name, a cache left by another version is never used.
    """
    if numba.config.DISABLE_JIT:  # Machine code computes with NaN and inf in silence.
        return np.errstate(all="ignore")(function)
    function.__qualname__ += "_" + fingerprint(Path(__file__).parents[2])
    dispatcher = njit(function, nogil=True, **_OPTIONS | {"_nrt": allocates})
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        dispatcher.enable_caching()
    return dispatcher


allocating: Decorator = functools.partial(compiled, allocates=True)
