"""Steps on a run of float32 values at once, for kernels.

Numba's compiler leaves such short loops scalar. These are LLVM's portable vector operations, which
it maps to whatever the processor has. None checks its bounds, and each array must be contiguous.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

RUN = 32
_VECTOR, _WORD = ir.VectorType(ir.FloatType(), RUN), ir.IntType(RUN)
_VALUES = types.Array(types.float32, 1, "C")
#: Its first argument, a typing context, is not passed by the caller.
intrinsic: Callable[[Any], Callable[..., Any]] = _intrinsic


def _run_at(context: Any, builder: Any, array: Any, start: Any) -> Any:
    data = context.make_array(_VALUES)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def bits_below(_: Any, values: Any, start: Any, bound: Any) -> Any:
    """One bit for each value of the run from `start`, the first lowest."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        run = builder.load(_run_at(context, builder, *given[:2]), align=4)
        first = builder.insert_element(_VECTOR(None), given[2], _WORD(0))
        bounds = builder.shuffle_vector(first, first, ir.VectorType(_WORD, RUN)(None))
        return builder.bitcast(builder.fcmp_ordered("<", run, bounds), _WORD)

    return types.uint32(_VALUES, types.uint64, types.float32), build


@intrinsic
def lower_to(_: Any, least: Any, values: Any, start: Any) -> Any:
    """Set each of `least` to the value in its lane of the run from `start`, if that is lower."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        place = _run_at(context, builder, given[0], _WORD(0))
        old, new = (
            builder.load(at, align=4) for at in (place, _run_at(context, builder, *given[1:]))
        )
        builder.store(builder.select(builder.fcmp_ordered("<", new, old), new, old), place, align=4)

    return types.void(_VALUES, _VALUES, types.uint64), build


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.uint32(types.uint32), lambda context, builder, _, given: builder.ctpop(given[0])
