"""The cascade's inner loop over one pyramid level.

A block is BLOCK_LANES horizontally adjacent windows, which read adjacent cells of the integral
image, so one vector load fetches a rectangle corner for all of them. A run is RUN_LENGTH adjacent
windows, with a bit for each one that is still live. Before each stage, the live windows of every
run are covered with as few blocks as possible. The stage then evaluates GROUP_BLOCKS blocks at a
time, which divides the cost of decoding a node and keeps the branches on its flags predictable.
Runs are in column-major order, so consecutive ones overlap and most loads hit the L1 cache.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from depthsign.detect.intrinsics import (
    BLOCK_LANES,
    GROUP_BLOCKS,
    LANE_COUNT,
    add_lanes,
    broadcast_lanes,
    compare_lanes,
    gather_lanes,
    integrate_row,
    integrate_split_row,
    load_lanes,
    multiply_lanes,
    select_lanes,
    store_lanes,
    sum_rectangles,
)
from depthsign.detect.jit import compile_inline, compile_kernel

MIN_DEVIATION = 10.0
"""OpenCV skips windows whose standard deviation, in grey levels, does not exceed this."""
NODE = np.dtype(
    [
        ("corners", np.uint32, 12),
        ("weights", np.float32, 3),
        ("threshold", np.float32),
        ("leaves", np.float32, 2),
        ("flags", np.uint32),
    ],
    align=True,
)
"""`corners` are offsets in the table of integral images. Children precede their parents."""
STAGE = np.dtype([("end", np.uint32), ("threshold", np.float32)])

ROOT = 1
"""The node's result is its tree's result."""
THIRD_RECTANGLE = 2
SHARED_SIDE = 4
"""The first two corners of the first two rectangles are the same."""
CHAIN = 8
"""The second branch is a child node. Every node but a root pushes its result on a stack."""
FORK = 16
"""Both branches are child nodes."""

RUN_LENGTH = 2 * LANE_COUNT
_ORIGIN, _MASK = range(2)
"""A listed run: its flat index in the table, and a bit for each live window."""
_ADDRESS, _RUN, _SHIFT = range(3)
"""A listed block: its address in the table, its run's index, and its first window in that run."""
_BLOCK_MASK = (1 << BLOCK_LANES) - 1
_ODD_BITS = ~0x5555555555555555


