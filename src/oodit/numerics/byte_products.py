"""Products of matrices of bytes, whose sums are exact and so the same on every processor.

The left matrix holds levels from 0 to 255. The right one holds weights of only 7 bits, because a
processor without VNNI adds pairs of products in 16 bits, which 8 would overflow.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from oodit.core import Array
from oodit.numerics.compiled import kernel
from oodit.numerics.lanes import intrinsic

LEVELS, HIGHEST_WEIGHT = 255, 63
#: One step multiplies this many rows by a panel of this many columns, and fills the registers.
ROWS, PANEL = 6, 64
_BYTE, _SHORT, _WORD = ir.IntType(8), ir.IntType(16), ir.IntType(32)


def _instructions() -> str | None:
    """Those that numba compiles for, which NUMBA_CPU_FEATURES can narrow."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return next(
        (name for name in ("avx512vnni", "avxvnni", "avx2") if f"+{name}" in features), None
    )


def has_fast_products() -> bool:
    """Without that, the kernels give the same sums, but more slowly than floats would."""
    return _instructions() is not None


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def packed(weights: Array) -> Array:
    """From (columns, depth) to (panels, depth / 4, PANEL, 4), filled up with zeros."""
    columns, depth = weights.shape
    full = np.zeros((rounded_up(columns, PANEL), rounded_up(depth, 4)), np.int8)
    full[:columns, :depth] = weights
    return np.ascontiguousarray(full.reshape(len(full) // PANEL, PANEL, -1, 4).swapaxes(1, 2))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    form = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)


def _plus_fours(
    builder: Any, instructions: str | None, sums: Any, levels: Any, weights: Any
) -> Any:
    """Each lane of `sums`, plus the four products of the bytes in that lane."""
    words, lanes = sums.type, sums.type.count
    if instructions in ("avx512vnni", "avxvnni"):
        return _call(
            builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", words, sums, levels, weights
        )
    left, right = (builder.bitcast(v, ir.VectorType(_BYTE, 4 * lanes)) for v in (levels, weights))
    if instructions == "avx2":
        shorts = ir.VectorType(_SHORT, 2 * lanes)
        pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, left, right)
        ones = shorts([1] * shorts.count)
        return builder.add(sums, _call(builder, "llvm.x86.avx2.pmadd.wd", words, pairs, ones))
    wide = ir.VectorType(_WORD, 4 * lanes)
    products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
    for start in range(4):
        every_fourth = words(list(range(start, 4 * lanes, 4)))
        sums = builder.add(sums, builder.shuffle_vector(products, products, every_fourth))
    return sums


@intrinsic
def multiply(
    _: Any, levels: Any, row: Any, weights: Any, panel: Any, sums: Any, column: Any
) -> Any:
    """`ROWS` rows of `levels` from `row`, times one panel of packed weights, into `sums` from that
    column. It checks no bounds, and each array must be contiguous."""
    instructions = _instructions()
    lanes, across = (16, 4) if instructions == "avx512vnni" else (8, 2)
    down = ROWS // 2 if instructions == "avx2" else ROWS  # it needs registers for the pairs
    words = ir.VectorType(_WORD, lanes)

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        left, right, out = (
            context.make_array(signature.args[at])(context, builder, given[at]) for at in (0, 2, 4)
        )
        row, panel, column = given[1::2]
        depth, fours, width = (builder.extract_value(a.shape, 1) for a in (left, right, out))

        def place(start: Any, count: Any, step: Any, more: int, form: Any) -> Any:
            offset = builder.add(builder.mul(count, step), depth.type(more))
            return builder.bitcast(builder.gep(start, [offset]), form.as_pointer())

        size = depth.type
        every = [place(left.data, builder.add(row, size(r)), depth, 0, _WORD) for r in range(ROWS)]
        first = place(right.data, builder.mul(panel, fours), size(4 * PANEL), 0, _WORD)
        for strip, top in product(range(0, PANEL, lanes * across), range(0, ROWS, down)):
            rows, starts = every[top : top + down], range(strip, strip + lanes * across, lanes)
            totals = [
                [cgutils.alloca_once_value(builder, words(None)) for _ in starts] for _ in rows
            ]
            with cgutils.for_range(builder, fours) as loop:
                found = (place(first, loop.index, size(PANEL), start, words) for start in starts)
                columns = [builder.load(each, align=1) for each in found]
                for start, of_row in zip(rows, totals, strict=True):
                    four = builder.load(builder.gep(start, [loop.index]), align=1)
                    one = builder.insert_element(words(None), four, _WORD(0))
                    spread = builder.shuffle_vector(one, one, words(None))
                    for total, each in zip(of_row, columns, strict=True):
                        old = builder.load(total)
                        builder.store(_plus_fours(builder, instructions, old, spread, each), total)
            corner = builder.gep(out.data, [column])
            for r, of_row in enumerate(totals, top):
                for start, total in zip(starts, of_row, strict=True):
                    builder.store(
                        builder.load(total), place(corner, size(r), width, start, words), 4
                    )

    return types.void(levels, types.intp, weights, types.intp, sums, types.intp), build


@kernel
def _nearest(
    queries: Array, weights: Array, costs: Array, space: tuple[Array, Array, Array], found: Array
) -> None:
    levels, sums, least = space
    for start in range(0, len(queries), len(levels)):
        count = min(len(levels), len(queries) - start)
        for row in range(count):
            query, made, own = queries[start + row], levels[row], np.int32(0)
            for at in range(len(query)):
                made[at], own = query[at] + 128, np.int32(own + query[at] * query[at])
            found[start + row] = own
            least[row] = 2**31 - 1
        for panel in range(len(weights)):
            of_panel = costs[panel]
            for row in range(0, count, ROWS):
                multiply(levels, row, weights, panel, sums, 0)
                for r in range(ROWS):
                    products, so_far = sums[r], least[row + r]
                    for at in range(len(products)):
                        so_far[at] = min(so_far[at], np.int32(of_panel[at] - 2 * products[at]))
        for row in range(count):
            so_far, lowest = least[row], np.int32(2**31 - 1)
            for at in range(len(so_far)):
                lowest = min(lowest, so_far[at])
            found[start + row] += lowest


class ByteSearch:
    """Exact squared distances to the nearest of some rows. Rows and queries are int8."""

    _AT_ONCE = 16 * ROWS

    def __init__(self, rows: Array) -> None:
        self.rows, self.weights = rows, None
        self.squares = np.einsum("ij,ij->i", rows, rows, dtype=np.int32)
        if has_fast_products() and max(-int(rows.min()), rows.max()) <= HIGHEST_WEIGHT:
            filled = np.arange(rounded_up(len(rows), PANEL)) % len(rows)
            # The queries are shifted by 128 to be levels, which this takes off again.
            costs = self.squares + 256 * rows.sum(axis=1, dtype=np.int32)
            self.weights, self.costs = packed(rows[filled]), costs[filled].reshape(-1, PANEL)

    def squared_distances(self, queries: Array) -> Array:
        if queries.shape[1] != self.rows.shape[1]:
            raise ValueError(f"the rows have {self.rows.shape[1]} values, not {queries.shape[1]}")
        if self.weights is None:
            return self._in_floats(queries)
        levels = np.zeros((self._AT_ONCE, 4 * self.weights.shape[1]), np.uint8)
        space = levels, np.empty((ROWS, PANEL), np.int32), np.empty((len(levels), PANEL), np.int32)
        found = np.empty(len(queries), np.int32)
        _nearest(np.ascontiguousarray(queries), self.weights, self.costs, space, found)
        return found

    def _in_floats(self, queries: Array) -> Array:
        """Up to a width of 512, float32 holds these sums exactly."""
        doubled, found = 2 * self.rows.T.astype(np.float32), []
        for block in np.array_split(queries, 1 + len(queries) * len(self.rows) // 2**22):
            gaps = self.squares - (block.astype(np.float32) @ doubled).astype(np.int32)
            found.append(gaps.min(axis=1) + np.einsum("ij,ij->i", block, block, dtype=np.int32))
        return np.concatenate(found)
