"""One row of the DTW recurrence, for many sequences side by side in SIMD registers.

numba's own vectoriser keeps each cell's neighbours in memory, which is several times slower.
LLVM splits these vectors to suit any processor.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


@intrinsic
def warp_step(
    _typing: Any, costs: Any, lanes: Any, n_steps: Any, value: Any, corner: Any, edge: Any
) -> Any:
    """In kernels only. With `costs` and `lanes` as rows of LANES numbers, this does:

    diagonal, left = corner, edge
    for step in range(n_steps):
        above = costs[step]
        left = costs[step] = (value - lanes[step]) ** 2 + minimum(above, diagonal, left)
        diagonal = above
    """

    def build(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(costs.dtype), LANES)

        def rows(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, code, arguments[argument])
            return code.bitcast(array.data, vector.as_pointer())

        def in_every_lane(number: Any) -> Any:
            first = code.insert_element(vector(None), number, ir.IntType(32)(0))
            return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        def minimum(a: Any, b: Any) -> Any:
            return code.select(code.fcmp_ordered("<", a, b), a, b)

        cost_rows, lane_rows = rows(0), rows(1)
        values, *starts = map(in_every_lane, arguments[3:])
        diagonal, left = (cgutils.alloca_once_value(code, start) for start in starts)
        with cgutils.for_range(code, arguments[2]) as loop:
            cell = code.gep(cost_rows, [loop.index])
            above = code.load(cell, align=1)
            gap = code.fsub(values, code.load(code.gep(lane_rows, [loop.index]), align=1))
            least = minimum(minimum(above, code.load(diagonal)), code.load(left))
            cost = code.fadd(code.fmul(gap, gap), least)
            code.store(cost, cell, align=1)
            code.store(cost, left)
            code.store(above, diagonal)

    return types.void(costs, lanes, types.intp, costs.dtype, costs.dtype, costs.dtype), build