@compile_kernel
def scan_level(
    level: NDArray[np.uint8],
    window: tuple[int, int],
    step: int,
    plane_width: int,
    has_tilted: bool,
    nodes: NDArray[Any],
    stages: NDArray[Any],
    table: NDArray[np.int32],
    hits: NDArray[np.int32],
) -> int:
    """Find the windows of one level that pass every stage.

    Args:
        level: (height, width) pixels.
        window: The window's width and height.
        step: The stride between windows, 1 or 2 pixels. With 2, each plane holds its even columns
            and then its odd ones, so that neighbouring windows stay adjacent.
        plane_width: The number of cells in each plane of a `table` row.
        has_tilted: Whether any feature reads the tilted integral image.
        nodes: NODE records, with offsets for this `table` and `step`.
        stages: STAGE records.
        table: Scratch memory for a band of rows. A row has a plane of the integral image, a plane
            of the integral of squares and, if `has_tilted`, a plane of the tilted integral. Sums
            wrap around, which leaves their differences correct.
        hits: (capacity, 2); receives the x, y of the windows.

    Returns:
        The number of windows, which may exceed the capacity of `hits`.
    """
    (height, width), cells, pitch = level.shape, table.reshape(-1), table.shape[1]
    column_count = (width - window[0]) // step + 1
    live = np.zeros((-(-column_count // RUN_LENGTH), len(table)), np.int64)
    runs = np.empty((live.size + 1, 2), np.int64)
    blocks = np.empty((live.size * (RUN_LENGTH // BLOCK_LANES) + GROUP_BLOCKS, 3), np.int64)
    stack = np.empty(LANE_COUNT * (len(nodes) // 2 + 2), np.float32)
    padded_line = np.zeros(width + 2 * BLOCK_LANES, np.uint8)
    table[0] = 0
    row = hit_count = 0
    for bottom in range(1, height + 1):
        row += 1
        pixels = level[bottom - 1]
        if (height - bottom) * width < 2 * BLOCK_LANES:  # The last block would read past `level`.
            for x in range(width):
                padded_line[x] = pixels[x]
            pixels = padded_line
        if step == 1:
            integrate_row(pixels, width + 1, table[row - 1], table[row], plane_width)
        else:
            integrate_split_row(pixels, width // 2 + 1, table[row - 1], table[row], plane_width)
        if has_tilted and bottom > 1:
            rows = table[row - 2 : row + 1]
            _integrate_tilted(level[bottom - 2], level[bottom - 1], rows, step, plane_width)
        y, top = bottom - window[1], row - window[1]
        if y >= 0 and y % step == 0:
            # No window needs the squares of row `top` any more, so its scales replace them.
            scales = table[top, plane_width:].view(np.float32)
            upper, lower = table[top + 1], table[row - 1]
            _compute_scales(upper, lower, window, step, plane_width, scales[:column_count])
            scales[column_count : column_count + BLOCK_LANES] = 0
            _mark_live_windows(scales, column_count, live[:, top])
        if row + 1 < len(table) and bottom < height:
            continue
        for run in range(_run_stages(table, plane_width, nodes, stages, stack, live, runs, blocks)):
            (top, left), mask = divmod(runs[run, _ORIGIN], pitch), runs[run, _MASK]
            while mask:
                shift = trailing_zeros(mask)
                if hit_count < len(hits):
                    hits[hit_count, 0] = (left + shift) * step
                    hits[hit_count, 1] = top + bottom - row
                hit_count, mask = hit_count + 1, mask ^ 1 << shift
        if bottom < height:  # The next band starts with the last rows of this one.
            for cell in range(np.uint64(window[1] * pitch)):
                cells[cell] = cells[cell + np.uint64((len(table) - window[1]) * pitch)]
        row = window[1] - 1
    return hit_count


@compile_inline
def _mark_live_windows(scales: Any, count: int, masks: Any) -> None:
    """Set a bit for each of the `count` windows of one row that is not flat."""
    for column in range(len(masks)):
        lower = compare_lanes(0.0, load_lanes(scales, column * RUN_LENGTH))
        upper = compare_lanes(0.0, load_lanes(scales, column * RUN_LENGTH + LANE_COUNT))
        masks[column] = lower | upper << LANE_COUNT
    if count % RUN_LENGTH:
        masks[-1] &= ~(-1 << count % RUN_LENGTH)


@compile_inline
def _run_stages(
    table: Any,
    plane_width: int,
    nodes: Any,
    stages: Any,
    stack: Any,
    live: Any,
    runs: Any,
    blocks: Any,
) -> int:
    """Consume the (columns, rows) masks in `live`; return the number of `runs` that pass."""
    run_count = 0
    for column in range(len(live)):
        for row in range(len(table)):
            runs[run_count, _ORIGIN] = row * table.shape[1] + column * RUN_LENGTH
            runs[run_count, _MASK] = live[column, row]
            run_count += live[column, row] != 0
    if not len(stages):  # training starts with none; otherwise the first stage clears `live`
        live[:] = 0
    first_node = np.uint64(0)
    for stage in range(len(stages)):
        end_node = np.uint64(stages[stage].end)
        block_count = _list_blocks(runs, run_count, np.int64(table.ctypes.data), blocks)
        for group in range(np.uint64(0), block_count, np.uint64(GROUP_BLOCKS)):
            addresses = (
                blocks[group, _ADDRESS],
                blocks[group + np.uint64(1), _ADDRESS],
                blocks[group + np.uint64(2), _ADDRESS],
                blocks[group + np.uint64(3), _ADDRESS],
            )
            scales = gather_lanes(addresses, plane_width)
            totals = _sum_trees(addresses, scales, nodes, first_node, end_node, stack)
            rejected = compare_lanes(totals, stages[stage].threshold)
            for block in range(group, group + np.uint64(GROUP_BLOCKS)):
                failed = (rejected & _BLOCK_MASK) << blocks[block, _SHIFT]
                runs[np.uint64(blocks[block, _RUN]), _MASK] &= ~failed
                rejected >>= BLOCK_LANES
        if stage == 0:
            _drop_skipped_windows(live, runs)
        run_count, first_node = _drop_empty_runs(runs, run_count), end_node
        if not run_count:
            break
    return run_count


@compile_inline
def _list_blocks(runs: Any, run_count: int, table_address: Any, blocks: Any) -> Any:
    """Cover the live windows greedily, and return the number of blocks.

    The padding of the last group belongs to the unused run after the last one.
    """
    count = np.uint64(0)
    for run in range(run_count):
        address, mask = table_address + 4 * runs[run, _ORIGIN], runs[run, _MASK]
        while mask:
            shift = trailing_zeros(mask)
            blocks[count, _ADDRESS] = address + 4 * shift
            blocks[count, _RUN], blocks[count, _SHIFT] = run, shift
            count, mask = count + np.uint64(1), mask & ~(_BLOCK_MASK << shift)
    for padding in range(count, count + np.uint64(GROUP_BLOCKS)):
        blocks[padding, _ADDRESS] = blocks[0, _ADDRESS]
        blocks[padding, _RUN], blocks[padding, _SHIFT] = run_count, 0
    return count


@compile_inline
def _drop_empty_runs(runs: Any, run_count: int) -> Any:
    kept_count = np.uint64(0)
    for run in range(run_count):
        origin, mask = runs[run, _ORIGIN], runs[run, _MASK]
        runs[kept_count, _ORIGIN], runs[kept_count, _MASK] = origin, mask
        kept_count += np.uint64(mask != 0)
    return np.int64(kept_count)


@compile_inline
def _drop_skipped_windows(live: Any, runs: Any) -> None:
    """Drop each window that OpenCV skips: the one after a first-stage failure. Clears `live`.

    Of consecutive failures every second one is skipped. The subtraction borrows through each such
    sequence, which flips the alternating pattern for those that start on an odd bit.
    """
    carries, run = np.zeros(live.shape[1], np.int64), 0
    for column in range(len(live)):
        for row in range(live.shape[1]):
            mask, carry = live[column, row], carries[row]
            live[column, row] = carries[row] = 0
            if mask:
                failed = mask & ~runs[run, _MASK] & ~carry
                # Unsigned, because signed overflow is undefined.
                difference = np.uint64(failed << 1 | _ODD_BITS) - np.uint64(failed)
                skipped = np.int64(difference) ^ _ODD_BITS ^ failed | carry
                runs[run, _MASK] &= ~skipped
                carries[row], run = (failed & ~skipped) < 0, run + 1


@compile_inline
def _sum_trees(addresses: Any, scales: Any, nodes: Any, first: Any, end: Any, stack: Any) -> Any:
    """Evaluate every node from `first` to `end`, and sum the results of the roots."""
    totals = broadcast_lanes(0.0)
    depth = 0
    for index in range(first, end):
        node = nodes[index]
        values, flags = multiply_lanes(_compute_feature(addresses, node), scales), node.flags
        if flags & FORK:
            depth -= 2 * LANE_COUNT
            children = load_lanes(stack, depth), load_lanes(stack, depth + LANE_COUNT)
            result = select_lanes(values, node.threshold, children[0], children[1])
        elif flags & CHAIN:
            depth -= LANE_COUNT
            result = select_lanes(values, node.threshold, node.leaves[0], load_lanes(stack, depth))
        else:
            result = select_lanes(values, node.threshold, node.leaves[0], node.leaves[1])
        if flags & ROOT:
            totals = add_lanes(totals, result)
        else:
            store_lanes(stack, depth, result)
            depth += LANE_COUNT
    return totals


@compile_inline
def _compute_feature(addresses: Any, node: Any) -> Any:
    corners, weights = node.corners, node.weights
    a, b = corners[0], corners[1]
    values = multiply_lanes(sum_rectangles(addresses, a, b, corners[2], corners[3]), weights[0])
    if node.flags & SHARED_SIDE:  # LLVM reuses the loads at `a` and `b`.
        second = sum_rectangles(addresses, a, b, corners[6], corners[7])
        return add_lanes(values, multiply_lanes(second, weights[1]))
    second = sum_rectangles(addresses, corners[4], corners[5], corners[6], corners[7])
    values = add_lanes(values, multiply_lanes(second, weights[1]))
    if node.flags & THIRD_RECTANGLE:
        third = sum_rectangles(addresses, corners[8], corners[9], corners[10], corners[11])
        values = add_lanes(values, multiply_lanes(third, weights[2]))
    return values


@compile_inline
def _integrate_tilted(upper: Any, lower: Any, rows: Any, step: int, plane_width: int) -> None:
    """Fill the tilted plane of `rows[2]` from the two rows above it, and the pixels between them.

    The four cells around each pair of pixels must differ by that pair's sum. A tilted rectangle is
    a union of such diamonds, so the first two rows and the border columns may hold any values.
    """
    start, one = 2 * plane_width, np.uint64(1)
    top, middle, bottom = rows[0, start:], rows[1, start:], rows[2, start:]
    if step == 1:
        for x in range(np.uint64(len(upper) - 1)):
            bottom[x + one] = middle[x] + middle[x + one + one] - top[x + one] + upper[x] + lower[x]
        return
    half = np.uint64(plane_width // 2)
    for x in range(np.uint64(len(upper) // 2)):
        pair = np.int32(upper[x + x]) + np.int32(lower[x + x])
        bottom[half + x] = middle[x] + middle[x + one] - top[half + x] + pair
    for x in range(np.uint64((len(upper) - 1) // 2)):
        pair = np.int32(upper[x + x + one]) + np.int32(lower[x + x + one])
        bottom[x + one] = middle[half + x] + middle[half + x + one] - top[x + one] + pair


@compile_inline
def _compute_scales(
    top: Any, bottom: Any, window: tuple[int, int], step: int, plane_width: int, scales: Any
) -> None:
    """Compute 1 / (area * deviation) of each window without its border pixels; 0 if it is flat."""
    area = float((window[0] - 2) * (window[1] - 2))
    left = np.uint64(1 % step * (plane_width // 2) + 1 // step)
    right = np.uint64((window[0] - 1) % step * (plane_width // 2) + (window[0] - 1) // step)
    for x in range(np.uint64(len(scales))):
        a, b = left + x, right + x
        total = float(np.int32(top[a] - top[b] - bottom[a] + bottom[b]))
        a, b = a + np.uint64(plane_width), b + np.uint64(plane_width)
        squares = float(np.uint32(top[a] - top[b] - bottom[a] + bottom[b]))
        scale = np.float32(1.0 / np.sqrt(area * squares - total * total))
        scales[x] = scale if area * scale < 1 / MIN_DEVIATION else np.float32(0)
