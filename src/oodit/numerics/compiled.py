"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from oodit.core import Array

Function = TypeVar("Function", bound=Callable[..., Any])


# Without the GIL, for `runtime.in_threads`: numba's own `parallel=True` would load a second OpenMP
# runtime beside torch's, which crashes on macOS. Without reference counts (`_nrt`), which cost an
# atomic operation for each array in each call; so kernels allocate nothing.
_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def _compiled(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(**_SETTINGS, **options, cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's home can be written
        return cast(Function, numba.njit(**_SETTINGS, **options)(function))


def for_kernel(values: Array, dtype: DTypeLike) -> Array:
    """Any other layout, or a read-only array, would have the kernel compiled again."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()


def kernel(function: Function) -> Function:
    """Compile a function. It checks no bounds, so its caller must."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return _compiled(function, fastmath={"reassoc", "nsz"})
