"""Vector operations that numba does not generate by itself, for use inside kernels.

This is all of the project's hand-written LLVM IR. It uses portable vector types, which compile to
SSE, AVX2, AVX-512 or NEON. Arrays must be C-contiguous, indices are flat, and nothing is
bounds-checked. Each operation has a plain numpy twin in tests/detect/test_intrinsics.py.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

type Builder = Any
type Value = Any

QUAD_SIZE = 4
WIDENED_BYTES = 32
DOT_BLOCK_SIZE = 3
"""3x3 running sums and their inputs fit in the AVX2 registers, and each load is used 3 times."""
BLOCK_LANES = 8
GROUP_BLOCKS = 4
LANE_COUNT = BLOCK_LANES * GROUP_BLOCKS
"""A lane vector holds GROUP_BLOCKS blocks, each loaded from BLOCK_LANES consecutive elements."""

_INT16, _INT32, _INT64, _FLOAT32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLOAT_LANES = ir.VectorType(_FLOAT32, LANE_COUNT)


class _Lanes(types.Type):
    """The numba type of LANE_COUNT float32 values held in registers."""


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _FLOAT_LANES)


_LANES = _Lanes("float32_lanes")


def _define_intrinsic(result_type: Any) -> Callable[[Callable[..., Value]], Any]:
    """Turn `emit(builder, *values)`, which writes LLVM IR, into a function that kernels can call.

    An array argument arrives as a pointer to its data, an integer as int64 and a float as float32.
    """

    def decorate(emit: Callable[..., Value]) -> Any:
        def generate_code(context: Any, builder: Builder, signature: Any, packed: Any) -> Value:
            values = []
            for index, numba_type in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], index)
                if isinstance(numba_type, types.Array):
                    value = context.make_array(numba_type)(context, builder, value).data
                elif isinstance(numba_type, types.Float):
                    value = context.cast(builder, value, numba_type, types.float32)
                elif isinstance(numba_type, types.Integer):
                    value = context.cast(builder, value, numba_type, types.int64)
                values.append(value)
            return emit(builder, *values) or context.get_dummy_value()

        def resolve_types(_: Any, *arguments: Any) -> Any:
            return result_type(types.StarArgTuple.from_types(arguments)), generate_code

        return intrinsic(resolve_types)

    return decorate


def _load_vector(builder: Builder, data: Value, index: Value, element: Any, count: int) -> Value:
    pointer = builder.bitcast(
        builder.gep(data, [index]), ir.VectorType(element, count).as_pointer()
    )
    return builder.load(pointer, align=1)


def _store_vector(builder: Builder, data: Value, index: Value, vector: Value) -> None:
    pointer = builder.bitcast(builder.gep(data, [index]), vector.type.as_pointer())
    builder.store(vector, pointer, align=1)


def _shuffle_vectors(builder: Builder, first: Value, second: Value, indices: list[int]) -> Value:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(indices))(indices))


def _broadcast_value(builder: Builder, value: Value, count: int = LANE_COUNT) -> Value:
    """Repeat a scalar `count` times; return a vector unchanged."""
    if isinstance(value.type, ir.VectorType):
        return value
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT32(0))
    return _shuffle_vectors(builder, vector, vector, [0] * count)


def _gather_blocks(builder: Builder, addresses: Value, offset: Value, element: Any) -> Value:
    parts = []
    for block in range(GROUP_BLOCKS):
        data = builder.inttoptr(builder.extract_value(addresses, block), element.as_pointer())
        parts.append(_load_vector(builder, data, offset, element, BLOCK_LANES))
    while len(parts) > 1:
        indices = list(range(2 * parts[0].type.count))
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_shuffle_vectors(builder, *pair, indices) for pair in pairs]
    return parts[0]


def _compute_exclusive_sums(builder: Builder, values: Value, carry: Value) -> Value:
    """Return `carry` plus the sum of the lanes before each lane; add all lanes to `carry`."""
    sums = values
    for distance in (1, 2, 4):
        # In each run of 2 * distance lanes, add the first half's total to the second half.
        sources = [
            (lane | distance - 1) - distance if lane & distance else BLOCK_LANES + lane
            for lane in range(BLOCK_LANES)
        ]
        sums = builder.add(sums, _shuffle_vectors(builder, sums, values.type(None), sources))
    start = builder.load(carry)
    total = _shuffle_vectors(builder, sums, sums, [BLOCK_LANES - 1] * BLOCK_LANES)
    builder.store(builder.add(start, total), carry)
    return builder.add(start, builder.sub(sums, values))


def _compare_less(builder: Builder, first: Value, second: Value) -> Value:
    return builder.fcmp_ordered("<", *(_broadcast_value(builder, x) for x in (first, second)))


@_define_intrinsic(types.none)
def add_scaled_quad(
    builder: Builder, target: Value, index: Value, source: Value, source_index: Value, factor: Value
) -> None:
    """`target[index:][:QUAD_SIZE] += source[source_index:][:QUAD_SIZE] * factor`, in float32."""
    factors = _broadcast_value(builder, factor, QUAD_SIZE)
    terms = builder.fmul(factors, _load_vector(builder, source, source_index, _FLOAT32, QUAD_SIZE))
    sums = builder.fadd(_load_vector(builder, target, index, _FLOAT32, QUAD_SIZE), terms)
    _store_vector(builder, target, index, sums)


@_define_intrinsic(types.none)
def widen_bytes(
    builder: Builder, source: Value, source_index: Value, target: Value, index: Value
) -> None:
    """Copy WIDENED_BYTES values from uint8 `source[source_index:]` to int16 `target[index:]`."""
    values = _load_vector(builder, source, source_index, ir.IntType(8), WIDENED_BYTES)
    _store_vector(
        builder, target, index, builder.zext(values, ir.VectorType(_INT16, WIDENED_BYTES))
    )


@_define_intrinsic(types.none)
def compute_dot_block(
    builder: Builder,
    values: Value,
    start: Value,
    stride: Value,
    weights: Value,
    length: Value,
    block: Value,
) -> None:
    """`block[i, j] = weights[i] @ values[start + j * stride:][:length]`, for a 3x3 int32 block.

    `values` and the rows of `weights` are int16, and `length`, the length of a row, is a multiple
    of 16. LLVM turns this form into `pmaddwd` on x86; numba's own loop has a third of the speed.
    """
    width = 16
    products_type, sums_type = ir.VectorType(_INT32, width), ir.VectorType(_INT32, width // 2)
    operands = [
        [builder.gep(data, [builder.mul(step, _INT64(row))]) for row in range(DOT_BLOCK_SIZE)]
        for data, step in ((weights, length), (builder.gep(values, [start]), stride))
    ]
    totals = [cgutils.alloca_once_value(builder, sums_type(None)) for _ in product(*operands)]
    with cgutils.for_range_slice(builder, _INT64(0), length, _INT64(width)) as (index, _):
        loaded = [
            [_load_vector(builder, row, index, _INT16, width) for row in rows] for rows in operands
        ]
        for total, pair in zip(totals, product(*loaded), strict=True):
            terms = builder.mul(*(builder.sext(vector, products_type) for vector in pair))
            even, odd = (
                _shuffle_vectors(builder, terms, terms, list(range(parity, width, 2)))
                for parity in (0, 1)
            )
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
    reduce_sum = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(_INT32, [sums_type]),
        f"llvm.vector.reduce.add.v{sums_type.count}i32",
    )
    for position, total in enumerate(totals):
        result = builder.call(reduce_sum, [builder.load(total)])
        builder.store(result, builder.gep(block, [_INT64(position)]))


def _define_row_integration(step: int) -> Any:
    def emit(
        builder: Builder, pixels: Value, count: Value, previous: Value, row: Value, plane: Value
    ) -> None:
        zeros = ir.VectorType(_INT32, BLOCK_LANES)(None)
        carries = [cgutils.alloca_once_value(builder, zeros) for _ in range(2)]
        with cgutils.for_range_slice(builder, _INT64(0), count, _INT64(BLOCK_LANES)) as (index, _):
            start = builder.mul(index, _INT64(step))
            loaded = _load_vector(builder, pixels, start, ir.IntType(8), step * BLOCK_LANES)
            phases = (list(range(phase, step * BLOCK_LANES, step)) for phase in range(step))
            values = [
                builder.zext(_shuffle_vectors(builder, loaded, loaded, indices), zeros.type)
                for indices in phases
            ]
            squares = [builder.mul(value, value) for value in values]
            planes = zip(
                (values, squares), carries, (index, builder.add(index, plane)), strict=True
            )
            for terms, carry, cell in planes:
                sums = _compute_exclusive_sums(builder, reduce(builder.add, terms), carry)
                for term in terms:
                    above = _load_vector(builder, previous, cell, _INT32, BLOCK_LANES)
                    _store_vector(builder, row, cell, builder.add(above, sums))
                    sums = builder.add(sums, term)
                    cell = builder.add(cell, builder.udiv(plane, _INT64(step)))

    return _define_intrinsic(types.none)(emit)


integrate_row = _define_row_integration(1)
"""`(pixels, count, previous, row, plane)`: `row[x] = previous[x] + sum(pixels[:x])` for x under
`count`, rounded up to whole blocks; and the same for the squared pixels at `plane + x`. `pixels` is
uint8, and the rows are int32 and wrap around."""
integrate_split_row = _define_row_integration(2)
"""Like `integrate_row` for `2 * count` pixels. Each plane holds the even x, then the odd x."""


@_define_intrinsic(_LANES)
def broadcast_lanes(builder: Builder, value: Value) -> Value:
    """Return lanes that all hold the float `value`."""
    return _broadcast_value(builder, value)


@_define_intrinsic(_LANES)
def load_lanes(builder: Builder, source: Value, index: Value) -> Value:
    """Return float32 `source[index:][:LANE_COUNT]`."""
    return _load_vector(builder, source, index, _FLOAT32, LANE_COUNT)


@_define_intrinsic(types.none)
def store_lanes(builder: Builder, target: Value, index: Value, lanes: Value) -> None:
    """Write `lanes` to float32 `target[index:][:LANE_COUNT]`."""
    _store_vector(builder, target, index, lanes)


@_define_intrinsic(_LANES)
def gather_lanes(builder: Builder, addresses: Value, offset: Value) -> Value:
    """Load a block of float32 values `offset` elements after each of GROUP_BLOCKS addresses.

    `addresses` is a tuple of raw int64 addresses, because numba would update an array's reference
    count on every call.
    """
    return _gather_blocks(builder, addresses, offset, _FLOAT32)


@_define_intrinsic(_LANES)
def sum_rectangles(builder: Builder, addresses: Value, *offsets: Value) -> Value:
    """Gather int32 lanes at four offsets a, b, c, d, and return `a - b - c + d` as floats.

    The integer arithmetic wraps around. `addresses` is as in `gather_lanes`.
    """
    a, b, c, d = (_gather_blocks(builder, addresses, offset, _INT32) for offset in offsets)
    return builder.sitofp(builder.sub(builder.sub(a, b), builder.sub(c, d)), _FLOAT_LANES)


@_define_intrinsic(_LANES)
def add_lanes(builder: Builder, lanes: Value, other: Value) -> Value:
    """Return `lanes + other`, where `other` is lanes or a float."""
    return builder.fadd(lanes, _broadcast_value(builder, other), flags=["contract"])


@_define_intrinsic(_LANES)
def multiply_lanes(builder: Builder, lanes: Value, other: Value) -> Value:
    """Return `lanes * other`, where `other` is lanes or a float."""
    return builder.fmul(lanes, _broadcast_value(builder, other), flags=["contract"])


@_define_intrinsic(types.int64)
def compare_lanes(builder: Builder, first: Value, second: Value) -> Value:
    """Return a bit mask of the lanes where `first < second`; each is lanes or a float."""
    mask = builder.bitcast(_compare_less(builder, first, second), ir.IntType(LANE_COUNT))
    return builder.zext(mask, _INT64)


@_define_intrinsic(_LANES)
def select_lanes(builder: Builder, first: Value, second: Value, *choices: Value) -> Value:
    """Return `where(first < second, *choices)`; each of the four is lanes or a float."""
    broadcast = (_broadcast_value(builder, choice) for choice in choices)
    return builder.select(_compare_less(builder, first, second), *broadcast)
