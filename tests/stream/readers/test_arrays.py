import tracemalloc

import h5py
import numpy as np
import pytest

from depthsign import read
from support.recording_formats import get_read_error, stack_depth


def make_scene(frame_count, height, width):
    """A box that moves in front of a slanted wall, as (frames, height, width)."""
    rows, columns = np.mgrid[:height, :width]
    depth = np.repeat([2000 + 9 * rows + 7 * columns], frame_count, 0).astype(np.uint16)
    for index, frame in enumerate(depth):
        frame[height // 3 : height // 2, index % width :][:, :4] = 1800
    return depth


@pytest.mark.parametrize(
    "shape", [(30, 48, 64), (48, 48, 64), (64, 48, 64), (36, 48, 64), (48, 64, 48), (40, 37, 53)]
)
@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)], ids=["first", "last"])
@pytest.mark.parametrize("order", "CF")
def test_time_axis_is_found(shape, axes, order, tmp_path):
    depth = make_scene(*shape)
    np.savez(tmp_path / "a.npz", depth=depth.transpose(axes).copy(order), focal=60)
    assert np.array_equal(stack_depth(read(tmp_path / "a.npz")), depth)


def test_uniform_frames_keep_the_documented_axis_order(tmp_path):
    depth = np.broadcast_to(
        1000 + 100 * np.arange(20, dtype=np.uint16)[:, None, None], (20, 25, 31)
    )
    np.save(tmp_path / "a.npy", depth)
    assert np.array_equal(stack_depth(read(tmp_path / "a.npy", focal=60)), depth)


def test_matlab_7_3_file_is_read(tmp_path):
    depth = make_scene(5, 48, 64)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["depths"], file["fps"] = depth.transpose(0, 2, 1) / 1000, [[10.0]]
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    frames = list(read(tmp_path / "a.mat", focal=60))
    assert np.array_equal(stack_depth(frames), depth) and frames[1].time == 0.1


def test_several_arrays_need_a_choice(tmp_path):
    depth = make_scene(2, 48, 64)
    matrix = [[70, 0, 31.5], [0, 70, 23.5], [0, 0, 1]]
    np.savez(tmp_path / "a.npz", left=depth, right=depth + 1, ir=depth, K=matrix)
    assert get_read_error(tmp_path / "a.npz").endswith("--topic left or right")
    frames = list(read(tmp_path / "a.npz", topic="right"))
    assert np.array_equal(stack_depth(frames), depth + 1) and frames[0].focal == 70


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_long_npz_is_streamed_and_verified_before_its_first_frame(save, tmp_path):
    path = tmp_path / "a.npz"
    save(path, depth=np.full((200, 240, 320), 2000, np.uint16), focal=60)
    tracemalloc.start()
    assert all(read(path))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6e6
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b"PK\1\2") + 16)  # The first entry's CRC.
        file.write(b"\1")
    assert "damaged, or not" in get_read_error(path)
