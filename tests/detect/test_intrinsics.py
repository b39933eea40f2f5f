"""Each LLVM intrinsic against its plain numpy twin."""

import os
import shutil
import subprocess
import sys

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depthsign.detect import intrinsics, jit
from depthsign.detect.intrinsics import BLOCK_LANES, GROUP_BLOCKS, LANE_COUNT

generators = st.integers(0, 2**32).map(np.random.default_rng)


def compile_caller(intrinsic):
    return numba.njit(lambda *arguments: intrinsic(*arguments))


add_scaled_quad = compile_caller(intrinsics.add_scaled_quad)
widen_bytes = compile_caller(intrinsics.widen_bytes)
compute_dot_block = compile_caller(intrinsics.compute_dot_block)
ROW_INTEGRATION_BY_STEP = {
    1: compile_caller(intrinsics.integrate_row),
    2: compile_caller(intrinsics.integrate_split_row),
}


@given(generators, st.integers(0, 8), st.integers(0, 8))
def test_add_scaled_quad(rng, index, source_index):
    target, source = rng.standard_normal((2, 12), np.float32)
    expected = target.copy()
    expected[index : index + 4] += source[source_index : source_index + 4] * np.float32(1.7)
    add_scaled_quad(target, index, source, source_index, 1.7)
    assert np.array_equal(target, expected)


@given(generators, st.integers(0, 8), st.integers(0, 8))
def test_widen_bytes(rng, index, source_index):
    source, target = rng.integers(256, size=40, dtype=np.uint8), np.full(40, -1, np.int16)
    expected = target.copy()
    expected[index : index + 32] = source[source_index : source_index + 32]
    widen_bytes(source, source_index, target, index)
    assert np.array_equal(target, expected)


@given(generators, st.integers(0, 9), st.integers(0, 70), st.sampled_from([16, 32, 80]))
def test_compute_dot_block(rng, start, stride, length):
    values = rng.integers(-255, 256, 300, np.int16)
    weights, block = rng.integers(-(2**15), 2**15, (3, length), np.int16), np.empty((3, 3), "i4")
    compute_dot_block(values, start, stride, weights, length, block)
    windows = np.array([values[start + index * stride :][:length] for index in range(3)], int)
    assert np.array_equal(block, weights @ windows.T)


@given(generators, st.integers(0, 40), st.sampled_from([1, 2]))
def test_row_integration(rng, count, step):
    pixels, plane = rng.integers(256, size=80, dtype=np.uint8), 96
    previous, row = rng.integers(-(2**31), 2**31, (2, 2, step, plane // step), np.int32)
    expected, end = row.copy(), count + -count % BLOCK_LANES
    terms = pixels[: end * step].astype(int) ** [[1], [2]]
    sums = (terms.cumsum(1) - terms).reshape(2, end, step).transpose(0, 2, 1)
    expected[..., :end] = previous[..., :end] + sums.astype(np.int32)
    ROW_INTEGRATION_BY_STEP[step](pixels, count, previous, row, plane)
    assert np.array_equal(row, expected)


@numba.njit
def apply_lane_operations(inputs, value, outputs):
    first, second = intrinsics.load_lanes(inputs, 0), intrinsics.load_lanes(inputs, LANE_COUNT)
    results = (
        intrinsics.broadcast_lanes(value),
        intrinsics.add_lanes(first, second),
        intrinsics.multiply_lanes(first, value),
        intrinsics.select_lanes(first, value, second, 7.0),
    )
    for index, result in enumerate(results):
        intrinsics.store_lanes(outputs, index * LANE_COUNT, result)
    return intrinsics.compare_lanes(first, second)


@given(generators, st.integers(-3, 3).map(float))
def test_lane_arithmetic(rng, value):
    inputs = rng.choice([-2, -1, 0, 1, 2.5, np.nan], (2, LANE_COUNT)).astype(np.float32)
    outputs, (first, second) = np.empty((4, LANE_COUNT), np.float32), inputs
    mask = apply_lane_operations(inputs, value, outputs)
    selected = np.where(first < value, second, 7)
    expected = [np.full(LANE_COUNT, value), first + second, first * value, selected]
    assert np.array_equal(outputs, expected, equal_nan=True)
    assert mask == (first < second) @ (1 << np.arange(LANE_COUNT))


@numba.njit
def apply_gathers(addresses, offsets, outputs):
    intrinsics.store_lanes(outputs, 0, intrinsics.gather_lanes(addresses, offsets[0]))
    intrinsics.store_lanes(outputs, LANE_COUNT, intrinsics.sum_rectangles(addresses, *offsets))


@given(generators)
def test_gathers_read_one_block_at_each_address(rng):
    cells, outputs = rng.integers(-(2**31), 2**31, 99, np.int32), np.empty((2, LANE_COUNT), "f4")
    origins, offsets = rng.integers(40, size=GROUP_BLOCKS), rng.integers(40, size=4, dtype="u4")
    apply_gathers(tuple(cells.ctypes.data + 4 * origins), tuple(offsets), outputs)
    a, b, c, d = cells[np.add.outer(offsets, np.add.outer(origins, range(BLOCK_LANES)).ravel())]
    assert np.array_equal(outputs[0].view(np.int32), a)
    assert np.array_equal(outputs[1], (a - b - c + d).astype(np.float32))


def test_editing_the_intrinsics_invalidates_cached_kernels(tmp_path):
    shutil.copy(jit.__file__, tmp_path)
    (tmp_path / "caller.py").write_text(
        "from intrinsics import VALUE\nfrom jit import compile_kernel\n"
        "@compile_kernel\ndef get_value():\n    return VALUE\nprint(get_value())"
    )
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": str(tmp_path)}
    for value in (1, 2):
        (tmp_path / "intrinsics.py").write_text(f"VALUE = {value}")
        output = subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment)
        assert int(output) == value
